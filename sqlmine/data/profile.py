"""Asks the engine which values each column of a table holds, without fetching one per row."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

from sqlmine.data.kinds import NUMBERS, Kind, canonical, kind_of, nan_as_null
from sqlmine.engines.engine import Column, Engine
from sqlmine.engines.trees import Tree, cast, column, sql, union_all

# A column with more values than this is summarised by the engine.
MAX_LISTED_VALUES = 1024
COLUMNS_PER_QUERY = 64

# No leading zero, and few enough digits for a double to keep them.
_NUMBER = r"[-+]?((0|[1-9][0-9]{0,14})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?"
# In lower case.
MARK = r"(|\?|na|n/a|nan|null|none|-)"
_NUMBER_OR_MARK = rf" *({_NUMBER}|{MARK}) *"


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


@dataclass(frozen=True)
class Profile:
    """The values of a field, in order.

    Of many values, an ordered field keeps the ends and those around each quantile; an unordered one
    keeps those that reach the threshold.
    """

    field: Field
    values: list[Value]
    distinct: int
    known: int
    """The weight of the rows that have a value."""

    @property
    def odd_one_out(self) -> str | None:
        """For text that mostly looks like numbers, a value that kept it from being read so."""
        texts = [each.text for each in self.values]
        looks_numeric = [bool(re.fullmatch(r"[-+$€£ ]*[\d.,]*\d[ %]*", text)) for text in texts]
        if self.field.kind is not Kind.TEXT or len(texts) < 10 or sum(looks_numeric) < 0.9 * len(texts):
            return None
        return next((text for text in texts if not re.fullmatch(_NUMBER_OR_MARK, text.lower())), None)


@dataclass(frozen=True)
class Profiler:
    """Profiles the fields of one table."""

    engine: Engine
    table: Tree
    weight: Tree | None
    min_count: int

    def profiles(self, fields: list[Field], bins: dict[str, int], as_is: set[Column]) -> list[Profile]:
        """A profile for each field. Text that holds numbers is read as numbers, unless in `as_is`."""
        listed = self._list(fields)
        numeric = {
            position: replace(field, type="DOUBLE", is_ordered=True)
            for position, field in enumerate(fields)
            if field.column not in as_is and self._holds_numbers(field, listed[position])
        }
        for (position, field), values in zip(
            numeric.items(), self._list(list(numeric.values())), strict=True
        ):
            fields, listed[position] = [*fields[:position], field, *fields[position + 1 :]], values
        return [
            self._summary(field, bins[field.column.name])
            if len(values) > MAX_LISTED_VALUES
            else _complete(field, values)
            for field, values in zip(fields, listed, strict=True)
        ]

    def _grouped(self, field: Field) -> Tree:
        query = "SELECT $value AS value, $count AS weight FROM $table WHERE $value IS NOT NULL GROUP BY 1"
        return sql(query, value=field.value, count=self._count, table=self.table)

    @property
    def _count(self) -> Tree:
        return sql("CAST(sum($weight) AS BIGINT)", weight=self.weight) if self.weight else sql("count(*)")

    def _list(self, fields: list[Field]) -> list[list[Value]]:
        listed: list[list[Value]] = [[] for _ in fields]
        for start in range(0, len(fields), COLUMNS_PER_QUERY):
            queries = [
                sql(
                    "SELECT $position, $text, $count, $seconds FROM $table GROUP BY $value LIMIT $most",
                    position=position,
                    text=field.value if field.kind is Kind.TEXT else cast(field.value, "VARCHAR"),
                    count=self._count,
                    seconds=_seconds(field, field.value),
                    table=self.table,
                    value=field.value,
                    # One more shows that there are too many, and another may be NULL.
                    most=MAX_LISTED_VALUES + 2,
                )
                for position, field in enumerate(fields[start : start + COLUMNS_PER_QUERY], start)
            ]
            for position, text, count, seconds in self.engine.rows("counting the values", union_all(queries)):
                if text is not None:
                    listed[position].append(Value(canonical(text, fields[position].type), count, 0, seconds))
        return listed

    def _holds_numbers(self, field: Field, values: list[Value]) -> bool:
        if field.kind is not Kind.TEXT or not all(
            re.fullmatch(_NUMBER_OR_MARK, each.text.lower()) for each in values
        ):
            return False
        if len(values) <= MAX_LISTED_VALUES:
            return any(re.fullmatch(_NUMBER, each.text.strip()) for each in values)
        return holds_only_numbers(self.engine, self.table, field.value)

    def _summary(self, field: Field, bins: int) -> Profile:
        if field.is_ordered and bins == 1:
            template = """
                SELECT unnest([CAST(low AS VARCHAR), CAST(high AS VARCHAR)]), 0, 0, NULL, distinct_values, known FROM (
                    SELECT min(value) AS low, max(value) AS high, count(*) AS distinct_values, sum(weight) AS known
                    FROM $grouped WHERE weight > 0) WHERE known > 0"""
        elif field.is_ordered:
            # Keep a value if its rows, or its neighbours', hold position floor(j * known / bins) for some j.
            template = """
                SELECT CAST(value AS VARCHAR), weight, earlier, $seconds, distinct_values, known FROM (
                    SELECT value, weight, sum(weight) OVER (ORDER BY value ASC ROWS UNBOUNDED PRECEDING) - weight AS earlier,
                           coalesce(lag(weight) OVER rising, 0) AS below, coalesce(lead(weight) OVER rising, 0) AS above,
                           count(*) OVER () AS distinct_values, sum(weight) OVER () AS known
                    FROM $grouped WHERE weight > 0 WINDOW rising AS (ORDER BY value ASC))
                WHERE earlier + weight + above = known
                   OR ((earlier - below) * $bins + known - 1) // known
                      < ((earlier + weight + above) * $bins + known - 1) // known
                ORDER BY value ASC"""
        else:
            template = """
                SELECT CAST(value AS VARCHAR), weight, 0, $seconds, distinct_values, known FROM (
                    SELECT *, count(*) OVER () AS distinct_values, sum(weight) OVER () AS known,
                           min(CAST(value AS VARCHAR)) OVER () AS lowest FROM $grouped)
                WHERE weight >= $min_count OR CAST(value AS VARCHAR) = lowest ORDER BY 1 ASC"""
        query = sql(
            template,
            grouped=self._grouped(field),
            bins=bins,
            min_count=self.min_count,
            seconds=_seconds(field, column("value")),
        )
        rows = self.engine.rows(f"summarising {field.column.name}", query)
        distinct, known = rows[0][4:] if rows else (0, 0)
        return Profile(
            field, [Value(canonical(row[0], field.type), *row[1:4]) for row in rows], distinct, known
        )


def holds_only_numbers(engine: Engine, table: Tree, text: Tree) -> bool:
    """Whether some text is numbers, apart from the usual marks for a missing one."""
    query = sql(
        """SELECT bool_and(regexp_full_match(lower(text), $either)) AND bool_or(regexp_full_match(trim(text), $number))
           FROM (SELECT DISTINCT $text AS text FROM $table)""",
        either=_NUMBER_OR_MARK,
        number=_NUMBER,
        text=text,
        table=table,
    )
    return bool(engine.rows("checking for numbers", query)[0][0])


def _seconds(field: Field, value: Tree) -> Tree:
    return field.position(value) if field.kind is Kind.TIME else cast(None, "DOUBLE")


def _complete(field: Field, values: list[Value]) -> Profile:
    if field.kind in NUMBERS:
        values.sort(key=lambda each: Decimal(each.text))
    else:
        values.sort(key=lambda each: (each.seconds or 0, each.text))
    placed, known = [], 0
    for text, count, _, seconds in values:
        if count:
            placed.append(Value(text, count, known, seconds))
            known += count
    return Profile(field, placed, len(placed), known)
