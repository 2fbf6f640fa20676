"""Where the command's rows go: a terminal, a pipe, a file or a table."""

import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import duckdb
from sqlglot import exp

from sqlmine.data.kinds import Kind, kind_of
from sqlmine.data.sources import table_named
from sqlmine.engines.duck import Connection, as_refusals, columns_of
from sqlmine.engines.trees import named, sql, text_of
from sqlmine.results.display import printable
from sqlmine.results.result import Result
from sqlmine.support.errors import Error, counted, listing

FORMATS = (".csv", ".parquet", ".json")


def emit(result: Result, rows: int, saved_to: list[str]) -> None:
    """Print a table on a terminal, or else every row as CSV. Only rows go to standard output."""
    if sys.stdout.isatty() and not saved_to:
        result.show(rows)
        return
    if saved_to:
        print(f"Wrote {counted(len(result), 'row')} to {listing(saved_to)}.", file=sys.stderr)
    else:
        print_csv(result.relation())
    print_notes(result.info.notes)


def print_notes(notes: list[str]) -> None:
    for note in notes:
        print(f"Note: {printable(note)}", file=sys.stderr)


def print_csv(relation: duckdb.DuckDBPyRelation) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        with as_refusals():
            _for_spreadsheets(relation).write_csv(str(path), header=True)
        sys.stdout.flush()
        with path.open("rb") as rows:
            shutil.copyfileobj(rows, sys.stdout.buffer)


def check_destinations(con: Connection, out: str | None, into: str | None, replace: bool) -> None:
    """Refuse before the mining, and not after it."""
    if out and Path(out).suffix.lower() not in FORMATS:
        raise Error(f"--out: the name must end in one of {listing(FORMATS)}, but is {out!r}.")
    if out and not Path(out).parent.is_dir():
        raise Error(f"--out: there is no folder {str(Path(out).parent)!r}.")
    if out and not replace and Path(out).exists():
        raise Error(f"--out: {out!r} exists. Add --replace to overwrite it.")
    if into and not replace:
        with suppress(duckdb.Error):
            con.sql(text_of(sql("SELECT * FROM $table", table=table_named(into))))
            raise Error(f"--into: {into!r} exists. Add --replace to overwrite it.")


def write_file(con: Connection, result: Result, path: Path) -> None:
    """Write beside the file and then rename, so that it is never half written."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".sqlmine") as folder, as_refusals():
            draft, rows = Path(folder, "rows" + path.suffix.lower()), result.relation()
            if draft.suffix == ".parquet":
                rows.write_parquet(str(draft))
            elif draft.suffix == ".csv":
                _for_spreadsheets(rows).write_csv(str(draft), header=True)
            else:
                con.register("sqlmine_rows", _for_json(rows))
                con.execute("COPY sqlmine_rows TO $path (FORMAT json, ARRAY true)", {"path": str(draft)})
            draft.replace(path)
    except OSError as error:
        raise Error(f"--out: cannot write {str(path)!r}: {error.strerror}.") from error


def write_table(con: Connection, result: Result, name: str, replace: bool) -> None:
    create = sql("CREATE TABLE $table AS SELECT * FROM sqlmine_rows", table=table_named(name))
    create.set("replace", replace)
    with as_refusals():
        con.register("sqlmine_rows", result.relation())
        con.execute(text_of(create))


def _for_spreadsheets(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    template = r"""CASE WHEN regexp_matches($value, '^[-=+@\t\r]') AND TRY_CAST($value AS DOUBLE) IS NULL
                   THEN '''' || $value ELSE $value END"""
    return _rewritten(relation, Kind.TEXT, template)


def _for_json(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """JSON has no infinity or NaN."""
    return _rewritten(relation, Kind.FLOAT, "CASE WHEN isfinite($value) THEN $value END")


def _rewritten(relation: duckdb.DuckDBPyRelation, kind: Kind, template: str) -> duckdb.DuckDBPyRelation:
    columns = []
    for position, (name, type_name) in enumerate(columns_of(relation), 1):
        value = exp.PositionalColumn(this=exp.convert(position))
        columns.append(named(sql(template, value=value) if kind_of(type_name) is kind else value, name))
    return relation.project(", ".join(map(text_of, columns)))
