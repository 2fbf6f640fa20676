"""Builds the kernels' index from the coded batches that the engine streams."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sqlmine.counting.kernels.rows import absorb_lines, group_lines, invert, merge_rows, sort_rows
from sqlmine.data.dataset import CodedLines, CodedRows, Dataset
from sqlmine.engines.duck import BATCH_ROWS, Engine
from sqlmine.support.arrays import Ints, offsets_of, to_numpy
from sqlmine.support.errors import Error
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
    n_items: int

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def holders(self) -> tuple[Ints, Ints]:
        """Where each item's list of rows starts, and those lists end to end."""
        return invert(self.offsets, self.items, self.n_items)

    def merged(self) -> "Transactions":
        """The distinct rows. This reuses the arrays."""
        rows = merge_rows(self.offsets, self.items, self.weights, self.classes)
        offsets = self.offsets[: rows + 1]
        return Transactions(
            offsets, self.items[: offsets[-1]], self.weights[:rows], self.classes[:rows], self.n_items
        )


def load_transactions(engine: Engine, dataset: Dataset, rank_of: Ints) -> tuple[Transactions, Ints]:
    """The dataset's transactions without the items that have no rank, and the total of each class."""
    n_items = int(rank_of.max(initial=-1)) + 1
    # Code -1 is no item.
    ranks = np.concatenate([[-1], rank_of]).astype(np.int32)
    totals = np.zeros(dataset.classes, np.int64)
    read = 0

    def tidy(block: Transactions) -> Transactions:
        sort_rows(block.offsets, block.items, n_items)
        return block.merged()

    def tallied(blocks: Iterator[Transactions]) -> Iterator[Transactions]:
        nonlocal read
        for block in blocks:
            totals[:] += _class_totals(block, dataset.classes)
            read += len(block)
            yield block

    if isinstance(dataset.coded, CodedRows):
        raw = _blocks_of_rows(engine, dataset.coded, ranks, n_items)
    else:
        raw = _blocks_of_lines(engine, dataset.coded, dataset.size, ranks, n_items)
    blocks = in_threads(tidy, tallied(raw), engine.threads)
    whole = _joined(blocks, n_items)
    return (whole.merged() if len(blocks) > 1 and 2 * len(whole) < read else whole), totals


def _class_totals(block: Transactions, classes: int) -> Ints:
    if classes == 1:
        return block.weights.sum(keepdims=True)
    # The sum of all weights is far below 2^53, so doubles add them exactly.
    return np.bincount(block.classes, block.weights, classes).astype(np.int64)


def _blocks_of_rows(engine: Engine, coded: CodedRows, ranks: Ints, n_items: int) -> Iterator[Transactions]:
    by_code = np.roll(ranks, -1)
    for batch in engine.batches("indexing the rows", coded.rows):
        codes = batch["codes"]
        offsets = to_numpy(codes.offsets).astype(np.int64)
        items = by_code.take(to_numpy(codes.flatten()))
        weights, classes = to_numpy(batch["weight"]).copy(), to_numpy(batch["class"]).astype(np.int32)
        yield Transactions(offsets - offsets[0], items, weights, classes, n_items)


def _blocks_of_lines(
    engine: Engine, coded: CodedLines, size: int, ranks: Ints, n_items: int
) -> Iterator[Transactions]:
    sizes = np.zeros(coded.span, np.int32)
    baskets, items = np.empty(size + BATCH_ROWS, np.int32), np.empty(size + BATCH_ROWS, np.int32)
    kept = 0
    for batch in engine.batches("indexing the lines", coded.lines):
        basket, code = to_numpy(batch["basket"]), to_numpy(batch["code"])
        # The kernel checks no bounds, and a file can be rewritten between two queries.
        if len(batch) and (kept + len(batch) > len(items) or basket.view(np.uint32).max() >= coded.span):
            raise Error("The source changed while it was being read. Mine it again, or mine a copy.")
        kept += absorb_lines(basket, code, ranks, sizes, baskets[kept:], items[kept:])
    baskets, items = baskets[:kept], items[:kept]
    weights, classes = (sizes > 0).astype(np.int64), np.zeros(coded.span, np.int32)
    if coded.baskets:
        for batch in engine.batches("fetching the baskets' weights", coded.baskets):
            basket = to_numpy(batch["basket"])
            weights[basket], classes[basket] = to_numpy(batch["weight"]), to_numpy(batch["class"])

    offsets = offsets_of(np.maximum(sizes, 1) - 1)
    if np.any(baskets[1:] < baskets[:-1]):
        items = _grouped(baskets, items, offsets, engine.threads)
    del baskets
    for start in range(0, coded.span, BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        own = offsets[start : start + BLOCK_ROWS + 1]
        yield Transactions(own - own[0], items[own[0] : own[-1]], weights[rows], classes[rows], n_items)


def _grouped(baskets: Ints, items: Ints, offsets: Ints, threads: int) -> Ints:
    grouped, cursors = np.empty_like(items), offsets.copy()
    group_lines(baskets, items, 0, len(offsets), cursors, grouped)
    return grouped


def _joined(blocks: list[Transactions], n_items: int) -> Transactions:
    def join(parts: list[Ints], dtype: type[np.signedinteger]) -> Ints:  # type: ignore[type-arg]
        return np.concatenate(parts) if parts else np.empty(0, dtype)

    return Transactions(
        offsets_of(join([np.diff(block.offsets) for block in blocks], np.int64)),
        join([block.items for block in blocks], np.int32),
        join([block.weights for block in blocks], np.int64),
        join([block.classes for block in blocks], np.int32),
        n_items,
    )
