"""How a uniform distribution over a column falls into its intervals."""

import numpy as np

from sqlmine.data.conditions import Attribute
from sqlmine.data.kinds import Kind
from sqlmine.engines.engine import Engine
from sqlmine.engines.trees import Tree, sql
from sqlmine.support.arrays import Floats


def uniform_shares(engine: Engine, table: Tree, attribute: Attribute) -> Floats:
    """Each value's equal share, or each interval's share of the range of the finite values."""
    field = attribute.field
    if not attribute.is_binned:
        return np.full(attribute.n_values, 1 / attribute.n_values)
    query = sql(
        "SELECT min(x), max(x), $cuts FROM (SELECT $position AS x FROM $table) WHERE isfinite(x)",
        cuts=[field.position(attribute.constant(cut)) for cut in attribute.points],
        position=field.position(field.value),
        table=table,
    )
    [(low, high, *cuts)] = engine.rows(f"measuring the range of {field.column.name}", query)
    # The last whole number or day is as wide as the others.
    step = 1 if field.kind is Kind.INTEGER else 86400 if field.type == "DATE" else 0
    ends = np.array([low or 0, *(np.ceil(cuts) if step else cuts), (high or 0) + step])
    widths = np.diff(ends.clip(ends[0], ends[-1]) / 2)
    # An interval that holds a single value at the end of the range has no width, but must stay possible.
    widths = np.maximum(widths, (widths.sum() or 1) / (100 * len(widths)) * (widths == 0))
    return np.asarray(widths / widths.sum())
