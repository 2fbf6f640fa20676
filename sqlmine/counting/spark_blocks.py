"""Blocks that stay on a Spark cluster, one to a row of a scratch table. The kernels run in the executors."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from sqlmine.counting.blocks import Answer, Block, Blocks, RawBlock, block_lines
from sqlmine.counting.transactions import Coding
from sqlmine.data.dataset import CodedLines, Dataset
from sqlmine.engines.spark.engine import SparkEngine
from sqlmine.engines.trees import Tree, sql
from sqlmine.support.arrays import Array, to_numpy

CODES_PER_BLOCK = 1 << 22

_COLUMNS = {"block": "binary"}
Batches = Iterator[pa.RecordBatch]


class SparkBlocks(Blocks[Block]):
    threads = 1

    def __init__(self, engine: SparkEngine, table: Tree) -> None:
        self._engine, self._table = engine, table

    def each(self, step: str, function: Callable[[Block], Answer]) -> Iterator[Answer]:
        return self._fetched(step, partial(map, function))

    def total(self, step: str, function: Callable[[Block], Array]) -> Array:
        return np.asarray(sum(self._fetched(step, lambda blocks: [sum(map(function, blocks))])))

    def kept(self, step: str, function: Callable[[Block], Answer]) -> "SparkBlocks[Answer]":
        with self._mapping(partial(map, function)) as mapped:
            return SparkBlocks(self._engine, self._engine.store(step, "blocks", _all_of(mapped)))

    def _fetched(self, step: str, function: Callable[[Iterator[Any]], Iterable[Any]]) -> Iterator[Any]:
        with self._mapping(function) as mapped:
            return _unpacked(self._engine.table(step, _all_of(mapped)).to_batches())

    def _mapping(self, function: Callable[[Iterator[Any]], Iterable[Any]]) -> Any:
        return self._engine.mapping(
            _all_of(self._table), lambda batches: _packed(function(_unpacked(batches))), _COLUMNS
        )


def distributed(engine: SparkEngine, dataset: Dataset) -> SparkBlocks[RawBlock]:
    """Deal the transactions into blocks, with one shuffle."""
    coding, coded, parts = Coding.of(dataset), dataset.coded, dataset.size // CODES_PER_BLOCK + 1
    if isinstance(coded, CodedLines):
        mapping = engine.mapping(
            block_lines(engine, coded, coding),
            partial(_block_of_lines, coding=coding),
            _COLUMNS,
            parts,
            "basket",
        )
    else:
        mapping = engine.mapping(
            coded.rows, lambda batches: _packed([RawBlock.of_rows(batches, coding)]), _COLUMNS, parts
        )
    with mapping as mapped:
        return SparkBlocks(engine, engine.store("building the blocks", "blocks", _all_of(mapped)))


def _block_of_lines(batches: Batches, coding: Coding) -> Batches:
    if listed := list(batches):
        table = pa.Table.from_batches(listed)
        lines = {name: to_numpy(table[name]) for name in table.column_names}
        lines["basket"] = to_numpy(table["basket"].combine_chunks().dictionary_encode().indices)
        yield from _packed([RawBlock.of_lines(lines, coding, 1)])


def _all_of(table: Tree) -> Tree:
    return sql("SELECT block FROM $table", table=table)


def _packed(values: Iterable[object]) -> Batches:
    return (pa.record_batch([pa.array([pickle.dumps(each, 4)], pa.binary())], ["block"]) for each in values)


def _unpacked(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
    return (pickle.loads(each.as_buffer()) for batch in batches for each in batch["block"])
