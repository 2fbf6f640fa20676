"""How a condition reads, and the SQL that selects its rows."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlmine.data.dataset import Dataset
from sqlmine.data.kinds import Kind, kind_of
from sqlmine.engines.trees import Tree, cast, quoted, text_of


class Condition(NamedTuple):
    """Having a code from `first` to `last`; or, if negated, lacking it."""

    first: int
    last: int
    is_negated: bool


def condition_text(dataset: Dataset, condition: Condition, is_exact: bool = False) -> str:
    """How a condition reads. With `is_exact`, it has the casts and guards that this source needs."""
    if not dataset.vocabulary.attributes:
        return _membership(dataset, condition, is_exact)
    attribute, start = dataset.vocabulary.attribute_at(condition.first)
    spell = attribute.predicate if is_exact else attribute.text
    return spell(condition.first - start, condition.last - start, condition.is_negated)


def guards(dataset: Dataset, filters: Sequence[Tree]) -> list[str]:
    """What a predicate adds to skip the rows that were left out. The baskets as mined hold none of those."""
    return [text_of(each) for each in filters] if dataset.shape == "table" else []


def _membership(dataset: Dataset, condition: Condition, is_exact: bool) -> str:
    item, type_name = dataset.vocabulary.items[condition.first].as_py(), dataset.vocabulary.type
    if kind_of(type_name) in (Kind.INTEGER, Kind.BOOLEAN):
        spelled = str(item).lower()
    elif is_exact and type_name != "VARCHAR":
        spelled = text_of(cast(str(item), type_name))
    else:
        spelled = quoted(str(item))
    return f"{spelled} {'NOT IN' if condition.is_negated else 'IN'} items"
