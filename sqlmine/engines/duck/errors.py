"""Turns DuckDB's errors into refusals."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from sqlmine.engines.engine import Connection
from sqlmine.support.errors import Error


@contextmanager
def as_refusals(con: Connection | None = None) -> Iterator[None]:
    """Raise DuckDB's errors as `Error`, saying so if one has aborted the user's transaction on `con`."""
    try:
        yield
    except duckdb.Error as error:
        if "executing the UDF: KeyboardInterrupt" in str(error):
            raise KeyboardInterrupt(_abort_notice(con)) from None
        raise Error(f"{brief(error)} {_abort_notice(con)}".strip()) from error
    except MemoryError as error:
        raise Error(
            f"This process ran out of memory. Lower DuckDB's memory_limit, or ask for fewer patterns. {error}".strip()
        ) from error
    except RuntimeError as error:
        # This is how DuckDB reports Ctrl-C during a query.
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt(_abort_notice(con)) from None
        raise


def brief(error: Exception) -> str:
    """An engine's message on one line, without its quote of the query or its list of settings."""
    message = str(error).rpartition("executing the UDF: Error: ")[2]
    for marker in (
        "\nLINE ",
        "\nPossible fixes",
        "\nPossible solution",
        "\nThe search space",
        "\n\n  file =",
    ):
        message = message.partition(marker)[0]
    return " ".join(message.split())


def _abort_notice(con: Connection | None) -> str:
    try:
        if con:
            con.execute("SELECT 1").fetchall()
    except duckdb.Error as error:
        if "aborted" in str(error):
            return "DuckDB has aborted your transaction: roll it back."
    return ""
