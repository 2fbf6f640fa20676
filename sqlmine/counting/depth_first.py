"""Runs the depth-first itemset kernel on threads, and gathers what it finds."""

import queue
import time
from dataclasses import dataclass

import numpy as np

from sqlmine.counting.itemset_query import ItemsetQuery, Level, TooMany
from sqlmine.counting.kernels import records as fields
from sqlmine.counting.kernels.depth_first import grow
from sqlmine.counting.kernels.records import expand
from sqlmine.counting.transactions import Transactions
from sqlmine.support.arrays import Floats, Ints, offsets_of, pooled, slices
from sqlmine.support.progress import Progress
from sqlmine.support.threads import in_threads

TASKS_PER_THREAD = 12
_KINDS = {"frequent": fields.FREQUENT, "closed": fields.CLOSED, "maximal": fields.MAXIMAL}


class _Workspace:
    """One thread's buffers. Their pages cost nothing until they are written."""

    def __init__(self, longest: int) -> None:
        self.path = np.empty(longest + 2, np.int32)
        self.free = np.empty(longest + 2, np.int32)
        self.pool = pooled(1 << 22, np.int64)
        self.entries = np.empty((1 << 17, 3), np.int64)
        self.frames = np.empty((longest + 2, 5), np.int64)
        self.records = pooled(1 << 24, np.int32)


@dataclass
class _Task:
    """The sets whose rarest item is in a range."""

    items: slice
    state: Ints
    tally: Floats
    records: Ints | None = None


class DepthFirstSearch:
    """One search. Making it counts the sets, and `levels` writes them out."""

    def __init__(self, rows: Transactions, query: ItemsetQuery, threads: int, progress: Progress) -> None:
        self._rows, self._query, self._threads, self._progress = rows, query, threads, progress
        self._longest = int(np.diff(rows.offsets).max(initial=0))
        self._max_len = min(query.max_len, self._longest)
        self._numbers = np.arange(max(len(rows), rows.n_items), dtype=np.int32)
        self._workspaces: queue.SimpleQueue[_Workspace] = queue.SimpleQueue()
        for _ in range(threads):
            self._workspaces.put(_Workspace(self._longest))
        fixed_depth = max(len(query.floors), query.ration[0] if query.ration else 0)
        self._bounds = np.array([query.rank_range(depth) for depth in range(fixed_depth + 1)], np.int64)
        self._state = np.zeros(fields.STATE_SIZE, np.int64)
        self._state[[fields.KIND, fields.MIN_COUNT, fields.MIN_LEN]] = (
            _KINDS[query.kind],
            query.min_count,
            query.shortest,
        )
        self._state[[fields.MAX_LEN, fields.FIXED_DEPTH]] = self._max_len, fixed_depth
        self._state[fields.MAX_RESULTS] = query.max_results
        self._tasks = [_Task(part, self._state.copy(), np.zeros(self._max_len + 1)) for part in self._parts()]
        self._run()

    @property
    def found(self) -> int:
        """How many sets have been found so far."""
        return sum(int(task.state[fields.FOUND]) for task in self._tasks)

    def levels(self, code_of: Ints) -> list[Level]:
        """The sets of each length that has any, with `code_of[rank]` for each item."""
        lengths = np.arange(self._max_len + 1)
        tallies = np.rint([task.tally for task in self._tasks]).astype(np.int64).reshape(-1, len(lengths))
        sizes = tallies.sum(axis=0)
        count_starts, item_starts = offsets_of(sizes), offsets_of(sizes * lengths)
        items, counts = pooled(item_starts[-1], np.int32), pooled(count_starts[-1], np.int64)
        earlier = np.cumsum(tallies, axis=0) - tallies

        def write(number: int) -> None:
            task, before = self._tasks[number], earlier[number]
            if task.records is None:
                task.state = self._state.copy()
                self._search(task, np.empty(written[number], np.int32))
            assert task.records is not None
            first = item_starts[:-1] + before * lengths
            cursors = first, first + tallies[number] * lengths, count_starts[:-1] + before
            expand(task.records, code_of, self._query.shortest, self._max_len, *cursors, items, counts)

        written = [task.state[fields.WRITTEN] for task in self._tasks]
        largest_first = [int(number) for number in np.argsort(-tallies.sum(axis=1)) if written[number]]
        in_threads(write, largest_first, self._threads)
        return [
            Level(
                items[item_starts[length] : item_starts[length + 1]].reshape(-1, length),
                counts[count_starts[length] : count_starts[length + 1]],
            )
            for length in np.flatnonzero(sizes)
        ]

    def _parts(self) -> list[slice]:
        # Common items have many rows and rare ones many extensions, so both count towards a task's size.
        starts = self._rows.holders[0][: self._rows.n_items + 1]
        sizes = np.diff(starts) + starts[-1] // max(1, self._rows.n_items)
        return list(slices(sizes, int(sizes.sum()) // (TASKS_PER_THREAD * self._threads)))

    def _run(self) -> None:
        def watch() -> None:
            self._progress.show(f"searching: {self.found:,} itemsets so far")
            if self.found > self._query.max_results or time.monotonic() > self._query.deadline:
                self._stop()

        in_threads(self._search, self._tasks[::-1], self._threads, self._stop, watch)
        self._progress.show("writing out the itemsets")
        if self.found > self._query.max_results or any(task.state[fields.STOP] for task in self._tasks):
            raise TooMany

    def _search(self, task: _Task, own_buffer: Ints | None = None) -> None:
        rows, space = self._rows, self._workspaces.get()
        out = space.records if own_buffer is None else own_buffer
        try:
            grow(
                rows.offsets, rows.items, rows.weights, *rows.holders, self._numbers[: rows.n_items],
                task.items.start, task.items.stop, 0, 0, self._bounds, self._numbers,
                space.path, space.free, space.pool, space.entries, space.frames, task.state, task.tally, out,
            )  # fmt: skip
            written = task.state[fields.WRITTEN]
            if written <= len(out):
                task.records = out[:written]
                if own_buffer is None:
                    space.records = (
                        out[written:] if len(out) - written > 1 << 22 else pooled(1 << 24, np.int32)
                    )
        finally:
            self._workspaces.put(space)
        if task.state[fields.STOP]:
            self._stop()

    def _stop(self) -> None:
        for task in self._tasks:
            task.state[fields.STOP] = 1
