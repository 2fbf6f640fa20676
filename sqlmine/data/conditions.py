"""Conditions on a column: how they read, how they run as SQL, and how rows get their codes."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from sqlmine.data.kinds import NUMBERS, Kind
from sqlmine.data.profile import Field
from sqlmine.engines.trees import Tree, case, cast, column, literal, sql, text_of, verbatim


@dataclass(frozen=True)
class Attribute:
    """A field with its atoms: the disjoint values or intervals that a row can have."""

    field: Field
    name: str
    """The column's name as conditions spell it."""
    points: list[str]
    """The values, or with `is_binned` the cuts."""
    is_binned: bool

    def __len__(self) -> int:
        return len(self.points) + self.is_binned

    def text(self, first: int, last: int) -> str:
        """How the condition reads that holds for the atoms from `first` to `last`."""
        tests = self._tests(first, last)
        return " AND ".join(f"{self.name} {operator} {self._spelled(point)}" for operator, point in tests)

    def interval_code(self, first_code: int) -> Tree:
        """For a binned field, an expression for the code of a row's interval, or -1."""
        typed = self.field.typed
        branches = [
            (sql("$value < $cut", value=typed, cut=self.constant(cut)), code)
            for code, cut in enumerate(self.points, first_code)
        ]
        known = sql("$value IS NOT NULL", value=self.field.value)
        return case([*branches, (known, first_code + len(self.points))], -1)

    def value_code(self, first_code: int) -> Tree:
        """For a field of few values, an expression for the code of a row's value, or -1."""
        return sql(
            "coalesce(list_position([$values], $value) + $shift, -1)",
            values=[self.constant(point) for point in self.points],
            value=self.field.typed,
            shift=first_code - 1,
        )

    def constant(self, point: str) -> Tree:
        """A value or cut as a constant that compares exactly with the field."""
        if self.field.kind is Kind.TEXT:
            return literal(point)
        if self.field.kind in (Kind.INTEGER, Kind.DECIMAL):
            return verbatim(self._spelled(point))
        return cast(point, self.field.type)

    def _tests(self, first: int, last: int) -> list[tuple[str, str]]:
        if not self.is_binned and first == last:
            return [("=", self.points[first])]
        cuts = self.points if self.is_binned else self.points[1:]
        lower = [(">=", cuts[first - 1])] if first > 0 else []
        return lower + ([("<", cuts[last])] if last < len(cuts) else [])

    def _spelled(self, point: str) -> str:
        if self.field.kind is Kind.BOOLEAN:
            return point
        return _number(point, self.field.type) if self.field.kind in NUMBERS else text_of(literal(point))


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
