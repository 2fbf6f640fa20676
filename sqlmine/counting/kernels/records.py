"""The compact records in which the depth-first search reports itemsets, and their expansion."""

import numpy as np

from sqlmine.counting.kernels.instructions import ITEM_LANES, at, copy_lanes, insert_lanes, int64
from sqlmine.counting.kernels.jit import helper, kernel
from sqlmine.support.arrays import Array

FREQUENT, CLOSED, MAXIMAL = range(3)

# Places in `state`, which holds one task's settings and tallies.
KIND, MIN_COUNT, MIN_LEN, MAX_LEN, MAX_RESULTS, FIXED_DEPTH, STOP, FOUND, WRITTEN = range(9)
STATE_SIZE = 9

# A record is a count in two halves, the numbers of fixed and of optional items, and then those items.
RECORD_HEAD = 4


@helper
def emit(
    count: int, path: Array, depth: int, free: Array, n_free: int, state: Array, tally: Array, out: Array
) -> None:
    """Write a record, and tally by length the sets that it stands for."""
    chosen = depth if state[KIND] == FREQUENT else depth + n_free
    optional = depth + n_free - chosen
    found = 0.0
    ways = 1.0
    for extra in range(min(optional, state[MAX_LEN] - chosen) + 1):
        if chosen + extra >= state[MIN_LEN]:
            tally[at(chosen + extra)] += ways
            found += ways
        ways = ways * (optional - extra) / (extra + 1)
    if found == 0:
        return
    state[FOUND] += int64(min(found, 2.0**60) + 0.5)
    if state[FOUND] > state[MAX_RESULTS]:
        state[STOP] = 1
    start = state[WRITTEN]
    state[WRITTEN] = start + RECORD_HEAD + depth + n_free
    # A full buffer only stops the writing. The caller then knows the size that the task needs.
    if state[WRITTEN] <= len(out):
        out[at(start)] = count >> 31
        out[at(start + 1)] = count & 0x7FFFFFFF
        out[at(start + 2)] = chosen
        out[at(start + 3)] = optional
        for step in range(depth):
            out[at(start + RECORD_HEAD + step)] = path[step]
        for step in range(n_free):
            out[at(start + RECORD_HEAD + depth + step)] = free[step]


@helper
def _insert(rows: Array, stride: int, length: int, code: int) -> None:
    """Make row `length + 1` from row `length` and one more code. Row 0 is all padding."""
    if length % ITEM_LANES == 0:
        copy_lanes(rows, 0, rows, length * stride + length)
    for chunk in range(0, length + 1, ITEM_LANES):
        code = insert_lanes(rows, length * stride + chunk, (length + 1) * stride + chunk, code)


@kernel
def expand(
    records: Array,
    code_of: Array,
    min_len: int,
    max_len: int,
    item_cursors: Array,
    item_ends: Array,
    count_cursors: Array,
    out: Array,
    counts: Array,
) -> None:
    """Write out the sets that records stand for, as sorted codes, at the cursors for their lengths."""
    # Row n holds the first n items of the set, sorted. Padding sorts last, and lets rows move in whole lanes.
    stride = (max_len // ITEM_LANES + 1) * ITEM_LANES
    rows = np.empty((max_len + 1) * stride, np.int32)
    for place in range(ITEM_LANES):
        rows[place] = 2**31 - 1
    picks = np.empty(max_len + 1, np.int64)
    start = earlier = n_earlier = 0
    while start < len(records):
        count = (int64(records[at(start)]) << 31) + records[at(start + 1)]
        n_fixed, n_optional = int64(records[at(start + 2)]), int64(records[at(start + 3)])
        start += RECORD_HEAD
        # A record mostly starts as the one before it did.
        shared = 0
        while (
            shared < min(n_fixed, n_earlier) and records[at(start + shared)] == records[at(earlier + shared)]
        ):
            shared += 1
        for length in range(shared, n_fixed):
            _insert(rows, stride, length, code_of[at(records[at(start + length)])])
        earlier, n_earlier = start, n_fixed
        start += n_fixed
        taken, pick = 0, 0
        while True:
            length = n_fixed + taken
            if length >= min_len:
                cursor = item_cursors[at(length)]
                if cursor + length + ITEM_LANES <= item_ends[at(length)]:
                    for chunk in range(0, length, ITEM_LANES):
                        copy_lanes(rows, length * stride + chunk, out, cursor + chunk)
                else:
                    for step in range(length):
                        out[at(cursor + step)] = rows[at(length * stride + step)]
                item_cursors[at(length)] = cursor + length
                counts[at(count_cursors[at(length)])] = count
                count_cursors[at(length)] += 1
            # Go back until another optional item can be added and the set can still be long enough.
            if length >= max_len:
                pick = n_optional
            while taken and (pick == n_optional or n_fixed + taken + n_optional - pick < min_len):
                taken -= 1
                pick = picks[at(taken)] + 1
            if pick == n_optional:
                break
            _insert(rows, stride, n_fixed + taken, code_of[at(records[at(start + pick)])])
            picks[at(taken)] = pick
            taken += 1
            pick += 1
        start += n_optional
