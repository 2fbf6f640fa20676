"""Finds the table in a delimited file: its separator, its header, and the lines around it."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import islice
from statistics import multimode

from sqlglot import exp

from sqlmine.data.files.text import TextFile
from sqlmine.engines.engine import Engine
from sqlmine.engines.trees import Tree, column, named, sql
from sqlmine.support.errors import Error, counted

MAX_TITLE_LINES = 20
BLANKS = " \t\u00a0"
BASKET_HINT = "If each line is a basket, read the file with read_baskets or --baskets."

_LONGEST_LINE = 16_000_000
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    cells: Tree
    """Selects each column as trimmed text, which is NULL where it is empty."""
    names: list[str]
    notes: list[str]


def layout_of(engine: Engine, file: TextFile) -> Layout:
    # Left to itself, the sniffer would drop the lines that start with #, and all those above a ragged one.
    sniff = """SELECT Delimiter, Escape, HasHeader, [each.name FOR each IN Columns]
               FROM sniff_csv($path, comment = '', ignore_errors = true, max_line_size = $longest, $more)"""
    if not file.head.strip() and "://" not in file.path:
        raise Error("The file is empty.")
    [(separator, escape, _, names)] = engine.rows(
        "finding the separator",
        sql(sniff, path=file.path, longest=_LONGEST_LINE, more=sql("skip = $x", x=_table_start(file.head))),
    )
    escape = "\\" if escape == "\\" else '"'
    head = _rows(file.head, separator, escape)
    title = _title_lines(head)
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
    if total := _total_label(file, separator):
        notes.append(f"The last line, {total!r}, was left out.")
        tests.append(sql("$first IS DISTINCT FROM $total", first=column(names[0]), total=total))
    return Layout(sql("SELECT * FROM $cells WHERE $tests", cells=cells, tests=exp.and_(*tests)), names, notes)


def _table_start(text: str) -> int:
    """The first line that is divided as most are. The sniffer goes by its first line, so a title would mislead it."""
    lines = re.sub(r'"[^"]*"', '""', text).split("\n", 3 * MAX_TITLE_LINES)[: 3 * MAX_TITLE_LINES]
    starts = []
    # A title may have as many commas as the rows, so for commas it takes two lines.
    for separator, needed in {",": 2, ";": 1, "\t": 1, "|": 1}.items():
        counts = [line.count(separator) for line in lines]
        usual = max(
            multimode(count for count, line in zip(counts, lines, strict=True) if line.strip()), default=0
        )
        starts += [
            at for at in range(MAX_TITLE_LINES + 1) if usual and counts[at : at + needed] == [usual] * needed
        ]
    return min(starts, default=0)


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


def _title_lines(head: list[tuple[int, list[str]]]) -> int:
    """A title has one cell. A block of remarks, such as an author and a date, is narrower than the table and set apart."""
    filled = [sum(map(bool, row)) for _, row in head]
    widest = max(filled, default=0)
    if widest < 2:
        return 0
    header = next(
        place
        for place, size in enumerate(filled)
        if size > 1 and (size > 2 or widest <= 2 or 0 not in filled[place : filled.index(widest)])
    )
    header += _is_banner([row for _, row in head[header : header + 3]])
    is_unnamed_index = len(head[0][1]) == 2 and head[0][1][1:] != [""] and filled[0] == 1
    return header if header <= MAX_TITLE_LINES and not is_unnamed_index else 0


def _is_banner(rows: list[list[str]]) -> bool:
    """Whether the first row labels groups of columns: it has gaps, and below it come all words, and then numbers."""
    return (
        len(rows) == 3
        and rows[0].count("") > 1
        and all(rows[1])
        and not _has_number(rows[1])
        and _has_number(rows[2])
    )


def _has_number(row: list[str]) -> bool:
    return any(re.fullmatch(r"[-+]?[\d.,:/ -]+", cell) for cell in row)


def _is_header(engine: Engine, sniff: str, file: TextFile, dialect: list[Tree], row: list[str]) -> bool:
    """A row of words is one. If it has numbers, the sniffer compares it with the rows below."""
    if not _has_number(row):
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


def _total_label(file: TextFile, separator: str) -> str | None:
    """The first cell of a last line that adds up the others."""
    last = file.tail.rstrip(f"\r\n{BLANKS}{separator}").rpartition("\n")[2]
    label = last.partition(separator)[0].strip(f'"{BLANKS}')
    starts = re.compile(rf'^[" ]*{re.escape(label)}[" ]*{re.escape(separator)}', re.MULTILINE)
    is_only = (
        _TOTAL.fullmatch(label)
        and len(starts.findall(file.tail)) == 1
        and (file.head == file.tail or not starts.search(file.head))
    )
    return label if is_only else None
