"""Writes the query that a `mine_...` macro stands for, when the calling statement is bound.

A Python function cannot use the connection that calls it, and a cursor sees no temporary table, CTE or
uncommitted row. So the statement takes a fingerprint of the rows that it sees. If a cursor gets the
same one, the mining happens in place through that cursor. If not, the statement sends its rows over.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from sqlmine.data.collation import collation_flags
from sqlmine.data.kinds import Kind, kind_of
from sqlmine.data.sources import is_file, open_source, text_query
from sqlmine.engines.duck.engine import open_engine
from sqlmine.engines.duck.errors import as_refusals
from sqlmine.engines.engine import Connection
from sqlmine.engines.trees import Tree, cast, column, named, sql
from sqlmine.extension.packing import unpacked
from sqlmine.extension.request import Request
from sqlmine.jobs.job import shape_options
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
               'collated': ($collated),
               'rows': count(*),
               'checksum': CAST(sum(hash(sqlmine_row)) AS VARCHAR)}) AS VARCHAR) AS fingerprint
           FROM $rows""",
        described=exp.Subquery(this=exp.Describe(this=source.copy())),
        collated=None if options["item"] else collation_flags(source.copy()),
        rows=rows_needed(source, options),
    )


@dataclass(frozen=True)
class Helpers:
    """Calls of one connection's Python functions."""

    suffix: str

    def call(self, name: str, *arguments: Tree | str | None) -> Tree:
        return exp.Anonymous(
            this=f"sqlmine_{name}_{self.suffix}", expressions=[sql("($x)", x=x) for x in arguments]
        )

    def start(self, request: Request, fingerprint: Tree | None) -> Tree:
        return self.call(
            "start", request.text, fingerprint, sql("current_query_id()"), sql("current_setting('TimeZone')")
        )


def verb_statement(cursor: Connection, request: Request, verb: Verb, helpers: Helpers) -> Tree:
    """The query for one call of a verb."""
    source, options = request.source, request.options
    result = finished(cursor, request, helpers)
    like = (
        _file_items(cursor, source, options)
        if is_file(source)
        else _items_like(text_query(cursor, source), options["item"])
    )
    return unpacked(result, verb.schema(options), like)


def finished(
    cursor: Connection,
    request: Request,
    helpers: Helpers,
    prepared: Callable[[Tree], Tree] = lambda ticket: ticket,
) -> Tree:
    """A query for the `packed` result of a call that reads its whole source."""
    if is_file(request.source):
        return sql(
            "SELECT $finished AS packed",
            finished=helpers.call("finish", prepared(helpers.start(request, None)), None),
        )
    with as_refusals():
        rows = text_query(cursor, request.source)
    ticket = sql("(SELECT ticket FROM sqlmine_started)")
    return sql(
        """WITH sqlmine_started AS MATERIALIZED (SELECT $started AS ticket FROM $fingerprint)
           SELECT $finished AS packed FROM (
               SELECT count($received) AS sent FROM (
                   SELECT * FROM $rows LIMIT (SELECT CASE WHEN ticket > 0 THEN 0 END FROM sqlmine_started)))""",
        started=prepared(helpers.start(request, column("fingerprint"))),
        fingerprint=fingerprint(rows, request.options),
        received=helpers.call("receive", ticket, column("sqlmine_row")),
        finished=helpers.call("finish", ticket, column("sent")),
        rows=rows_needed(rows, request.options),
    )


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
        item = open_source(engine, path, shape_options(options).for_files()).find(options["item"], "item")
    return cast(None, item.type if kind_of(item.type) is Kind.LIST else f"{item.type}[]")
