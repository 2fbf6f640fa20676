"""A command for each verb and each use of patterns, derived from their options."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import duckdb

from sqlmine.applying.uses import Use
from sqlmine.cli.output import ROW_FORMATS, Destination
from sqlmine.data.sources import read_baskets
from sqlmine.engines.duck.errors import as_refusals
from sqlmine.jobs.parameters import REQUIRED, Operation, Parameter
from sqlmine.results.display import SHOWN_ROWS
from sqlmine.results.result import load
from sqlmine.support.errors import Error
from sqlmine.support.extras import imported
from sqlmine.verbs.verb import Verb

RESULT_FORMATS = (*ROW_FORMATS, ".html")
PATTERNS_HELP = "PATTERNS is a saved Parquet file, or a table or query of --db."
DB = click.Option(
    ["--db"], metavar="FILE|URL", help="The DuckDB file, or postgresql:// URL, that holds the tables."
)
REPLACE = click.Option(["--replace"], is_flag=True, help="Let what is written replace what exists.")

_SOURCE_HELP = "SOURCE is a file, a query, or a table of --db. When piped, every row is printed as CSV."
_BASKETS = click.Option(
    ["--baskets"], metavar="SEP", help="SOURCE has a basket a line, with this between items."
)


def connect(database: str | None, read_only: bool) -> Any:
    """A connection to a DuckDB file, to DuckDB in memory, or to the PostgreSQL server that a URL names."""
    if database and is_postgres_url(database):
        imported("psycopg", "postgres", "PostgreSQL")
        from sqlmine.engines.postgres.database import connect as connect_to_server

        return connect_to_server(database)
    if database and "://" in database:
        raise Error("--db takes a DuckDB file, or a URL that starts with postgresql://.")
    if database and read_only and not Path(database).exists():
        raise Error(f"There is no database {database!r}.")
    with as_refusals():
        con = duckdb.connect(database or ":memory:", read_only=read_only and bool(database))
        con.execute("SET enable_progress_bar = false")
    return con


def is_postgres_url(database: str) -> bool:
    return database.startswith(("postgresql://", "postgres://"))


def rows_command(
    name: str,
    about: str,
    parameters: list[click.Parameter],
    formats: tuple[str, ...],
    work: Callable[..., None],
) -> click.Command:
    """A command that gives rows. `work` takes the connection, the destination, and the values of the parameters."""

    def run(
        db: str | None, out: str | None, into: str | None, replace: bool, rows: int, **values: Any
    ) -> None:
        if into and not db:
            raise Error("--into needs --db: the database to keep the table in.")
        with connect(db, read_only=not into) as con:
            destination = Destination(out, into, replace, rows)
            destination.check(con, formats)
            work(con, destination, **values)

    writing = [
        click.Option(["--out"], metavar="FILE", help=f"Write to a file: {', '.join(formats)}."),
        click.Option(["--into"], metavar="TABLE", help="Write to a table of --db."),
        REPLACE,
        click.Option(
            ["--rows"], type=click.IntRange(1), default=SHOWN_ROWS, help="How many rows a terminal shows."
        ),
    ]
    return click.Command(name.replace("_", "-"), callback=run, params=[*parameters, DB, *writing], help=about)


def verb_command(verb: Verb) -> click.Command:
    def mine(con: Any, destination: Destination, source: str, baskets: str | None, **typed: Any) -> None:
        destination.take_result(verb.run(_source(source, baskets), con, _given(verb, typed)))

    parameters = [click.Argument(["source"]), *map(_option, verb.parameters.values()), _BASKETS]
    return rows_command(verb.name, f"{verb.help}\n\n{_SOURCE_HELP}", parameters, RESULT_FORMATS, mine)


def use_command(use: Use) -> click.Command:
    def apply(
        con: Any,
        destination: Destination,
        patterns: str,
        source: str,
        baskets: str | None,
        **typed: Any,
    ) -> None:
        method = getattr(load(patterns, con), use.name)
        destination.take_rows(con, method(_source(source, baskets), **_given(use, typed)))

    arguments = [click.Argument([name]) for name in ("patterns", "source")]
    parameters = [*arguments, *map(_option, use.parameters.values()), _BASKETS]
    return rows_command(
        use.name, f"{use.help}\n\n{PATTERNS_HELP} {_SOURCE_HELP}", parameters, ROW_FORMATS, apply
    )


def _source(source: str, baskets: str | None) -> object:
    return source if baskets is None else read_baskets(source, baskets)


def _given(operation: Operation, typed: dict[str, Any]) -> dict[str, Any]:
    return {
        name: operation.parameters[name].option.parse(text) if isinstance(text, str) else text
        for name, text in typed.items()
        if text not in (None, ())
    }


def _option(parameter: Parameter) -> click.Option:
    option, flag = parameter.option, parameter.name.replace("_", "-")
    about = option.help + (
        f"  [default: {parameter.default}]" if parameter.default not in (None, REQUIRED) else ""
    )
    if option.form == "flag":
        return click.Option([f"--{flag}/--no-{flag}"], default=None, help=about)
    return click.Option([f"--{flag}"], multiple=option.form == "many", metavar=option.metavar, help=about)
