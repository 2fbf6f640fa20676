"""Writes the query that a `mine_...` macro stands for, when the calling statement is bound.

A Python function cannot use the connection that calls it, and a cursor sees no temporary table, CTE or
uncommitted row. So the statement takes a fingerprint of the rows that it sees. If a cursor gets the
same one, the mining happens in place through that cursor. If not, the statement sends its rows over.
"""

from typing import Any

from sqlglot import exp

from sqlmine.data.kinds import Kind, kind_of
from sqlmine.data.sources import is_file, open_source, text_query
from sqlmine.engines.duck import Connection, as_refusals, open_engine
from sqlmine.engines.trees import Tree, cast, column, named, sql
from sqlmine.extension.packing import unpacked
from sqlmine.verbs.job import shape_options
from sqlmine.verbs.verb import Verb

# COLUMNS fails when it matches nothing, which would hide our own message about a misspelt name.
_PADDING = "sqlmine_padding"


def rows_needed(source: Tree, options: dict[str, Any]) -> Tree:
    """A query for one struct per row, `sqlmine_row`, of the columns that the options can refer to."""
    names = shape_options(options).needed_columns()
    if names is None:
        return sql("SELECT sqlmine_row FROM $source AS sqlmine_row", source=source)
    return sql(
        """SELECT sqlmine_row FROM (
               SELECT COLUMNS(lambda name: list_contains([$names], lower(trim(name))))
               FROM (SELECT *, true AS sqlmine_padding FROM $source)) AS sqlmine_row""",
        names=[_PADDING, *sorted({name.strip().lower() for name in names})],
        source=source,
    )


def fingerprint(source: Tree, options: dict[str, Any]) -> Tree:
    """A query for the source's columns and a checksum of its rows, as one JSON text."""
    return sql(
        """SELECT CAST(to_json({
               'columns': (SELECT list([column_name, column_type]) FROM $described),
               'rows': count(*),
               'checksum': CAST(sum(hash(sqlmine_row)) AS VARCHAR)}) AS VARCHAR) AS fingerprint
           FROM $rows""",
        described=exp.Subquery(this=exp.Describe(this=source.copy())),
        rows=rows_needed(source, options),
    )


def statement(
    cursor: Connection, verb: Verb, source: str, options: dict[str, Any], call: str, suffix: str
) -> Tree:
    """The query for one call. `call` is its JSON, and `suffix` ends the names of the Python functions."""

    def function(name: str, *arguments: Tree | str | None) -> Tree:
        return exp.Anonymous(
            this=f"sqlmine_{name}_{suffix}", expressions=[sql("($x)", x=x) for x in arguments]
        )

    session = sql("current_query_id()"), sql("current_setting('TimeZone')")
    if is_file(source):
        finished = function("finish", function("start", call, None, *session), None)
        result = sql("SELECT $finished AS packed", finished=finished)
        return unpacked(result, verb.schema(options), _file_items(cursor, source, options))
    with as_refusals():
        rows = text_query(cursor, source)
    ticket = sql("(SELECT ticket FROM sqlmine_started)")
    result = sql(
        """WITH sqlmine_started AS MATERIALIZED (SELECT $started AS ticket FROM $fingerprint)
           SELECT $finished AS packed FROM (
               SELECT count($received) AS sent FROM (
                   SELECT * FROM $rows LIMIT (SELECT CASE WHEN ticket > 0 THEN 0 END FROM sqlmine_started)))""",
        started=function("start", call, column("fingerprint"), *session),
        fingerprint=fingerprint(rows, options),
        received=function("receive", ticket, column("sqlmine_row")),
        finished=function("finish", ticket, column("sent")),
        rows=rows_needed(rows, options),
    )
    return unpacked(result, verb.schema(options), _items_like(rows, options["item"]))


def _items_like(source: Tree, item: str | None) -> Tree:
    """An expression of the type of a list of items. It reads no row."""
    if not item:
        return cast(None, "VARCHAR[]")
    return sql(
        """(SELECT [item] FROM (
               SELECT unnest([$item], recursive := true) FROM (
                   SELECT * FROM $source UNION ALL BY NAME SELECT $absent)) AS items(item) LIMIT 0)""",
        item=column(item),
        absent=named(None, item),
        source=source,
    )


def _file_items(cursor: Connection, path: str, options: dict[str, Any]) -> Tree:
    if not options["item"]:
        return cast(None, "VARCHAR[]")
    with open_engine(cursor) as engine:
        item = open_source(engine, path, shape_options(options).code_columns()).find(options["item"], "item")
    return cast(None, item.type if kind_of(item.type) is Kind.LIST else f"{item.type}[]")
