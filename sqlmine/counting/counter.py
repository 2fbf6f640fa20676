"""The questions that a miner may ask of an index."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from sqlmine.counting.index import Index
from sqlmine.counting.itemset_query import ALL_RANKS, FinishedSearch, ItemsetQuery
from sqlmine.data.dataset import Dataset
from sqlmine.engines.engine import Engine
from sqlmine.support.arrays import Flags, Floats, Ints

Sieve = Callable[[Ints, Ints, Ints, Ints, float], Flags]
"""Takes sets, the start and the size of a range for each, the items that those ranges are of, and a chi2. It says
for each set and item of its range whether the item may split the set's classes with a higher chi2."""


class Counter(Index, ABC):
    """An index of a dataset. Counts are sums of weights.

    It knows items by rank. Ranks go through `tiers` of codes in turn, the commonest of a tier first.
    Codes that are in no tier, or that are too rare for the dataset's threshold, are dropped.
    """

    order: Ints
    """The code of each rank."""
    rank_of: Ints
    """The rank of each code, or -1."""
    occurs: Flags
    """For each code, whether any transaction has it."""
    tier_starts: list[int]
    """The first rank of each tier."""

    def __init__(self, engine: Engine, dataset: Dataset, tiers: Sequence[Ints]) -> None:
        super().__init__(engine, dataset)
        self._tiers = tiers

    def _rank(self, totals: Ints, frequency: Ints) -> Ints:
        """Settle the ranks, given at least the count of each code. Returns `rank_of`."""
        self.totals, self.occurs = totals, frequency > 0
        tiers = [tier[frequency[tier] >= self.min_count] for tier in self._tiers]
        ranked = [tier[np.argsort(-frequency[tier], kind="stable")] for tier in tiers]
        self.order = np.concatenate(ranked).astype(np.int32)
        self.tier_starts = np.cumsum([0, *map(len, tiers)]).tolist()[:-1]
        self.rank_of = np.full(len(self.dataset.vocabulary), -1, np.int32)
        self.rank_of[self.order] = np.arange(len(self.order))
        return self.rank_of

    @cached_property
    def item_counts(self) -> Ints:
        """The count of each item in each class."""
        return self.count(np.arange(len(self.order)).reshape(-1, 1))

    def count(self, sets: Ints) -> Ints:
        """The count of each row of `sets` in each class.

        It is quickest when rows go from rare to common items, and neighbours share all but the last.
        """
        if not sets.size:
            return np.tile(self.totals, (len(sets), 1))
        return self._count(sets)

    def depth_first(self, query: ItemsetQuery) -> FinishedSearch | None:
        """Run a whole itemset search inside the index, if it can do that."""
        return None

    @property
    def is_tall(self) -> bool:
        """Whether the items are so few, and the distinct rows so many, that a search by levels beats `depth_first`."""
        return False

    @property
    def sieve(self) -> Sieve | None:
        """A test that takes less time than it would to bring the counts back, if the index has one."""
        return None

    @abstractmethod
    def sums(self, sets: Ints) -> Floats:
        """For each set, the sum of its transactions' values in each class, and then that of their squares."""

    @abstractmethod
    def define(self, owners: Ints, terms: Ints) -> Ints:
        """Make new items, and return their ranks. Item i is the OR of the rows of `terms` whose owner is i.

        A row is the AND of its ranks, in which `~rank` stands for the item's absence. Owners rise from 0.
        """

    @abstractmethod
    def _count(self, sets: Ints) -> Ints: ...

    @abstractmethod
    def pairs(self, min_count: int, higher: range = ALL_RANKS) -> tuple[Ints, Ints]:
        """The pairs that reach a count, with the higher rank first and in a range, and those counts.

        This visits only pairs that occur, so it suits vocabularies whose square is out of reach.
        """
