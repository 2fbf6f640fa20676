"""Numeric targets and metrics: per-transaction values, and the classes that they fall in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlmine.data.binning import quantile_cuts
from sqlmine.data.conditions import Attribute
from sqlmine.data.fields import Field
from sqlmine.data.kinds import canonical
from sqlmine.data.outcomes import Outcome
from sqlmine.data.profile import Profiler
from sqlmine.data.sources import Source
from sqlmine.data.weights import checked_weight
from sqlmine.engines.engine import Column, Engine
from sqlmine.engines.trees import Tree, all_of, case, cast, column, double, named, sql
from sqlmine.support.errors import Error

QUARTILES = 4
# Squares of larger values, added up, would overflow.
LARGEST_VALUE = 1e140


@dataclass(frozen=True)
class Ranges:
    """A numeric target, cut at its quartiles and its mean."""

    centre: float
    cuts: list[float]
    value: Tree

    @property
    def label(self) -> Tree:
        branches = [
            (sql("$value < $cut", value=self.value, cut=double(cut)), place)
            for place, cut in enumerate(self.cuts)
        ]
        return case(branches, len(self.cuts))

    @property
    def distance(self) -> Tree:
        return sql("abs($value - $centre)", value=self.value, centre=double(self.centre))

    @property
    def signs(self) -> list[float]:
        """For each class, whether its values are below or above the centre."""
        return [1.0 if start >= self.centre else -1.0 for start in [-math.inf, *self.cuts]]


def ranges_of(
    engine: Engine, source: Source, outcome: Outcome, keys: Sequence[Column], weight: Column | None
) -> Ranges:
    """Cut a numeric target. Held-out transactions have no say in where."""
    value = check_finite(engine, source, outcome)
    units = per_transaction(engine, source, value, keys, weight)
    centre = mean_of(engine, units)
    [(rows,)] = engine.rows("counting the rows", sql("SELECT count(*) FROM $source", source=source.query))
    field = Field(Column("target", "DOUBLE"), "DOUBLE", is_ordered=True)
    [profile] = Profiler(engine, units, column("times") if weight else None, 1, rows).profiles(
        [field], {"target": QUARTILES}, set()
    )
    cuts = quantile_cuts(profile, QUARTILES) if profile.distinct > 1 else []
    return Ranges(centre, sorted({centre, *map(float, cuts)}), value)


def mean_of(engine: Engine, units: Tree) -> float:
    """The mean of what `per_transaction` selects, rounded so that the order of adding does not matter."""
    query = sql("SELECT fsum(target * times) / sum(times) FROM $units WHERE times > 0", units=units)
    return float(f"{engine.rows('averaging the target', query)[0][0] or 0:.12g}")


def by_falling_frequency(
    engine: Engine, source: Source, outcome: Outcome, keys: Sequence[Column], weight: Column | None
) -> list[str]:
    """The values of an outcome that has few, from the one that most transactions have. Equals are in order."""
    query = sql(
        "SELECT CAST(target AS VARCHAR) FROM $units GROUP BY target ORDER BY sum(times) DESC, target ASC LIMIT $most",
        units=per_transaction(engine, replace(source, is_held=None), outcome.value, keys, weight),
        most=len(outcome.rows_of),
    )
    found = [canonical(text, outcome.type) for (text,) in engine.rows("ordering the classes", query)]
    return list(dict.fromkeys([*found, *outcome.rows_of]))


def per_transaction(
    engine: Engine, source: Source, value: Tree, keys: Sequence[Column], weight: Column | None
) -> Tree:
    """A query for the `target` of each transaction that is not held out, and the `times` that it counts."""
    tests = [sql("$key IS NOT NULL", key=column(key.name)) for key in keys]
    units = sql(
        "SELECT $columns FROM $source WHERE $is_mined",
        columns=[
            named(value, "target"),
            named(checked_weight(engine, source.query, weight), "times"),
            *_keys(keys),
        ],
        source=source.query,
        is_mined=all_of(tests if source.is_held is None else [*tests, sql("NOT $held", held=source.is_held)]),
    )
    return sql("SELECT DISTINCT * FROM $units", units=units) if keys else units


def check_finite(engine: Engine, source: Source, outcome: Outcome) -> Tree:
    """A numeric outcome as a double, once it is known that it can be added up."""
    value = cast(outcome.value, "DOUBLE")
    query = sql("SELECT max(abs($value)) FROM $source", value=value, source=source.query)
    if (largest := engine.rows(f"checking the {outcome.option}", query)[0][0] or 0) > LARGEST_VALUE:
        raise Error(
            f"{outcome.option}: {outcome.text!r} reaches {largest:g}, which cannot be added up. Leave such rows out."
        )
    return value


def summed_per_basket(
    engine: Engine, source: Source, keys: Sequence[Column], value: Tree
) -> tuple[Source, Tree]:
    """The source with each basket's total on all its lines, and that column."""
    query = sql(
        "SELECT *, fsum($value) OVER (PARTITION BY $keys) AS sqlmine_total FROM $source",
        value=value,
        keys=[column(key.name) for key in keys],
        source=source.query,
    )
    table = engine.store("adding up the baskets", "totals", query)
    return replace(source, query=sql("SELECT * FROM $table", table=table)), column("sqlmine_total")


def apart_in_range(
    engine: Engine, source: Source, attributes: Sequence[Attribute], is_test: Tree
) -> list[bool]:
    """For each attribute, whether all its values in one group are below all those in the other."""
    if not attributes:
        return []
    template = """coalesce(max($value) FILTER ($is_test) < min($value) FILTER (NOT $is_test)
                           OR max($value) FILTER (NOT $is_test) < min($value) FILTER ($is_test), false)"""
    tests = [
        sql(template, value=each.field.value, is_test=is_test) if each.is_binned else False
        for each in attributes
    ]
    return list(
        engine.rows(
            "comparing the groups' ranges",
            sql("SELECT $tests FROM $source LIMIT 1", tests=tests, source=source.query),
        )[0]
    )


def _keys(keys: Sequence[Column]) -> list[Tree]:
    return [named(column(key.name), f"key{position}") for position, key in enumerate(keys)]
