"""The list of commands, and how the program ends."""

import atexit
import gc
import os
import sys
from typing import Any

import click

from sqlmine.applying.uses import USES
from sqlmine.cli.derived import connect, is_postgres_url, use_command, verb_command
from sqlmine.cli.prompt import run_prompt, run_script
from sqlmine.cli.saved import RESULT_COMMANDS
from sqlmine.example import example_shop
from sqlmine.extension import register
from sqlmine.results.display import printable
from sqlmine.support.errors import Error, without_passwords
from sqlmine.verbs import VERBS, rules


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
    if database and is_postgres_url(database):
        raise Error("The SQL functions are for DuckDB. On PostgreSQL, use a verb's own command with --db.")
    with register(connect(database, read_only)) as con:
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
    with example_shop(connect(db, read_only=False)) as con:
        rules("order_lines", basket="order_id", item="product", con=con).show(10)


def main() -> None:
    """Run the command. A refusal is a line or two on standard error, and exit status 2."""
    # Loading Numba makes many objects that last. Looking for garbage among them, or at exit, only takes time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        sqlmine.main(standalone_mode=False, prog_name="sqlmine")
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except (Error, click.ClickException, UnicodeError) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        click.echo(f"sqlmine: {printable(without_passwords(message, *sys.argv))}", err=True)
        sys.exit(2)
    except (KeyboardInterrupt, click.Abort):
        sys.exit(130)
    except BrokenPipeError:
        # The reader has left. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


for _command in [*map(verb_command, VERBS.values()), *map(use_command, USES.values()), *RESULT_COMMANDS]:
    sqlmine.add_command(_command)
