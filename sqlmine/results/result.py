"""The result of a verb."""

import html
from collections.abc import Callable
from dataclasses import dataclass, field
from textwrap import shorten
from typing import TYPE_CHECKING, Any

import duckdb
import numpy as np
import pyarrow as pa

from sqlmine.data.kinds import Kind, kind_of
from sqlmine.engines.duck import Connection, Query, as_refusals
from sqlmine.engines.trees import cast, column, named, sql, text_of
from sqlmine.results.columns import ColumnType, Schema
from sqlmine.results.display import SHOWN_ROWS, as_html, as_text, printable
from sqlmine.results.outline import indented, tree_of
from sqlmine.support.arrays import to_arrow, to_numpy
from sqlmine.support.errors import Error, counted

if TYPE_CHECKING:
    import pandas as pd

# The columns that a narrow terminal does without, the least useful first.
_OPTIONAL = [
    *(
        "probabilities",
        "overall_mean",
        "pessimistic_confidence",
        "consequent_count",
        "antecedent_count",
        "conviction",
        "alpha",
        "p_value",
        "counts",
        "fpr",
        "tpr",
    ),
    *(
        "on_hull",
        "std",
        "positives",
        "leverage",
        "support",
        "chi2",
        "p_adjusted",
        "reference_support",
        "rank",
    ),
]


@dataclass(frozen=True)
class Info:
    """How a result was found."""

    verb: str
    n: int
    """The number of transactions."""
    shape: str
    counting: str
    """The spelling that counted: "sql" or "kernel"."""
    options: dict[str, Any]
    notes: list[str]
    queries: list[Query]
    seconds: float
    details: dict[str, Any] = field(default_factory=dict)
    """What is particular to the verb, such as the levels of `contrasts`."""

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.options.items() if value is not None)
        lines = [
            f"{self.verb}: N = {self.n:,}, shape {self.shape}, counted by {self.counting} in {self.seconds:.3f} s",
            f"Options: {options}",
            *(f"Note: {note}" for note in self.notes),
            *(
                f"{name}: {shorten(str(value), 500, placeholder=' ...')}"
                for name, value in self.details.items()
            ),
            *(f"{query.seconds:7.3f} s  {query.step}: {query.sql}" for query in self.queries),
        ]
        return "\n".join(map(printable, lines))


class Result:
    """The patterns that a verb found, held in memory as Arrow."""

    def __init__(
        self,
        rows: pa.Table,
        info: Info,
        schema: Schema,
        item_type: str,
        con: Connection,
        transactions: Callable[[], duckdb.DuckDBPyRelation],
    ) -> None:
        self.info = info
        self._rows, self._schema, self._item_type = rows, schema, item_type
        self._con, self._transactions = con, transactions

    def __len__(self) -> int:
        return int(self._rows.num_rows)

    def arrow(self) -> pa.Table:
        """The rows as an Arrow table."""
        return self._rows

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.__arrow_c_stream__(requested_schema)

    def df(self) -> "pd.DataFrame":
        """The rows as a pandas data frame."""
        return self._rows.to_pandas(maps_as_pydicts="strict")

    def relation(self) -> duckdb.DuckDBPyRelation:
        """The rows as a DuckDB relation, on the connection that was mined."""
        with as_refusals():
            relation = self._con.from_arrow(self._rows)
            if kind_of(self._item_type) in (Kind.TEXT, Kind.FLOAT) or self._item_type in (
                "INTEGER",
                "BIGINT",
            ):
                return relation
            # Arrow has no UUID, ENUM or HUGEINT.
            columns = [
                named(cast(column(name), f"{self._item_type}[]"), name)
                if kind is ColumnType.ITEMS
                else column(name)
                for name, kind in self._schema.items()
            ]
            return relation.project(", ".join(map(text_of, columns)))

    def to_view(self, name: str) -> None:
        """Make the rows a temporary view of the connection. It replaces a temporary view of that name."""
        query = sql(
            """SELECT 1 FROM information_schema.tables WHERE lower(table_name) = lower($name)
               AND NOT (table_catalog = 'temp' AND table_type = 'VIEW')
               AND table_catalog IN ('temp', current_database()) AND table_schema IN ('main', current_schema())""",
            name=str(name),
        )
        with as_refusals():
            if not isinstance(name, str) or not name:
                raise Error(f"to_view needs a name, not {name!r}.")
            if self._con.execute(text_of(query)).fetchall():
                raise Error(
                    f"to_view: a view {name!r} would hide the table or view of that name. Choose another."
                )
            self._con.register(name, self.relation())

    def transactions(self) -> duckdb.DuckDBPyRelation:
        """The baskets as mined: the key, and the sorted list `items`. This reads the source again."""
        with as_refusals():
            return self._transactions()

    def show(self, rows: int = SHOWN_ROWS) -> None:
        """Print the best rows as a table."""
        print(self._text(rows))

    def __repr__(self) -> str:
        return self._text(SHOWN_ROWS)

    def _repr_html_(self) -> str:
        if self.info.verb == "tree":
            return f'<pre class="tex2jax_ignore mathjax_ignore">{html.escape(repr(self))}</pre>'
        return as_html(self._best(SHOWN_ROWS), self._heading(SHOWN_ROWS), self.info.notes)

    def _text(self, rows: int) -> str:
        if self.info.verb == "tree":
            heading = f"tree: {len(self):,} {'leaf' if len(self) == 1 else 'leaves'} from {counted(self.info.n, 'transaction')}"
            notes = [f"Note: {printable(note)}" for note in self.info.notes]
            return "\n".join([heading, *indented(tree_of(self._rows), 2 * rows), *notes])
        return as_text(self._best(rows), self._heading(rows), self.info.notes, _OPTIONAL)

    def _heading(self, rows: int) -> str:
        which = "best" if "rank" in self._schema else "most frequent"
        shown = f"; the {rows} {which}" if len(self) > rows else ""
        return (
            f"{self.info.verb}: {counted(len(self), 'row')} from {counted(self.info.n, 'transaction')}{shown}"
        )

    def _best(self, rows: int) -> pa.Table:
        """The first rows, with labels in place of items, and without the columns that say nothing."""
        if "rank" in self._schema:
            best = self._rows.slice(0, rows)
        else:
            best = self._rows.take(to_arrow(np.argsort(-to_numpy(self._rows["count"]), kind="stable")[:rows]))
        shown = {}
        for name in sorted(self._schema, key=lambda name: name != "rank"):
            values = best[f"{name}_labels" if f"{name}_labels" in self._schema else name]
            is_empty = len(values) and all(each in (None, []) for each in values.to_pylist())
            repeats = name == "predicate" or (name == "itemset" and "conditions" in self._schema)
            if not (name.endswith("_labels") or is_empty or repeats):
                shown[name] = values
        return pa.Table.from_arrays(list(shown.values()), list(shown))
