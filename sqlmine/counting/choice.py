"""Chooses the spelling of counting for one search."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal, TypeVar

from sqlmine.counting.counter import Counter
from sqlmine.counting.sql_counter import OverBudget, SqlCounter
from sqlmine.data.dataset import Dataset
from sqlmine.engines.duck import Engine
from sqlmine.support.arrays import Ints

Counting = Literal["auto", "sql", "kernel"]
Found = TypeVar("Found")

# About what it takes to import Numba and load the compiled kernels.
KERNEL_START_SECONDS = 0.5


def run_search(
    engine: Engine,
    dataset: Dataset,
    tiers: Sequence[Ints],
    counting: Counting,
    search: Callable[[Counter], Found],
) -> tuple[Found, Counter]:
    """Run a search on an index of the codes in `tiers`.

    Once the kernels are loaded they are always quicker. Until then "auto" counts in SQL, and starts
    again on the kernels when the estimated cost of its queries passes that of loading them.
    """
    if counting == "sql":
        counter: Counter = SqlCounter(engine, dataset, tiers)
        return search(counter), counter
    if counting == "auto" and "sqlmine.counting.kernel_counter" not in sys.modules:
        with suppress(OverBudget):
            counter = SqlCounter(engine, dataset, tiers, budget=KERNEL_START_SECONDS)
            return search(counter), counter
    engine.progress.show("loading the kernels")
    from sqlmine.counting.kernel_counter import KernelCounter

    counter = KernelCounter(engine, dataset, tiers)
    return search(counter), counter
