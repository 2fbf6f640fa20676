"""A result as one HTML file, which loads nothing from anywhere."""

import base64
import hashlib
import html
from importlib import resources
from string import Template

import pyarrow as pa
import vl_convert

from sqlmine.applying.patterns import Patterns
from sqlmine.results.display import cell, is_number, printable
from sqlmine.results.info import Info
from sqlmine.results.plots import chart, painters
from sqlmine.results.sentences import sentence
from sqlmine.results.summary import best_of, heading, readable
from sqlmine.support.files import FilePath, check_writable, drafted

MOST_ROWS = 1000


def write_report(patterns: Patterns, info: Info, path: FilePath, replace: bool) -> None:
    check_writable(path, replace)
    page, script = (
        resources.files(__package__).joinpath(name).read_text("utf-8")
        for name in ("report.html", "report.js")
    )
    best = best_of(patterns, MOST_ROWS)
    options = {name: value for name, value in info.options.items() if value is not None}
    text = Template(page).substitute(
        heading=_text(heading(patterns, info, MOST_ROWS)),
        call=_text(f"{patterns.verb}({', '.join(f'{name}={value!r}' for name, value in options.items())})"),
        timing=_text(
            f"Source: {info.source}, on {info.engine}. Shape: {info.shape}. Counted by {info.counting}, in {info.seconds:.3g} s."
            if options
            else ""
        ),
        notes="".join(f"<li>{_text(note)}</li>" for note in info.notes),
        pictures="".join(
            _picture(patterns, info, kind) for kind in painters(patterns, info) if len(patterns)
        ),
        table=_table(readable(best), [sentence(row, patterns, info) for row in best.to_pylist()]),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with drafted(path, replace) as draft:
        draft.write_bytes(text.encode())


def _text(text: str) -> str:
    return html.escape(printable(text))


def _picture(patterns: Patterns, info: Info, kind: str) -> str:
    return (
        f"<figure>{vl_convert.vegalite_to_svg(chart(patterns, info, kind).to_dict(validate=False))}</figure>"
    )


def _table(rows: pa.Table, sentences: list[str]) -> str:
    """The sentence follows the columns that spell the pattern out. Numbers carry their full value, to sort by."""
    columns = [_column(name, values) for name, values in zip(rows.column_names, rows.columns, strict=True)]
    place = next(
        (at for at, name in enumerate(rows.column_names) if name != "rank" and is_number(rows[name])),
        len(columns),
    )
    columns.insert(
        place,
        [
            "<th><button>in words</button></th>",
            *(f"<td class=words>{_text(each)}</td>" for each in sentences),
        ],
    )
    head, *body = (f"<tr>{''.join(row)}</tr>\n" for row in zip(*columns, strict=True))
    return f"<thead>{head}</thead><tbody>{''.join(body)}</tbody>"


def _column(name: str, values: pa.ChunkedArray) -> list[str]:
    if is_number(values):
        cells = [f'<td class=number data-value="{each}">{cell(each)}</td>' for each in values.to_pylist()]
    else:
        cells = [f"<td>{html.escape(cell(each))}</td>" for each in values.to_pylist()]
    return [f"<th{' class=number' * is_number(values)}><button>{_text(name)}</button></th>", *cells]
