"""Chooses the spelling of counting for one search."""

import gc
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Literal, TypeVar

from sqlmine.counting.counter import Counter
from sqlmine.counting.index import Budget, Index, OverBudget
from sqlmine.counting.regions import RowIndex
from sqlmine.counting.sql_counter import SqlCounter
from sqlmine.counting.sql_regions import SqlRows
from sqlmine.data.dataset import Dataset
from sqlmine.engines.engine import Engine
from sqlmine.engines.spark.dialect import SPARK
from sqlmine.support.arrays import Ints

Counting = Literal["auto", "sql", "kernel"]
Found = TypeVar("Found")
AnyIndex = TypeVar("AnyIndex", bound=Index)

# About what it takes to import Numba and load the compiled kernels.
KERNEL_START_SECONDS = 0.35
# The most that the kernels' two kinds of index take, for each line or cell.
BYTES_PER_CODE, BYTES_PER_VALUE = 20, 60


def run_search(
    engine: Engine,
    dataset: Dataset,
    tiers: Sequence[Ints],
    counting: Counting,
    search: Callable[[Counter], Found],
) -> tuple[Found, Counter]:
    """Run a search on an index of the codes in `tiers`."""

    def on_kernels() -> Counter:
        from sqlmine.counting.block_counter import BlockCounter
        from sqlmine.counting.disk_blocks import spilled
        from sqlmine.counting.kernel_counter import KernelCounter

        if engine.dialect is SPARK:
            from sqlmine.counting.spark_blocks import distributed

            return BlockCounter(engine, dataset, tiers, distributed(engine, dataset))  # type: ignore[arg-type]
        if dataset.size * BYTES_PER_CODE > engine.memory:
            return BlockCounter(engine, dataset, tiers, spilled(engine, dataset))
        return KernelCounter(engine, dataset, tiers)

    return _run(
        engine, counting, lambda budget: SqlCounter(engine, dataset, tiers, budget), on_kernels, search
    )


def run_learner(
    engine: Engine, dataset: Dataset, counting: Counting, learn: Callable[[RowIndex], Found]
) -> tuple[Found, RowIndex]:
    """Run a learner on an index of the rows' values. Only the engine can hold one that is too large for this process."""
    if dataset.size * BYTES_PER_VALUE >= engine.memory:
        counting = "sql"

    def on_kernels() -> RowIndex:
        from sqlmine.counting.kernel_regions import KernelRows

        return KernelRows(engine, dataset)

    return _run(engine, counting, lambda budget: SqlRows(engine, dataset, budget), on_kernels, learn)


def _run(
    engine: Engine,
    counting: Counting,
    in_sql: Callable[[Budget], AnyIndex],
    on_kernels: Callable[[], AnyIndex],
    work: Callable[[AnyIndex], Found],
) -> tuple[Found, AnyIndex]:
    """Once the kernels are loaded they are always quicker. Until then "auto" counts in SQL, and starts
    again on the kernels when its next query would take it past the time that loading them takes."""
    counting = engine.usual_counting if counting == "auto" else counting
    is_loaded = "sqlmine.counting.kernels.jit" in sys.modules
    if counting == "sql" or (counting == "auto" and not is_loaded):
        with suppress(OverBudget):
            index = in_sql(Budget(math.inf if counting == "sql" else KERNEL_START_SECONDS))
            return work(index), index
    engine.progress.show("loading the kernels")
    with nullcontext() if is_loaded else _collector_paused():
        index = on_kernels()
    return work(index), index


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Numba makes many lasting objects as it loads, and looking for garbage among them would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
