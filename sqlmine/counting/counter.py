"""The questions that a miner may ask of an index."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from sqlmine.counting.itemset_query import FinishedSearch, ItemsetQuery
from sqlmine.data.dataset import Dataset
from sqlmine.engines.duck import Engine
from sqlmine.support.arrays import Ints


class Counter(ABC):
    """An index of a dataset. It knows items by rank: `order[rank]` is the item's code.

    Items that are not in `order` are dropped. Counts are sums of weights.
    """

    name: str
    totals: Ints
    """The transactions in each class, including those that have no item."""

    def __init__(self, engine: Engine, dataset: Dataset, order: Ints) -> None:
        self.engine = engine
        self.dataset = dataset
        self.order = order.astype(np.int32)
        self.rank_of = np.full(len(dataset.vocabulary), -1, np.int32)
        self.rank_of[order] = np.arange(len(order))

    @property
    def total(self) -> int:
        """N, the number of transactions."""
        return int(self.totals.sum())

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

    @abstractmethod
    def _count(self, sets: Ints) -> Ints: ...

    @abstractmethod
    def pairs(self, min_count: int, lowest: int = 0) -> tuple[Ints, Ints]:
        """The pairs that reach a count, higher rank first and at least `lowest`, and those counts.

        This visits only pairs that occur, so it suits vocabularies whose square is out of reach.
        """
