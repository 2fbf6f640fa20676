"""Kernels that gather lines into baskets. A code is stored as one more, so that 0 is no item."""

import numpy as np

from sqlmine.counting.kernels.instructions import at
from sqlmine.counting.kernels.jit import kernel
from sqlmine.support.arrays import Array


@kernel
def inspect_lines(baskets: Array, codes: Array, span: int, n_codes: int) -> tuple[bool, bool]:
    """Whether all the baskets and codes are in range, and whether the baskets never fall."""
    # Each difference turns negative at a fault, and ORing them keeps the sign.
    outside = falls = np.int32(0)
    last_basket, last_code = np.int32(span - 1), np.int32(n_codes - 1)
    for line in range(len(baskets)):
        basket, code = baskets[line], codes[line]
        outside = np.int32(outside | basket | (last_basket - basket) | (code + 1) | (last_code - code))
    for line in range(len(baskets) - 1):
        falls = np.int32(falls | (baskets[at(line + 1)] - baskets[line]))
    return bool(outside >= 0), bool(falls >= 0)


@kernel
def append_in_order(
    baskets: Array, codes: Array, start: int, items: Array, ends: Array, frequency: Array
) -> None:
    """Copy a batch to `items` from `start`, count its codes, and note where each basket ends."""
    for line in range(len(codes)):
        item = codes[line] + 1
        ends[at(baskets[line])] = start + line + 1
        items[at(start + line)] = item
        frequency[at(item)] += 1


@kernel
def append_in_parts(
    baskets: Array,
    codes: Array,
    start: int,
    shift: int,
    bounds: Array,
    held: Array,
    items: Array,
    frequency: Array,
) -> None:
    """Copy a batch to `held` and `items` from `start`, sorted by `basket >> shift`, and count its codes.

    `bounds` comes as zeros, and ends with part p at `bounds[p]:bounds[p + 1]`.
    """
    for line in range(len(baskets)):
        bounds[at((baskets[line] >> shift) + 2)] += 1
        frequency[at(codes[line] + 1)] += 1
    bounds[0] = bounds[1] = start
    for part in range(len(bounds) - 2):
        bounds[part + 2] += bounds[part + 1]
    for line in range(len(baskets)):
        part = at((baskets[line] >> shift) + 1)
        place = at(bounds[part])
        held[place], items[place] = baskets[line], codes[line] + 1
        bounds[part] += 1


@kernel
def group_part(
    held: Array, items: Array, starts: Array, stops: Array, first: int, start: int, ends: Array, out: Array
) -> None:
    """Write the lines in some ranges to `out` from `start`, by basket. `ends` is that of the baskets from `first`."""
    cursors = np.zeros(len(ends) + 1, np.int64)
    for piece in range(len(starts)):
        for line in range(starts[piece], stops[piece]):
            cursors[at(held[at(line)] - first + 1)] += 1
    cursors[0] = start
    for basket in range(len(ends)):
        cursors[basket + 1] += cursors[basket]
        ends[basket] = cursors[basket + 1]
    for piece in range(len(starts)):
        for line in range(starts[piece], stops[piece]):
            basket = at(held[at(line)] - first)
            out[at(cursors[basket])] = items[at(line)]
            cursors[basket] += 1


@kernel
def deal_lines(baskets: Array, n_blocks: int) -> tuple[Array, Array, Array]:
    """Sort lines by their basket's remainder. Returns that order, the quotients in it, and where each block starts."""
    bounds, divisor = np.zeros(n_blocks + 2, np.int64), np.uint32(n_blocks)
    for basket in baskets:
        bounds[np.uint32(np.uint32(basket) % divisor) + 2] += 1
    for block in range(n_blocks):
        bounds[block + 2] += bounds[block + 1]
    order, numbers = np.empty(len(baskets), np.int64), np.empty(len(baskets), np.int32)
    for line in range(len(baskets)):
        number = np.uint32(np.uint32(baskets[line]) // divisor)
        slot = at(baskets[line] - number * n_blocks + 1)
        order[at(bounds[slot])], numbers[at(bounds[slot])] = line, number
        bounds[slot] += 1
    return order, numbers, bounds[:-1]
