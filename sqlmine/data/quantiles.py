"""Profiles ordered columns that have many values, without grouping or sorting those."""

from collections.abc import Mapping, Sequence

from sqlmine.data.fields import Field, Profile, Value
from sqlmine.data.kinds import canonical
from sqlmine.engines.dialect import DUCKDB
from sqlmine.engines.engine import Engine
from sqlmine.engines.trees import Tree, case, cast, column, double, sql, union_all

# A column with more values than this is summarised by the engine.
MAX_LISTED_VALUES = 1024
# Each row is compared with each quantile, so for more than this sorting is quicker.
MAX_QUANTILES = 32
# DuckDB holds a column in memory to find its quantiles.
BYTES_PER_VALUE = 32


def with_many_values(engine: Engine, table: Tree, fields: Sequence[Field]) -> set[Field]:
    """Some of the fields that have too many values to list, judged by the first rows."""
    if not fields:
        return set()
    query = sql(
        "SELECT $counts FROM (SELECT $columns FROM $table LIMIT $most)",
        counts=[sql("len(list_distinct(list($value)))", value=each.value) for each in fields],
        columns=[column(each.column.name) for each in fields],
        table=table,
        most=2 * MAX_LISTED_VALUES,
    )
    [counts] = engine.rows("sampling the values", query)
    return {each for each, count in zip(fields, counts, strict=True) if (count or 0) > MAX_LISTED_VALUES}


def around_quantiles(
    engine: Engine, table: Tree, rows: int, bins: Mapping[Field, int]
) -> dict[Field, Profile]:
    """Profiles for those of the fields that this suits. They hold the ends, each quantile, and the values next to it."""
    at_once = engine.memory // (BYTES_PER_VALUE * rows + 1) if engine.dialect is DUCKDB else 0
    suited = [field for field, own in bins.items() if own == 1 or (at_once and own <= MAX_QUANTILES)]
    found = {}
    while some := suited[: at_once or None]:
        suited = suited[len(some) :]
        quantiles = _quantiles(engine, table, {each: bins[each] for each in some if bins[each] > 1})
        queries = [_spans(table, number, each, quantiles.get(each, [])) for number, each in enumerate(some)]
        values: list[list[Value]] = [[] for _ in some]
        known = [0] * len(some)
        for number, _, size, *ends in sorted(engine.rows("summarising the columns", union_all(queries))):
            for text, seconds, before in dict.fromkeys(
                [(*ends[:2], 0), (*ends[2:], (size - 1) * (ends[0] != ends[2]))]
            ):
                values[number].append(
                    Value(canonical(text, some[number].type), 0, known[number] + before, seconds)
                )
            known[number] += size
        for field, own, size in zip(some, values, known, strict=True):
            # Intervals of equal width need the ends of the finite values.
            if own and (bins[field] == 1 or "inf" not in own[0].text + own[-1].text):
                found[field] = Profile(field, own, MAX_LISTED_VALUES + 1, size)
    return found


def _quantiles(engine: Engine, table: Tree, bins: Mapping[Field, int]) -> dict[Field, list[str]]:
    """Each is the value at its position, or at the one before it."""
    if not bins:
        return {}
    queries = [
        sql(
            "SELECT $number, CAST(quantile_disc($value, [$shares]) AS VARCHAR[]) FROM $table",
            number=number,
            value=field.value,
            shares=[double(step / own) for step in range(1, own)],
            table=table,
        )
        for number, (field, own) in enumerate(bins.items())
    ]
    rows = sorted(engine.rows("finding the quantiles", union_all(queries)))
    return {field: list(dict.fromkeys(texts or [])) for field, (_, texts) in zip(bins, rows, strict=True)}


def _spans(table: Tree, number: int, field: Field, quantiles: list[str]) -> Tree:
    """A query for the size and the ends of each quantile's rows, and of the rows between them."""
    value, low, high = column("value"), sql("min(value)"), sql("max(value)")

    def span(first: int, stop: int) -> Tree:
        if first == stop:
            return sql("$span", span=2 * first)
        middle = (first + stop) // 2
        point = cast(quantiles[middle], field.type)
        below, above = (
            sql(test, value=value, point=point) for test in ("$value < $point", "$value > $point")
        )
        return case([(below, span(first, middle)), (above, span(middle + 1, stop))], 2 * middle + 1)

    return sql(
        """SELECT $number, span, count(*), CAST($low AS VARCHAR), $low_seconds, CAST($high AS VARCHAR), $high_seconds
           FROM (SELECT CAST($span AS SMALLINT) AS span, value FROM (SELECT $value AS value FROM $table) WHERE value IS NOT NULL)
           GROUP BY span""",
        number=number,
        low=low,
        high=high,
        low_seconds=field.seconds(low),
        high_seconds=field.seconds(high),
        span=span(0, len(quantiles)),
        value=field.value,
        table=table,
    )
