"""Kernels that tally a region's rows by value, and choose cuts between the values."""

import numpy as np

from sqlmine.counting.kernels.jit import helper, kernel
from sqlmine.counting.kernels.regions import Pieces, Stored, add_row, grown
from sqlmine.support.arrays import Floats, Ints

ENTROPY, SQUARES, AMOUNT = range(3)
FEW_KEYS, MAX_DIGIT_BITS = 40, 11


@kernel
def _sorted_by_rank(keys: Ints, spare: Ints, size: int, n_values: int, counts: Ints) -> Ints:
    """Sort keys by their upper halves. The result is in one of the two buffers."""
    if size <= FEW_KEYS:
        for place in range(1, size):
            key, at = keys[place], place
            while at and keys[at - 1] > key:
                keys[at], at = keys[at - 1], at - 1
            keys[at] = key
        return keys
    bits = int(np.log2(n_values)) + 1
    passes = -(-bits // min(MAX_DIGIT_BITS, int(np.log2(size)) + 1))
    digit = -(-bits // passes)
    mask = (1 << digit) - 1
    for step in range(passes):
        shift = 32 + step * digit
        counts[: mask + 1] = 0
        for place in range(size):
            counts[np.uint64((keys[place] >> shift) & mask)] += 1
        total = 0
        for value in range(mask + 1):
            counts[value], total = total, total + counts[value]
        for place in range(size):
            slot = np.uint64((keys[place] >> shift) & mask)
            spare[np.uint64(counts[slot])] = keys[place]
            counts[slot] += 1
        keys, spare = spare, keys
    return keys


@kernel
def _workspace(
    stored: Stored, pieces: Pieces, asked: Ints, variables: Ints, width: int
) -> tuple[Ints, Ints, Ints, Floats]:
    longest = most = 0
    for region in asked:
        longest = max(longest, pieces.offsets[region + 1] - pieces.offsets[region])
    for variable in variables:
        most = max(most, stored.firsts[variable + 1] - stored.firsts[variable])
    room = min(most, 2 * longest + 8) + 1
    keys = np.empty((2, min(longest, most)), np.int64)
    return keys, np.empty(1 << MAX_DIGIT_BITS, np.int64), np.empty(room, np.int64), np.empty((room, width))


@kernel
def _tally_values(
    stored: Stored, pieces: Pieces, region: int, variable: int, space: tuple[Ints, Ints, Ints, Floats]
) -> int:
    """Put the ranks that occur, rising, and their tallies in the workspace. Returns how many there are."""
    keys, counts, found, tallies = space
    start, stop = pieces.offsets[region], pieces.offsets[region + 1]
    ranks, n_values = stored.ranks[variable], stored.firsts[variable + 1] - stored.firsts[variable]
    rows, weights, width, n_found = pieces.rows[start:stop], pieces.weights[start:stop], tallies.shape[1], 0
    if n_values <= 2 * len(rows) + 8:
        tallies[: n_values + 1] = 0
        for place in range(len(rows)):
            row = np.uint32(rows[place])
            add_row(stored, row, weights[place], tallies, np.uint32(ranks[row] + 1))
        for rank in range(n_values):
            if tallies[rank + 1, 0]:
                for column in range(width):
                    tallies[n_found, column] = tallies[rank + 1, column]
                found[n_found], n_found = rank, n_found + 1
        return n_found
    size, unsorted = 0, keys[0]
    for place in range(len(rows)):
        key = (np.int64(ranks[np.uint32(rows[place])]) << 32) | place
        unsorted[np.uint64(size)] = key
        size += int(key >= 0)
    ordered, previous = _sorted_by_rank(unsorted, keys[1], size, n_values, counts), -1
    tallies[:size] = 0
    for at in range(size):
        rank, piece = ordered[at] >> 32, np.uint32(ordered[at])
        n_found += rank != previous
        found[np.uint64(n_found - 1)] = previous = rank
        add_row(stored, np.uint32(rows[piece]), weights[piece], tallies, np.uint64(n_found - 1))
    return n_found


@kernel
def value_histogram(
    stored: Stored, pieces: Pieces, asked: Ints, variables: Ints, width: int
) -> tuple[Ints, Floats]:
    """What was asked, the variable and the value of each cell that has rows, and its tally."""
    space = _workspace(stored, pieces, asked, variables, width)
    room = 2 * len(asked) * len(variables)
    cells, tallies, n_cells = np.empty((room, 3), np.int64), np.empty((room, width)), 0
    for number in range(len(asked)):
        for variable in variables:
            n_found = _tally_values(stored, pieces, asked[number], variable, space)
            if n_cells + n_found > len(cells):
                cells, tallies = grown(cells, n_cells + n_found), grown(tallies, n_cells + n_found)
            for at in range(n_found):
                cells[n_cells, 0], cells[n_cells, 1], cells[n_cells, 2] = number, variable, space[2][at]
                for column in range(width):
                    tallies[n_cells, column] = space[3][at, column]
                n_cells += 1
    return cells[:n_cells], tallies[:n_cells]


@kernel
def item_histogram(stored: Stored, pieces: Pieces, asked: Ints, width: int) -> tuple[Ints, Floats]:
    """The same for the items that are present."""
    n_items = len(stored.firsts) - 1
    sums, seen = np.zeros((n_items, width)), np.empty((2, n_items), np.int64)
    counts = np.empty(1 << MAX_DIGIT_BITS, np.int64)
    cells, tallies, n_cells = np.empty((n_items, 3), np.int64), np.empty((n_items, width)), 0
    for number in range(len(asked)):
        n_seen = 0
        for at in range(pieces.offsets[asked[number]], pieces.offsets[asked[number] + 1]):
            row = pieces.rows[at]
            for line in range(stored.starts[row], stored.starts[row + 1]):
                item = np.uint32(stored.items[line])
                if not sums[item, 0]:
                    seen[0, n_seen], n_seen = np.int64(item) << 32, n_seen + 1
                add_row(stored, row, pieces.weights[at], sums, item)
        cells, tallies = grown(cells, n_cells + n_seen), grown(tallies, n_cells + n_seen)
        for key in _sorted_by_rank(seen[0], seen[1], n_seen, n_items, counts)[:n_seen]:
            cells[n_cells, 0], cells[n_cells, 1], cells[n_cells, 2] = number, key >> 32, 1
            for column in range(width):
                tallies[n_cells, column], sums[key >> 32, column] = sums[key >> 32, column], 0
            n_cells += 1
    return cells[:n_cells], tallies[:n_cells]


@helper
def _x_log_x(value: float, table: Floats) -> float:
    whole = np.int64(value)
    if whole == value and whole < len(table):
        return float(table[np.uint64(whole)])
    return float(value * np.log(value)) if value > 0 else 0.0


@kernel
def choose_cuts(
    stored: Stored,
    pieces: Pieces,
    asked: Ints,
    variables: Ints,
    amounts: Floats,
    criterion: int,
    sides: tuple[float, float, float, float],
    x_log_x: Floats,
    out: Floats,
) -> None:
    """For each region and variable write the cuts tried, the values below and above the best, and two tallies."""
    least, share, cap, slack = sides
    width = (out.shape[1] - 3) // 2
    space = _workspace(stored, pieces, asked, variables, width)
    ranks, running = space[2], space[3]
    scores, size = np.empty(len(ranks)), 0
    scored = 2 if len(stored.targets) else width
    for number in range(len(asked)):
        if not number or asked[number] != asked[number - 1] or variables[number] != variables[number - 1]:
            size = _tally_values(stored, pieces, asked[number], variables[number], space)
            for at in range(1, size):
                for column in range(width):
                    running[at, column] += running[at - 1, column]
        if not size:
            continue
        last, amount = size - 1, amounts[number]
        known, best, tried = running[last, 0], -np.inf, 0
        side = max(least, min(cap, share * known)) - slack * known
        for at in range(last):
            left, right, score = running[at, 0], known - running[at, 0], 0.0
            if left < side or right < side:
                scores[at] = -np.inf
                continue
            if criterion == AMOUNT:
                score = -abs(left - amount) if amount >= 0 else -abs(right + amount)
            elif criterion == ENTROPY:
                score = -_x_log_x(left, x_log_x) - _x_log_x(right, x_log_x)
                for column in range(1, scored):
                    own = running[at, column]
                    score += _x_log_x(own, x_log_x) + _x_log_x(running[last, column] - own, x_log_x)
            else:
                for column in range(1, scored):
                    own = running[at, column]
                    score += own * own / left + (running[last, column] - own) ** 2 / right
            scores[at], best, tried = score, max(best, score), tried + 1
        chosen = 0
        if tried:
            best -= slack * (running[last, 2] if len(stored.targets) and criterion == SQUARES else known)
            while scores[chosen] < best:
                chosen += 1
            first = stored.firsts[variables[number]]
            out[number, 1] = stored.values[first + ranks[chosen]]
            out[number, 2] = stored.values[first + ranks[chosen + 1]]
        out[number, 0] = tried
        for column in range(width):
            out[number, 3 + column], out[number, 3 + width + column] = (
                running[chosen, column],
                running[last, column],
            )
