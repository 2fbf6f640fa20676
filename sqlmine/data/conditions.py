"""Conditions on a column: how they read, how they run as SQL, and how rows get their codes."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from sqlmine.data.kinds import NUMBERS, Kind
from sqlmine.data.profile import Field
from sqlmine.engines.trees import Tree, case, cast, column, literal, quoted, sql, text_of, verbatim


@dataclass(frozen=True)
class Attribute:
    """A field with its atoms: the disjoint values or intervals that a row can have."""

    field: Field
    name: str
    """The column's name as conditions spell it."""
    points: list[str]
    """The values, or with `is_binned` the cuts."""
    is_binned: bool
    has_missing: bool = False
    missing_is_atom: bool = False
    """Whether being missing is an atom, the last one."""

    @property
    def n_values(self) -> int:
        """The number of atoms that are values or intervals."""
        return len(self.points) + self.is_binned

    def __len__(self) -> int:
        return self.n_values + self.missing_is_atom

    def text(self, first: int, last: int, is_negated: bool = False) -> str:
        """How the condition reads that holds for the atoms from `first` to `last`."""
        if first == self.n_values:
            return f"{self.name} IS NULL"
        tests = self._tests(first, last, is_negated)
        return " AND ".join(f"{self.name} {operator} {self._spelled(point)}" for operator, point in tests)

    def predicate(self, first: int, last: int, is_negated: bool) -> str:
        """The same condition, with the cast and the guard against NaN that the field needs."""
        field = self.field
        typed = self.name if field.type == field.column.type else f"TRY_CAST({self.name} AS DOUBLE)"
        may_be_nan = self.has_missing and field.kind is Kind.FLOAT
        if first == self.n_values:
            return f"({typed} IS NULL OR isnan({typed}))" if may_be_nan else f"{typed} IS NULL"
        tests = self._tests(first, last, is_negated)
        parts = [f"{typed} {operator} {self._spelled(point)}" for operator, point in tests]
        nan_would_pass = may_be_nan and tests[-1][0] in (">=", "<>")
        return " AND ".join([*parts, f"NOT isnan({typed})"] if nan_would_pass else parts)

    def place(self) -> Tree:
        """An expression for the place of a row's value or interval, from 1. It is NULL if there is none."""
        typed = self.field.typed
        if not self.is_binned:
            return sql(
                "list_position([$values], $value)", values=list(map(self.constant, self.points)), value=typed
            )
        below = [sql("$value < $cut", value=typed, cut=self.constant(cut)) for cut in self.points]
        known = sql("$value IS NOT NULL", value=self.field.value)
        return case([(test, place) for place, test in enumerate([*below, known], 1)])

    def constant(self, point: str) -> Tree:
        """A value or cut as a constant that compares exactly with the field."""
        if self.field.kind is Kind.TEXT:
            return literal(point)
        if self.field.kind in (Kind.INTEGER, Kind.DECIMAL):
            return verbatim(self._spelled(point))
        return cast(point, self.field.type)

    def _tests(self, first: int, last: int, is_negated: bool) -> list[tuple[str, str]]:
        if not self.is_binned:
            return [("<>" if is_negated else "=", self.points[first])]
        lower = [(">=", self.points[first - 1])] if first > 0 else []
        return lower + ([("<", self.points[last])] if last < len(self.points) else [])

    def _spelled(self, point: str) -> str:
        if self.field.kind is Kind.BOOLEAN:
            return point
        return _number(point, self.field.type) if self.field.kind in NUMBERS else quoted(point)


def spelled_name(name: str, keywords: Collection[str]) -> str:
    """A column's name, in quotes only if it needs them."""
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.lower() not in keywords
    return name if is_plain else text_of(column(name))


def _number(text: str, type_name: str) -> str:
    """A literal for a number. DuckDB reads plain digits as a decimal, and then rounds it again."""
    number = Decimal(text)
    if not number.is_finite():
        return f"'{text}'"
    if type_name not in ("FLOAT", "DOUBLE"):
        return text
    plain = f"{number.normalize():f}" if number else "0"
    if len(plain.lstrip("-").replace(".", "")) <= (7 if type_name == "FLOAT" else 15):
        return plain
    if type_name == "FLOAT":
        return f"'{text}'"
    return text if "e" in text.lower() else f"{text}e0"
