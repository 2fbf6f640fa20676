"""A table of patterns, from a result or from anywhere else, and what is remembered of how it was mined."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from sqlmine.applying.parsing import Clause, Membership, parsed
from sqlmine.engines.dialect import DUCKDB, Dialect
from sqlmine.support.errors import Error, listing

# A column that only these verbs' results have, or that only they have left after those above.
_TELLING = {
    "density_ratio": "generalized_rules",
    "antecedent_absent": "top_rules",
    "antecedent": "rules",
    "weight": "tree",
    "prediction": "class_rules",
    "supports": "contrasts",
    "change": "drivers",
    "new_count": "boxes",
    "conditions": "subgroups",
    "itemset": "itemsets",
}
ITEM_COLUMNS = ("itemset", "antecedent", "antecedent_absent", "consequent", "consequent_absent")
RULE_VERBS = ("rules", "top_rules", "generalized_rules")


@dataclass(frozen=True)
class Origin:
    """What applying needs to know of the mined source. A table that was made in SQL has none of it."""

    options: Mapping[str, Any] = field(default_factory=dict)
    shape: str | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    """The type of each column."""
    item_type: str | None = None
    target_type: str | None = None
    overall_mean: float | None = None
    dialect: Dialect = DUCKDB
    """The one that the conditions are written in."""


@dataclass(frozen=True)
class Patterns:
    rows: pa.Table
    verb: str
    origin: Origin

    @classmethod
    def of(cls, rows: pa.Table, origin: Origin | None = None) -> "Patterns":
        """Tell from its columns which verb a table came from."""
        verb = next((verb for name, verb in _TELLING.items() if name in rows.column_names), None)
        if verb is None:
            raise Error(
                "This is no table of patterns: it needs a column `itemset`, `antecedent` or `conditions`, "
                f"and has {listing(rows.column_names)}."
            )
        return cls(rows, verb, origin or Origin())

    def __len__(self) -> int:
        return int(self.rows.num_rows)

    @property
    def item_types(self) -> dict[str, str]:
        """The SQL type of each column of items. Arrow has no UUID, ENUM or HUGEINT."""
        return (
            dict.fromkeys(ITEM_COLUMNS, f"{self.origin.item_type}[]")
            if self.origin.item_type not in (None, "NUMERIC")
            else {}
        )

    def parsed(self, condition: str) -> Membership | Clause:
        if condition not in self._parsed:
            self._parsed[condition] = parsed(condition, self.origin.dialect)
        return self._parsed[condition]

    @cached_property
    def _parsed(self) -> dict[str, Membership | Clause]:
        return {}

    @cached_property
    def predicates(self) -> list[str]:
        return self.rows["predicate"].to_pylist() if self.has("predicate") else []

    def has(self, name: str) -> bool:
        """Whether there is such a column, and it applies to this kind of target."""
        return name in self.rows.column_names and self.rows[name].null_count < max(len(self), 1)

    def column(self, name: str) -> pa.ChunkedArray:
        if name not in self.rows.column_names:
            raise Error(
                f"The table of patterns lacks the column {name!r}. Keep all the columns of {self.verb}."
            )
        return self.rows[name]

    def lists(self, name: str) -> pa.ChunkedArray:
        """A column of items or conditions."""
        lists = self.column(name)
        if not (pa.types.is_list(lists.type) or pa.types.is_large_list(lists.type)) or lists.null_count:
            raise Error(
                f"The patterns' column {name!r} must hold lists. Save them as a table or as Parquet, not as CSV."
            )
        return lists

    def records(self, *names: str) -> list[dict[str, Any]]:
        """Some columns as Python values, in order of rank."""
        rows = self.rows.sort_by("rank") if "rank" in self.rows.column_names else self.rows
        for name in names:
            self.column(name)
        return list(rows.select(names).to_pylist())

    def classes(self, name: str) -> list[str]:
        """The keys of a column of maps."""
        return (
            [key for key, _ in self.column(name).drop_null()[0].as_py()]
            if len(self) and self.has(name)
            else []
        )

    def require(self, use: str, verbs: Sequence[str], advice: str) -> None:
        if self.verb not in verbs:
            raise Error(
                f"{use} needs a result of {', '.join(verbs[:-1])} or {verbs[-1]}, not of {self.verb}. {advice}"
            )
