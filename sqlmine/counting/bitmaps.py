"""The kernels' vertical index, for counting batches of conjunctions."""

from collections.abc import Callable
from copy import copy
from functools import reduce
from itertools import product

import numpy as np

from sqlmine.counting.kernels.bitmaps import TILE_WORDS, count_dense, count_sparse, fill_index, sift_dense
from sqlmine.counting.kernels.rows import tally_rows
from sqlmine.counting.transactions import Transactions
from sqlmine.support.arrays import Array, Flags, Floats, Ints, offsets_of, ranges, slices
from sqlmine.support.threads import in_threads

# An item in fewer than one row of this many is a list. Scanning its bitmap would take longer.
SPARSE_BELOW = 256
# A task reads about this many words, which keeps Ctrl-C prompt.
WORDS_PER_TASK = 1 << 26
SETS_PER_TASK = 1 << 14
TASKS_AT_ONCE = 64
LONG_BITMAP = 8 * TILE_WORDS
# Adding the values of a word takes as long as counting this many.
SUM_COST = 16

_NO_COUNTS, _NO_SUMS = np.empty((0, 0), np.int64), np.empty((0, 0, 0))


class Bitmaps:
    """Rows laid out as bits, in segments of one class and one power of two of the weight."""

    def __init__(self, blocks: list[Transactions], rank_of: Ints, classes: int, threads: int) -> None:
        """`rank_of` gives the rank of each item of the blocks, or -1. No row may have an item twice."""
        self._classes, self._threads = classes, threads
        n_items = int(rank_of.max(initial=-1)) + 1

        def measure(rows: Transactions) -> tuple[Ints, Ints, Ints]:
            (row_at, segments), sizes = layout(rows, classes), np.zeros(len(rank_of), np.int64)
            tally_rows(rows.offsets, rows.items, np.bincount(row_at + 1, minlength=len(rows) + 1)[1:], sizes)
            return row_at, segments, np.bincount(rank_of + 1, sizes, n_items + 1)[1:].astype(np.int64)

        row_at, segments, sizes = zip(*in_threads(measure, blocks, threads), strict=True)
        firsts = offsets_of(np.array([len(each) for each in row_at]))
        moved = [
            each + np.array([first, first, 0, 0]) // 64 for each, first in zip(segments, firsts, strict=False)
        ]
        self._segments = np.concatenate(moved)
        self._segment_of = np.repeat(
            np.arange(len(self._segments)), self._segments[:, 1] - self._segments[:, 0]
        )
        self._sizes = np.sum(sizes, axis=0)
        is_dense = self._sizes * SPARSE_BELOW >= firsts[-1]
        self._n_slots = int(is_dense.sum())
        self._slot_of = np.where(is_dense, np.cumsum(is_dense) - 1, -1).astype(np.int32)
        self._dense = np.zeros((self._n_slots, firsts[-1] // 64), np.int64)
        self._starts = offsets_of(np.where(is_dense, 0, self._sizes))
        self._places = np.empty(self._starts[-1], np.int64)
        cursors = self._starts[:-1] + np.cumsum(sizes, axis=0) - sizes

        def fill(number: int) -> Ints:
            rows, index = blocks[number], (self._slot_of, self._dense, cursors[number], self._places)
            fill_index(rows.offsets, rows.items, rank_of, row_at[number], firsts[number], *index)
            return np.packbits(row_at[number] >= 0, bitorder="little").view(np.int64)

        self._is_row = np.concatenate(in_threads(fill, range(len(blocks)), threads))
        values = [
            rows.values[own] for rows, own in zip(blocks, row_at, strict=True) if rows.values is not None
        ]
        self._values = np.concatenate([np.empty(0), *values])

    def count(self, sets: Ints) -> Ints:
        """The count of each set in each class."""
        return self._add_up(sets, np.empty(0), (self._classes,), np.int64)

    def sums(self, sets: Ints) -> Floats:
        """The sums of each set's values, and of their squares, in each class."""
        return self._add_up(sets, self._values, (2, self._classes), np.float64)

    @property
    def are_short(self) -> bool:
        """Whether many bitmaps stay in the cache together."""
        return len(self._is_row) <= TILE_WORDS

    def sift(self, sets: Ints, firsts: Ints, sizes: Ints, added: Ints, least: float) -> Flags:
        ends, slots = offsets_of(sizes), self._slot_of[sets]
        out = np.empty(ends[-1], bool)

        def sift_part(part: slice) -> None:
            index = self._slot_of, self._dense, self._segments, self._classes
            sift_dense(slots[part], firsts[part], sizes[part], added, *index, least, out[ends[part.start] :])

        in_threads(
            sift_part, list(slices(sizes, max(SETS_PER_TASK, len(out) // (4 * self._threads)))), self._threads
        )
        return out

    def define(self, owners: Ints, terms: Ints) -> Ints:
        """Add a bitmap for each owner: the OR of its terms, each the AND of some items or their absence."""
        n_new, first_slot, first_rank = int(owners[-1]) + 1, self._n_slots, len(self._slot_of)
        self._n_slots += n_new
        if self._n_slots > len(self._dense):
            spare = np.zeros((self._n_slots + 16 - len(self._dense), self._dense.shape[1]), np.int64)
            self._dense = np.concatenate([self._dense, spare])
        for owner, term in zip(owners.tolist(), terms.tolist(), strict=True):
            parts = [
                self._bitmap(rank) if rank >= 0 else self._is_row & ~self._bitmap(~rank) for rank in set(term)
            ]
            self._dense[first_slot + owner] |= reduce(np.bitwise_and, parts or [self._is_row])
        self._slot_of = np.concatenate([self._slot_of, np.arange(first_slot, self._n_slots, dtype=np.int32)])
        self._sizes = np.concatenate([self._sizes, np.full(n_new, 64 * self._dense.shape[1])])
        self._starts = np.concatenate([self._starts, np.full(n_new, self._starts[-1])])
        return np.arange(first_rank, first_rank + n_new)

    def only(self, ranks: Ints, room: int) -> "Bitmaps":
        """A copy that has just these items, numbered in this order, and room for some new ones."""
        other, slots = copy(self), self._slot_of[ranks]
        other._n_slots, other._sizes = int((slots >= 0).sum()), self._sizes[ranks]
        other._slot_of = np.where(slots >= 0, np.cumsum(slots >= 0) - 1, -1).astype(np.int32)
        other._dense = np.zeros((other._n_slots + room, self._dense.shape[1]), np.int64)
        self._dense.take(slots[slots >= 0], axis=0, out=other._dense[: other._n_slots], mode="clip")
        lengths = np.diff(self._starts)[ranks]
        other._starts, other._places = offsets_of(lengths), self._places[ranges(self._starts[ranks], lengths)]
        return other

    def _bitmap(self, rank: int) -> Ints:
        bits: Ints = (
            self._dense[self._slot_of[rank]] if self._slot_of[rank] >= 0 else np.zeros_like(self._is_row)
        )
        places = self._places[self._starts[rank] : self._starts[rank + 1]]
        np.bitwise_or.at(bits, places >> 6, 1 << (places & 63))
        return bits

    def _add_up(self, sets: Ints, values: Floats, shape: tuple[int, ...], dtype: type) -> Array:
        words = self._dense.shape[1]
        step, span = self._task_size(len(sets), SUM_COST if len(values) else 1)

        def run(kernel: Callable[..., None], part: Ints, *index: Array | int) -> Array:
            out: Array = np.zeros((len(part), *shape), dtype)
            outputs = (_NO_COUNTS, out) if len(values) else (out, _NO_SUMS)
            kernel(np.ascontiguousarray(part, np.int32), *index, self._segments, values, *outputs)
            return out

        def add_part(task: tuple[int, int]) -> Array:
            start, first = task
            part = sets[start : start + step]
            slots, dense = self._slot_of.take(part), (self._dense, first, min(first + span, words))
            if slots.min() >= 0:
                return run(count_dense, slots, *dense)
            is_sparse = reduce(np.minimum, slots.T) < 0
            out: Array = np.zeros((len(part), *shape), dtype)
            out[~is_sparse] = run(count_dense, slots[~is_sparse], *dense)
            if not first:
                lists = self._slot_of, self._dense, self._starts, self._places, self._segment_of
                out[is_sparse] = run(count_sparse, self._rare_first(part[is_sparse]), *lists)
            return out

        totals: Array = np.zeros((len(sets), *shape), dtype)
        tasks = list(product(range(0, len(sets), step), range(0, words, span)))
        for group in range(0, len(tasks), TASKS_AT_ONCE):
            some = tasks[group : group + TASKS_AT_ONCE]
            for (start, _), part in zip(some, in_threads(add_part, some, self._threads), strict=True):
                totals[start : start + step] += part
        return totals

    def _task_size(self, n_sets: int, cost: int) -> tuple[int, int]:
        """The sets and the words of one task. Long bitmaps are cut by words, so that a task's stay in the cache."""
        words, budget, shares = self._dense.shape[1], WORDS_PER_TASK // cost, 2 * self._threads
        if words > LONG_BITMAP:
            most = budget // max(1, min(SETS_PER_TASK, n_sets))
            return SETS_PER_TASK, max(TILE_WORDS, min(most, max(words // shares, LONG_BITMAP)))
        # A very small task is not worth a thread.
        fewest = max(1, (budget >> 7) // (words + 32))
        return min(SETS_PER_TASK, max(n_sets // shares + 1, fewest)), max(words, 1)

    def _rare_first(self, sets: Ints) -> Ints:
        rows = np.flatnonzero(self._slot_of[sets[:, 0]] >= 0)
        rarest = self._sizes[sets[rows]].argmin(axis=1)
        sets[rows, 0], sets[rows, rarest] = sets[rows, rarest], sets[rows, 0]
        return sets


def layout(rows: Transactions, classes: int) -> tuple[Ints, Ints]:
    """The row at each bit position, or -1, and each segment's first word, end, class and weight."""
    labels = rows.classes.astype(np.int16) if classes > 1 else np.zeros(len(rows), np.int16)
    by_class, class_starts = (
        np.argsort(labels, kind="stable"),
        offsets_of(np.bincount(labels, minlength=classes)),
    )
    parts, segments, words = [np.empty(0, np.int64)], [], 0
    for label in range(classes):
        members = by_class[class_starts[label] : class_starts[label + 1]]
        weights, weight = rows.weights[members], 1
        while len(members):
            # Repeating the few heavy rows that are left is cheaper than a segment for each power.
            is_last = weights.sum() <= 256
            held = np.repeat(members, weights) if is_last else members[weights & 1 == 1]
            parts += [held, np.full(-len(held) % 64, -1)]
            segments.append((words, words := words + (len(held) + 63) // 64, label, weight))
            heavier = (weights > 1) & ~is_last
            members, weights, weight = members[heavier], weights[heavier] >> 1, weight * 2
    return np.concatenate(parts), np.array(segments, np.int64).reshape(-1, 4)
