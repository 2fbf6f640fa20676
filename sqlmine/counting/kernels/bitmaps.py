"""Kernels that count conjunctions: common items are bitmaps, and rare ones lists of bit positions."""

import numpy as np

from sqlmine.counting.kernels.instructions import WORD_LANES, add_chosen, at, count_common, int64, popcount
from sqlmine.counting.kernels.jit import helper, kernel
from sqlmine.support.arrays import Array

# Bitmaps are read this many words at a time, so that a batch finds its items in the cache.
TILE_WORDS = 512


@kernel
def fill_index(
    offsets: Array,
    items: Array,
    rank_of: Array,
    row_at: Array,
    first: int,
    slot_of: Array,
    dense: Array,
    cursors: Array,
    places: Array,
) -> None:
    """Enter the row at each bit position from `first`: in `dense` for the items that have a slot, else in `places`."""
    # A word of every bitmap is gathered here, and then written out.
    words = np.zeros(len(dense) + 1, np.int64)
    slots = np.empty(len(rank_of), np.int32)
    for item in range(len(rank_of)):
        slots[item] = slot_of[at(rank_of[item])] if rank_of[item] >= 0 else len(dense)
    for word in range(len(row_at) >> 6):
        for bit in range(64):
            row = row_at[at(word * 64 + bit)]
            if row < 0:
                break
            for line in range(offsets[at(row)], offsets[at(row + 1)]):
                slot = slots[at(items[at(line)])]
                if slot >= 0:
                    words[at(slot)] |= 1 << bit
                else:
                    rank = at(rank_of[at(items[at(line)])])
                    places[at(cursors[rank])] = first + word * 64 + bit
                    cursors[rank] += 1
        for slot in range(len(dense)):
            dense[slot, at((first >> 6) + word)] = words[slot]
            words[slot] = 0


@helper
def _shared(sets: Array, row: int) -> int:
    """How many leading items a set shares with the one before it, short of its last."""
    shared = 0
    while row and shared < sets.shape[1] - 1 and sets[at(row), shared] == sets[at(row - 1), shared]:
        shared += 1
    return shared


@kernel
def count_dense(
    sets: Array,
    dense: Array,
    segments: Array,
    first: int,
    stop: int,
    values: Array,
    counts: Array,
    sums: Array,
) -> None:
    """Add up the covers of sets of slots in a range of words: weights, or else `values` and their squares.

    A segment is a range of words, their class and their weight.
    """
    totals = np.empty(2 * WORD_LANES)
    last = sets.shape[1] - 1
    covers = np.empty((last + 1, TILE_WORDS), np.int64)
    for word in range(TILE_WORDS):
        covers[0, word] = -1
    first_segment = 0
    for start in range(first, stop, TILE_WORDS):
        width = min(TILE_WORDS, stop - start)
        while segments[first_segment, 1] <= start:
            first_segment += 1
        for row in range(len(sets)):
            for position in range(_shared(sets, row), last):
                slot = at(sets[row, position])
                for word in range(width):
                    covers[at(position + 1), word] = (
                        covers[at(position), word] & dense[slot, at(start + word)]
                    )
            slot = at(sets[row, last])
            segment = first_segment
            while segment < len(segments) and segments[at(segment), 0] < start + width:
                low = max(segments[at(segment), 0] - start, 0)
                label, weight = at(segments[at(segment), 2]), segments[at(segment), 3]
                words = min(segments[at(segment), 1] - start, width) - low
                segment += 1
                if len(values):
                    for lane in range(2 * WORD_LANES):
                        totals[lane] = 0
                    for word in range(words):
                        both = covers[at(last), at(low + word)] & dense[slot, at(start + low + word)]
                        if both:
                            add_chosen(totals, values, (start + low + word) << 6, both)
                    for lane in range(2 * WORD_LANES):
                        sums[row, lane // WORD_LANES, label] += totals[lane] * weight
                    continue
                own = int64(slot) * dense.shape[1] + start + low
                counts[row, label] += (
                    count_common(covers, last * TILE_WORDS + low, dense, own, words) * weight
                )


@kernel
def count_sparse(
    sets: Array,
    slot_of: Array,
    dense: Array,
    starts: Array,
    places: Array,
    segment_of: Array,
    segments: Array,
    values: Array,
    counts: Array,
    sums: Array,
) -> None:
    """Add up the covers of sets whose first item has a list of positions, by narrowing that list."""
    length = sets.shape[1]
    longest = 0
    for row in range(len(sets)):
        longest = max(longest, starts[at(sets[row, 0] + 1)] - starts[at(sets[row, 0])])
    covers = np.empty((length, longest + 1), np.int64)
    sizes = np.empty(length, np.int64)
    for row in range(len(sets)):
        for position in range(_shared(sets, row), length):
            item = sets[row, position]
            slot, line, end = slot_of[at(item)], starts[at(item)], starts[at(item + 1)]
            size = 0
            if position == 0:
                size = end - line
                for step in range(size):
                    covers[0, step] = places[at(line + step)]
            elif slot >= 0:
                for step in range(sizes[position - 1]):
                    place = covers[at(position - 1), step]
                    covers[at(position), at(size)] = place
                    size += (dense[at(slot), at(place >> 6)] >> (place & 63)) & 1
            else:
                step = 0
                while step < sizes[position - 1] and line < end:
                    place, other = covers[at(position - 1), at(step)], places[at(line)]
                    covers[at(position), at(size)] = place
                    size += place == other
                    step += place <= other
                    line += other <= place
            sizes[position] = size
        for step in range(sizes[length - 1]):
            place = covers[at(length - 1), step]
            segment = at(segment_of[at(place >> 6)])
            label, weight = at(segments[segment, 2]), segments[segment, 3]
            if len(values):
                sums[row, 0, label] += values[at(place)] * weight
                sums[row, 1, label] += values[at(place)] ** 2 * weight
            else:
                counts[row, label] += weight


@kernel
def count_near_misses(sets: Array, failing: Array, is_row: Array, segments: Array, out: Array) -> None:
    """For each set, count the rows that fail only its first test, only its second and so on, and last those that fail none."""
    once, twice = np.empty(len(is_row), np.int64), np.empty(len(is_row), np.int64)
    for number in range(len(sets)):
        for word in range(len(is_row)):
            once[word], twice[word] = 0, ~is_row[word]
        for test in sets[number]:
            fails = failing[test]
            for word in range(len(is_row)):
                twice[word] |= once[word] & fails[word]
                once[word] |= fails[word]
        for word in range(len(is_row)):
            once[word] = ~once[word]
        for position in range(sets.shape[1] + 1):
            wanted = failing[sets[number, position]] if position < sets.shape[1] else once
            for first, stop, label, weight in segments:
                own, others, total = wanted[first:stop], twice[first:stop], 0
                for word in range(len(own)):
                    total += popcount(own[word] & ~others[word])
                out[number, position, label] += total * weight


@helper
def _count_classes(cover: Array, dense: Array, slot: int, segments: Array, counts: Array) -> float:
    size = 0
    for label in range(len(counts)):
        counts[label] = 0
    for segment in range(len(segments)):
        first = segments[segment, 0]
        count = count_common(cover, first, dense, slot * dense.shape[1] + first, segments[segment, 1] - first)
        counts[at(segments[segment, 2])] += count * segments[segment, 3]
        size += count * segments[segment, 3]
    return float(size)


@kernel
def sift_dense(
    sets: Array,
    firsts: Array,
    sizes: Array,
    added: Array,
    slot_of: Array,
    dense: Array,
    segments: Array,
    classes: int,
    least: float,
    out: Array,
) -> None:
    """For each set of slots and item of its range, note whether the item may split its classes with a chi2 above `least`."""
    cover, general, counts = np.empty(dense.shape[1], np.int64), np.empty(classes), np.empty(classes)
    shares, inverses, done = np.empty(classes), np.empty(classes), 0
    for row in range(len(sets)):
        if sets[row].min() < 0:
            out[done : done + sizes[row]] = True
            done += sizes[row]
            continue
        cover[:] = -1
        for slot in sets[row]:
            cover &= dense[slot]
        whole = _count_classes(cover, dense, sets[row, 0], segments, general)
        for label in range(classes):
            shares[label], inverses[label] = general[label] / whole, 1 / max(general[label], 1)
        for place in range(firsts[row], firsts[row] + sizes[row]):
            slot, spread = slot_of[at(added[at(place)])], 0.0
            size = _count_classes(cover, dense, max(slot, 0), segments, counts)
            for label in range(classes):
                spread += (counts[label] - shares[label] * size) ** 2 * inverses[label]
            out[at(done)] = slot < 0 or spread * whole * whole > least * size * (whole - size)
            done += 1
