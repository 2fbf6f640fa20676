"""Turns cuts between the positions of a column's values back into values of that column."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sqlmine.data.binning import roundest
from sqlmine.data.fields import Field
from sqlmine.data.kinds import Kind, canonical
from sqlmine.engines.engine import Engine
from sqlmine.engines.trees import Tree, column, sql, union_all
from sqlmine.support.arrays import number_table

# Up to here a double holds every whole number, and the halves between them.
_EXACT_BELOW = 1e14


class Cut(NamedTuple):
    """A position, and the column's nearest values: the last at or below it, and the first above it."""

    field: Field
    position: float
    below: str
    above: str

    @property
    def midpoint(self) -> str:
        """The position itself where the column can be compared with it exactly, and else the value below."""
        is_plain = self.field.type == "DOUBLE" or (
            self.field.kind in (Kind.INTEGER, Kind.DECIMAL) and 1e-4 < abs(self.position) < _EXACT_BELOW
        )
        if not is_plain or not math.isfinite(self.position):
            return self.below
        short = f"{self.position:.15g}"
        return short if float(self.below) < float(short) < float(self.above) else self.below

    @property
    def start(self) -> str:
        """The shortest value from which the rows above the cut start."""
        return roundest(self.field, self.below, self.above)


def find_cuts(
    engine: Engine, table: Tree, positions: Mapping[Field, Sequence[float]]
) -> dict[tuple[Field, float], Cut]:
    """The values around some positions. Each must have a value on both sides."""
    if not positions:
        return {}
    columns = {
        "field": np.repeat(np.arange(len(positions)), [len(own) for own in positions.values()]),
        "place": np.concatenate([np.array(own, np.float64) for own in positions.values()]),
    }
    template = """
        SELECT $number, place, CAST(value AS VARCHAR), follows_cut FROM (
            SELECT *, lag(is_cut) OVER rising AS follows_cut, lead(is_cut) OVER rising AS precedes_cut
            FROM (SELECT 0 AS is_cut, $position AS place, value
                  FROM (SELECT DISTINCT $value AS value FROM $table) WHERE value IS NOT NULL
                  UNION ALL SELECT 1, place, NULL FROM $cuts WHERE field = $number)
            WINDOW rising AS (ORDER BY place ASC, is_cut ASC, value ASC))
        WHERE is_cut = 0 AND (follows_cut = 1 OR precedes_cut = 1)"""
    with engine.sharing("cuts", number_table(columns)) as cuts:
        queries = [
            sql(
                template,
                position=field.position(column("value")),
                value=field.value,
                table=table,
                cuts=cuts,
                number=number,
            )
            for number, field in enumerate(positions)
        ]
        rows = engine.rows("finding the values at the cuts", union_all(queries))
    # Of values that share a position, the one that follows a cut is the least.
    rows.sort(key=lambda row: (row[0], row[1], not row[3]))
    keys, found = [row[:2] for row in rows], {}
    for number, (field, own) in enumerate(positions.items()):
        for position in own:
            after = bisect_right(keys, (number, position))
            found[field, position] = Cut(
                field, position, *(canonical(row[2], field.type) for row in rows[after - 1 : after + 1])
            )
    return found
