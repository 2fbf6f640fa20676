"""The commands that work on a saved result alone."""

import sys
from typing import Any

import click

from sqlmine.cli.derived import DB, PATTERNS_HELP, REPLACE, RESULT_FORMATS, connect, rows_command
from sqlmine.cli.output import Destination
from sqlmine.results.display import printable
from sqlmine.results.result import Result, load
from sqlmine.support.extras import imported
from sqlmine.support.files import drafted

PICTURE_FORMATS = (".png", ".svg", ".pdf")

_CHOICE = [
    click.Argument(["patterns"]),
    click.Option(
        ["--where"], metavar="CONDITION", help="Take only the patterns for which this SQL expression holds."
    ),
]


def _chosen(con: Any, patterns: str, where: str | None) -> Result:
    result = load(patterns, con)
    return result if where is None else result.filter(where)


def _show(con: Any, destination: Destination, patterns: str, where: str | None) -> None:
    destination.take_result(_chosen(con, patterns, where))


@click.command("report", params=[*_CHOICE, DB, REPLACE], epilog=PATTERNS_HELP)
@click.option("--out", metavar="FILE", required=True, help="The HTML file to write.")
def _report(patterns: str, where: str | None, db: str | None, replace: bool, out: str) -> None:
    """Write a saved result as one HTML file that works offline."""
    with connect(db, read_only=True) as con:
        Destination(out, None, replace, 0).check(con, [".html"])
        _chosen(con, patterns, where).report(out, replace)


@click.command("plot", params=[*_CHOICE, DB, REPLACE], epilog=PATTERNS_HELP)
@click.option(
    "--out", metavar="FILE", required=True, help=f"The picture to write: {', '.join(PICTURE_FORMATS)}."
)
@click.option("--kind", metavar="KIND", help="Another picture than the usual one, such as network.")
def _plot(
    patterns: str, where: str | None, db: str | None, replace: bool, out: str, kind: str | None
) -> None:
    """Draw a saved result."""
    imported("vl_convert", "plot", "plot")
    with connect(db, read_only=True) as con:
        Destination(out, None, replace, 0).check(con, PICTURE_FORMATS)
        with drafted(out, replace) as draft:
            _chosen(con, patterns, where).plot(kind).save(draft, scale_factor=2)


@click.command("as-sql", params=[*_CHOICE, DB], epilog=PATTERNS_HELP)
@click.option(
    "--dialect", default="duckdb", metavar="NAME", help="Such as postgres, spark, snowflake or sqlite."
)
@click.option(
    "--score", is_flag=True, help="The probability of the class of interest, and not the prediction."
)
@click.option("--value", metavar="VALUE", help="The class of interest.")
@click.option(
    "--source", metavar="SOURCE", help="The table whose columns it is to fit. By default, the mined one."
)
def _as_sql(
    patterns: str,
    where: str | None,
    db: str | None,
    dialect: str,
    score: bool,
    value: str | None,
    source: str | None,
) -> None:
    """Print a saved model as one SQL expression."""
    with connect(db, read_only=True) as con:
        text = _chosen(con, patterns, where).as_sql(dialect, score=score, value=value, source=source)
    print(printable(text) if sys.stdout.isatty() else text)


RESULT_COMMANDS = [
    rows_command(
        "show", f"Print, filter or convert a saved result.\n\n{PATTERNS_HELP}", _CHOICE, RESULT_FORMATS, _show
    ),
    _report,
    _plot,
    _as_sql,
]
