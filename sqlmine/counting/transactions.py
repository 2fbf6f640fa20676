"""Builds the kernels' index from the coded batches that the engine streams."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sqlmine.counting.kernels.rows import interleave, invert, project, tally_rows
from sqlmine.counting.line_buffer import LineBuffer
from sqlmine.data.dataset import CodedLines, CodedRows, Dataset
from sqlmine.engines.duck import Engine
from sqlmine.support.arrays import Floats, Ints, offsets_of, pooled, to_arrow, to_numpy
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


def read_transactions(engine: Engine, dataset: Dataset) -> tuple[list[Transactions], Ints, Ints]:
    """The transactions as they come, the total of each class, and at least the count of each code.

    Their items are one more than their codes, and 0 is no item. Only lines may have repeats.
    """
    frequency = np.zeros(len(dataset.vocabulary) + 1, np.int64)
    if isinstance(dataset.coded, CodedRows):
        return *_read_rows(engine, dataset, dataset.coded, frequency), frequency[1:]
    rows = _read_lines(engine, dataset, dataset.coded, frequency)
    return [rows], _class_totals(rows, dataset.classes), frequency[1:]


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


def _class_totals(rows: Transactions, classes: int) -> Ints:
    if classes == 1:
        return np.array([rows.weights.sum()])
    # The sum of all weights is below 2^53, so doubles add them exactly.
    return np.bincount(rows.classes, rows.weights, classes).astype(np.int64)


def _read_rows(
    engine: Engine, dataset: Dataset, coded: CodedRows, frequency: Ints
) -> tuple[list[Transactions], Ints]:
    blocks, totals = [], np.zeros(dataset.classes, np.int64)
    narrowest = np.int16 if len(frequency) <= 2**15 else np.int32
    for batch in engine.batches("indexing the rows", coded.rows):
        weights, classes = to_numpy(batch["weight"]).copy(), to_numpy(batch["class"]).astype(np.int32)
        if width := len(coded.columns):
            offsets, items = np.arange(len(batch) + 1) * width, pooled(len(batch) * width, narrowest)
            for position, (name, shift, if_null) in enumerate(coded.columns):
                numbers = batch[name]
                if numbers.null_count:
                    numbers = numbers.fill_null(to_arrow(np.array([if_null - shift], np.int32))[0])
                interleave(to_numpy(numbers), shift + 1, weights, items, position, width, frequency)
        else:
            offsets, items = to_numpy(batch["codes"].offsets), to_numpy(batch["codes"].flatten()) + 1
            offsets = (offsets - offsets[0]).astype(np.int64)
            tally_rows(offsets, items, weights, frequency)
        values = to_numpy(batch["value"]).copy() if dataset.has_values else None
        rows = Transactions(
            offsets, items, weights, classes if dataset.classes > 1 else classes[:0], len(frequency), values
        )
        totals += _class_totals(rows, dataset.classes)
        blocks.append(rows)
    return blocks, totals


def _read_lines(engine: Engine, dataset: Dataset, coded: CodedLines, frequency: Ints) -> Transactions:
    lines = LineBuffer(dataset.size, coded.span, frequency)
    for batch in engine.batches("indexing the lines", coded.lines):
        lines.append(to_numpy(batch["basket"]), to_numpy(batch["code"]))
    offsets, items = lines.grouped(engine.threads)
    weights = np.greater(offsets[1:], offsets[:-1], out=pooled(coded.span, np.int64))
    classes = np.zeros(coded.span if dataset.classes > 1 else 0, np.int32)
    values = np.zeros(coded.span) if dataset.has_values else None
    if coded.baskets:
        for batch in engine.batches("fetching the baskets' weights", coded.baskets):
            basket = to_numpy(batch["basket"])
            weights[basket] = to_numpy(batch["weight"])
            if len(classes):
                classes[basket] = to_numpy(batch["class"])
            if values is not None:
                values[basket] = to_numpy(batch["value"])
        if (weights != 1).any():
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
