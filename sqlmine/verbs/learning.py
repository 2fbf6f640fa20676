"""What the learners share: their options, and the columns that spell out limits."""

from collections.abc import Sequence
from itertools import chain
from typing import Annotated, Any

import numpy as np
import pyarrow as pa

from sqlmine.data.limits import Limit
from sqlmine.data.wording import CutStyle, LimitWording, guards
from sqlmine.engines.trees import column, sql
from sqlmine.jobs import checks
from sqlmine.jobs.columns import Columns, ColumnType, Schema
from sqlmine.jobs.job import Job
from sqlmine.jobs.spelling import joined, spelled
from sqlmine.miners.trees.forest import Forest
from sqlmine.support.arrays import Floats, Ints, lists_to_arrow, offsets_of
from sqlmine.support.errors import Error

# The options that have no meaning where numbers are cut exactly.
BINNING = ("bins", "binning")

# On baskets a tree can go on splitting off one rare item after another.
USUAL_MAX_DEPTH = 100

MinLeaf = Annotated[
    int | None, checks.whole("The fewest transactions in each of two branches: by default 2, or for CART 5.")
]
MaxDepth = Annotated[int | None, checks.whole("The most tests on the way to a leaf.")]


def limit_schema(columns: Schema) -> Schema:
    return (
        {"conditions": ColumnType.TEXTS, "predicate": ColumnType.TEXT} | columns | {"rank": ColumnType.WHOLE}
    )


class LimitColumns:
    """Spells out conjunctions of limits."""

    def __init__(self, job: Job, limits: Sequence[Limit], style: CutStyle) -> None:
        self._job, self._limits = job, list(dict.fromkeys(limits))
        self._number_of = {limit: number for number, limit in enumerate(self._limits)}
        rows = job.source.query
        if job.weight is not None:
            rows = sql("SELECT * FROM $rows WHERE $weight > 0", rows=rows, weight=column(job.weight.name))
        self._wording = LimitWording(job.engine, rows, job.dataset, self._limits, style)

    def conditions(self, conjunctions: Sequence[Sequence[Limit]]) -> Columns:
        """The columns `conditions` and `predicate`."""
        if len(conjunctions) > self._job.max_results:
            raise Error(
                f"There are {len(conjunctions):,} rows, above max_results={self._job.max_results:,}. Raise min_leaf."
            )
        predicate = joined(
            self.texts(conjunctions, True), guards(self._job.dataset, self._job.source.filters)
        )
        return {"conditions": self.texts(conjunctions), "predicate": predicate}

    def texts(self, conjunctions: Sequence[Sequence[Limit]], is_guarded: bool = False) -> pa.Array:
        numbers = np.array([self._number_of[limit] for limit in chain(*conjunctions)], np.int64)
        texts = spelled(numbers, lambda number: self._wording.text(self._limits[number], is_guarded))
        return lists_to_arrow(_offsets(conjunctions), texts)

    def side(self, name: str, conjunctions: Sequence[Sequence[Limit]]) -> Columns:
        """One side of some rules: its conditions or items, and its absent items."""
        if self._job.dataset.shape == "table":
            return {name: self.texts(conjunctions), f"{name}_absent": self.texts([[] for _ in conjunctions])}
        columns: Columns = {}
        for own_name, value in ((name, 1), (f"{name}_absent", 0)):
            codes = [
                [limit.variable for limit in each if limit.allowed(2) == [value]] for each in conjunctions
            ]
            offsets, flat = _offsets(codes), np.array([*chain(*codes)], np.int32)
            columns |= self._job.lists(own_name, lambda decode: lists_to_arrow(offsets, decode(flat)))  # noqa: B023
        return columns


def note_depth(job: Job, forest: Forest) -> None:
    if forest.reached_max_depth and job.options["max_depth"] == USUAL_MAX_DEPTH:
        job.note(
            f"The tree stopped growing at max_depth={USUAL_MAX_DEPTH}. A higher one, or none, lets it go on."
        )


def whole_counts(sums: Floats) -> Ints:
    """Sums of whole rows, as integers."""
    return np.asarray(sums.round().astype(np.int64))


def _offsets(lists: Sequence[Sequence[Any]]) -> Ints:
    return offsets_of(np.array([len(each) for each in lists], np.int64))
