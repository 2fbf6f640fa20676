"""sqlmine mines patterns where the data lives."""

from sqlmine.data.sources import read_baskets
from sqlmine.example import example_shop
from sqlmine.extension import register
from sqlmine.results.result import Info, Result
from sqlmine.support.errors import Error
from sqlmine.verbs import itemsets, rules

__all__ = ["Error", "Info", "Result", "example_shop", "itemsets", "read_baskets", "register", "rules"]
