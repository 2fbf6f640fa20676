"""sqlmine mines patterns where the data lives."""

from sqlmine.data.sources import read_baskets
from sqlmine.example import example_shop
from sqlmine.extension import register
from sqlmine.measures.custom import Cover, Measure
from sqlmine.results.result import Info, Result
from sqlmine.support.errors import Error
from sqlmine.verbs import contrasts, drivers, itemsets, rules, subgroups, top_rules

__all__ = [
    "Cover",
    "Error",
    "Info",
    "Measure",
    "Result",
    "contrasts",
    "drivers",
    "example_shop",
    "itemsets",
    "read_baskets",
    "register",
    "rules",
    "subgroups",
    "top_rules",
]
