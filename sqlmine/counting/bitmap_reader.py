"""Adds up a batch of conjunctions on the vertical index, each in the cheapest of three ways."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from sqlmine.counting.kernels.bitmaps import TILE_WORDS, count_dense, count_sparse
from sqlmine.counting.kernels.projection import count_projected, fill_rows
from sqlmine.support.arrays import Array, Flags, Floats, Ints, pooled, row_order, stable_order
from sqlmine.support.threads import in_threads

# A task reads about this many words, which keeps Ctrl-C prompt.
WORDS_PER_TASK = 1 << 26
SETS_PER_TASK = 1 << 14
TASKS_AT_ONCE = 32
LONG_BITMAP = 8 * TILE_WORDS
# The transposed rows of this many words stay in the cache.
PROJECTED_WORDS = 4 * TILE_WORDS

# Costs, in the time that it takes to count a word: to add a word's values, to narrow a list by one row,
# to transpose 64 items of a row, and to start on a set.
SUM_COST, LIST_COST, TRANSPOSE_COST, SET_COST = 16, 2, 10, 100

_NO_VALUES, _NO_COUNTS, _NO_SUMS = np.empty(0), np.empty((0, 0), np.int64), np.empty((0, 0, 0))

Tasks = list[tuple[slice, tuple[int, ...]]]
"""Each is some sets, and the range of words to read, for a kernel that takes one."""


@dataclass
class BitmapReader:
    """An item is the bitmap `dense[slot_of[item]]` or, without a slot, the list `places[starts[item]:starts[item + 1]]`."""

    slot_of: Ints
    dense: Ints
    starts: Ints
    places: Ints
    segment_of: Ints
    segments: Ints
    sizes: Ints
    """At least the number of rows of each item."""
    classes: int
    threads: int

    def add_up(self, sets: Ints, values: Floats | None = None) -> Array:
        """The count of each set in each class; or the sums of its values, and of their squares."""
        sets, cost = sets.astype(np.int32, copy=False), 1 if values is None else SUM_COST
        slots, totals = self.slot_of.take(sets), self._zeros(len(sets), values)
        lists = self.slot_of, self.dense, self.starts, self.places
        has_list, is_projected = reduce(np.minimum, slots.T) < 0, self._projecting_pays(sets, slots, cost)
        if len(chosen := np.flatnonzero(~has_list & ~is_projected)):
            tasks = self._tasks(len(chosen), cost)
            totals[chosen] = self._run(
                count_dense, slots.take(chosen, axis=0), [self.dense, self.segments], tasks, values
            )
        if len(chosen := np.flatnonzero(has_list & ~is_projected)):
            own, tasks = self._rare_first(sets.take(chosen, axis=0)), self._list_tasks(len(chosen), ())
            totals[chosen] = self._run(
                count_sparse, own, [*lists, self.segment_of, self.segments], tasks, values
            )
        for are_lists in (False, True):
            if len(chosen := np.flatnonzero(is_projected & (has_list == are_lists))):
                chosen = chosen.take(stable_order(sets[:, 0].take(chosen)))
                tasks = (
                    self._list_tasks(len(chosen), (0, 0))
                    if are_lists
                    else self._projecting_tasks(len(chosen))
                )
                own, index = sets.take(chosen, axis=0), [*lists, self._by_row, self._by_kind]
                totals[chosen] = self._run(count_projected, own, index, tasks, values)
        return totals

    def _projecting_pays(self, sets: Ints, slots: Ints, cost: int) -> Flags:
        """The sets that are better counted on only the rows of their first item."""
        words, none = self.dense.shape[1], np.zeros(len(sets), bool)
        if sets.shape[1] == 1 or words <= TILE_WORDS or len(sets) * cost < 64 * TRANSPOSE_COST:
            return none
        may_be = reduce(np.minimum, slots.T[1:]) >= 0
        uses, is_list = np.bincount(sets[:, 0], may_be, len(self.sizes)), self.slot_of < 0
        spans = np.where(is_list, 1, -(-words // PROJECTED_WORDS))
        per_row = TRANSPOSE_COST * self._groups
        plain = uses * np.where(is_list, self.sizes * LIST_COST, words * cost)
        projected = (self.sizes + 256 * spans) * per_row + uses * (self.sizes * cost / 64 + SET_COST * spans)
        gains = np.maximum(plain - projected, 0)
        if "_by_row" not in vars(self) and gains.sum() < 64 * words * per_row:
            return none
        return np.asarray(may_be & (gains > 0).take(sets[:, 0]))

    @property
    def _groups(self) -> int:
        return -(-len(self.dense) // 64)

    @cached_property
    def _by_kind(self) -> Ints:
        """The segments, with those of one class and weight together."""
        return self.segments[row_order(self.segments[:, 2:])]

    @cached_property
    def _by_row(self) -> Ints:
        """The bitmaps transposed: for each row, a bit for each slot."""
        words = self.dense.shape[1]
        by_row = pooled(64 * words * self._groups, np.int64).reshape(64 * words, self._groups)
        in_threads(lambda span: fill_rows(self.dense, by_row, *span), self._spans(LONG_BITMAP), self.threads)
        return by_row

    def _run(
        self,
        kernel: Callable[..., None],
        sets: Ints,
        index: Sequence[Array],
        tasks: Tasks,
        values: Floats | None,
    ) -> Array:
        def run(task: tuple[slice, tuple[int, ...]]) -> Array:
            part, span = sets[task[0]], task[1]
            out = self._zeros(len(part), values)
            outputs = (_NO_VALUES, out, _NO_SUMS) if values is None else (values, _NO_COUNTS, out)
            kernel(part, *index, *span, *outputs)
            return out

        totals, at_once = self._zeros(len(sets), values), TASKS_AT_ONCE * self.threads
        for start in range(0, len(tasks), at_once):
            some = tasks[start : start + at_once]
            for (part, _), out in zip(some, in_threads(run, some, self.threads), strict=True):
                totals[part] += out
        return totals

    def _zeros(self, n_sets: int, values: Floats | None) -> Array:
        return (
            np.zeros((n_sets, self.classes), np.int64)
            if values is None
            else np.zeros((n_sets, 2, self.classes))
        )

    def _tasks(self, n_sets: int, cost: int) -> Tasks:
        """Long bitmaps are cut by words, so that a task's stay in the cache."""
        words, budget = self.dense.shape[1], WORDS_PER_TASK // cost
        if words > LONG_BITMAP:
            most = min(budget // min(SETS_PER_TASK, n_sets), max(words // (2 * self.threads), LONG_BITMAP))
            return _crossed(n_sets, SETS_PER_TASK, self._spans(max(TILE_WORDS, most)))
        return _crossed(n_sets, self._share(n_sets, (budget >> 7) // (words + 32)), [(0, words)])

    def _list_tasks(self, n_sets: int, span: tuple[int, ...]) -> Tasks:
        return _crossed(
            n_sets, self._share(n_sets, (WORDS_PER_TASK >> 4) // (self.dense.shape[1] + 256)), [span]
        )

    def _projecting_tasks(self, n_sets: int) -> Tasks:
        return _crossed(n_sets, self._share(n_sets, SETS_PER_TASK >> 4), self._spans(PROJECTED_WORDS))

    def _share(self, n_sets: int, fewest: int) -> int:
        """The sets of one task. A very small one is not worth a thread."""
        return min(SETS_PER_TASK, max(n_sets // (2 * self.threads) + 1, fewest))

    def _spans(self, size: int) -> list[tuple[int, ...]]:
        words = self.dense.shape[1]
        return [(first, min(first + size, words)) for first in range(0, words, size)]

    def _rare_first(self, sets: Ints) -> Ints:
        rows = np.flatnonzero(self.slot_of[sets[:, 0]] >= 0)
        rarest = self.sizes[sets[rows]].argmin(axis=1)
        sets[rows, 0], sets[rows, rarest] = sets[rows, rarest], sets[rows, 0]
        return sets


def _crossed(n_sets: int, step: int, spans: list[tuple[int, ...]]) -> Tasks:
    return [(slice(start, start + step), span) for span in spans for start in range(0, n_sets, step)]
