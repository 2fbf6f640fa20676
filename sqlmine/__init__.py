"""sqlmine mines patterns where the data lives."""

from sqlmine.data.sources import read_baskets
from sqlmine.example import example_shop
from sqlmine.extension import register
from sqlmine.measures.custom import Cover, Measure
from sqlmine.results.info import Info
from sqlmine.results.result import Result, load
from sqlmine.support.errors import Error
from sqlmine.verbs import (
    boxes,
    class_rules,
    contrasts,
    drivers,
    generalized_rules,
    itemsets,
    rules,
    subgroups,
    top_rules,
    tree,
)

__all__ = [
    "Cover",
    "Error",
    "Info",
    "Measure",
    "Result",
    "boxes",
    "class_rules",
    "contrasts",
    "drivers",
    "example_shop",
    "generalized_rules",
    "itemsets",
    "load",
    "read_baskets",
    "register",
    "rules",
    "subgroups",
    "top_rules",
    "tree",
]
