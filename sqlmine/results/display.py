"""Shows rows on a terminal and in a notebook. Users' text is never read as markup."""

import html
import io
import shutil
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

if TYPE_CHECKING:
    from rich.table import Table

SHOWN_ROWS = 20
_NARROWEST_TEXT = 22


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that a terminal shows and does not obey them."""
    return "".join(
        ascii(each)[1:-1] if unicodedata.category(each) in ("Cc", "Cs") or _is_bidi_control(each) else each
        for each in text
    )


def cell(value: object) -> str:
    """A value as a table shows it."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
    if isinstance(value, tuple):
        return ": ".join(map(cell, value))
    if isinstance(value, list):
        return ", ".join(
            cell(each) if isinstance(each, tuple) else printable(str(each)) or "''" for each in value
        )
    return printable(str(value))


def as_text(rows: pa.Table, heading: str, notes: Sequence[str], optional: Sequence[str] = ()) -> str:
    """A table as wide as the terminal. The `optional` columns are left out in turn until it fits."""
    from rich.console import Console

    width = shutil.get_terminal_size((110, 24)).columns
    cells = {
        position: [cell(value) for value in rows[position].to_pylist()]
        for position in range(rows.num_columns)
    }
    names, hidden = rows.column_names, []

    def needed(position: int) -> int:
        widest = max(map(len, cells[position]), default=0)
        return 2 + max(
            len(names[position]), widest if is_number(rows[position]) else min(widest, _NARROWEST_TEXT)
        )

    for name in optional:
        if name in names and sum(map(needed, cells)) > width:
            del cells[names.index(name)]
            hidden.append(name)
    out = io.StringIO()
    Console(file=out, width=width, color_system=None, force_jupyter=False).print(_table(rows, cells))
    lines = [heading, *(line.rstrip() for line in out.getvalue().splitlines())]
    if hidden:
        lines.append(f"Not shown: {', '.join(name for name in names if name in hidden)}.")
    return "\n".join([*filter(None, lines), *(f"Note: {printable(note)}" for note in notes)])


def as_html(rows: pa.Table, heading: str, notes: Sequence[str]) -> str:
    """The same for a notebook."""
    head = "".join(f"<th>{html.escape(name)}</th>" for name in rows.column_names)
    sides = ["right" if is_number(column) else "left" for column in rows.columns]
    body = "".join(
        "<tr>"
        + "".join(
            f'<td style="text-align: {side}">{html.escape(cell(value))}</td>'
            for side, value in zip(sides, row.values(), strict=True)
        )
        + "</tr>"
        for row in rows.to_pylist()
    )
    remarks = "".join(f"<p><small>Note: {html.escape(note)}</small></p>" for note in notes)
    # These classes keep a notebook from reading dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(heading)}</p>'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{remarks}</div>"
    )


def _table(rows: pa.Table, cells: dict[int, list[str]]) -> "Table":
    from rich import box
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position in cells:
        is_numeric = is_number(rows[position])
        header = Text(printable(rows.column_names[position]))
        table.add_column(
            header, justify="right" if is_numeric else "left", no_wrap=is_numeric, overflow="fold"
        )
    for row in zip(*cells.values(), strict=True):
        table.add_row(*map(Text, row))
    return table


def is_number(column: pa.ChunkedArray) -> bool:
    return any(test(column.type) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal))


def _is_bidi_control(character: str) -> bool:
    return "\u202a" <= character <= "\u202e" or "\u2066" <= character <= "\u2069"
