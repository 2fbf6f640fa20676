"""Asks the engine which values each column of a table holds, without fetching one per row."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from decimal import Decimal

from sqlmine.data.fields import NUMBER, NUMBER_OR_MARK, Field, Profile, Value
from sqlmine.data.kinds import NUMBERS, Kind, canonical
from sqlmine.data.quantiles import MAX_LISTED_VALUES, around_quantiles, with_many_values
from sqlmine.engines.engine import Column, Engine
from sqlmine.engines.trees import Tree, cast, column, named, sql, union_all

# In fewer rows, listing the values of a column costs less than finding out first whether they are many.
PROBED_FROM = 20_000
COLUMNS_PER_QUERY, COPIED_FROM = 64, 500


@dataclass(frozen=True)
class Profiler:
    """Profiles the fields of one table."""

    engine: Engine
    table: Tree
    weight: Tree | None
    min_count: int
    rows: int

    def profiles(self, fields: list[Field], bins: dict[str, int], as_is: set[Column]) -> list[Profile]:
        """A profile for each field. Text that holds numbers is read as numbers, unless in `as_is`."""
        found = []
        for start in range(0, len(fields), COLUMNS_PER_QUERY):
            some = fields[start : start + COLUMNS_PER_QUERY]
            with self._narrowed(some) if len(fields) > COPIED_FROM else nullcontext(self) as profiler:
                found += profiler._profiles(some, bins, as_is)
        return found

    @contextmanager
    def _narrowed(self, fields: list[Field]) -> Iterator["Profiler"]:
        """A profiler of a copy of some columns. The engine binds all of a table's columns each time that it is named."""
        columns = [*(column(each.column.name) for each in fields), named(self.weight, "sqlmine_weight")]
        copy = self.engine.store(
            "copying some columns",
            "columns",
            sql("SELECT $columns FROM $table", columns=columns, table=self.table),
        )
        yield replace(self, table=copy, weight=self.weight and column("sqlmine_weight"))
        self.engine.drop(copy)

    def _profiles(self, fields: list[Field], bins: dict[str, int], as_is: set[Column]) -> list[Profile]:
        ordered = [each for each in fields if each.is_ordered]
        many = with_many_values(self.engine, self.table, ordered) if self.rows >= PROBED_FROM else set()
        listed = self._list([each for each in fields if each not in many])
        as_numbers = {
            field: replace(field, type="DOUBLE", is_ordered=True)
            for field, values in listed.items()
            if field.column not in as_is and self._holds_numbers(field, values)
        }
        listed |= self._list(list(as_numbers.values()))
        fields = [as_numbers.get(each, each) for each in fields]
        found = {
            each: _complete(each, listed[each])
            for each in fields
            if each in listed and len(listed[each]) <= MAX_LISTED_VALUES
        }
        if self.weight is None:
            left = {each: bins[each.column.name] for each in fields if each.is_ordered and each not in found}
            found |= around_quantiles(self.engine, self.table, self.rows, left)
        return [found.get(each) or self._summary(each, bins[each.column.name]) for each in fields]

    def distinct(self, profile: Profile) -> int:
        """The exact number of values."""
        if not profile.field.is_ordered or profile.distinct != MAX_LISTED_VALUES + 1:
            return profile.distinct
        query = sql("SELECT count(*) FROM $grouped WHERE weight > 0", grouped=self._grouped(profile.field))
        return int(self.engine.rows(f"counting the values of {profile.field.column.name}", query)[0][0])

    def _grouped(self, field: Field) -> Tree:
        query = "SELECT $value AS value, $count AS weight FROM $table WHERE $value IS NOT NULL GROUP BY 1"
        return sql(query, value=field.value, count=self._count, table=self.table)

    @property
    def _count(self) -> Tree:
        return sql("CAST(sum($weight) AS BIGINT)", weight=self.weight) if self.weight else sql("count(*)")

    def _list(self, fields: list[Field]) -> dict[Field, list[Value]]:
        queries = [
            sql(
                "SELECT $position, $text, $count, $seconds FROM $table GROUP BY $value LIMIT $most",
                position=position,
                text=field.value if field.kind is Kind.TEXT else cast(field.value, "VARCHAR"),
                count=self._count,
                seconds=field.seconds(field.value),
                table=self.table,
                value=field.value,
                # One more shows that there are too many, and another may be NULL.
                most=MAX_LISTED_VALUES + 2,
            )
            for position, field in enumerate(fields)
        ]
        listed: list[list[Value]] = [[] for _ in fields]
        for position, text, count, seconds in (
            self.engine.rows("counting the values", union_all(queries)) if fields else ()
        ):
            if text is not None:
                listed[position].append(Value(canonical(text, fields[position].type), count, 0, seconds))
        return dict(zip(fields, listed, strict=True))

    def _holds_numbers(self, field: Field, values: list[Value]) -> bool:
        if field.kind is not Kind.TEXT or not all(
            re.fullmatch(NUMBER_OR_MARK, each.text.lower()) for each in values
        ):
            return False
        if len(values) <= MAX_LISTED_VALUES:
            return any(re.fullmatch(NUMBER, each.text.strip()) for each in values)
        return holds_only_numbers(self.engine, self.table, field.value)

    def _summary(self, field: Field, bins: int) -> Profile:
        if field.is_ordered:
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
            seconds=field.seconds(column("value")),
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
        either=NUMBER_OR_MARK,
        number=NUMBER,
        text=text,
        table=table,
    )
    return bool(engine.rows("checking for numbers", query)[0][0])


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
