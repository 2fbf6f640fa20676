"""Kernels that build transactions in the sparse layout: row r is `items[offsets[r]:offsets[r + 1]]`."""

import numpy as np

from sqlmine.counting.kernels.instructions import at, int64, lowest_bit, popcount, prefetch
from sqlmine.counting.kernels.jit import helper, kernel
from sqlmine.support.arrays import Array

_MIX = 0x2545F4914F6CDD1D
# Rows are asked for this many steps before they are read.
AHEAD = 6


@kernel
def interleave(
    numbers: Array, shift: int, weights: Array, items: Array, position: int, width: int, frequency: Array
) -> None:
    """Make a column of numbers, shifted, one position of rows of this width. Adds to their items' frequency."""
    for row in range(len(numbers)):
        item = numbers[row] + shift
        items[at(row * width + position)] = item
        frequency[at(item)] += weights[row]


@kernel
def tally_rows(offsets: Array, items: Array, weights: Array, frequency: Array) -> None:
    """Add each row's weight to the frequency of its items."""
    for row in range(len(weights)):
        for place in range(offsets[row], offsets[row + 1]):
            frequency[at(items[at(place)])] += weights[row]


@helper
def look_ahead(offsets: Array, items: Array, weights: Array, rows: Array, step: int) -> None:
    """Start loading rows that come soon after `rows[step]`, as they lie far apart."""
    if step + 2 * AHEAD < len(rows):
        prefetch(offsets, at(rows[at(step + 2 * AHEAD)]))
        prefetch(weights, at(rows[at(step + 2 * AHEAD)]))
        start = offsets[at(rows[at(step + AHEAD)])]
        prefetch(items, start)
        prefetch(items, start + 12)


@helper
def mark(item: int, bits: Array, summary: Array) -> None:
    """Add an item to a set of bits, in which `summary` has a bit for each word that is not zero."""
    bits[at(item >> 6)] |= 1 << (item & 63)
    summary[at(item >> 12)] |= 1 << ((item >> 6) & 63)


@helper
def drain(bits: Array, summary: Array, out: Array, end: int) -> int:
    """Empty a set of bits into `out` from `end`, in rising order. Returns the new end."""
    for group in range(len(summary)):
        words = summary[group]
        summary[group] = 0
        while words:
            word = (group << 6) + lowest_bit(words)
            words &= words - 1
            left = bits[at(word)]
            bits[at(word)] = 0
            while left:
                out[at(end)] = (word << 6) + lowest_bit(left)
                end += 1
                left &= left - 1
    return end


@kernel
def project(
    offsets: Array,
    items: Array,
    weights: Array,
    classes: Array,
    rows: Array,
    recoded: Array,
    limit: int,
    n_new: int,
    room: int,
) -> tuple[Array, Array, Array, Array]:
    """Recode some rows, and merge those that become equal. Returns offsets, items, weights and classes.

    `recoded` gives an item's new number, below `n_new`, or -1 to drop it. With a `limit`, rows are sorted,
    the recoding keeps their order, and they end before the first item that reaches it. With -1, they may
    be in any order and have repeats. Only then are empty rows kept. An empty `classes` is a single class.
    """
    shift = 62
    while (1 << (64 - shift)) < 2 * len(rows):
        shift -= 1
    slots = np.zeros(1 << (64 - shift), np.int32)
    new_offsets = np.empty(len(rows) + 1, np.int64)
    new_items = np.empty(room + 65, np.int32)
    new_weights = np.empty(len(rows), np.int64)
    new_classes = np.empty(len(rows) if len(classes) else 0, np.int32)
    # The 63 commonest items of a row are bits of one word, which makes most rows quick to compare.
    commons = np.empty(len(rows), np.int64)
    rare = np.empty(n_new + 1, np.int32)
    bits = np.zeros((n_new >> 6) + 1, np.int64)
    summary = np.zeros((n_new >> 12) + 1, np.int64)
    size = new_offsets[0] = 0
    for step in range(len(rows)):
        row = at(rows[step])
        place, stop = offsets[row], offsets[row + at(1)]
        common, n_rare = int64(0), int64(0)
        if limit >= 0:
            look_ahead(offsets, items, weights, rows, step)
            while place < stop and items[at(place)] < limit:
                item = int64(recoded[at(items[at(place)])])
                common |= 1 << (min(item, 63) & 63)
                rare[at(n_rare)] = item
                n_rare += item >= 63
                place += 1
        elif n_new <= 63:
            for line in range(place, stop):
                common |= 1 << (int64(recoded[at(items[at(line)])]) & 63)
        else:
            for line in range(place, stop):
                item = int64(recoded[at(items[at(line)])])
                common |= 1 << (min(item, 63) & 63)
                mark(max(item, 62), bits, summary)
            bits[0] &= ~(1 << 62)
            n_rare = drain(bits, summary, rare, n_rare)
        common &= (1 << 63) - 1
        if not (common or n_rare or limit < 0) or not weights[row]:
            continue
        label = classes[row] if len(classes) else 0
        key = (common ^ (common >> 31)) * _MIX + label
        for line in range(n_rare):
            key = (key ^ (key >> 29) ^ rare[line]) * _MIX
        slot = (((key ^ (key >> 32)) * _MIX) >> shift) & (len(slots) - 1)
        while True:
            other = slots[at(slot)] - 1
            if other < 0:
                end = new_offsets[at(size)]
                commons[at(size)], new_weights[at(size)] = common, weights[row]
                if len(classes):
                    new_classes[at(size)] = label
                while common:
                    new_items[at(end)] = lowest_bit(common)
                    end += 1
                    common &= common - 1
                for line in range(n_rare):
                    new_items[at(end + line)] = rare[line]
                size += 1
                new_offsets[at(size)] = end + n_rare
                slots[at(slot)] = size
                break
            if commons[at(other)] == common and (not len(classes) or new_classes[at(other)] == label):
                begin = new_offsets[at(other)] + popcount(common)
                same = 0 if new_offsets[at(other + 1)] - begin == n_rare else -1
                while 0 <= same < n_rare and new_items[at(begin + same)] == rare[at(same)]:
                    same += 1
                if same == n_rare:
                    new_weights[at(other)] += weights[row]
                    break
            slot = (slot + 1) & (len(slots) - 1)
    return new_offsets[: size + 1], new_items[: new_offsets[size]], new_weights[:size], new_classes[:size]


@kernel
def invert(offsets: Array, items: Array, n_items: int) -> tuple[Array, Array]:
    """For each item below `n_items`, the rows that hold it: `holders[starts[i]:starts[i + 1]]`."""
    starts = np.zeros(n_items + 3, np.int64)
    for place in range(offsets[-1]):
        starts[at(min(items[place], n_items) + 2)] += 1
    for item in range(n_items):
        starts[item + 2] += starts[item + 1]
    holders = np.empty(starts[n_items + 1], np.int32)
    for row in range(len(offsets) - 1):
        for place in range(offsets[row], offsets[row + 1]):
            item = items[at(place)]
            if item >= n_items:
                break
            holders[at(starts[at(item + 1)])] = row
            starts[at(item + 1)] += 1
    return starts, holders
