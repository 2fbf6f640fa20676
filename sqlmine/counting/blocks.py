"""An index in blocks of whole transactions, each small enough for the kernels. Answers add up over the blocks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa

from sqlmine.counting.line_buffer import LineBuffer
from sqlmine.counting.sql_counter import lines_and_baskets
from sqlmine.counting.transactions import Coding, Transactions, class_totals, rows_of_batch, rows_of_lines
from sqlmine.data.dataset import CodedLines
from sqlmine.engines.engine import Engine
from sqlmine.engines.trees import Tree, sql
from sqlmine.support.arrays import Array, Ints

Block = TypeVar("Block")
Answer = TypeVar("Answer")


class Blocks(ABC, Generic[Block]):
    """The functions given to these methods may run in other processes."""

    threads: int
    """How many a function may use."""

    @abstractmethod
    def each(self, step: str, function: Callable[[Block], Answer]) -> Iterator[Answer]: ...

    @abstractmethod
    def kept(self, step: str, function: Callable[[Block], Answer]) -> "Blocks[Answer]":
        """New blocks, which are worked out once."""

    def total(self, step: str, function: Callable[[Block], Array]) -> Array:
        return np.asarray(sum(self.each(step, function)))


@dataclass(frozen=True)
class RawBlock:
    """Transactions as they came, with the total of each class and at least the count of each item."""

    parts: list[Transactions]
    totals: Ints
    frequency: Ints

    @classmethod
    def of_rows(cls, batches: Iterable[pa.RecordBatch], coding: Coding) -> "RawBlock":
        frequency = coding.no_counts()
        return cls._of([rows_of_batch(each, coding, frequency) for each in batches], coding, frequency)

    @classmethod
    def of_lines(cls, lines: Mapping[str, Array], coding: Coding, threads: int) -> "RawBlock":
        """From the columns of `block_lines`, with the baskets numbered from 0."""
        frequency, baskets = coding.no_counts(), lines["basket"]
        buffer = LineBuffer(len(baskets), int(baskets.max(initial=0)) + 1, frequency)
        buffer.append(baskets, lines["code"])
        return cls._of(
            [rows_of_lines(buffer, [lines] if "weight" in lines else [], coding, frequency, threads)],
            coding,
            frequency,
        )

    @classmethod
    def _of(cls, parts: list[Transactions], coding: Coding, frequency: Ints) -> "RawBlock":
        return cls(parts, class_totals(parts, coding.classes), frequency)


def block_lines(engine: Engine, coded: CodedLines, coding: Coding) -> Tree:
    """A query for lines that carry all that their basket has."""
    if coded.baskets is None:
        return coded.lines
    extra: list[Any] = [sql("value")] * coding.has_values
    template = "SELECT basket, coalesce(code, -1) AS code, weight, class, $extra FROM $lines"
    return sql(template, extra=extra, lines=lines_and_baskets(engine, coded)[0])
