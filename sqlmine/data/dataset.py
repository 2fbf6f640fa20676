"""What every shape of input becomes: a vocabulary, and a query that codes the transactions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from math import ceil
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from sqlmine.data.conditions import Attribute
from sqlmine.engines.dialect import DUCKDB, Dialect
from sqlmine.engines.trees import Tree, column, sql
from sqlmine.support.arrays import Ints, offsets_of


@dataclass(frozen=True)
class Threshold:
    """The least support of a pattern: a share of N, or a number of transactions."""

    share: Fraction | None = None
    count: int = 1

    def for_total(self, total: int) -> int:
        """The threshold as a count, where N is `total`."""
        return self.count if self.share is None else max(1, ceil(self.share * total))


class Finder(Protocol):
    def __call__(self, names: Sequence[str], option: str, /) -> list[Ints]:
        """The codes that each name in an option stands for. A rare item has none."""


@dataclass(frozen=True)
class Vocabulary:
    """The items or conditions, less some that are too rare. Codes follow the order of display."""

    items: pa.Array
    """The item, or the condition's text, for each code."""
    type: str
    """The SQL type of an item."""
    find: Finder
    labels: pa.Array | None = None
    attributes: Sequence[Attribute] = ()
    """For a table, the columns whose atoms the codes go through."""

    @cached_property
    def first_codes(self) -> Ints:
        """The first code of each attribute, and then the number of codes."""
        return offsets_of(np.array([len(each) for each in self.attributes], np.int64))

    @cached_property
    def groups(self) -> Ints:
        """A number for each code. A transaction has at most one code of a group."""
        if not self.attributes:
            return np.arange(len(self))
        return np.repeat(np.arange(len(self.attributes)), np.diff(self.first_codes))

    def attribute_at(self, code: int) -> tuple[Attribute, int]:
        """The attribute of a code, and its first code."""
        return self.attributes[self.groups[code]], int(self.first_codes[self.groups[code]])

    def __len__(self) -> int:
        return len(self.items)


@dataclass(frozen=True)
class CodedLines:
    """Transactions as lines, in any order and perhaps with repeats."""

    lines: Tree
    """Selects `basket`, from 0 to below `span`, and `code`, which is -1 for no item."""
    span: int
    baskets: Tree | None
    """Selects `basket`, `weight`, `class` and `value`. Without it, each basket in `lines` weighs 1."""


class CodeColumn(NamedTuple):
    """A column of integers that become codes when shifted. Leaving that to the reader spares the engine two steps."""

    name: str
    shift: int
    if_null: int

    @property
    def code(self) -> Tree:
        return sql(
            "coalesce($number + $shift, $if_null)",
            number=column(self.name),
            shift=self.shift,
            if_null=self.if_null,
        )


@dataclass(frozen=True)
class CodedRows:
    """Transactions as rows."""

    rows: Tree
    """Selects `weight`, `class`, `value`, and the codes, in which -1 is no item."""
    columns: Sequence[CodeColumn] = ()
    """The columns that each give one code. If there are none, the codes are in the list `codes`."""


@dataclass(frozen=True)
class Dataset:
    """A source, ready to be indexed."""

    shape: str
    vocabulary: Vocabulary
    coded: CodedLines | CodedRows
    size: int
    """At least the number of codes in `coded`. For lines, that includes each -1."""
    threshold: Threshold
    transactions: Callable[[Tree], Tree]
    """Given the source's table, a query for each transaction's key and its list `items`."""
    classes: int = 1
    parts: int = 1
    """Into how many parts, such as folds, the rows were dealt. Each part has its own run of classes."""
    has_values: bool = False
    dialect: Dialect = DUCKDB
    """The one that conditions are written in."""
    notes: list[str] = field(default_factory=list)
