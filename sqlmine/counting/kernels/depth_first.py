"""Finds frequent, closed or maximal itemsets depth-first, in transactions that fit in memory.

A set grows from its rarest item towards commoner ones. While the data is sparse, each step projects
the rows and merges the equal ones, as LCM does. Once bitmaps are cheaper, Eclat finishes the subtree.

An item that every covered row holds is *free*: it leaves the search, and one record with f free
items stands for 2^f sets. For closed and maximal sets, the items that may no longer be added are still
counted, so a set is judged on the spot, with no store of earlier ones.
"""

import numpy as np

from sqlmine.counting.kernels.eclat import eclat, fill_bitmaps, is_worth_growing, plan_planes
from sqlmine.counting.kernels.jit import at, kernel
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
from sqlmine.counting.kernels.rows import drain, invert, mark, merge_rows
from sqlmine.support.arrays import Array

# Projections of more rows than this are worth merging.
_MERGE_FROM = 192
# How many words of a bitmap are intersected in the time that one item of a row is counted.
_WORDS_PER_ITEM = 8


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
    """
    kind = state[KIND]
    min_count = state[MIN_COUNT]
    n_items = len(labels)
    counts = np.zeros(n_items, np.int64)
    recoded = np.zeros(n_items, np.int32)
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
        for holder in range(starts[item], starts[item + 1]):
            row = holders[at(holder)]
            weight = weights[at(row)]
            count += weight
            place, end = offsets[at(row)], offsets[at(row + 1)]
            lines -= place
            while place < end and items[at(place)] < limit:
                other = items[at(place)]
                before = counts[at(other)]
                counts[at(other)] = before + weight
                found[at(n_found)] = other
                n_found += (before < min_count) & (before + weight >= min_count)
                place += 1
            lines += place
        if count < min_count:
            continue

        for place in range(n_found):
            mark(found[place], bits, summary)
        drain(bits, summary, found, np.int64(0))
        child_free, n_open, n_kept, is_new = n_free, np.int64(0), np.int64(0), True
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

        child_labels = np.empty(n_kept, np.int32)
        for place in range(n_kept):
            recoded[at(found[place])] = place + 1
            child_labels[place] = labels[at(found[place])]
        child_offsets = np.zeros(starts[item + 1] - starts[item] + 1, np.int64)
        child_weights = np.empty(starts[item + 1] - starts[item], np.int64)
        child_items = np.empty(lines + 1, np.int32)
        rows, size = np.int64(0), 0
        limit = found[n_kept - 1] + 1
        for holder in range(starts[item], starts[item + 1]):
            row = holders[at(holder)]
            place, end = offsets[at(row)], offsets[at(row + 1)]
            while place < end and items[at(place)] < limit:
                code = recoded[at(items[at(place)])]
                child_items[at(size)] = code - 1
                size += code > 0
                place += 1
            begin = child_offsets[at(rows)]
            if size > begin and child_items[at(begin)] < n_open:
                child_weights[at(rows)] = weights[at(row)]
                rows += 1
                child_offsets[at(rows)] = size
            else:
                size = begin
        for place in range(n_kept):
            recoded[at(found[place])] = 0
        if rows > _MERGE_FROM:
            rows = merge_rows(child_offsets, child_items, child_weights[:rows], recoded[:0])

        pairs = longest = 0
        for row in range(rows):
            length = child_offsets[row + 1] - child_offsets[row]
            pairs += length * length + 32 * length
            longest = max(longest, length)
        last_plane, words = plan_planes(child_weights, rows, planes)
        most_entries = n_kept * (min(longest, n_open) + 1) + 2
        if (
            is_free_search
            and n_open * (2 * n_kept - n_open) * (words + 24) <= pairs * _WORDS_PER_ITEM
            and most_entries <= len(entries)
            and (most_entries + 1) * words <= len(pool)
        ):
            for word in range((n_kept + 1) * words):
                pool[word] = 0
            fill_bitmaps(child_offsets, child_items, child_weights, rows, planes, last_plane, words, pool)
            for kept in range(n_kept):
                place, weight = kept, counts[at(found[kept])]
                while 0 < place and kept < n_open and entries[place - 1, 1] < weight:
                    for field in range(3):
                        entries[place, field] = entries[place - 1, field]
                    place -= 1
                entries[place, 0], entries[place, 1] = child_labels[kept], weight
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
            child_starts, child_holders = invert(child_offsets[: rows + 1], child_items, n_open)
            grow(
                child_offsets, child_items, child_weights, child_starts, child_holders, child_labels,
                np.int64(0), n_open, depth + 1, child_free,
                bounds, path, free, pool, entries, frames, state, tally, out,
            )  # fmt: skip
    return 0
