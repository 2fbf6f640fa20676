"""The `weight` column: how many transactions each row stands for."""

from sqlmine.data.kinds import NUMBERS, kind_of
from sqlmine.engines.engine import Column, Engine
from sqlmine.engines.trees import Tree, column, sql
from sqlmine.support.errors import Error

MAX_TOTAL_WEIGHT = 10**15


def checked_weight(engine: Engine, table: Tree, weight: Column | None) -> Tree:
    """An expression for a row's weight, once every value is known to be a whole number from 0."""
    if weight is None:
        return sql("CAST(1 AS BIGINT)")
    if kind_of(weight.type) not in NUMBERS:
        raise Error(f"weight: column {weight.name!r} must hold whole numbers, but its type is {weight.type}.")
    query = sql(
        """SELECT min(coalesce(CAST(weight AS VARCHAR), 'NULL'))
                      FILTER (NOT coalesce(weight >= 0 AND weight <= $most AND weight = floor(weight), false)),
                  sum(CAST(weight AS DOUBLE))
           FROM (SELECT $weight AS weight FROM $table)""",
        weight=column(weight.name),
        table=table,
        most=MAX_TOTAL_WEIGHT,
    )
    [(bad, total)] = engine.rows("checking the weights", query)
    if bad is not None:
        raise Error(f"weight: column {weight.name!r} must hold whole numbers from 0 to 10^15, but has {bad}.")
    if (total or 0) > MAX_TOTAL_WEIGHT:
        raise Error(f"weight: column {weight.name!r} adds up to more than 10^15. Scale it down.")
    return sql("CAST($weight AS BIGINT)", weight=column(weight.name))
