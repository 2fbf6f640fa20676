"""Queries that outlive their call, as DuckDB relations that hold on to what they read."""

from functools import partial

import duckdb
import pyarrow as pa
from sqlglot import exp

from sqlmine.engines.duck.calls import python_call
from sqlmine.engines.duck.errors import as_refusals
from sqlmine.engines.duck.relations import typed_relation
from sqlmine.engines.engine import Caller, Connection, LazyQuery, Types
from sqlmine.engines.trees import Tree, sql, text_of, verbatim


class DuckLazyQuery(LazyQuery):
    def __init__(self, con: Connection, source: duckdb.DuckDBPyRelation) -> None:
        self._con, self._source = con, source
        self.source = sql("SELECT * FROM sqlmine_source")

    def share(self, rows: pa.Table, types: Types | None = None) -> Tree:
        shared = typed_relation(self._con, rows, types or {})
        # This join removes no row. It makes the query hold on to the table.
        self._source = self._source.join(shared.limit(0), "true", how="anti")
        return exp.Subquery(this=verbatim(shared.sql_query()))

    @property
    def caller(self) -> Caller:
        self.share(token := pa.Table.from_arrays([pa.nulls(0, pa.int8())], ["token"]))
        return partial(python_call, self._con, token)

    def finished(self, query: Tree) -> duckdb.DuckDBPyRelation:
        with as_refusals():
            relation = self._source.query("sqlmine_source", text_of(query, is_last_use=True))
        assert relation is not None
        return relation
