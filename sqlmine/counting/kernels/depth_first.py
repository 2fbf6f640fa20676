"""Finds frequent, closed or maximal itemsets depth-first, in transactions that fit in memory.

A set grows from its rarest item towards commoner ones. While the data is sparse, each step projects
the rows and merges the equal ones, as LCM does. Once bitmaps are cheaper, Eclat finishes the subtree.

An item that every covered row holds is *free*: it leaves the search, and one record with f free
items stands for 2^f sets. For closed and maximal sets, the items that may no longer be added are still
counted, so a set is judged on the spot, with no store of earlier ones.
"""

import numpy as np

from sqlmine.counting.kernels.eclat import eclat, fill_bitmaps, is_worth_growing, plan_planes
from sqlmine.counting.kernels.instructions import at, int64
from sqlmine.counting.kernels.jit import kernel
from sqlmine.counting.kernels.records import (
    FIXED_DEPTH,
    FREQUENT,
    KIND,
    MAX_LEN,
    MAXIMAL,
    MIN_COUNT,
    STOP,
    emit,
)
from sqlmine.counting.kernels.rows import drain, invert, look_ahead, mark, project
from sqlmine.support.arrays import Array

# How many words of a bitmap are intersected in the time that one item of a row is counted.
_WORDS_PER_ITEM = 24
# The overheads of intersecting two bitmaps, in words, and of visiting a row, in items.
_PAIR_COST, _VISIT_COST = 32, 16
# Rows are merged before they become bitmaps of more words than this.
_MERGE_FROM = 32


@kernel
def grow(
    offsets: Array,
    items: Array,
    weights: Array,
    starts: Array,
    holders: Array,
    labels: Array,
    first: int,
    last: int,
    depth: int,
    n_free: int,
    bounds: Array,
    numbers: Array,
    path: Array,
    free: Array,
    pool: Array,
    entries: Array,
    frames: Array,
    state: Array,
    tally: Array,
    out: Array,
) -> int:
    """Report every set that extends `path[:depth]` by one item from `first` to below `last`, then by lower ones.

    `labels` gives the rank of each item here. The item at position d of a set has a rank from
    `bounds[d, 0]` to below `bounds[d, 1]`, up to `state[FIXED_DEPTH]`, where the search becomes free.
    `numbers` counts up from 0, past the number of rows and of items.
    """
    kind = state[KIND]
    min_count = state[MIN_COUNT]
    n_items = len(labels)
    counts = np.zeros(n_items, np.int64)
    recoded = np.empty(n_items, np.int32)
    for item in range(n_items):
        recoded[item] = -1
    found = np.empty(n_items + 1, np.int32)
    bits = np.zeros((n_items >> 6) + 1, np.int64)
    summary = np.zeros((n_items >> 12) + 1, np.int64)
    planes = np.empty(64, np.int64)
    is_free_search = depth + 1 >= state[FIXED_DEPTH]
    allowed = n_items
    while depth < len(bounds) - 1 and allowed and labels[allowed - 1] >= bounds[depth + 1, 1]:
        allowed -= 1
    for item in range(first, last):
        if state[STOP]:
            break
        if depth < len(bounds) and not bounds[depth, 0] <= labels[item] < bounds[depth, 1]:
            continue
        limit = min(item, allowed) if kind == FREQUENT else n_items
        if kind == FREQUENT and depth + 1 >= state[MAX_LEN]:
            limit = 0
        for other in range(limit):
            counts[other] = 0
        count = lines = n_found = 0
        covered = holders[starts[item] : starts[item + 1]]
        # With few rows and many items, noting each item as it becomes frequent beats a scan of all the counts.
        is_scanned = 8 * len(covered) >= limit
        for step in range(len(covered)):
            look_ahead(offsets, items, weights, covered, step)
            row = covered[step]
            weight = weights[at(row)]
            count += weight
            place, end = offsets[at(row)], offsets[at(row + 1)]
            lines -= place
            while place < end and items[at(place)] < limit:
                other = items[at(place)]
                before = counts[at(other)]
                counts[at(other)] = before + weight
                if not is_scanned:
                    found[at(n_found)] = other
                    n_found += (before < min_count) & (before + weight >= min_count)
                place += 1
            lines += place
        if count < min_count:
            continue

        if is_scanned:
            for other in range(limit):
                found[at(n_found)] = other
                n_found += counts[other] >= min_count
        else:
            for place in range(n_found):
                mark(found[place], bits, summary)
            drain(bits, summary, found, int64(0))
        child_free, n_open, n_kept, is_new = n_free, int64(0), int64(0), True
        for place in range(n_found):
            other = found[place]
            if other == item:
                continue
            if counts[at(other)] < count or not is_free_search:
                found[at(n_kept)] = other
                n_kept += 1
                n_open += other < item
            elif other < item:
                free[at(child_free)] = labels[at(other)]
                child_free += 1
            else:
                is_new = False
        if not is_new:
            continue
        path[depth] = labels[item]
        if kind != MAXIMAL or n_kept == 0:
            emit(count, path, depth + 1, free, child_free, state, tally, out)
        if not is_worth_growing(depth + 1, child_free, n_open, state):
            continue
        if kind == FREQUENT and is_free_search and (n_open == 1 or depth + 2 >= state[MAX_LEN]):
            # The counts of the last level are already here.
            for place in range(n_open):
                path[depth + 1] = labels[at(found[place])]
                emit(counts[at(found[place])], path, depth + 2, free, child_free, state, tally, out)
            continue

        held = 0
        for place in range(n_kept):
            recoded[at(found[place])] = place
            held += counts[at(found[place])]
        limit = int64(found[n_kept - 1] + 1)
        # Bitmaps cost a fixed time for each pair of items, and rows cost time for each pair that occurs.
        length = held / count
        row_cost = len(covered) * length * (length + _VISIT_COST)
        pair_count = n_open * (2 * n_kept - n_open)
        source, rows, codes, child = (
            (offsets, items, weights),
            covered,
            recoded,
            (offsets, items, weights, found),
        )
        last_plane, words = plan_planes(weights, covered, count, planes)
        most_entries = n_kept * (min(len(path), n_open) + 1) + 2
        most_words = min(row_cost * _WORDS_PER_ITEM / pair_count - _PAIR_COST, len(pool) / (most_entries + 1))
        if not is_free_search or most_entries > len(entries):
            most_words = 0
        if words > min(most_words, _MERGE_FROM):
            child = project(offsets, items, weights, recoded[:0], covered, recoded, limit, n_kept, lines)
            source, rows, codes, limit = child[:3], numbers[: len(child[2])], numbers, int64(n_kept)
            total = 0
            for row in range(len(rows)):
                total += child[2][row]
            last_plane, words = plan_planes(child[2], rows, total, planes)
            most_words *= len(rows) / len(covered)
        is_dense = words <= most_words
        if is_dense:
            for word in range((n_kept + 1) * words):
                pool[word] = 0
            fill_bitmaps(source[0], source[1], source[2], rows, codes, limit, planes, last_plane, words, pool)
        for place in range(n_kept):
            recoded[at(found[place])] = -1
        if is_dense:
            for kept in range(n_kept):
                place, weight = kept, counts[at(found[kept])]
                while place > 0 and kept < n_open and entries[place - 1, 1] < weight:
                    for field in range(3):
                        entries[place, field] = entries[place - 1, field]
                    place -= 1
                entries[place, 0], entries[place, 1] = labels[at(found[kept])], weight
                entries[place, 2] = (kept + 1) * words
            frames[0, 0], frames[0, 1], frames[0, 2], frames[0, 3], frames[0, 4] = (
                0,
                n_open,
                n_kept,
                0,
                child_free,
            )
            eclat(pool, entries, frames, words, depth + 1, path, free, state, tally, out)
        else:
            child_labels = np.empty(n_kept, np.int32)
            for place in range(n_kept):
                child_labels[place] = labels[at(found[place])]
            child_starts, child_holders = invert(child[0], child[1], n_open)
            grow(
                child[0], child[1], child[2], child_starts, child_holders, child_labels,
                int64(0), n_open, depth + 1, child_free,
                bounds, numbers, path, free, pool, entries, frames, state, tally, out,
            )  # fmt: skip
    return 0
