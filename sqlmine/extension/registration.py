"""Adds the SQL functions to a connection."""

import secrets
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import duckdb
from sqlglot import exp

from sqlmine.applying.uses import USES
from sqlmine.engines.connections import duckdb_connection
from sqlmine.engines.duck.errors import as_refusals
from sqlmine.engines.engine import Connection
from sqlmine.engines.trees import Tree, column, sql, text_of
from sqlmine.extension.batches import PREDICTION_TYPE
from sqlmine.extension.calls import Calls
from sqlmine.extension.packing import PACKED_TYPE
from sqlmine.jobs.parameters import REQUIRED, Operation
from sqlmine.verbs import VERBS

_registered: weakref.WeakKeyDictionary[Connection, Calls] = weakref.WeakKeyDictionary()


def register(con: Connection | None = None) -> Connection:
    """Add `mine_itemsets`, `mine_rules` and the other SQL functions to a connection, and return it.

    They are temporary, so the database is not changed and may be read-only.
    """
    con = duckdb_connection(con)
    with as_refusals(con):
        if con in _registered and _has_functions(con):
            return con
        # Python functions are visible to the whole database but die with the connection that made
        # them, so each connection has its own.
        calls = Calls(con, secrets.token_hex(4))

        def add(function: Callable[..., Any], takes: Any, gives: str, **how: Any) -> Tree:
            name = f"sqlmine_{function.__name__}_{calls.suffix}"
            con.create_function(name, function, takes, gives, **how)
            return exp.Anonymous(this=name)

        runs = {"side_effects": True, "null_handling": "special"}
        add(calls.start, ["VARCHAR", "VARCHAR", "UBIGINT", "VARCHAR"], "BIGINT", **runs)
        add(calls.receive, None, "BIGINT", type="arrow", **runs)
        add(calls.finish, ["BIGINT", "BIGINT"], PACKED_TYPE, type="arrow", **runs)
        add(calls.take_patterns, None, "BIGINT", type="arrow", **runs)
        add(calls.predictions, None, PREDICTION_TYPE, type="arrow", null_handling="special")
        add(calls.matches, None, "BIGINT[]", type="arrow", null_handling="special")
        notes = add(calls.last_notes, [], "VARCHAR[]", side_effects=True)
        _create_macro(con, "sqlmine_notes", [], sql("SELECT unnest($notes) AS note", notes=notes))
        baskets = add(calls.baskets, ["VARCHAR", "VARCHAR"], "VARCHAR")
        _create_macro(
            con, "read_baskets", [column("path"), _default("sep", ",")], _query(baskets, "path", "sep")
        )
        plan = add(calls.plan, ["VARCHAR"], "VARCHAR")
        for verb in VERBS.values():
            _create_operation_macro(con, f"mine_{verb.name}", verb, ["source"], plan)
        for use in USES.values():
            _create_operation_macro(con, use.sql_name, use, ["patterns", "source"], plan)
        _registered[con] = calls
    return con


def take_notes(con: Connection) -> list[str]:
    """The notes of the connection's last `mine_...` call, which are then forgotten."""
    calls = _registered[con]
    notes, calls.notes = calls.notes, []
    return notes


def _has_functions(con: Connection) -> bool:
    """They are gone if the transaction that made them was rolled back."""
    try:
        con.sql("FROM sqlmine_notes()")
    except duckdb.CatalogException:
        return False
    return True


def _create_operation_macro(
    con: Connection, name: str, operation: Operation, tables: list[str], plan: Tree
) -> None:
    def struct(names: Iterable[str], *more: Tree) -> Tree:
        return exp.Struct(expressions=[*(_default(each, column(each)) for each in names), *more])

    defaults = [
        _default(each.name, None if each.default is REQUIRED else each.default)
        for each in operation.parameters.values()
    ]
    arguments = struct(
        tables, _default("operation", operation.name), _default("options", struct(operation.parameters))
    )
    call = sql("CAST(to_json($arguments) AS VARCHAR)", arguments=arguments)
    _create_macro(con, name, [*map(column, tables), *defaults], _query(plan, call))


def _default(name: str, value: Any) -> Tree:
    return exp.PropertyEQ(this=exp.to_identifier(name, quoted=True), expression=exp.convert(value))


def _query(function: Tree, *arguments: Tree | str) -> Tree:
    call = exp.Anonymous(
        this=function.name, expressions=[column(x) if isinstance(x, str) else x for x in arguments]
    )
    return sql("SELECT * FROM query($call)", call=call)


def _create_macro(con: Connection, name: str, parameters: list[Tree], body: Tree) -> None:
    # sqlglot has no tree for a table macro. Only the package's own names are in this text.
    con.execute(
        f"CREATE OR REPLACE TEMP MACRO {name}({', '.join(map(text_of, parameters))}) AS TABLE {text_of(body)}"
    )
