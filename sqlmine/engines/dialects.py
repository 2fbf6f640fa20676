"""How a query tree is written out for an engine."""

from dataclasses import dataclass

import sqlglot

from sqlmine.engines.trees import Tree
from sqlmine.support.errors import Error, suggestion

# These order NaN above every number. The others have none, or fail every comparison with it.
_WITH_NAN = ("duckdb", "postgres", "redshift", "spark", "spark2", "databricks", "snowflake")


@dataclass(frozen=True)
class Dialect:
    """A dialect that sqlglot writes with no help."""

    name: str

    @property
    def has_nan(self) -> bool:
        return self.name in _WITH_NAN

    def text(self, tree: Tree) -> str:
        """Writing a tree out may change it, so it must not be needed afterwards."""
        return tree.sql(self.name, copy=False)


DUCKDB = Dialect("duckdb")


def dialect_named(name: str) -> Dialect:
    known = [each.value for each in sqlglot.Dialects if each.value]
    name = "postgres" if name == "postgresql" else name
    if name not in known:
        raise Error(f"dialect: there is no {name!r}. {suggestion(str(name), known)}")
    return Dialect(name)
