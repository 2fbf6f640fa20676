"""Where the command's rows go: a terminal, a pipe, a file or a table."""

import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
from sqlglot import exp

from sqlmine.data.kinds import Kind, kind_of
from sqlmine.engines.connections import database_for
from sqlmine.engines.duck.errors import as_refusals
from sqlmine.engines.duck.relations import columns_of, first_rows, read_all
from sqlmine.engines.engine import Connection
from sqlmine.engines.trees import Tree, cast, named, quoted, sql, table_named, text_of
from sqlmine.results.display import as_text, printable
from sqlmine.results.result import Result
from sqlmine.results.saving import check_table_name
from sqlmine.support.errors import Error, counted, listing
from sqlmine.support.extras import imported
from sqlmine.support.files import check_writable, drafted

ROW_FORMATS = (".csv", ".parquet", ".json")
_FORMULA = r"^[-=+@\t\r]"


@dataclass(frozen=True)
class Destination:
    """The options that say where rows go."""

    out: str | None
    into: str | None
    replace: bool
    rows: int

    def check(self, con: Any, formats: Sequence[str]) -> None:
        """Refuse before the work, and not after it."""
        if self.out and Path(self.out).suffix.lower() not in formats:
            raise Error(f"--out: the name must end in one of {listing(formats)}, but is {self.out!r}.")
        try:
            if self.out:
                check_writable(self.out, self.replace)
            if self.into:
                check_table_name(database_for(None, con), self.into, self.replace)
        except Error as error:
            raise Error(str(error).replace("Give `replace`", "Add --replace")) from error
        if self.out and Path(self.out).suffix.lower() == ".html":
            imported("vl_convert", "plot", "--out .html")

    def take_result(self, result: Result) -> None:
        """Only rows go to standard output."""
        if not (self.out or self.into) and sys.stdout.isatty():
            result.show(self.rows)
            return
        saver = {".parquet": result.to_parquet, ".html": result.report}.get(
            Path(self.out or "").suffix.lower()
        )
        if self.out and saver:
            saver(self.out, self.replace)
        elif self.out:
            _write_file(result.relation(), self.out, self.replace)
        if self.into:
            result.to_table(self.into, self.replace)
        if self.out or self.into:
            self._confirm(counted(len(result), "row"))
        else:
            print_csv(result.relation())
        print_notes(result.info.notes)

    def take_rows(self, con: Any, rows: Any) -> None:
        if self.into and not isinstance(rows, duckdb.DuckDBPyRelation):
            rows.to_table(self.into, self.replace)
        elif self.into:
            database = database_for(None, con)
            with database.open(writes=True) as engine:
                table = table_named(self.into, database.dialect.name, database.dialect.folded)
                database.catalog(engine).save(
                    table, rows if isinstance(con, Connection) else read_all(rows), {}, ""
                )
        if self.out or not self.into:
            local = rows if isinstance(rows, duckdb.DuckDBPyRelation) else duckdb.from_arrow(rows.arrow())
            if self.out:
                _write_file(local, self.out, self.replace)
            else:
                print_rows(local, self.rows)
        if self.out or self.into:
            self._confirm("the rows")

    def _confirm(self, what: str) -> None:
        print(printable(f"Wrote {what} to {listing(filter(None, [self.out, self.into]))}."), file=sys.stderr)


def print_notes(notes: list[str]) -> None:
    for note in notes:
        print(f"Note: {printable(note)}", file=sys.stderr)


def print_rows(relation: duckdb.DuckDBPyRelation, most: int) -> None:
    """The first rows as a table on a terminal, or else every row as CSV."""
    if not sys.stdout.isatty():
        print_csv(relation)
        return
    with as_refusals():
        rows, size = first_rows(relation, most)
    print(as_text(rows, counted(size, "row") + f"; the first {most}" * (size > most), []))


def print_csv(relation: duckdb.DuckDBPyRelation) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        with as_refusals():
            _for_spreadsheets(relation).write_csv(str(path), header=True)
        sys.stdout.flush()
        with path.open("rb") as rows:
            shutil.copyfileobj(rows, sys.stdout.buffer)


def _write_file(rows: duckdb.DuckDBPyRelation, path: str, replace: bool) -> None:
    with drafted(path, replace) as draft, as_refusals():
        if draft.suffix == ".parquet":
            rows.write_parquet(str(draft))
        elif draft.suffix == ".csv":
            _for_spreadsheets(rows).write_csv(str(draft), header=True)
        else:
            _for_json(rows).query(
                "sqlmine_rows", f"COPY sqlmine_rows TO {quoted(str(draft))} (FORMAT json, ARRAY true)"
            )


def _for_spreadsheets(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, in the header too."""
    template = """CASE WHEN regexp_matches($value, $formula) AND TRY_CAST($value AS DOUBLE) IS NULL
                  THEN chr(39) || $value ELSE $value END"""
    return _rewritten(
        relation,
        (Kind.TEXT, Kind.CATEGORY),
        lambda value: sql(template, value=cast(value, "VARCHAR"), formula=_FORMULA),
        lambda name: "'" * bool(re.match(_FORMULA, name)) + name,
    )


def _for_json(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """JSON has no infinity or NaN."""
    return _rewritten(
        relation, (Kind.FLOAT,), lambda value: sql("CASE WHEN isfinite($value) THEN $value END", value=value)
    )


def _rewritten(
    relation: duckdb.DuckDBPyRelation,
    kinds: Sequence[Kind],
    rewrite: Callable[[Tree], Tree],
    rename: Callable[[str], str] = str,
) -> duckdb.DuckDBPyRelation:
    columns = []
    for position, (name, type_name) in enumerate(columns_of(relation), 1):
        value = exp.PositionalColumn(this=exp.convert(position))
        columns.append(named(rewrite(value) if kind_of(type_name) in kinds else value, rename(name)))
    return relation.project(", ".join(map(text_of, columns)))
