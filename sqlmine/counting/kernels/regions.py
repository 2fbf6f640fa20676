"""Kernels that apply tests to regions of rows."""

from typing import Any, NamedTuple

import numpy as np

from sqlmine.counting.kernels.jit import helper, kernel
from sqlmine.support.arrays import Array, Floats, Ints

# A row that fails a test gets 1.
UNKNOWN, PASSES = -1, 0
# So many rows show which test of a conjunction is best applied first.
SAMPLE = 256


class Stored(NamedTuple):
    """A table as a matrix of ranks, with -1 for missing, or baskets as their items and each item's holders."""

    ranks: Ints
    starts: Ints
    items: Ints
    holder_starts: Ints
    holders: Ints
    firsts: Ints
    """Where each variable's sorted values start in `values`."""
    values: Floats
    labels: Ints
    targets: Floats
    """Empty unless the target is numeric."""


class Pieces(NamedTuple):
    """Region r holds `rows[offsets[r]:offsets[r + 1]]`, with these weights."""

    offsets: Ints
    rows: Ints
    weights: Floats


@helper
def add_row(stored: Stored, row: Any, weight: float, tallies: Floats, place: Any) -> None:
    tallies[place, 0] += weight
    if len(stored.targets):
        amount = weight * stored.targets[row]
        tallies[place, 1] += amount
        tallies[place, 2] += amount * stored.targets[row]
    else:
        tallies[place, 1 + stored.labels[row]] += weight


@kernel
def grown(array: Array, needed: int) -> Array:
    if needed <= len(array):
        return array
    larger = np.zeros((2 * needed, *array.shape[1:]), array.dtype)
    flat, old = larger.ravel(), array.ravel()
    for place in range(len(old)):
        flat[place] = old[place]
    return larger


@helper
def _count_below(values: Array, first: int, stop: int, bound: float, with_equal: bool) -> int:
    low, high = first, stop
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < bound or (with_equal and values[middle] == bound):
            low = middle + 1
        else:
            high = middle
    return low - first


@kernel
def read_ranks(stored: Stored, variable: int, rows: Ints, out: Ints) -> None:
    """Write the rank of each row's value, or whether it holds an item. That is quickest if the rows rise."""
    if not len(stored.starts):
        ranks = stored.ranks[variable]
        for place in range(len(rows)):
            out[place] = ranks[np.uint32(rows[place])]
        return
    first, stop = stored.holder_starts[variable], stored.holder_starts[variable + 1]
    at, before, following = first, -1, -1
    for place in range(len(rows)):
        row = rows[place]
        if not before < row <= following:
            at = at if row > following else first
            at += _count_below(stored.holders, at, stop, row, False)
            before = stored.holders[at - 1] if at > first else -1
            following = stored.holders[at] if at < stop else len(stored.starts)
        out[place] = row == following


@kernel
def apply_test(
    stored: Stored, tests: Array, number: int, excluded: Ints, ranks: Ints, marks: Ints, out: Ints
) -> None:
    """Write whether each rank passes a test. `marks` is all zero, and stays so."""
    test = tests[number]
    first, stop = stored.firsts[test["variable"]], stored.firsts[test["variable"] + 1]
    low = np.int32(_count_below(stored.values, first, stop, test["low"], False))
    high = np.int32(_count_below(stored.values, first, stop, test["high"], True))
    if_missing = PASSES if test["takes_missing"] else UNKNOWN
    if test["first"] == test["stop"]:
        for place in range(len(ranks)):
            out[place] = if_missing if ranks[place] < 0 else (ranks[place] < low) | (ranks[place] >= high)
        return
    for at in range(test["first"], test["stop"]):
        marks[excluded[at]] = 1
    for place in range(len(ranks)):
        rank = ranks[place]
        out[place] = if_missing if rank < 0 else (rank < low) | (rank >= high) | marks[rank]
    for at in range(test["first"], test["stop"]):
        marks[excluded[at]] = 0


@kernel
def _outcomes(
    stored: Stored, tests: Array, number: int, excluded: Ints, rows: Ints, space: Ints, marks: Ints, out: Ints
) -> None:
    """Write how each row does on a test: its value, or whether it passes."""
    read_ranks(stored, tests[number]["variable"], rows, out if tests[number]["by_value"] else space)
    if not tests[number]["by_value"]:
        apply_test(stored, tests, number, excluded, space[: len(rows)], marks, out)


@kernel
def tally_regions(stored: Stored, pieces: Pieces, tallies: Floats) -> None:
    for region in range(len(tallies)):
        for at in range(pieces.offsets[region], pieces.offsets[region + 1]):
            add_row(stored, pieces.rows[at], pieces.weights[at], tallies, region)


@kernel
def find_branches(
    stored: Stored, pieces: Pieces, asked: Ints, tests: Array, excluded: Ints, n_values: int, width: int
) -> tuple[Ints, Ints, Floats]:
    """The branch of each piece; and for each branch that occurs its test, value and number of pieces, and its tally."""
    total = 0
    for region in asked:
        total += pieces.offsets[region + 1] - pieces.offsets[region]
    branches, marks = np.empty(total, np.int32), np.zeros(n_values, np.int32)
    space = np.empty(total, np.int32)
    sizes, sums = np.zeros(n_values + 1, np.int64), np.zeros((n_values + 1, width))
    cells, tallies = np.zeros((3 * len(asked), 3), np.int64), np.zeros((3 * len(asked), width))
    done = n_cells = 0
    for number in range(len(asked)):
        start, stop = pieces.offsets[asked[number]], pieces.offsets[asked[number] + 1]
        own, rows = branches[done : done + stop - start], pieces.rows[start:stop]
        _outcomes(stored, tests, number, excluded, rows, space, marks, own)
        highest = 0
        for place in range(len(own)):
            slot = own[place] + 1
            highest = max(highest, slot)
            sizes[slot] += 1
            add_row(stored, rows[place], pieces.weights[start + place], sums, slot)
        if n_cells + highest + 1 > len(cells):
            cells, tallies = grown(cells, n_cells + highest + 1), grown(tallies, n_cells + highest + 1)
        for slot in range(highest + 1):
            if sizes[slot]:
                cells[n_cells, 0], cells[n_cells, 1], cells[n_cells, 2] = number, slot - 1, sizes[slot]
                for column in range(width):
                    tallies[n_cells, column], sums[slot, column] = sums[slot, column], 0
                sizes[slot], n_cells = 0, n_cells + 1
        done += stop - start
    return branches, cells[:n_cells], tallies[:n_cells]


@kernel
def move_pieces(
    pieces: Pieces, asked: Ints, branches: Ints, cells: Ints, shares: Floats, n_values: int
) -> tuple[Ints, Ints, Floats]:
    """The pieces of the known branches. An unknown piece joins each branch that has a share."""
    offsets, lasts = np.zeros(len(shares) + 1, np.int64), np.zeros(len(asked) + 1, np.int64)
    values = np.empty(len(shares), np.int64)
    child = n_unknown = 0
    for cell in range(len(cells)):
        if cell and cells[cell, 0] != cells[cell - 1, 0]:
            n_unknown = 0
        if cells[cell, 1] == UNKNOWN:
            n_unknown = cells[cell, 2]
        else:
            offsets[child + 1] = offsets[child] + cells[cell, 2] + (n_unknown if shares[child] else 0)
            values[child], child = cells[cell, 1], child + 1
        lasts[cells[cell, 0] + 1] = child
    rows, weights = np.empty(offsets[-1], np.int32), np.empty(offsets[-1])
    cursors, done = np.empty(n_values, np.int64), 0
    for number in range(len(asked)):
        lasts[number + 1] = max(lasts[number + 1], lasts[number])
        for child in range(lasts[number], lasts[number + 1]):
            cursors[values[child]] = offsets[child]
        for at in range(pieces.offsets[asked[number]], pieces.offsets[asked[number] + 1]):
            value, done = branches[done], done + 1
            if value != UNKNOWN:
                place = cursors[value]
                rows[place], weights[place], cursors[value] = pieces.rows[at], pieces.weights[at], place + 1
                continue
            for child in range(lasts[number], lasts[number + 1]):
                if shares[child]:
                    place = cursors[values[child]]
                    rows[place], weights[place] = pieces.rows[at], pieces.weights[at] * shares[child]
                    cursors[values[child]] = place + 1
    return offsets, rows, weights


@kernel
def _strictest(
    stored: Stored, tests: Array, low: int, high: int, excluded: Ints, rows: Ints, marks: Ints
) -> int:
    """Of a range of tests, the one that fewest of a sample of the rows pass. With few rows, it is the first."""
    strictest, fewest = low, SAMPLE
    if high - low < 2 or len(rows) <= 16 * SAMPLE:
        return strictest
    sample, space, found = np.empty(SAMPLE, np.int32), np.empty(SAMPLE, np.int32), np.empty(SAMPLE, np.int32)
    for place in range(SAMPLE):
        sample[place] = rows[place * (len(rows) // SAMPLE)]
    for test in range(low, high):
        _outcomes(stored, tests, test, excluded, sample, space, marks, found)
        passing = 0
        for place in range(SAMPLE):
            passing += found[place] == PASSES
        if passing <= fewest:
            strictest, fewest = test, passing
    return strictest


@kernel
def select_pieces(
    stored: Stored, pieces: Pieces, asked: Ints, terms: Ints, tests: Array, excluded: Ints, n_values: int
) -> tuple[Ints, Ints, Floats]:
    """The pieces of each region asked that pass its tests, `terms[i]` to `terms[i + 1]`."""
    longest = 0
    for region in asked:
        longest = max(longest, pieces.offsets[region + 1] - pieces.offsets[region])
    offsets, rows, weights = (
        np.zeros(len(asked) + 1, np.int64),
        np.empty(longest, np.int32),
        np.empty(longest),
    )
    found, space, marks = (
        np.empty(longest, np.int32),
        np.empty(longest, np.int32),
        np.zeros(n_values, np.int32),
    )
    for number in range(len(asked)):
        start, stop = pieces.offsets[asked[number]], pieces.offsets[asked[number] + 1]
        size, first = stop - start, offsets[number]
        rows, weights = grown(rows, first + size), grown(weights, first + size)
        old_rows, old_weights = pieces.rows[start:stop], pieces.weights[start:stop]
        new_rows, new_weights = rows[first : first + size], weights[first : first + size]
        if terms[number] == terms[number + 1]:
            for place in range(size):
                new_rows[place], new_weights[place] = old_rows[place], old_weights[place]
        low, high = terms[number], terms[number + 1]
        strictest = _strictest(stored, tests, low, high, excluded, old_rows, marks)
        for turn in range(low, high):
            test = strictest if turn == low else turn - (turn <= strictest)
            _outcomes(stored, tests, test, excluded, old_rows[:size], space, marks, found)
            kept = np.uint64(0)
            for place in range(size):
                new_rows[kept], new_weights[kept] = old_rows[place], old_weights[place]
                kept += np.uint64(found[place] == PASSES)
            size, old_rows, old_weights = np.int64(kept), new_rows, new_weights
        offsets[number + 1] = first + size
    return offsets, rows[: offsets[-1]], weights[: offsets[-1]]
