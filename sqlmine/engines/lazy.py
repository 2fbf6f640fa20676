"""Queries that outlive their call, as DuckDB relations that hold on to what they read."""

import itertools
import secrets
import weakref
from collections.abc import Callable
from typing import Any

import duckdb
import pyarrow as pa
from sqlglot import exp

from sqlmine.engines.duck import Connection, as_refusals, columns_of
from sqlmine.engines.trees import Tree, cast, column, named, sql, text_of, verbatim

BatchFunction = Callable[[pa.ChunkedArray], pa.Array]

_functions: dict[int, BatchFunction] = {}
_tickets = itertools.count()
_callers: weakref.WeakKeyDictionary[Connection, str] = weakref.WeakKeyDictionary()


class LazyQuery:
    """Builds a query over a source, some Arrow tables and Python functions. It leaves nothing in the catalogue."""

    def __init__(self, con: Connection, source: duckdb.DuckDBPyRelation) -> None:
        self._con, self._source = con, source

    @property
    def source(self) -> Tree:
        return sql("SELECT * FROM sqlmine_source")

    def share(self, rows: pa.Table, types: dict[str, str] | None = None) -> Tree:
        shared = typed_relation(self._con, rows, types or {})
        # This join removes no row. It makes the query hold on to the table.
        self._source = self._source.join(shared.limit(0), "true", how="anti")
        return exp.Subquery(this=verbatim(shared.sql_query()))

    def call(self, function: BatchFunction, argument: Tree) -> Tree:
        """A call of a function that gives a list of BIGINT for each row. It lives for as long as the query does."""
        _functions[ticket := next(_tickets)] = function
        self.share(token := pa.Table.from_arrays([pa.nulls(0, pa.int8())], ["token"]))
        weakref.finalize(token, _functions.pop, ticket)
        return exp.Anonymous(this=_caller_on(self._con), expressions=[exp.convert(ticket), argument])

    def relation(self, query: Tree) -> duckdb.DuckDBPyRelation:
        with as_refusals():
            relation = self._source.query("sqlmine_source", text_of(query, is_last_use=True))
        assert relation is not None
        return relation


def typed_relation(con: Connection, rows: pa.Table, types: dict[str, str]) -> duckdb.DuckDBPyRelation:
    """Arrow rows as a relation, with some columns cast to the types that Arrow does not have."""
    with as_refusals():
        relation = con.from_arrow(rows)
        own = columns_of(relation)
        if all(types.get(name, found) == found for name, found in own):
            return relation
        columns = [named(cast(column(name), types.get(name, found)), name) for name, found in own]
        return relation.project(", ".join(map(text_of, columns)))


def add_batch_function(con: Connection, name: str, function: Callable[..., Any], gives: str) -> None:
    """Add a SQL function of Arrow arrays of any types, which also sees NULL."""
    how: dict[str, Any] = {"type": "arrow", "null_handling": "special"}
    con.create_function(name, function, None, gives, **how)


def _caller_on(con: Connection) -> str:
    """The name of a SQL function that calls the Python one with a given ticket."""
    name = _callers.get(con)
    query = "SELECT 1 FROM duckdb_functions() WHERE function_name = ?"
    if name is None or not con.execute(query, [name]).fetchall():
        name = _callers[con] = f"sqlmine_call_{secrets.token_hex(4)}"
        add_batch_function(con, name, _call, "BIGINT[]")
    return name


def _call(tickets: pa.ChunkedArray, values: pa.ChunkedArray) -> pa.Array:
    return _functions[tickets[0].as_py()](values)
