"""The kernels' counter, for an index in blocks. Its functions take plain values, so that they can be sent away."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from sqlmine.counting.bitmaps import Bitmaps
from sqlmine.counting.blocks import Blocks, RawBlock
from sqlmine.counting.counter import Counter
from sqlmine.counting.depth_first import DepthFirstSearch
from sqlmine.counting.itemset_query import ALL_RANKS, FinishedSearch, ItemsetQuery, Level, TooMany
from sqlmine.counting.transactions import distinct_transactions
from sqlmine.data.dataset import CodedRows, Dataset
from sqlmine.engines.engine import Engine
from sqlmine.support.arrays import Array, Floats, Ints, row_order, run_starts
from sqlmine.support.progress import Progress

# Below this count in a block, chance makes too many sets frequent there that are not so overall.
FEWEST_IN_BLOCK = 20


class BlockCounter(Counter):
    name = "kernel"

    def __init__(
        self, engine: Engine, dataset: Dataset, tiers: Sequence[Ints], raw: Blocks[RawBlock]
    ) -> None:
        super().__init__(engine, dataset, tiers)
        sizes = np.zeros(1 + dataset.classes + 1 + len(dataset.vocabulary), np.int64)
        sizes += raw.total(
            "counting the items", lambda block: np.concatenate([[1], block.totals, block.frequency])
        )
        self._raw, self._n_blocks = raw, int(sizes[0])
        rank_of = self._rank(sizes[1 : 1 + dataset.classes], sizes[2 + dataset.classes :])
        self._recoding = _Recoding(
            np.append(-1, rank_of).astype(np.int32), isinstance(dataset.coded, CodedRows), raw.threads
        )
        self._terms: list[Ints] = []
        self._bitmaps: Blocks[Bitmaps] | None = None
        self._was_asked = False

    def define(self, owners: Ints, terms: Ints) -> Ints:
        """A block never changes, so each question makes the new items that it needs."""
        first = len(self.order) + len(self._terms)
        self._terms += np.split(terms, np.flatnonzero(run_starts(owners))[1:])
        return np.arange(first, len(self.order) + len(self._terms))

    def sums(self, sets: Ints) -> Floats:
        return self._ask("sums", sets) + np.zeros((len(sets), 2, self.dataset.classes))

    def _count(self, sets: Ints) -> Ints:
        return self._ask("count", sets) + np.zeros((len(sets), self.dataset.classes), np.int64)

    def depth_first(self, query: ItemsetQuery) -> FinishedSearch | None:
        if self._n_blocks > 1 and (
            query.kind != "frequent" or query.min_count < FEWEST_IN_BLOCK * self._n_blocks
        ):
            return None
        try:
            return _Listed(self._frequent(query))
        except TooMany:
            # One block may have many more than the whole has.
            if self._n_blocks > 1 and time.monotonic() < query.deadline:
                return None
            raise

    def pairs(self, min_count: int, higher: range = ALL_RANKS) -> tuple[Ints, Ints]:
        for level in self._frequent(ItemsetQuery.for_pairs(min_count, higher)):
            return level.sets[:, ::-1], level.counts
        return np.empty((0, 2), np.int32), np.empty(0, np.int64)

    def _frequent(self, query: ItemsetQuery) -> list[Level]:
        """A set that is frequent overall is so in some block. Those that not every block reports are counted again."""
        if time.monotonic() > query.deadline:
            raise TooMany
        search = partial(
            _search_block, recoding=self._recoding, query=replace(query, deadline=math.inf), total=self.total
        )
        by_length: dict[int, tuple[Ints, Ints]] = {}
        unreported = 0
        for found in self._raw.each("searching", search):
            if found is None:
                raise TooMany
            # A block that does not report a set has it at most this often.
            unreported += found.below
            for level in found.levels:
                reports = np.column_stack([level.counts - found.below, np.ones_like(level.counts)])
                known = by_length.get(length := level.sets.shape[1])
                by_length[length] = _merged(known, (level.sets, reports)) if known else (level.sets, reports)
        levels = []
        for _, (sets, reports) in sorted(by_length.items()):
            counts = reports[:, 0] + unreported
            if len(unsure := np.flatnonzero((counts >= query.min_count) & (reports[:, 1] < self._n_blocks))):
                unsure = unsure[row_order(sets[unsure, ::-1])]
                counts[unsure] = self.count(sets[unsure, ::-1]).sum(axis=1)
            levels.append(Level(sets[counts >= query.min_count], counts[counts >= query.min_count]))
        if sum(len(each.counts) for each in levels) > query.max_results:
            raise TooMany
        return [each for each in levels if len(each.counts)]

    def _ask(self, method: Literal["count", "sums"], sets: Ints) -> Array:
        step, question, recoding = (
            f"counting {len(sets):,} sets of {sets.shape[1]}",
            self._question(method, sets),
            self._recoding,
        )
        if self._bitmaps is None and not self._was_asked:
            self._was_asked = True
            return self._raw.total(step, lambda block: question(recoding.bitmaps(block)))
        self._bitmaps = self._bitmaps or self._raw.kept("building the bitmaps", recoding.bitmaps)
        return self._bitmaps.total(step, question)

    def _question(self, method: str, sets: Ints) -> "_Question":
        """The sets, and the definitions that they rest on, with the items that those need numbered anew."""
        n_stored = len(self.order)
        if sets.max() < n_stored:
            return _Question(method, sets, None, [])
        is_needed = np.zeros(n_stored + len(self._terms), bool)
        is_needed[sets] = True
        for rank in range(int(sets.max()), n_stored - 1, -1):
            if is_needed[rank]:
                terms = self._terms[rank - n_stored]
                is_needed[np.maximum(terms, ~terms)] = True
        number_of, needed = np.cumsum(is_needed) - 1, np.flatnonzero(is_needed)
        definitions = [self._terms[rank - n_stored] for rank in needed[needed >= n_stored].tolist()]
        renumbered = [
            np.where(each < 0, ~number_of[np.maximum(each, ~each)], number_of[np.maximum(each, ~each)])
            for each in definitions
        ]
        return _Question(method, number_of[sets].astype(np.int32), needed[needed < n_stored], renumbered)


@dataclass(frozen=True)
class _Recoding:
    rank_of_raw: Ints
    has_no_repeats: bool
    threads: int

    def bitmaps(self, block: RawBlock) -> Bitmaps:
        if self.has_no_repeats and block.parts:
            return Bitmaps(block.parts, self.rank_of_raw, len(block.totals), self.threads)
        rows = distinct_transactions(list(block.parts), self.rank_of_raw, self.threads)
        return Bitmaps([rows], np.arange(rows.n_items, dtype=np.int32), len(block.totals), self.threads)


@dataclass(frozen=True)
class _Question:
    method: str
    sets: Ints
    stored: Ints | None
    definitions: list[Ints]

    def __call__(self, bitmaps: Bitmaps) -> Array:
        if self.stored is not None:
            bitmaps = bitmaps.only(self.stored, len(self.definitions))
        for terms in self.definitions:
            bitmaps.define(np.zeros(len(terms), np.int64), terms)
        answer: Array = getattr(bitmaps, self.method)(self.sets)
        return answer


class _BlockSets(NamedTuple):
    below: int
    levels: list[Level]


def _search_block(block: RawBlock, recoding: _Recoding, query: ItemsetQuery, total: int) -> _BlockSets | None:
    """The sets that have the threshold's share of this block, or None if they are too many."""
    least = max(1, -(-query.min_count * int(block.totals.sum()) // max(total, 1)))
    rows = distinct_transactions(list(block.parts), recoding.rank_of_raw, recoding.threads)
    try:
        search = DepthFirstSearch(rows, replace(query, min_count=least), recoding.threads, Progress())
    except TooMany:
        return None
    return _BlockSets(least - 1, search.levels(np.arange(rows.n_items, dtype=np.int32)))


def _merged(*tables: tuple[Ints, Ints]) -> tuple[Ints, Ints]:
    """The distinct sets, each with the sums of its rows of numbers."""
    sets, numbers = map(np.concatenate, zip(*tables, strict=True))
    order = row_order(sets)
    starts = np.flatnonzero(run_starts(sets[order]))
    return sets[order[starts]], np.add.reduceat(numbers[order], starts)


@dataclass(frozen=True)
class _Listed:
    by_rank: list[Level]

    @property
    def found(self) -> int:
        return sum(len(each.counts) for each in self.by_rank)

    def levels(self, code_of: Ints) -> list[Level]:
        return [Level(np.sort(code_of[each.sets], axis=1), each.counts) for each in self.by_rank]
