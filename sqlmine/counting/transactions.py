"""Builds the kernels' index from the coded batches that the engine streams."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sqlmine.counting.kernels.rows import interleave, invert, project, tally_rows
from sqlmine.counting.line_buffer import LineBuffer
from sqlmine.data.dataset import CodeColumn, CodedRows, Dataset
from sqlmine.engines.engine import Engine
from sqlmine.support.arrays import Array, Floats, Ints, offsets_of, pooled, to_arrow, to_numpy
from sqlmine.support.threads import in_threads

# Rows are merged a block at a time, so that the hash table stays in the processor's cache.
BLOCK_ROWS = 1 << 16


@dataclass(frozen=True)
class Transactions:
    """Weighted transactions. Row r holds the rising ranks `items[offsets[r]:offsets[r + 1]]`."""

    offsets: Ints
    items: Ints
    weights: Ints
    classes: Ints
    """Empty if there is a single class."""
    n_items: int
    values: Floats | None = None
    """A number to add up for each row. Rows that have one are never merged."""

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def holders(self) -> tuple[Ints, Ints]:
        """Where each item's list of rows starts, and those lists end to end."""
        return invert(self.offsets, self.items, self.n_items)

    @cached_property
    def _numbers(self) -> Ints:
        return np.arange(len(self), dtype=np.int32)

    def recoded(self, code_of: Ints, n_items: int, rows: slice = slice(None)) -> "Transactions":
        """Some rows with their items renumbered and sorted, and then merged where they are equal."""
        start, stop, _ = rows.indices(len(self))
        chosen, room = np.arange(start, stop, dtype=np.int32), self.offsets[stop] - self.offsets[start]
        # A class for each row keeps the rows apart, and tells which became which.
        classes = self.classes if self.values is None else self._numbers
        *parts, kept = project(
            self.offsets, self.items, self.weights, classes, chosen, code_of, -1, n_items, room
        )
        if self.values is None:
            return Transactions(parts[0], parts[1], parts[2], kept, n_items)
        classes = self.classes[kept] if len(self.classes) else self.classes
        return Transactions(parts[0], parts[1], parts[2], classes, n_items, self.values[kept])


class Coding(NamedTuple):
    """What it takes to read a dataset's coded batches."""

    n_codes: int
    classes: int
    has_values: bool
    columns: Sequence[CodeColumn]

    @classmethod
    def of(cls, dataset: Dataset) -> "Coding":
        columns = dataset.coded.columns if isinstance(dataset.coded, CodedRows) else ()
        return cls(len(dataset.vocabulary), dataset.classes, dataset.has_values, columns)

    def no_counts(self) -> Ints:
        """A count for each item as it comes. That is one more than its code, and 0 is no item."""
        return np.zeros(self.n_codes + 1, np.int64)


def read_transactions(engine: Engine, dataset: Dataset) -> tuple[list[Transactions], Ints, Ints]:
    """The transactions as they come, the total of each class, and at least the count of each code.

    Only lines may have repeats.
    """
    coding, coded = Coding.of(dataset), dataset.coded
    frequency = coding.no_counts()
    if isinstance(coded, CodedRows):
        parts = [
            rows_of_batch(batch, coding, frequency)
            for batch in engine.batches("indexing the rows", coded.rows)
        ]
    else:
        lines = LineBuffer(dataset.size, coded.span, frequency)
        for batch in engine.batches("indexing the lines", coded.lines):
            lines.append(to_numpy(batch["basket"]), to_numpy(batch["code"]))
        batches = engine.batches("fetching the baskets' weights", coded.baskets) if coded.baskets else ()
        names = ["basket", "weight", "class", *["value"] * coding.has_values]
        baskets = ({name: to_numpy(batch[name]) for name in names} for batch in batches)
        parts = [rows_of_lines(lines, baskets, coding, frequency, engine.threads)]
    return parts, class_totals(parts, coding.classes), frequency[1:]


def distinct_transactions(raw: list[Transactions], rank_of: Ints, threads: int) -> Transactions:
    """The same as sorted ranks, with equal ones merged. This empties `raw`, to free its memory early."""
    n_items, size = int(rank_of.max()) + 1, sum(map(len, raw))
    step = min(BLOCK_ROWS, max(size // threads + 1, 1 << 12))
    parts = [(rows, slice(start, start + step)) for rows in raw for start in range(0, len(rows), step)]
    blocks = in_threads(lambda part: part[0].recoded(rank_of, n_items, part[1]), parts, threads)
    raw.clear()
    del parts
    whole = _joined(blocks, n_items)
    if len(blocks) > 1 and whole.values is None and 2 * len(whole) < whole.weights.sum():
        return whole.recoded(np.arange(n_items, dtype=np.int32), n_items)
    return whole


def class_totals(parts: list[Transactions], classes: int) -> Ints:
    totals = np.zeros(classes, np.int64)
    for rows in parts:
        # The sum of all weights is below 2^53, so doubles add them exactly.
        totals += (
            rows.weights.sum()
            if classes == 1
            else np.bincount(rows.classes, rows.weights, classes).astype(np.int64)
        )
    return totals


def rows_of_batch(batch: pa.RecordBatch, coding: Coding, frequency: Ints) -> Transactions:
    """The transactions in a batch of coded rows. Their items are added to `frequency`."""
    weights, classes = to_numpy(batch["weight"]).copy(), to_numpy(batch["class"]).astype(np.int32)
    if width := len(coding.columns):
        narrowest = np.int16 if len(frequency) <= 2**15 else np.int32
        offsets, items = np.arange(len(batch) + 1) * width, pooled(len(batch) * width, narrowest)
        for position, (name, shift, if_null) in enumerate(coding.columns):
            numbers = batch[name]
            if numbers.null_count:
                numbers = numbers.fill_null(to_arrow(np.array([if_null - shift], np.int32))[0])
            interleave(to_numpy(numbers), shift + 1, weights, items, position, width, frequency)
    else:
        offsets, items = to_numpy(batch["codes"].offsets), to_numpy(batch["codes"].flatten()) + 1
        offsets = (offsets - offsets[0]).astype(np.int64)
        tally_rows(offsets, items, weights, frequency)
    values = to_numpy(batch["value"]).copy() if coding.has_values else None
    return Transactions(
        offsets, items, weights, classes if coding.classes > 1 else classes[:0], len(frequency), values
    )


def rows_of_lines(
    lines: LineBuffer, baskets: Iterable[Mapping[str, Array]], coding: Coding, frequency: Ints, threads: int
) -> Transactions:
    """The transactions of some lines. `baskets` may give their weights, classes and values."""
    offsets, items = lines.grouped(threads)
    span = len(offsets) - 1
    weights = np.greater(offsets[1:], offsets[:-1], out=pooled(span, np.int64))
    classes = np.zeros(span if coding.classes > 1 else 0, np.int32)
    values, is_weighted = np.zeros(span) if coding.has_values else None, False
    for some in baskets:
        weights[some["basket"]], is_weighted = (
            some["weight"],
            is_weighted or bool((some["weight"] != 1).any()),
        )
        if len(classes):
            classes[some["basket"]] = some["class"]
        if values is not None:
            values[some["basket"]] = some["value"]
    if is_weighted:
        frequency[:] = 0
        tally_rows(offsets, items, weights, frequency)
    return Transactions(offsets, items, weights, classes, len(frequency), values)


def _joined(blocks: list[Transactions], n_items: int) -> Transactions:
    if len(blocks) == 1:
        return blocks[0]
    whole, narrow = np.empty(0, np.int64), np.empty(0, np.int32)
    return Transactions(
        offsets_of(np.concatenate([whole, *(np.diff(block.offsets) for block in blocks)])),
        np.concatenate([narrow, *(block.items for block in blocks)]),
        np.concatenate([whole, *(block.weights for block in blocks)]),
        np.concatenate([narrow, *(block.classes for block in blocks)]),
        n_items,
        np.concatenate(values)
        if (values := [each.values for each in blocks if each.values is not None])
        else None,
    )
