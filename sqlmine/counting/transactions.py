"""Builds the kernels' index from the coded batches that the engine streams."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sqlmine.counting.kernels.rows import interleave, invert, project, tally_rows
from sqlmine.counting.line_buffer import LineBuffer
from sqlmine.data.dataset import CodedLines, CodedRows, Dataset
from sqlmine.engines.duck import Engine
from sqlmine.support.arrays import Floats, Ints, offsets_of, pooled, to_numpy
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
        return Transactions(parts[0], parts[1], parts[2], self.classes[kept], n_items, self.values[kept])


def load_transactions(engine: Engine, dataset: Dataset, rank: Callable[[Ints, Ints], Ints]) -> Transactions:
    """The dataset's distinct transactions, as ranks.

    `rank` is given the total of each class and the frequency of each code, and returns each code's rank.
    """
    # Until they are ranked, items are one more than their codes, and 0 is no item.
    frequency = np.zeros(len(dataset.vocabulary) + 1, np.int64)
    if isinstance(dataset.coded, CodedRows):
        raw, totals = _read_rows(engine, dataset, dataset.coded, frequency)
    else:
        raw = [_read_lines(engine, dataset, dataset.coded, frequency)]
        totals = _class_totals(raw[0], dataset.classes)
    rank_of = np.concatenate([[-1], rank(totals, frequency[1:])]).astype(np.int32)
    n_items, size = int(rank_of.max()) + 1, sum(map(len, raw))
    step = min(BLOCK_ROWS, max(size // engine.threads + 1, 1 << 12))
    parts = [(rows, slice(start, start + step)) for rows in raw for start in range(0, len(rows), step)]
    blocks = in_threads(lambda part: part[0].recoded(rank_of, n_items, part[1]), parts, engine.threads)
    del raw, parts
    whole = _joined(blocks, n_items)
    if len(blocks) > 1 and not dataset.has_values and 2 * len(whole) < totals.sum():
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
    for batch in engine.batches("indexing the rows", coded.rows):
        if coded.columns:
            offsets = np.arange(len(batch) + 1) * len(coded.columns)
            items = pooled(offsets[-1], np.int32)
            interleave(np.array([to_numpy(batch[name]) for name in coded.columns], np.int32), items)
        else:
            offsets, items = (
                to_numpy(batch["codes"].offsets).astype(np.int64),
                to_numpy(batch["codes"].flatten()) + 1,
            )
        weights, classes = to_numpy(batch["weight"]).copy(), to_numpy(batch["class"]).astype(np.int32)
        rows = Transactions(
            offsets - offsets[0],
            items,
            weights,
            classes[: len(batch) * (dataset.classes > 1)],
            len(frequency),
        )
        if dataset.has_values:
            rows = replace(rows, values=to_numpy(batch["value"]).copy())
        tally_rows(rows.offsets, rows.items, rows.weights, frequency)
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
        if weights.max(initial=0) > 1:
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
