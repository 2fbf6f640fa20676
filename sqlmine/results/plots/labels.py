"""What the pictures share. Users' text only ever enters a chart as data or as a title."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import altair as alt

from sqlmine.results.display import printable

BLUE, RED, GREY = "#3b73af", "#d1553d", "#888888"
WIDTH, HEIGHT = 560, 380


def label(text: str, width: int = 64, lines: int = 3) -> str:
    """Text in a few lines. A chart's data may end up inside a script element, which a tag must not close."""
    wrapped = textwrap.wrap(printable(text), width, max_lines=lines, placeholder=" ...") or ["''"]
    return "\n".join(wrapped).replace("</", "<\u200b/").replace("<!", "<\u200b!")


def chart_of(records: Iterable[dict[str, Any]]) -> Any:
    """JSON has no infinity or NaN."""
    finite = [
        {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in each.items()
        }
        for each in records
    ]
    return alt.Chart({"values": finite})


def title(text: str, shown: int, size: int, detail: str = "") -> Any:
    parts = [f"The first {shown:,} of {size:,}."] * (shown < size) + [detail] * bool(detail)
    return alt.Title(label(text, 100, 1), subtitle=" ".join(parts), subtitleColor="#555")
