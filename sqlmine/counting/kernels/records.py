"""The compact records in which the depth-first search reports itemsets, and their expansion."""

import numpy as np

from sqlmine.counting.kernels.jit import at, helper, kernel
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
    state[FOUND] += np.int64(min(found, 2.0**60) + 0.5)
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


@kernel
def expand(
    records: Array,
    code_of: Array,
    min_len: int,
    max_len: int,
    item_cursors: Array,
    count_cursors: Array,
    out: Array,
    counts: Array,
) -> None:
    """Write out the sets that records stand for, as sorted codes, at the cursors for their lengths."""
    longest = len(item_cursors)
    widest = len(code_of) + 1
    fixed, optional = np.empty(widest, np.int32), np.empty(widest, np.int32)
    place_of = np.empty(widest, np.int64)
    picks = np.empty(longest + 1, np.int64)
    row = np.empty(widest, np.int32)
    start = 0
    while start < len(records):
        count = (np.int64(records[at(start)]) << 31) + records[at(start + 1)]
        n_fixed, n_optional = np.int64(records[at(start + 2)]), np.int64(records[at(start + 3)])
        start += RECORD_HEAD
        _sort_codes(records, start, n_fixed, code_of, fixed)
        _sort_codes(records, start + n_fixed, n_optional, code_of, optional)
        start += n_fixed + n_optional
        place = 0
        for pick in range(n_optional):
            while place < n_fixed and fixed[at(place)] < optional[pick]:
                place += 1
            place_of[pick] = place
        for step in range(n_fixed):
            row[step] = fixed[step]
        taken, pick = 0, 0
        while True:
            length = n_fixed + taken
            if length >= min_len:
                cursor = item_cursors[at(length)]
                for step in range(length):
                    out[at(cursor + step)] = row[step]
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
            place = place_of[at(pick)]
            for step in range(place_of[at(picks[at(taken - 1)])] if taken else 0, place):
                row[at(step + taken)] = fixed[at(step)]
            row[at(place + taken)] = optional[at(pick)]
            for step in range(place, n_fixed):
                row[at(step + taken + 1)] = fixed[at(step)]
            picks[at(taken)] = pick
            taken += 1
            pick += 1


@helper
def _sort_codes(records: Array, start: int, length: int, code_of: Array, out: Array) -> None:
    for step in range(length):
        code = code_of[at(records[at(start + step)])]
        place = step
        while place and out[at(place - 1)] > code:
            out[at(place)] = out[at(place - 1)]
            place -= 1
        out[at(place)] = code
