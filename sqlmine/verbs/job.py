"""One call of a verb: its source, its index and its notes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, TypeVar

import pyarrow as pa

from sqlmine.counting.choice import run_search
from sqlmine.counting.counter import Counter, Decoder
from sqlmine.data.dataset import Dataset, Threshold
from sqlmine.data.shapes import ShapeOptions, read_dataset
from sqlmine.data.sources import Source
from sqlmine.engines.duck import Engine
from sqlmine.results.columns import Columns
from sqlmine.support.arrays import Ints

Found = TypeVar("Found")


def shape_options(options: dict[str, Any]) -> ShapeOptions:
    """The options that say how to read the source."""
    return ShapeOptions(**{each.name: options[each.name] for each in fields(ShapeOptions)})


@dataclass
class Job:
    """What a verb works with. It reads one dataset, and then searches it."""

    engine: Engine
    source: Source
    options: dict[str, Any]
    details: dict[str, Any] = field(default_factory=dict)
    dataset: Dataset = field(init=False)
    counter: Counter = field(init=False)

    @property
    def max_results(self) -> int:
        return int(self.options["max_results"])

    def read(self, threshold: Threshold) -> Dataset:
        self.dataset = read_dataset(self.engine, self.source, shape_options(self.options), threshold)
        if threshold.share is not None and self.options["min_support"] is None:
            self.options["min_support"] = float(threshold.share)
        return self.dataset

    def search(self, tiers: Sequence[Ints], search: Callable[[Counter], Found]) -> Found:
        """Index the codes in `tiers`, and run a search on that index."""
        found, self.counter = run_search(self.engine, self.dataset, tiers, self.options["counting"], search)
        return found

    def note(self, text: str) -> None:
        self.dataset.notes.append(text)

    def note_nothing(self, reason: str) -> None:
        """Say why no pattern was found."""
        self.note(f"Nothing found: {reason if self.counter.total else 'the source has no transactions.'}")

    def lists(self, name: str, make: Callable[[Decoder], pa.Array | pa.ChunkedArray]) -> Columns:
        """A column of item lists, and one of their labels if there are any."""
        return {name + suffix: make(decoder) for suffix, decoder in self._decoders.items()}

    @cached_property
    def _decoders(self) -> dict[str, Decoder]:
        wanted = {"": self.dataset.vocabulary.items, "_labels": self.dataset.vocabulary.labels}
        return {suffix: self.counter.decoder(items) for suffix, items in wanted.items() if items is not None}
