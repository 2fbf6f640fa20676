"""A column as it is mined, and what is known of its values."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from sqlmine.data.kinds import Kind, kind_of, nan_as_null
from sqlmine.engines.engine import Column
from sqlmine.engines.trees import Tree, cast, column, sql

# No leading zero, and few enough digits for a double to keep them.
NUMBER = r"[-+]?((0|[1-9][0-9]{0,14})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?"
# In lower case.
MARKS = ["", "?", "na", "n/a", "nan", "null", "none", "-", "#n/a", "#div/0!", "#value!", "#ref!", "#num!"]
MARK = "({})".format("|".join(MARKS).replace("?", r"\?"))
NUMBER_OR_MARK = rf" *({NUMBER}|{MARK}) *"


class Value(NamedTuple):
    """A value, as the engine writes it, with the weight of its rows and of those that sort before it."""

    text: str
    count_: int
    before: int
    seconds: float | None


@dataclass(frozen=True)
class Field:
    """A column as it is mined."""

    column: Column
    type: str
    """The type that it is read as: its own, or DOUBLE for text that holds numbers."""
    is_ordered: bool

    @property
    def kind(self) -> Kind:
        return kind_of(self.type)

    @property
    def typed(self) -> Tree:
        """The column, in the type that it is read as."""
        raw = column(self.column.name)
        return raw if self.type == self.column.type else sql("TRY_CAST($raw AS DOUBLE)", raw=raw)

    @property
    def value(self) -> Tree:
        """The same, and NULL wherever it is missing."""
        return nan_as_null(self.typed, self.type)

    def position(self, value: Tree) -> Tree:
        """One of its values as a double that sorts the same way. Values that a double cannot tell apart share one."""
        if self.kind is not Kind.TIME:
            return cast(value, "DOUBLE")
        seconds = sql(
            "date_part('epoch', $value)" if self.type.endswith("ZONE") else "epoch($value)", value=value
        )
        template = """coalesce($seconds, CASE CAST($value AS VARCHAR) WHEN 'infinity' THEN CAST('inf' AS DOUBLE)
                                              WHEN '-infinity' THEN CAST('-inf' AS DOUBLE) END)"""
        return sql(template, seconds=seconds, value=value)

    def seconds(self, value: Tree) -> Tree:
        """The position of a time, and otherwise NULL."""
        return self.position(value) if self.kind is Kind.TIME else cast(None, "DOUBLE")


@dataclass(frozen=True)
class Profile:
    """The values of a field, in order.

    Of many values, an ordered field keeps the ends and those around each quantile; an unordered one
    keeps those that reach the threshold.
    """

    field: Field
    values: list[Value]
    distinct: int
    """Of an ordered field with many values, only a number that it has at least."""
    known: int
    """The weight of the rows that have a value."""

    @property
    def odd_one_out(self) -> str | None:
        """For text that mostly looks like numbers, a value that kept it from being read so."""
        texts = [each.text for each in self.values[:: len(self.values) // 2000 + 1]]
        looks_numeric = [bool(re.fullmatch(r"[-+$€£ ]*[\d.,]*\d[ %]*", text)) for text in texts]
        if self.field.kind is not Kind.TEXT or len(texts) < 10 or sum(looks_numeric) < 0.9 * len(texts):
            return None
        return next(
            (each.text for each in self.values if not re.fullmatch(NUMBER_OR_MARK, each.text.lower())), None
        )
