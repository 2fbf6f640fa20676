"""`sqlmine sql`: runs scripts, and reads statements from a terminal."""

import sys
from contextlib import suppress

import duckdb

from sqlmine.cli.output import print_notes, print_rows
from sqlmine.engines.duck.errors import as_refusals
from sqlmine.engines.engine import Connection
from sqlmine.extension.registration import take_notes
from sqlmine.results.display import printable
from sqlmine.support.errors import Error
from sqlmine.support.interrupts import on_ctrl_c

SHOWN_ROWS = 40
# These report only how many rows they wrote.
_SILENT = (duckdb.StatementType.CREATE, duckdb.StatementType.DROP, duckdb.StatementType.COPY)


def run_script(con: Connection, script: str) -> None:
    """Run each statement, and print the rows and notes that it gives."""
    with as_refusals(), on_ctrl_c(con.interrupt):
        for statement in con.extract_statements(script):
            relation = con.sql(statement.query)
            if relation is not None and statement.type not in _SILENT:
                print_rows(relation, SHOWN_ROWS)
            print_notes(take_notes(con))


def run_prompt(con: Connection) -> None:
    """Read statements until the end of input."""
    with suppress(ImportError):
        import readline  # noqa: F401 (importing it gives `input` editing and history)

    print("SQL with the mine_... functions. End a statement with a semicolon; leave with Ctrl-D.")
    text = ""
    while True:
        try:
            text += input("     ...> " if text else "sqlmine> ") + "\n"
            if text.strip().rstrip(";") in ("exit", "quit", ".exit", ".quit"):
                return
            if not text.strip() or text.rstrip().endswith(";"):
                script, text = text, ""
                run_script(con, script)
        except Error as error:
            print(printable(str(error)), file=sys.stderr)
        except KeyboardInterrupt:
            text = ""
            print()
        except EOFError:
            print()
            return
