"""Kernels that count the sets that start with one item on short bitmaps, of only the rows that have that item.

Bits cannot be picked out of a bitmap quickly. So the rows are picked from a transposed index, and transposed back.
"""

import numpy as np

from sqlmine.counting.kernels.bitmaps import count_dense
from sqlmine.counting.kernels.instructions import (
    WORD_LANES,
    at,
    int64,
    lowest_bit,
    popcount,
    prefetch,
    swap_bits,
)
from sqlmine.counting.kernels.jit import helper, kernel
from sqlmine.support.arrays import Array

# The short bitmaps have at most this many words. A multiple of 64 would crowd them into a few sets of the cache.
SHORT_WORDS = 17 * WORD_LANES
_UNROLLED = 4


@helper
def _transpose(matrix: Array, width: int) -> None:
    """In each of the first columns of 64 rows, swap bit i of row j with bit j of row i."""
    for column in range(0, width, WORD_LANES):
        for half in (32, 16, 8, 4, 2, 1):
            for pair in range(32):
                place = (pair + (pair & -half)) * SHORT_WORDS + column
                swap_bits(matrix, place, place + half * SHORT_WORDS, half)


@kernel
def fill_rows(dense: Array, by_row: Array, first: int, stop: int) -> None:
    """For each row in a range of words, write a bit for each slot."""
    square = np.zeros((64, SHORT_WORDS), np.int64)
    for start in range(first, stop, SHORT_WORDS):
        width = min(SHORT_WORDS, stop - start)
        for group in range(by_row.shape[1]):
            for slot in range(min(64, len(dense) - 64 * group)):
                for word in range(width):
                    square[slot, word] = dense[at(64 * group + slot), at(start + word)]
            _transpose(square, width)
            for place in range(64 * width):
                by_row[at(64 * start + place), group] = square[at(place & 63), at(place >> 6)]


@helper
def _is_like_next(segments: Array, segment: int) -> bool:
    following = min(segment + 1, len(segments) - 1)
    has_same_class = segments[segment, 2] == segments[following, 2]
    return bool(segment < following and has_same_class and segments[segment, 3] == segments[following, 3])


@helper
def _copy_range(places: Array, low: int, high: int, out: Array, size: int) -> int:
    place = int(np.searchsorted(places, low))
    while place < len(places) and places[at(place)] < high:
        out[at(size)], size, place = places[at(place)], size + 1, place + 1
    return size


@helper
def _list_bits(bitmap: Array, first: int, stop: int, out: Array, size: int) -> int:
    for word in range(first, stop):
        bits = bitmap[at(word)]
        end = size + popcount(bits)
        # Writing a few too many is quicker than guessing wrong about where the loop ends.
        while True:
            for step in range(_UNROLLED):
                out[at(size + step)] = 64 * word + lowest_bit(bits)
                bits &= bits - 1
            size += _UNROLLED
            if not bits:
                break
        size = end
    return size


@helper
def _gather(
    by_row: Array, values: Array, rows: Array, first_word: int, short: Array, own_values: Array
) -> None:
    for place in range(len(rows) if len(values) else 0):
        own_values[at(64 * first_word + place)] = values[at(rows[place])]
    for start in range(0, len(rows), 64):
        size, word = min(64, len(rows) - start), at(first_word + (start >> 6))
        for bit in range(start + 64, min(start + 128, len(rows))):
            prefetch(by_row, by_row.shape[1] * rows[at(bit)])
        for group in range(by_row.shape[1]):
            for bit in range(size):
                short[at(64 * group + bit), word] = by_row[at(rows[at(start + bit)]), group]
            for bit in range(size, 64):
                short[at(64 * group + bit), word] = 0


@kernel
def count_projected(
    sets: Array,
    slot_of: Array,
    dense: Array,
    starts: Array,
    places: Array,
    by_row: Array,
    segments: Array,
    first: int,
    stop: int,
    values: Array,
    counts: Array,
    sums: Array,
) -> None:
    """Add up the covers of sets in which only the first item may be a list. If it is not, only in a range of words.

    Neighbours in `segments` that have one class and weight become one segment.
    """
    tails, longest = np.empty((len(sets), sets.shape[1] - 1), np.int32), 64 * (stop - first)
    for row in range(len(sets)):
        longest = max(longest, starts[at(sets[row, 0] + 1)] - starts[at(sets[row, 0])])
        for position in range(tails.shape[1]):
            tails[row, position] = slot_of[at(sets[row, position + 1])]
    short, parts = (
        np.empty((64 * by_row.shape[1], SHORT_WORDS), np.int64),
        np.empty((SHORT_WORDS, 4), np.int64),
    )
    own_values, rows = (
        np.zeros(64 * SHORT_WORDS if len(values) else 0),
        np.empty(longest + _UNROLLED, np.int64),
    )
    ends, high = np.empty(len(segments), np.int64), 0
    while high < len(sets):
        low, head = high, sets[high, 0]
        while high < len(sets) and sets[high, 0] == head:
            high += 1
        size = int64(0)
        for segment in range(len(segments)):
            begin, end = segments[segment, 0], segments[segment, 1]
            if slot_of[head] < 0:
                size = _copy_range(places[starts[head] : starts[head + 1]], 64 * begin, 64 * end, rows, size)
            else:
                size = _list_bits(dense[slot_of[head]], max(begin, first), min(end, stop), rows, size)
            ends[segment] = size
        done = segment = int64(0)
        while done < size:
            words = n_parts = int64(0)
            while words < SHORT_WORDS and done < size:
                while ends[segment] <= done or _is_like_next(segments, segment):
                    segment += 1
                own = rows[done : min(ends[segment], done + 64 * (SHORT_WORDS - words))]
                _gather(by_row, values, own, words, short, own_values)
                parts[n_parts, 0], parts[n_parts, 1] = words, words + (len(own) + 63) // 64
                parts[n_parts, 2], parts[n_parts, 3] = segments[segment, 2], segments[segment, 3]
                done, words, n_parts = done + len(own), parts[n_parts, 1], n_parts + 1
            for group in range(by_row.shape[1]):
                _transpose(short[64 * group :], words)
            outputs = counts[low:high], sums[low:high]
            count_dense(tails[low:high], short, parts[:n_parts], int64(0), words, own_values, *outputs)
