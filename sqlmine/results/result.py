"""The result of a verb."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import duckdb
import numpy as np
import pyarrow as pa

from sqlmine.applying.patterns import Patterns
from sqlmine.applying.uses import USES, Evaluating, Matching, Predicting
from sqlmine.data.sources import database_for_source, is_local
from sqlmine.engines.connections import database_for
from sqlmine.engines.duck.database import DuckDatabase
from sqlmine.engines.duck.errors import as_refusals, brief
from sqlmine.engines.duck.relations import read_all, typed_relation
from sqlmine.engines.engine import Database
from sqlmine.results import saving
from sqlmine.results.display import SHOWN_ROWS
from sqlmine.results.frames import mlxtend_frame
from sqlmine.results.functions import create_function, expression_of
from sqlmine.results.info import Info
from sqlmine.results.summary import html_summary, text_summary
from sqlmine.support.arrays import to_arrow
from sqlmine.support.errors import Error
from sqlmine.support.extras import imported
from sqlmine.support.files import FilePath

if TYPE_CHECKING:
    import pandas as pd

Relation = Any
"""Rows that have not been read: a DuckDB relation, a Spark frame, or `ServerRows` on PostgreSQL."""


class Result:
    """The patterns that a verb found, held in memory as Arrow."""

    def __init__(
        self,
        patterns: Patterns,
        info: Info,
        database: Database,
        transactions: Callable[[], Relation] | None = None,
    ) -> None:
        self.info = info
        self._patterns, self._database, self._transactions = patterns, database, transactions

    def __len__(self) -> int:
        return len(self._patterns)

    def arrow(self) -> pa.Table:
        """The rows as an Arrow table."""
        return self._patterns.rows

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.arrow().__arrow_c_stream__(requested_schema)

    def df(self) -> "pd.DataFrame":
        """The rows as a pandas data frame."""
        return self.arrow().to_pandas(maps_as_pydicts="strict")

    def pl(self) -> Any:
        """The rows as a Polars data frame."""
        return imported("polars", "polars", "pl").from_arrow(self.arrow())

    def to_mlxtend(self) -> "pd.DataFrame":
        """Itemsets or rules as a pandas data frame with mlxtend's columns, and frozen sets of items."""
        return mlxtend_frame(self._patterns)

    def relation(self) -> duckdb.DuckDBPyRelation:
        """The rows as a DuckDB relation: on the connection that was mined, or else on DuckDB's default one."""
        return typed_relation(self._database.local, self.arrow(), self._patterns.item_types)

    def transactions(self) -> Relation:
        """The baskets as mined: the key, and the sorted list `items`. This reads the source again."""
        if self._transactions is None:
            raise Error("transactions: a loaded result does not keep its source. `match` applies it to one.")
        return self._transactions()

    def filter(self, condition: str) -> "Result":
        """The rows for which a SQL expression holds, as a result. They keep their ranks."""
        if not isinstance(condition, str):
            raise Error(f"filter takes a SQL expression, such as 'lift > 2', not {condition!r}.")
        numbered = self.arrow().append_column("sqlmine_number", to_arrow(np.arange(len(self))))
        with as_refusals(self._database.local):
            try:
                kept = typed_relation(self._database.local, numbered, self._patterns.item_types).filter(
                    condition
                )
            except duckdb.Error as error:
                raise Error(f"filter: {brief(error)}") from error
            rows = self.arrow().take(read_all(kept.project("sqlmine_number").order("1"))[0])
        info = replace(self.info, notes=[*self.info.notes, f"Filtered by {condition}."])
        return Result(replace(self._patterns, rows=rows), info, self._database, self._transactions)

    def evaluate(self, source: object, **options: Unpack[Evaluating]) -> Relation:
        """The same patterns and columns, with the figures of other rows. Those that depend on the search are NULL."""
        return self._use("evaluate", source, dict(options))

    def match(self, source: object, **options: Unpack[Matching]) -> Relation:
        """A row for each transaction and each pattern that covers it."""
        return self._use("match", source, dict(options))

    def recommend(self, source: object, n: int = 5, **options: Unpack[Matching]) -> Relation:
        """For each basket, the `n` items that it lacks with the highest confidence, and then lift."""
        return self._use("recommend", source, {**options, "n": n})

    def predict(self, source: object, **options: Unpack[Predicting]) -> Relation:
        """The rows, with `prediction` and `score`: the probability of the class of interest."""
        return self._use("predict", source, dict(options))

    def as_sql(
        self, dialect: str = "duckdb", *, score: bool = False, value: object = None, source: object = None
    ) -> str:
        """The prediction, or the score, as one expression. It fits the mined columns, or else those of `source`."""
        return expression_of(self._database, self._patterns, dialect, source, score, value)

    def to_function(self, name: str, n: int = 5, *, source: object = None) -> None:
        """Make a temporary SQL function of a row, or of a list of items.

        Rules give `n` recommended items, a tree or class rules the class, and others the ranks that cover the row.
        """
        create_function(self._database, self._patterns, name, source, n)

    def to_view(self, name: str) -> None:
        """Make the rows a temporary view of the connection. It replaces a temporary view of that name."""
        if not isinstance(name, str) or not name:
            raise Error(f"to_view needs a name, not {name!r}.")
        with self._database.open(writes=True) as engine:
            self._database.catalog(engine).make_view(name, self.arrow(), self._patterns.item_types)

    def to_table(self, name: str, replace: bool = False, *, con: Any = None) -> None:
        """Save the rows as a plain table. Its comment holds what `load` needs."""
        saving.save_table(database_for(None, con, self._database), self._patterns, self.info, name, replace)

    def to_parquet(self, path: FilePath, replace: bool = False) -> None:
        """Save the rows as a Parquet file. Its metadata holds what `load` needs."""
        saving.save_parquet(self._patterns, self.info, path, replace)

    def plot(self, kind: str | None = None) -> Any:
        """An Altair chart that suits the verb. Rules also have the kind "network", and subgroups and boxes "means"."""
        imported("altair", "plot", "plot")
        from sqlmine.results.plots import chart

        return chart(self._patterns, self.info, kind)

    def report(self, path: FilePath, replace: bool = False) -> None:
        """Write one HTML file that works offline: what was run, the pictures, and a table of the best rows."""
        for module in ("altair", "vl_convert"):
            imported(module, "plot", "report")
        from sqlmine.results.report import write_report

        write_report(self._patterns, self.info, path, replace)

    def show(self, rows: int = SHOWN_ROWS) -> None:
        """Print the best rows as a table, or a tree as an outline."""
        print(text_summary(self._patterns, self.info, rows))

    def __repr__(self) -> str:
        return text_summary(self._patterns, self.info, SHOWN_ROWS)

    def _repr_html_(self) -> str:
        return html_summary(self._patterns, self.info, SHOWN_ROWS)

    def _use(self, name: str, source: object, options: dict[str, Any]) -> Relation:
        database = database_for_source(source, options.pop("con", None), self._database)
        return USES[name].run(self._patterns, source, database, options)


def load(saved: object, con: Any = None) -> Result:
    """Open a saved result: a table's name or a Parquet file. Any other table, view or query of patterns opens too."""
    database = database_for(saved, con)
    return Result(
        *saving.loaded(DuckDatabase(database.local) if is_local(saved) else database, saved), database
    )
