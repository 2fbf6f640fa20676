"""Conditions on a column: how they read, how they run as SQL, and how rows get their codes."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from sqlmine.data.collation import BY_BYTES
from sqlmine.data.fields import Field
from sqlmine.data.kinds import NUMBERS, Kind, has_nan
from sqlmine.engines.dialect import DUCKDB, Dialect
from sqlmine.engines.trees import Tree, case, cast, literal, sql, verbatim

Comparison = tuple[str, str | list[str]]
"""An operator, and the value or values on its right."""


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
    dialect: Dialect = DUCKDB
    is_collated: bool = False

    @property
    def n_values(self) -> int:
        """The number of atoms that are values or intervals."""
        return len(self.points) + self.is_binned

    def __len__(self) -> int:
        return self.n_values + self.missing_is_atom

    @property
    def is_exact(self) -> bool:
        """Whether it is left uncut, for a learner to cut where it likes."""
        return self.is_binned and not self.points

    def text(self, first: int, last: int, is_negated: bool = False, is_guarded: bool = False) -> str:
        """The condition that holds for the atoms from `first` to `last`."""
        if first == self.n_values:
            return self.clause(None, True, is_guarded)
        return self.clause(self.comparisons(first, last, is_negated), False, is_guarded)

    def texts(self) -> list[str]:
        """The condition of each atom."""
        if self.field.kind is not Kind.TEXT:
            return [self.text(atom, atom) for atom in range(len(self))]
        # There may be a million of these.
        missing = [self.text(self.n_values, self.n_values)] * self.missing_is_atom
        return [f"{self.name} = {each}" for each in map(self.dialect.string, self.points)] + missing

    def clause(self, comparisons: Sequence[Comparison] | None, takes_missing: bool, is_guarded: bool) -> str:
        """The condition that a value passes all the comparisons. With None, no value passes.

        With `is_guarded` it has the cast and the guard against NaN that the field needs.
        """
        field = self.field
        is_cast = is_guarded and field.type != field.column.type
        name = (
            self.dialect.as_number(self.name)
            if is_cast
            else self.name + BY_BYTES * (is_guarded and self.is_collated)
        )
        may_be_nan = is_guarded and self.has_missing and has_nan(field.type)
        missing = f"{name} IS NULL OR {self.dialect.is_nan(name)}" if may_be_nan else f"{name} IS NULL"
        if comparisons is None:
            return f"({missing})" if may_be_nan else missing
        parts = [f"{name} {operator} {self._spelled(point)}" for operator, point in comparisons]
        if takes_missing and self.has_missing:
            return f"({' AND '.join(parts)} OR {missing})"
        nan_would_pass = may_be_nan and not any(
            operator in ("<", "<=", "=", "IN") for operator, _ in comparisons
        )
        return " AND ".join(
            [*(parts or [f"{name} IS NOT NULL"]), *[self.dialect.is_not_nan(name)] * nan_would_pass]
        )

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

    def comparisons(self, first: int, last: int, is_negated: bool = False) -> list[Comparison]:
        """The comparisons that hold for the values or intervals from `first` to `last`."""
        if not self.is_binned and first == last:
            return [("<>" if is_negated else "=", self.points[first])]
        lower: list[Comparison] = [(">=", self.points[first - self.is_binned])] if first > 0 else []
        upper: list[Comparison] = (
            [("<" if self.is_binned else "<=", self.points[last])] if last < self.n_values - 1 else []
        )
        return lower + upper

    def _spelled(self, point: str | list[str]) -> str:
        if isinstance(point, list):
            return f"({', '.join(map(self._spelled, point))})"
        if self.field.kind is Kind.BOOLEAN:
            return point
        return (
            _number(point, self.field.type, self.dialect)
            if self.field.kind in NUMBERS
            else self.dialect.string(point)
        )


def _number(text: str, type_name: str, dialect: Dialect) -> str:
    """A literal for a number. DuckDB reads plain digits as a decimal, and then rounds it again."""
    number = Decimal(text)
    if not number.is_finite():
        return dialect.exact_float(text, type_name)
    if type_name not in ("FLOAT", "DOUBLE"):
        return text
    plain = f"{number.normalize():f}" if number else "0"
    digits = len(plain.lstrip("-").replace(".", ""))
    if type_name == "DOUBLE":
        return plain if digits <= 15 else text if "e" in text.lower() else f"{text}e0"
    is_exact = digits <= 7 and (dialect.short_floats_are_exact or number == Decimal(float(np.float32(text))))
    return plain if is_exact else dialect.exact_float(text, type_name)
