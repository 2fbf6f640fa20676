"""Finds the lines around a file's table: titles and remarks above it, and a total below."""

import re
from statistics import multimode

from sqlmine.data.files.text import TextFile

MAX_TITLE_LINES = 20
BLANKS = " \t\u00a0"

_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


def table_start(text: str) -> int:
    """The first line that is divided as most are. The sniffer goes by its first line, so a title would mislead it."""
    lines = re.sub(r'"[^"]*"', '""', text).rstrip().split("\n", 3 * MAX_TITLE_LINES)[: 3 * MAX_TITLE_LINES]
    starts = []
    # Titles may have as many commas as the rows, so for commas it takes several lines.
    for separator, needed in {",": 4, ";": 1, "\t": 1, "|": 1}.items():
        counts = [line.count(separator) for line in lines]
        usual = max(
            multimode(count for count, line in zip(counts, lines, strict=True) if line.strip()), default=0
        )
        starts += [
            at for at in range(MAX_TITLE_LINES + 1) if usual and set(counts[at : at + needed]) == {usual}
        ]
    return min(starts, default=0)


def title_lines(head: list[tuple[int, list[str]]]) -> int:
    """A title has one cell. A block of remarks, such as an author and a date, is narrower than the table and set apart."""
    filled = [sum(map(bool, row)) for _, row in head]
    # A remark such as "Shop:" and its value is as wide as a table of two columns.
    first_block = [row for _, row in head[: filled.index(0)]] if 0 in filled else []
    if all(sum(map(bool, row)) <= 1 + row[0].endswith(":") for row in first_block):
        filled[: len(first_block)] = [1] * len(first_block)
    widest = max(filled, default=0)
    if widest < 2:
        return 0
    header = next(
        place
        for place, size in enumerate(filled)
        if size > 1 and (size > 2 or widest <= 2 or 0 not in filled[place : filled.index(widest)])
    )
    header += _is_banner([row for _, row in head[header : header + 3]])
    is_unnamed_index = [bool(cell) for cell in head[0][1]] == [False, True]
    is_stray = header > 0 and {len(row) for _, row in head[header + 1 : header + 3] if row} == {1}
    return header if header <= MAX_TITLE_LINES and not is_unnamed_index and not is_stray else 0


def _is_banner(rows: list[list[str]]) -> bool:
    """Whether the first row labels groups of columns: it has gaps, and below it come all words, and then numbers."""
    return (
        len(rows) == 3
        and rows[0].count("") > 1
        and all(rows[1])
        and not has_number(rows[1])
        and has_number(rows[2])
    )


def has_number(row: list[str]) -> bool:
    return any(re.fullmatch(r"[-+]?[\d.,:/ -]+", cell) for cell in row)


def total_cells(file: TextFile, separator: str) -> list[str]:
    """The cells, up to its label, of a last line that adds up the others."""
    last = file.tail.rstrip(f"\r\n{BLANKS}{separator}").rpartition("\n")[2]
    indent = len(last) - len(last.lstrip(separator))
    label = last[indent:].partition(separator)[0].strip(f'"{BLANKS}')
    mark = re.escape(separator)
    starts = re.compile(rf'^([^{mark}\n]*{mark}){{{indent}}}[" ]*{re.escape(label)}[" ]*{mark}', re.MULTILINE)
    is_only = (
        _TOTAL.fullmatch(label)
        and len(starts.findall(file.tail)) == 1
        and (file.head == file.tail or not starts.search(file.head))
    )
    return [*[""] * indent, label] if is_only else []
