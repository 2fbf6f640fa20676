"""Pictures with a point for each pattern."""

import math
from typing import Any

import altair as alt
import numpy as np

from sqlmine.applying.patterns import Patterns
from sqlmine.measures.roc import upper_hull
from sqlmine.results.info import Info
from sqlmine.results.plots.labels import BLUE, GREY, HEIGHT, RED, WIDTH, chart_of, label, title
from sqlmine.results.sentences import conjunction, described, side
from sqlmine.results.summary import best_of

MOST_POINTS, MOST_NUMBERED = 2000, 20
# Rates become whole numbers of this many parts, for the hull.
_PARTS = 1 << 30


def rule_scatter(patterns: Patterns, info: Info) -> Any:
    rows, measures = best_of(patterns, MOST_POINTS).to_pylist(), ("support", "confidence", "lift")
    points = chart_of(
        {
            "rule": label(f"{side(row, 'antecedent')} → {side(row, 'consequent')}", 200, 1),
            **{name: row[name] for name in measures},
        }
        for row in reversed(rows)
    )
    supports = [row["support"] for row in rows]
    is_wide = max(supports) > 10 * min(supports) > 0
    return (
        points.mark_circle(size=55, opacity=0.8)
        .encode(
            alt.X("support:Q")
            .scale(type="log" if is_wide else "linear", zero=False, nice=False, padding=12)
            .axis(format=".3~%", tickCount=6),
            alt.Y("confidence:Q").scale(zero=False, nice=False, padding=12).axis(format="%"),
            alt.Color("lift:Q").scale(scheme="viridis", reverse=True),
            tooltip=["rule:N", *(alt.Tooltip(f"{name}:Q", format=".3") for name in measures)],
        )
        .properties(
            width=WIDTH,
            height=HEIGHT,
            title=title("Rules by support, confidence and lift", len(rows), len(patterns)),
        )
    )


def roc_space(patterns: Patterns, info: Info) -> Any:
    rows = best_of(patterns, MOST_POINTS).to_pylist()
    rates = np.array([[row["fpr"], row["tpr"]] for row in rows])
    on_hull, _ = upper_hull(*(rates.T * _PARTS).round().astype(np.int64), _PARTS, _PARTS)  # type: ignore[call-arg]
    x = alt.X("fpr:Q").title("share of the other rows covered").scale(domain=[0, 1]).axis(format="%")
    y = alt.Y("tpr:Q").title("share of the positives covered").scale(domain=[0, 1]).axis(format="%")

    def line(points: list[list[float]], **style: Any) -> Any:
        corners = (
            {"fpr": fpr, "tpr": tpr, "place": place}
            for place, (fpr, tpr) in enumerate(sorted([[0.0, 0.0], *points, [1.0, 1.0]]))
        )
        return chart_of(corners).mark_line(**style).encode(x, y, order="place:Q")

    records = [
        {name: row[name] for name in ("rank", "fpr", "tpr")} | {"subgroup": label(conjunction(row), 200, 1)}
        for row in rows
    ]
    dots = chart_of(records).mark_circle(size=70, color=BLUE).encode(x, y, tooltip=["rank:Q", "subgroup:N"])
    numbers = (
        chart_of(_apart(records[:MOST_NUMBERED]))
        .mark_text(dx=7, dy=8, align="left", fontSize=12)
        .encode(x, y, text="rank:Q")
    )
    layers = (
        line([], color=GREY, strokeDash=[4, 4]) + line(rates[on_hull].tolist(), color=RED) + dots + numbers
    )
    heading = title(
        f"{described(info, patterns)}: ROC space",
        len(rows),
        len(patterns),
        "Numbers are ranks. The red line is the convex hull.",
    )
    return layers.properties(width=HEIGHT + 40, height=HEIGHT + 40, title=heading)


def trajectory(patterns: Patterns, info: Info) -> Any:
    ranks = patterns.column("rank").to_pylist()
    points = [each for each in info.details["trajectory"] if each["box"] in ranks]
    base = chart_of(
        each | {"conditions": label(", ".join(each["conditions"]), 200, 1)} for each in points
    ).encode(
        alt.X("support:Q")
        .scale(type="log", nice=False, padding=12)
        .axis(format=".2~%", values=[0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1]),
        alt.Color("box:N"),
    )
    mean = alt.Y("mean:Q").scale(zero=False).title("mean")
    layers = base.mark_line(point={"size": 20}).encode(
        mean, order="step:Q", tooltip=["step:Q", "count:Q", "mean:Q", "conditions:N"]
    )
    layers += base.transform_filter("datum.chosen").mark_point(size=220, strokeWidth=2).encode(mean)
    detail = "Peeling goes from right to left. A ring is the point chosen."
    if "holdout_mean" in points[0]:
        layers += base.mark_line(strokeDash=[4, 3]).encode(y="holdout_mean:Q", order="step:Q")
        detail += " Dashes are the held-out rows."
    return layers.properties(
        width=WIDTH, height=HEIGHT, title=title(f"{described(info, patterns)}: the trajectory", 0, 0, detail)
    )


def _apart(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The points whose numbers would not be printed over a better one's."""
    kept: list[dict[str, Any]] = []
    for each in records:
        if all(math.dist((each["fpr"], each["tpr"]), (other["fpr"], other["tpr"])) > 0.04 for other in kept):
            kept.append(each)
    return kept
