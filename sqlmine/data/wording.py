"""How a condition reads, and the SQL that selects its rows."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from sqlmine.data.conditions import Attribute, Comparison
from sqlmine.data.dataset import Dataset
from sqlmine.data.exact_cuts import find_cuts
from sqlmine.data.fields import Field
from sqlmine.data.kinds import Kind, kind_of
from sqlmine.data.limits import Limit, below
from sqlmine.engines.engine import Engine
from sqlmine.engines.trees import Tree, cast

CutStyle = Literal["below", "midpoint", "start"]
"""Which of a cut's spellings is shown. Only with "start" are intervals closed on the left."""


class Condition(NamedTuple):
    """Having a code from `first` to `last`; or, if negated, lacking it."""

    first: int
    last: int
    is_negated: bool


def condition_text(dataset: Dataset, condition: Condition, is_guarded: bool = False) -> str:
    """How a condition reads. With `is_guarded`, it has the casts and guards that this source needs."""
    if not dataset.vocabulary.attributes:
        return _membership(dataset, condition.first, condition.is_negated, is_guarded)
    attribute, start = dataset.vocabulary.attribute_at(condition.first)
    return attribute.text(condition.first - start, condition.last - start, condition.is_negated, is_guarded)


def guards(dataset: Dataset, filters: Sequence[Tree]) -> list[str]:
    """What a predicate adds to skip the rows that were left out. The baskets as mined hold none of those."""
    return [dataset.dialect.text(each.copy()) for each in filters] if dataset.shape == "table" else []


class LimitWording:
    """Spells some limits. One query finds the values around all their cuts."""

    def __init__(
        self, engine: Engine, table: Tree, dataset: Dataset, limits: Iterable[Limit], style: CutStyle
    ) -> None:
        self._dataset, self._style = dataset, style
        positions: dict[Field, list[float]] = {}
        for limit in limits if dataset.shape == "table" else ():
            if (attribute := dataset.vocabulary.attributes[limit.variable]).is_exact:
                for _, position in _faces(limit):
                    positions.setdefault(attribute.field, []).append(position)
        self._cuts = find_cuts(engine, table, {field: sorted(set(own)) for field, own in positions.items()})

    def text(self, limit: Limit, is_guarded: bool = False) -> str:
        if self._dataset.shape != "table":
            return _membership(self._dataset, limit.variable, limit.allowed(2) == [0], is_guarded)
        attribute = self._dataset.vocabulary.attributes[limit.variable]
        return attribute.clause(self._comparisons(attribute, limit), limit.takes_missing, is_guarded)

    def _comparisons(self, attribute: Attribute, limit: Limit) -> list[Comparison] | None:
        if not attribute.is_exact:
            return _among(attribute, limit)
        if limit.low > limit.high:
            return None
        operators = (">=", "<") if self._style == "start" else (">", "<=")
        return [
            (operators[side], getattr(self._cuts[attribute.field, position], self._style))
            for side, position in _faces(limit)
        ]


def _faces(limit: Limit) -> list[tuple[int, float]]:
    """The side, 0 for the lower, and the position of each cut of a number's limit."""
    if limit.low > limit.high:
        return []
    return [(0, below(limit.low))] * (limit.low > -math.inf) + [(1, limit.high)] * (limit.high < math.inf)


def _among(attribute: Attribute, limit: Limit) -> list[Comparison] | None:
    allowed = limit.allowed(attribute.n_values)
    if not allowed:
        return None
    if len(allowed) == attribute.n_values:
        return []
    if attribute.field.is_ordered or len(allowed) == 1:
        return attribute.comparisons(allowed[0], allowed[-1])
    others = sorted(set(range(attribute.n_values)) - set(allowed))
    if len(others) == 1:
        return attribute.comparisons(others[0], others[0], is_negated=True)
    operator, listed = ("IN", allowed) if len(allowed) <= len(others) else ("NOT IN", others)
    return [(operator, [attribute.points[each] for each in listed])]


def _membership(dataset: Dataset, code: int, is_negated: bool, is_guarded: bool) -> str:
    item, type_name = dataset.vocabulary.items[code].as_py(), dataset.vocabulary.type
    if kind_of(type_name) in (Kind.INTEGER, Kind.BOOLEAN):
        spelled = str(item).lower()
    elif is_guarded and type_name != "VARCHAR":
        spelled = dataset.dialect.text(cast(str(item), type_name))
    else:
        spelled = dataset.dialect.string(str(item))
    return dataset.dialect.membership(spelled, is_negated)
