"""The dense half of the depth-first search: Eclat on weighted bitmaps."""

from sqlmine.counting.kernels.instructions import WORD_LANES, at, intersect_lanes, lowest_bit, popcount
from sqlmine.counting.kernels.jit import helper
from sqlmine.counting.kernels.records import FREQUENT, KIND, MAX_LEN, MAXIMAL, MIN_COUNT, MIN_LEN, STOP, emit
from sqlmine.counting.kernels.rows import look_ahead
from sqlmine.support.arrays import Array


@helper
def _intersect(pool: Array, left: int, right: int, target: int, words: int) -> int:
    """Write the AND of two bitmaps, and return its weight. The pool starts with each word's shift."""
    if words > 1:
        return intersect_lanes(pool, left, right, target, words)
    pool[at(target)] = both = pool[at(left)] & pool[at(right)]
    return popcount(both)


@helper
def is_worth_growing(depth: int, n_free: int, n_open: int, state: Array) -> bool:
    longest = depth if state[KIND] == FREQUENT else depth + n_free
    return bool(n_open > 0 and longest < state[MAX_LEN] and depth + n_free + n_open >= state[MIN_LEN])


@helper
def eclat(
    pool: Array,
    entries: Array,
    frames: Array,
    words: int,
    depth: int,
    path: Array,
    free: Array,
    state: Array,
    tally: Array,
    out: Array,
) -> None:
    """Search a subtree on bitmaps.

    An entry is an item, its count and its place in the pool. A frame is a level's first entry, the end
    of its open entries, the end of all, the entry to try next, and the number of free items so far.
    """
    kind = state[KIND]
    min_count = state[MIN_COUNT]
    level = 0
    while level >= 0 and not state[STOP]:
        first, open_end, end, chosen, n_free = (
            frames[level, 0], frames[level, 1], frames[level, 2], frames[level, 3], frames[level, 4]
        )  # fmt: skip
        if chosen == open_end:
            level -= 1
            continue
        frames[level, 3] += 1
        count, cover = entries[at(chosen), 1], entries[at(chosen), 2]
        path[at(depth + level)] = entries[at(chosen), 0]
        top = end
        for other in range(first, chosen):
            both = _intersect(pool, cover, entries[at(other), 2], (top + 1) * words, words)
            if both == count:
                free[at(n_free)] = entries[at(other), 0]
                n_free += 1
            elif both >= min_count:
                place = top
                while place > end and entries[at(place - 1), 1] < both:
                    for field in range(3):
                        entries[at(place), field] = entries[at(place - 1), field]
                    place -= 1
                entries[at(place), 0] = entries[at(other), 0]
                entries[at(place), 1] = both
                entries[at(place), 2] = (top + 1) * words
                top += 1
        child_open_end = top
        is_leaf = top == end
        if kind == MAXIMAL and top - end > 1:
            # If all the open items fit together, that is the only maximal set down here.
            spare = (top + 1) * words
            together = _intersect(pool, entries[at(end), 2], entries[at(top - 1), 2], spare, words)
            for other in range(end + 1, top - 1):
                if together < min_count:
                    break
                together = _intersect(pool, spare, entries[at(other), 2], spare, words)
            if together >= min_count:
                for other in range(end, top):
                    free[at(n_free)] = entries[at(other), 0]
                    n_free += 1
                count = together
                cover = spare
                top += 1
                is_leaf = True
        is_new = True
        if kind != FREQUENT:
            for other in range(chosen + 1, end):
                both = _intersect(pool, cover, entries[at(other), 2], (top + 1) * words, words)
                if both == count or (kind == MAXIMAL and is_leaf and both >= min_count):
                    is_new = False
                    break
                if both >= min_count:
                    entries[at(top), 0] = entries[at(other), 0]
                    entries[at(top), 1] = both
                    entries[at(top), 2] = (top + 1) * words
                    top += 1
        if not is_new:
            continue
        if kind != MAXIMAL or is_leaf:
            emit(count, path, depth + level + 1, free, n_free, state, tally, out)
        if not is_leaf and is_worth_growing(depth + level + 1, n_free, child_open_end - end, state):
            level += 1
            frames[level, 0], frames[level, 1], frames[level, 2] = end, child_open_end, top
            frames[level, 3], frames[level, 4] = end, n_free


@helper
def _padded(bits: int) -> int:
    return 1 if bits <= 64 else -(-bits // (64 * WORD_LANES)) * WORD_LANES


@helper
def plan_planes(weights: Array, rows: Array, total: int, planes: Array) -> tuple[int, int]:
    """Lay weighted rows out as bits: plane p holds a row if bit p of its weight is set.

    The last plane repeats a row instead, where that takes fewer words. Leaves each plane's first bit in
    `planes`, and returns the last plane and the number of words.
    """
    last, words = 0, _padded(total)
    planes[0] = 0
    if words <= WORD_LANES or total == len(rows):
        return last, words
    for plane in range(64):
        planes[plane] = 0
    for row in rows:
        weight = weights[at(row)]
        while weight:
            planes[at(lowest_bit(weight))] += 1
            weight &= weight - 1
    below = plane = 0
    while total:
        size = planes[at(plane)]
        planes[at(plane)] = below
        if max(_padded(below + total), WORD_LANES) < words:
            last, words = plane, max(_padded(below + total), WORD_LANES)
        below += (size + 63) & -64
        total = (total - size) >> 1
        plane += 1
    return last, words


@helper
def fill_bitmaps(
    offsets: Array,
    items: Array,
    weights: Array,
    rows: Array,
    recoded: Array,
    limit: int,
    planes: Array,
    last: int,
    words: int,
    pool: Array,
) -> None:
    """Set the bits of some rows. The bitmap of a dropped item falls on the shifts, so those come last."""
    for step in range(len(rows)):
        look_ahead(offsets, items, weights, rows, step)
        row = rows[step]
        for plane in range(last + 1):
            copies = weights[at(row)] >> plane
            copies = copies if plane == last else copies & 1
            while copies:
                bit = planes[plane]
                run = min(copies, 64 - (bit & 63))
                ones = (-1 if run == 64 else (1 << run) - 1) << (bit & 63)
                planes[plane] += run
                copies -= run
                place, end = offsets[at(row)], offsets[at(row + 1)]
                while place < end and items[at(place)] < limit:
                    pool[at((recoded[at(items[at(place)])] + 1) * words + (bit >> 6))] |= ones
                    place += 1
    plane = 0
    for word in range(words):
        while plane < last and word * 64 >= planes[plane]:
            plane += 1
        pool[word] = plane
