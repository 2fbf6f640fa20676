"""Lets a query call a Python function on batches of values, for as long as some owner lives."""

import itertools
import secrets
import weakref
from collections.abc import Callable
from typing import Any

import duckdb
import pyarrow as pa
from sqlglot import exp

from sqlmine.engines.engine import BatchFunction, Connection
from sqlmine.engines.trees import Tree

_functions: dict[int, BatchFunction] = {}
_tickets = itertools.count()
# For each connection, a SQL function for each result type. It takes the ticket of the function to call.
_callers: weakref.WeakKeyDictionary[Connection, dict[str, str]] = weakref.WeakKeyDictionary()


def python_call(con: Connection, owner: object, function: BatchFunction, argument: Tree, gives: str) -> Tree:
    _functions[ticket := next(_tickets)] = function
    weakref.finalize(owner, _functions.pop, ticket)
    names = _callers.setdefault(con, {})
    if gives not in names or not _exists(con, names[gives]):
        names[gives] = f"sqlmine_call_{secrets.token_hex(4)}"
        create: Callable[..., Any] = con.create_function
        create(names[gives], _call, None, gives, type="arrow", null_handling="special")
    return exp.Anonymous(this=names[gives], expressions=[exp.convert(ticket), argument])


def _exists(con: Connection, name: str) -> bool:
    """It is gone if the transaction that made it was rolled back."""
    try:
        return bool(con.sql(f"SELECT {name}(0, NULL)").columns)
    except duckdb.CatalogException:
        return False


def _call(tickets: pa.ChunkedArray, values: pa.ChunkedArray) -> pa.Array:
    return _functions[tickets[0].as_py()](values.combine_chunks())
