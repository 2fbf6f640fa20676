"""Sorts the engine's column types into the kinds that mining treats differently."""

import re
from enum import Enum, auto
from functools import cache

from sqlmine.engines.trees import Tree, sql


class Kind(Enum):
    BOOLEAN = auto()
    INTEGER = auto()
    DECIMAL = auto()
    FLOAT = auto()
    TIME = auto()
    TEXT = auto()
    CATEGORY = auto()
    LIST = auto()
    OTHER = auto()


NUMBERS = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT})

_PATTERNS = {
    Kind.LIST: r".*\[\d*\]",
    Kind.BOOLEAN: r"BOOLEAN",
    Kind.INTEGER: r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)",
    Kind.DECIMAL: r"DECIMAL\(.*|NUMERIC",
    Kind.FLOAT: r"FLOAT|DOUBLE",
    Kind.TIME: r"DATE|TIME|TIMESTAMP.*",
    Kind.TEXT: r"VARCHAR",
    Kind.CATEGORY: r"ENUM\(.*|UUID|INTERVAL|TIME WITH TIME ZONE|TIME_NS|BIGNUM",
}


@cache
def kind_of(type_name: str) -> Kind:
    """The kind of a type, as DuckDB spells it."""
    for kind, pattern in _PATTERNS.items():
        if re.fullmatch(pattern, type_name, re.DOTALL):
            return kind
    return Kind.OTHER


def element_type(list_type: str) -> str:
    """The type of a list's elements."""
    return list_type[: list_type.rindex("[")]


def nan_as_null(value: Tree, type_name: str) -> Tree:
    """The value, with NaN made missing: DuckDB orders NaN above every number."""
    return sql("nullif($value, 'nan')", value=value) if has_nan(type_name) else value


def has_nan(type_name: str) -> bool:
    """PostgreSQL's NUMERIC has one too."""
    return kind_of(type_name) is Kind.FLOAT or type_name == "NUMERIC"


def canonical(text: str, type_name: str) -> str:
    """A value's text as DuckDB writes it. The engines differ in how they write floating-point numbers."""
    return repr(float(text)) if kind_of(type_name) is Kind.FLOAT else text
