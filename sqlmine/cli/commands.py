"""The commands and their options."""

import inspect
import os
import sys
from pathlib import Path
from typing import Any

import click
import duckdb

from sqlmine.cli.output import check_destinations, emit, write_file, write_table
from sqlmine.cli.prompt import run_prompt, run_script
from sqlmine.data.sources import read_baskets
from sqlmine.engines.duck import Connection, as_refusals
from sqlmine.example import example_shop
from sqlmine.extension import register
from sqlmine.results.display import SHOWN_ROWS, printable
from sqlmine.support.errors import Error
from sqlmine.verbs import VERBS, rules
from sqlmine.verbs.verb import Parameter, Verb


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="sqlmine")
def sqlmine() -> None:
    """Mine patterns where the data lives."""


@sqlmine.command("sql")
@click.argument("database", required=False)
@click.option("-c", "statements", multiple=True, metavar="STATEMENT", help="Run this, then exit.")
@click.option("-f", "script", type=click.File(encoding="utf-8-sig"), help="Run this file, then exit.")
@click.option("--read-only", is_flag=True, help="Open the database for reading only.")
def sql_command(database: str | None, statements: tuple[str, ...], script: Any, read_only: bool) -> None:
    """Run SQL with the mine_... functions loaded, on a DuckDB file or in memory."""
    with register(_connect(database, read_only)) as con:
        if script or statements:
            for text in [*([script.read()] if script else []), *statements]:
                run_script(con, text)
        elif sys.stdin.isatty():
            run_prompt(con)
        else:
            run_script(con, sys.stdin.read())


@sqlmine.command("example")
@click.option("--db", metavar="FILE", help="Keep the shop's tables in this DuckDB file.")
def example_command(db: str | None) -> None:
    """Generate a small shop, and print the rules in its orders."""
    with example_shop(_connect(db, read_only=False)) as con:
        rules("order_lines", basket="order_id", item="product", con=con).show(10)


def main() -> None:
    """Run the command. A refusal is a line or two on standard error, and exit status 2."""
    try:
        sqlmine.main(standalone_mode=False, prog_name="sqlmine")
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except (Error, click.ClickException, UnicodeError) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        click.echo(f"sqlmine: {printable(message)}", err=True)
        sys.exit(2)
    except (KeyboardInterrupt, click.Abort):
        sys.exit(130)
    except BrokenPipeError:
        # The reader has left. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _connect(database: str | None, read_only: bool) -> Connection:
    if database and read_only and not Path(database).exists():
        raise Error(f"There is no database {database!r}.")
    with as_refusals():
        con = duckdb.connect(database or ":memory:", read_only=read_only and bool(database))
        con.execute("SET enable_progress_bar = false")
    return con


def _verb_command(verb: Verb) -> click.Command:
    def run(
        source: str,
        db: str | None,
        baskets: str | None,
        out: str | None,
        into: str | None,
        replace: bool,
        rows: int,
        **typed: Any,
    ) -> None:
        given = {
            name: _value(verb.parameters[name], text)
            for name, text in typed.items()
            if text not in (None, ())
        }
        if into and not db:
            raise Error("--into needs --db: the database to keep the table in.")
        with _connect(db, read_only=not into) as con:
            check_destinations(con, out, into, replace)
            result = verb.run(source if baskets is None else read_baskets(source, baskets), con, given)
            if out:
                write_file(con, result, Path(out))
            if into:
                write_table(con, result, into, replace)
            emit(result, rows, saved_to=[each for each in (out, into) if each])

    parameters: list[click.Parameter] = [
        click.Argument(["source"]),
        *map(_option, verb.parameters.values()),
        click.Option(["--db"], metavar="FILE", help="The DuckDB file that holds SOURCE."),
        click.Option(
            ["--baskets"], metavar="SEP", help="SOURCE has a basket a line, with this between items."
        ),
        click.Option(["--out"], metavar="FILE", help="Write the rows to a .csv, .parquet or .json file."),
        click.Option(["--into"], metavar="TABLE", help="Write the rows to a table of the --db file."),
        click.Option(["--replace"], is_flag=True, help="Let --out and --into replace what exists."),
        click.Option(
            ["--rows"], type=click.IntRange(1), default=SHOWN_ROWS, help="How many rows a terminal shows."
        ),
    ]
    about = f"{verb.help}\n\nSOURCE is a file, a query, or a table of --db. When piped, every row is printed as CSV."
    return click.Command(verb.name.replace("_", "-"), callback=run, params=parameters, help=about)


def _option(parameter: Parameter) -> click.Option:
    option, flag = parameter.option, parameter.name.replace("_", "-")
    has_default = parameter.default not in (None, inspect.Parameter.empty)
    about = option.help + (f"  [default: {parameter.default}]" if has_default else "")
    if option.form == "flag":
        return click.Option([f"--{flag}/--no-{flag}"], default=None, help=about)
    return click.Option([f"--{flag}"], multiple=option.form == "many", metavar=option.metavar, help=about)


def _value(parameter: Parameter, typed: Any) -> Any:
    return parameter.option.parse(typed) if isinstance(typed, str) else typed


for _verb in VERBS.values():
    sqlmine.add_command(_verb_command(_verb))
