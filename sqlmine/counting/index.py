"""What both kinds of index have in common."""

import time
from collections.abc import Callable

import pyarrow as pa

from sqlmine.data.dataset import Dataset
from sqlmine.engines.engine import Engine
from sqlmine.support.arrays import Ints, to_arrow

Decoder = Callable[[Ints], pa.Array]


class OverBudget(Exception):
    """The next query would take the work past the time allowed."""


class Budget:
    """The time that the SQL spelling may take."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    def check(self, estimate: float) -> None:
        """Give up if work that should take so many seconds would end too late."""
        if time.monotonic() + estimate > self._deadline:
            raise OverBudget


class Index:
    """A dataset, arranged to answer a miner's questions. It belongs to one call."""

    name: str
    """The spelling: "sql" or "kernel"."""
    totals: Ints
    """The transactions in each class, including those that have no item."""

    def __init__(self, engine: Engine, dataset: Dataset) -> None:
        self.engine, self.dataset = engine, dataset

    @property
    def total(self) -> int:
        """N, the number of transactions."""
        return int(self.totals.sum())

    @property
    def min_count(self) -> int:
        return self.dataset.threshold.for_total(self.total)

    def decoder(self, items: pa.Array) -> Decoder:
        """A function from a flat array of codes to their items, as quick as this spelling can make it."""
        return lambda codes: items.take(to_arrow(codes))
