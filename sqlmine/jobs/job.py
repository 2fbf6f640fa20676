"""One call of a verb: its source, its index and its notes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import pyarrow as pa

from sqlmine.counting.choice import run_learner, run_search
from sqlmine.counting.counter import Counter
from sqlmine.counting.index import Decoder, Index
from sqlmine.counting.regions import RowIndex
from sqlmine.data.dataset import Dataset, Threshold
from sqlmine.data.limits import Variables
from sqlmine.data.outcomes import (
    Outcome,
    check_constant,
    find_outcome,
    labelled,
    only_groups,
    only_known,
    with_holdout,
    with_values,
)
from sqlmine.data.shapes import ShapeOptions, read_dataset
from sqlmine.data.sources import Source
from sqlmine.data.survey import DEFAULT_BINS
from sqlmine.engines.engine import Column, Engine
from sqlmine.engines.trees import Tree, sql
from sqlmine.jobs.columns import Columns
from sqlmine.support.arrays import Ints
from sqlmine.support.errors import Error

Found = TypeVar("Found")


def shape_options(options: Mapping[str, Any]) -> ShapeOptions:
    """The options that say how to read the source. A verb that has no `binning` cuts numbers exactly."""
    given = {"bins": DEFAULT_BINS, "binning": "exact", **options}
    given["outcomes"] = [
        options[name] for name in ("target", "group_by", "metric") if options.get(name) is not None
    ]
    values: dict[str, Any] = {
        each.name: given.get(each.name) for each in fields(ShapeOptions) if not each.kw_only
    }
    return ShapeOptions(**values)


@dataclass
class Job:
    """What a verb works with. It reads one dataset, and then searches it."""

    engine: Engine
    source: Source
    options: dict[str, Any]
    details: dict[str, Any] = field(default_factory=dict)
    target_type: str | None = None
    dataset: Dataset = field(init=False)
    index: Index = field(init=False)

    @property
    def max_results(self) -> int:
        return int(self.options["max_results"])

    def read(self, threshold: Threshold, every_item: bool = False, makes_value_sets: bool = False) -> Dataset:
        """Build the dataset. With `every_item`, its vocabulary keeps those that the index will drop."""
        pruning = Threshold() if every_item else threshold
        shape = replace(shape_options(self.options), makes_value_sets=makes_value_sets)
        self.dataset = replace(read_dataset(self.engine, self.source, shape, pruning), threshold=threshold)
        if threshold.share is not None and self.options["min_support"] is None:
            self.options["min_support"] = float(threshold.share)
        return self.dataset

    def outcome(self, option: str, as_number: bool = False) -> Outcome:
        """The target or group that an option names. The rows that lack it are left out."""
        outcome = find_outcome(self.engine, self.source, self.options[option], option, as_number)
        if self.keys:
            check_constant(self.engine, self.source, self.keys, outcome)
        outcome = with_values(self.engine, self.source, outcome)
        self.target_type = outcome.type if option == "target" else self.target_type
        self.source = only_known(self.source, outcome)
        return outcome

    def hold_out(self) -> None:
        """Mark the transactions that the `holdout` option sets aside."""
        if self.options["holdout"] is None:
            return
        if self.options["weight"] is not None:
            raise Error(
                "holdout cannot go with weight: a row that stands for many cannot be split at random."
            )
        self.source = with_holdout(
            self.engine, self.source, self.keys, float(self.options["holdout"]), self.options["seed"]
        )

    def hold_out_alone(self) -> None:
        """The same for a verb that has no classes of its own."""
        self.hold_out()
        if self.source.is_held is not None:
            self.label([], sql("0"), 1)

    def keep_only(self, outcome: Outcome, values: Sequence[str]) -> None:
        """Leave out the rows of the other groups."""
        self.source = only_groups(self.engine, self.source, outcome, values)

    def label(
        self, outcomes: Sequence[Outcome], label: Tree, classes: int, value: Tree | None = None
    ) -> None:
        """Give each row a class, and perhaps a value. The columns that the outcomes use are not mined."""
        self.source = labelled(self.source, outcomes, label, classes, value)

    @property
    def weight(self) -> Column | None:
        return None if self.options["weight"] is None else self.source.find(self.options["weight"], "weight")

    @property
    def keys(self) -> list[Column]:
        """The columns that make a basket's key, in long data."""
        return self.source.find_all(self.options["basket"] or [], "basket")

    def search(self, tiers: Sequence[Ints], search: Callable[[Counter], Found]) -> Found:
        """Index the codes in `tiers`, and run a search on that index."""
        found, self.index = run_search(self.engine, self.dataset, tiers, self.options["counting"], search)
        return found

    def learn(self, threshold: Threshold, learn: Callable[[RowIndex], Found]) -> tuple[Found, Variables]:
        """Build the dataset, without the items below the threshold, and run a learner on an index of its rows."""

        def unless_empty(index: RowIndex) -> Found:
            if not index.totals[: index.classes].any() and self.source.is_held is not None:
                raise Error("holdout: no transaction is left to mine.")
            if not index.total:
                raise Error("There is no transaction to mine. Check the source, its keys and its weights.")
            return learn(index)

        dataset = self.read(threshold, makes_value_sets=True)
        found, index = run_learner(self.engine, dataset, self.options["counting"], unless_empty)
        self.index = index
        return found, index.variables

    def note(self, text: str) -> None:
        self.dataset.notes.append(text)

    def note_nothing(self, reason: str) -> None:
        """Say why no pattern was found."""
        advice = " Try a lower threshold." if self.index.min_count > 1 else ""
        self.note(
            f"Nothing found: {reason + advice if self.index.total else 'the source has no transactions.'}"
        )

    def lists(self, name: str, make: Callable[[Decoder], pa.Array | pa.ChunkedArray]) -> Columns:
        """A column of item lists, and one of their labels if there are any."""
        return {name + suffix: make(decoder) for suffix, decoder in self._decoders.items()}

    @cached_property
    def _decoders(self) -> dict[str, Decoder]:
        wanted = {"": self.dataset.vocabulary.items, "_labels": self.dataset.vocabulary.labels}
        return {suffix: self.index.decoder(items) for suffix, items in wanted.items() if items is not None}
