"""The best rules as arrows between items on a circle."""

import math
from typing import Any

import altair as alt
import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import reverse_cuthill_mckee

from sqlmine.applying.patterns import Patterns
from sqlmine.results.info import Info
from sqlmine.results.plots.labels import chart_of, label, title
from sqlmine.results.sentences import parts_of
from sqlmine.results.summary import best_of

MOST_ITEMS, MOST_RULES, SIZE = 24, 100, 480


def item_network(patterns: Patterns, info: Info) -> Any:
    lifts: dict[tuple[str, str], float] = {}
    items: dict[str, int] = {}
    shown = 0
    for row in best_of(patterns, MOST_RULES).to_pylist():
        left, right = parts_of(row, "antecedent"), parts_of(row, "consequent")
        if shown and len({*items, *left, *right}) > MOST_ITEMS:
            break
        shown += 1
        for pair in ((one, other) for one in left for other in right):
            lifts[pair] = max(lifts.get(pair, 0), row["lift"])
            for item in pair:
                items.setdefault(item, len(items))
    ends = np.array([[items[one], items[other]] for one, other in lifts]).T
    # This order puts linked items near each other.
    order = reverse_cuthill_mckee(csr_matrix((np.ones(len(lifts)), tuple(ends)), (len(items), len(items))))
    angles = 2 * math.pi * (np.argsort(order) + 0.25) / len(items)
    places = dict(zip(items, np.exp(1j * angles).tolist(), strict=True))

    # The legend has to clear the labels.
    room = 7 * min(max(map(len, items)), 30) + 20
    x, y = (
        channel(f"{name}:Q").axis(None).scale(domain=[-1.08, 1.08])
        for channel, name in ((alt.X, "x"), (alt.Y, "y"))
    )
    colour = (
        alt.Color("lift:Q")
        .scale(scheme="viridis", reverse=True)
        .legend(orient="right", offset=room, title="highest lift")
    )
    arrows = chart_of(
        _arrow(places[one], places[other]) | {"lift": lift}
        for (one, other), lift in sorted(lifts.items(), key=lambda each: each[1])
    )
    layers = [
        arrows.mark_rule(strokeWidth=1.8, opacity=0.8).encode(x, y, colour, x2="x2:Q", y2="y2:Q"),
        arrows.mark_point(shape="triangle", filled=True, size=110, opacity=1).encode(
            x, y, colour, alt.Angle("angle:Q").scale(None)
        ),
        chart_of({"x": place.real, "y": place.imag} for place in places.values())
        .mark_circle(size=90, color="#333", opacity=1)
        .encode(x, y),
    ]
    for item, place in places.items():
        # Labels point away from the centre, and never stand on their heads.
        degrees, is_right = -math.degrees(math.atan2(place.imag, place.real)), place.real >= 0
        text = label(item, 30, 2)
        style = {
            "align": "left" if is_right else "right",
            "angle": (degrees + 180 * (not is_right)) % 360,
            "dy": -6 * text.count("\n"),
        }
        record = {"x": 1.04 * place.real, "y": 1.04 * place.imag, "item": text}
        layers.append(
            chart_of([record])
            .mark_text(fontSize=12, lineBreak="\n", baseline="middle", **style)
            .encode(x, y, text="item:N")
        )
    heading = title(
        "Which items lead to which",
        shown,
        len(patterns),
        "An arrow goes from each item of an antecedent to the consequent.",
    )
    return alt.layer(*layers).properties(width=SIZE, height=SIZE, title=heading)


def _arrow(start: complex, end: complex) -> dict[str, Any]:
    """A line from its tip, which stops short of the item."""
    direction = (end - start) / (abs(end - start) or 1)
    tip = end - 0.06 * direction
    angle = 90 - math.degrees(math.atan2(direction.imag, direction.real))
    return {"x": tip.real, "y": tip.imag, "x2": start.real, "y2": start.imag, "angle": angle % 360}
