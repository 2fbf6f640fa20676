"""Finds the table in a delimited file: its separator, its header and its cells."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import islice

from sqlglot import exp

from sqlmine.data.files.margins import (
    BLANKS,
    MAX_TITLE_LINES,
    has_number,
    table_start,
    title_lines,
    total_cells,
)
from sqlmine.data.files.text import TextFile
from sqlmine.engines.engine import Engine
from sqlmine.engines.trees import Tree, column, named, sql
from sqlmine.support.errors import Error, counted

BASKET_HINT = "If each line is a basket, read the file with read_baskets or --baskets."

_LONGEST_LINE = 16_000_000
# A spreadsheet that separates by semicolons writes one column with none, and so does not quote its commas.
_ONE_COLUMN_OF_DECIMALS = re.compile(r"[^,;\t|\n]+(\n(-?\d+(,\d+)?)?\r?)+")


@dataclass(frozen=True)
class Layout:
    cells: Tree
    """Selects each column as trimmed text, which is NULL where it is empty."""
    names: list[str]
    notes: list[str]
    separator: str


def layout_of(engine: Engine, file: TextFile) -> Layout:
    # Left to itself, the sniffer would drop the lines that start with #, and all those above a ragged one.
    sniff = """SELECT Delimiter, Escape, HasHeader, [each.name FOR each IN Columns]
               FROM sniff_csv($path, comment = '', ignore_errors = true, max_line_size = $longest, $more)"""
    if not file.head.strip() and "://" not in file.path:
        raise Error("The file is empty.")
    [(separator, escape, _, names)] = engine.rows(
        "finding the separator",
        sql(sniff, path=file.path, longest=_LONGEST_LINE, more=sql("skip = $x", x=table_start(file.head))),
    )
    escape = "\\" if escape == "\\" else '"'
    if _ONE_COLUMN_OF_DECIMALS.fullmatch(file.head.rpartition("\n")[0]):
        separator = ";"
    head = _rows(file.head, separator, escape)
    title = title_lines(head)
    skipped, header = next(((line, row) for line, row in head if line >= title and any(row)), (0, names))
    dialect = [
        sql("delim = $x", x=separator),
        sql("quote = '\"'"),
        sql("escape = $x", x=escape),
        sql("skip = $x", x=skipped),
    ]
    has_header = not all(header[1:]) or _is_header(engine, sniff, file, dialect, header)
    names = _unique(header if has_header else [""] * len(header))
    notes = [
        *file.notes,
        *[f"{counted(skipped, 'line')} above the header left out."]
        * any(any(row) for line, row in head if line < skipped),
    ]
    if not has_header:
        notes.append(f"The file has no header, so its columns are {names[0]!r} and so on. {BASKET_HINT}")
    types = exp.Struct(
        expressions=[
            exp.PropertyEQ(this=exp.Literal.string(name), expression=exp.Literal.string("VARCHAR"))
            for name in names
        ]
    )
    cells = sql(
        """SELECT $cells FROM read_csv($path, auto_detect = false, header = $has_header, columns = $types,
                                       comment = '', max_line_size = $longest, $dialect)""",
        cells=[
            named(sql("nullif(trim($cell, $blanks), '')", cell=column(name), blanks=BLANKS), name)
            for name in names
        ],
        path=file.path,
        has_header=has_header,
        types=types,
        longest=_LONGEST_LINE,
        dialect=dialect,
    )
    # With one column, an empty line is a missing value.
    tests = [
        sql("coalesce($cells) IS NOT NULL", cells=list(map(column, names))) if len(names) > 1 else sql("true")
    ]
    if total := total_cells(file, separator)[: len(names)]:
        notes.append(f"The last line, {total[-1]!r}, was left out.")
        differs = [
            sql("$cell IS DISTINCT FROM $own", cell=column(name), own=own or None)
            for name, own in zip(names, total, strict=False)
        ]
        tests.append(exp.or_(*differs))
    kept = sql("SELECT * FROM $cells WHERE $tests", cells=cells, tests=exp.and_(*tests))
    return Layout(kept, names, notes, separator)


def _rows(
    text: str, separator: str, escape: str, most: int = 3 * MAX_TITLE_LINES
) -> list[tuple[int, list[str]]]:
    """Some rows of trimmed cells, each with the number of rows before it."""
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator[0],
        escapechar=None if escape == '"' else escape,
        skipinitialspace=separator != " ",
    )
    try:
        return [(line, [cell.strip(BLANKS) for cell in row]) for line, row in enumerate(islice(reader, most))]
    except csv.Error as error:
        raise Error(f"Line {reader.line_num} of the file cannot be read: {error}.") from error


def _is_header(engine: Engine, sniff: str, file: TextFile, dialect: list[Tree], row: list[str]) -> bool:
    """A row of words is one. If it has numbers, the sniffer compares it with the rows below."""
    if not has_number(row):
        return True
    [(_, _, has_header, _)] = engine.rows(
        "finding the header", sql(sniff, path=file.path, longest=_LONGEST_LINE, more=dialect)
    )
    return bool(has_header)


def _unique(header: list[str]) -> list[str]:
    """Names as DuckDB's reader gives them."""
    names, taken = [], set[str]()
    for place, cell in enumerate(header):
        name = base = cell or f"column{place:0{len(str(len(header) - 1))}}"
        for repeat in range(1, len(header) + 1):
            if name.lower() not in taken:
                break
            name = f"{base}_{repeat}"
        names.append(name)
        taken.add(name.lower())
    return names
