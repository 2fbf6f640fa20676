"""Kernels that build transactions in the sparse layout: row r is `items[offsets[r]:offsets[r + 1]]`."""

import numpy as np

from sqlmine.counting.kernels.jit import at, helper, kernel, lowest_bit
from sqlmine.support.arrays import Array

_MIX = 0x2545F4914F6CDD1D


@kernel
def absorb_lines(
    baskets: Array, codes: Array, rank_of: Array, sizes: Array, kept_baskets: Array, kept_items: Array
) -> int:
    """Keep the lines whose code has a rank, and count them per basket. Returns how many were kept.

    `sizes` holds one more than that count for each basket seen, and 0 for the others.
    """
    kept = 0
    line = 0
    while line < len(baskets):
        basket = baskets[at(line)]
        before = kept
        while line < len(baskets) and baskets[at(line)] == basket:
            rank = rank_of[at(codes[at(line)] + 1)]
            kept_baskets[at(kept)] = basket
            kept_items[at(kept)] = rank
            kept += rank >= 0
            line += 1
        sizes[at(basket)] = max(sizes[at(basket)], 1) + kept - before
    return kept


@kernel
def group_lines(baskets: Array, items: Array, first: int, last: int, cursors: Array, grouped: Array) -> None:
    """Move the items of the baskets from `first` to below `last` to where `cursors` points."""
    for line in range(len(baskets)):
        basket = baskets[line]
        if first <= basket < last:
            place = cursors[at(basket)]
            grouped[at(place)] = items[line]
            cursors[at(basket)] = place + 1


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
def sort_rows(offsets: Array, items: Array, n_items: int) -> None:
    """Sort each row in place, and drop its repeats and negative items. Rows move up to close the gaps."""
    bits = np.zeros((n_items >> 6) + 1, np.int64)
    summary = np.zeros((n_items >> 12) + 1, np.int64)
    start = end = offsets[0]
    for row in range(len(offsets) - 1):
        # The commonest items stay in a register.
        common = 0
        for place in range(start, offsets[row + 1]):
            item = np.int64(items[at(place)])
            if item >= 64:
                mark(item, bits, summary)
            else:
                common |= np.int64(item >= 0) << (item & 63)
        while common:
            items[at(end)] = lowest_bit(common)
            end += 1
            common &= common - 1
        end = drain(bits, summary, items, end)
        start = offsets[row + 1]
        offsets[row + 1] = end


@kernel
def merge_rows(offsets: Array, items: Array, weights: Array, classes: Array) -> int:
    """Merge equal rows of one class in place, adding their weights. Returns the number of rows left.

    Rows that are empty or weigh nothing are dropped. An empty `classes` stands for a single class.
    """
    shift = 62
    while (1 << (64 - shift)) < 2 * len(weights):
        shift -= 1
    mask = (1 << (64 - shift)) - 1
    slots = np.zeros(mask + 1, np.int32)
    rows = 0
    start = offsets[0]
    for row in range(len(weights)):
        stop = offsets[row + 1]
        length = stop - start
        if length and weights[row]:
            label = classes[row] if len(classes) else 0
            key = np.int64(label)
            for place in range(start, stop):
                mixed = (items[at(place)] + 1) * _MIX
                key += mixed ^ (mixed >> 29)
            slot = ((key * _MIX) >> shift) & mask
            while True:
                other = slots[at(slot)] - 1
                if other < 0:
                    end = offsets[at(rows)]
                    for step in range(length):
                        items[at(end + step)] = items[at(start + step)]
                    weights[at(rows)] = weights[row]
                    if len(classes):
                        classes[at(rows)] = label
                    rows += 1
                    offsets[at(rows)] = end + length
                    slots[at(slot)] = rows
                    break
                begin = offsets[at(other)]
                if offsets[at(other + 1)] - begin == length and (
                    not len(classes) or classes[at(other)] == label
                ):
                    differs = 0
                    for step in range(length):
                        differs |= items[at(begin + step)] ^ items[at(start + step)]
                    if not differs:
                        weights[at(other)] += weights[row]
                        break
                slot = (slot + 1) & mask
        start = stop
    return rows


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
