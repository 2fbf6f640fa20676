"""Pictures with a row for each of the best patterns."""

from typing import Any

import altair as alt

from sqlmine.applying.patterns import Patterns
from sqlmine.results.info import Info
from sqlmine.results.plots.labels import BLUE, GREY, RED, chart_of, label, title
from sqlmine.results.sentences import conjunction, described, side
from sqlmine.results.summary import best_of

MOST_ROWS, MOST_GROUPS = 15, 10


def itemset_supports(patterns: Patterns, info: Info) -> Any:
    rows = _best(patterns)
    bars = chart_of({"name": row["name"], "support": row["support"]} for row in rows).mark_bar(
        color=BLUE, height=16
    )
    drawn = bars.encode(alt.X("support:Q").axis(format="%").title("share of the transactions"), _names(rows))
    return _finished(drawn, "The most frequent itemsets", rows, patterns)


def group_supports(patterns: Patterns, info: Info) -> Any:
    rows = _best(patterns)
    points = chart_of(
        {"name": row["name"], "group": label(group, 30, 1), "support": share}
        for row in rows
        for group, share in row["supports"]
    ).encode(_names(rows))
    spans = points.mark_rule(color="#bbb", strokeWidth=2).encode(x="min(support):Q", x2="max(support):Q")
    dots = points.mark_point(filled=True, size=110, opacity=0.9).encode(
        alt.X("support:Q").axis(format="%").title("share of the group"),
        alt.Color("group:N").scale(
            scheme="tableau10" if len(rows[0]["supports"]) <= MOST_GROUPS else "tableau20"
        ),
        tooltip=["group:N", alt.Tooltip("support:Q", format=".1%")],
    )
    return _finished(
        spans + dots, f"How the groups of {info.options.get('group_by', 'rows')} differ", rows, patterns
    )


def means(patterns: Patterns, info: Info) -> Any:
    rows = _best(patterns)
    fields = ("name", "mean", "overall_mean", "count")
    base, is_rate = (
        chart_of({name: row[name] for name in fields} for row in rows),
        not patterns.has("std") and patterns.has("positives"),
    )
    axis = (
        alt.X("mean:Q")
        .title("rate" if is_rate else "mean")
        .axis(format="%" if is_rate else ",~r")
        .scale(zero=is_rate, padding=0 if is_rate else 20)
    )
    stems = base.mark_rule(color="#bbb", strokeWidth=2).encode(axis, _names(rows), x2="overall_mean:Q")
    overall = base.mark_tick(color="#333", size=24, thickness=2).encode(_names(rows), x="overall_mean:Q")
    dots = base.mark_circle(color=BLUE, opacity=0.9).encode(
        axis,
        _names(rows),
        alt.Size("count:Q").title("rows").scale(range=[40, 400]),
        tooltip=["mean:Q", "count:Q"],
    )
    return _finished(
        stems + overall + dots,
        described(info, patterns),
        rows,
        patterns,
        "The black marks are those of all the rows.",
    )


def changes(patterns: Patterns, info: Info) -> Any:
    rows, measure = _best(patterns), info.options.get("measure", "unexpected_change")
    bars = chart_of({"name": row["name"], "amount": row[measure]} for row in rows).mark_bar(height=16)
    drawn = bars.encode(
        alt.X("amount:Q").title(measure.replace("_", " ")),
        _names(rows),
        color=alt.condition("datum.amount < 0", alt.value(RED), alt.value(BLUE)),
    )
    return _finished(
        drawn, f"Where the total of {info.options.get('metric', 'the metric')} moved", rows, patterns
    )


def fired(patterns: Patterns, info: Info) -> Any:
    rows = _best(patterns)
    parts = chart_of(
        {"name": row["name"], "verdict": verdict, "rows": size}
        for row in rows
        for verdict, size in (("right", row["fired"] - row["errors"]), ("wrong", row["errors"]))
    )
    drawn = parts.mark_bar(height=16).encode(
        alt.X("rows:Q").title("rows that the rule decides"),
        _names(rows),
        alt.Color("verdict:N").title(None).scale(range=[BLUE, RED]),
    )
    return _finished(
        drawn, f"Rules for {info.options.get('target', 'the class')}, in firing order", rows, patterns
    )


def _best(patterns: Patterns) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = best_of(patterns, MOST_ROWS).to_pylist()
    for place, row in enumerate(rows, 1):
        text = side(row, "itemset") if patterns.verb == "itemsets" else conjunction(row) or "otherwise"
        row["name"] = label(
            f"{row.get('rank', place)}. {text}" + (f" → {row['prediction']}" if "prediction" in row else "")
        )
    return rows


def _names(rows: list[dict[str, Any]]) -> Any:
    lines = max(row["name"].count("\n") for row in rows) + 1
    # A label of several lines hangs down from its first.
    offset = alt.ExprRef("-7 * (length(split(datum.value, '\\n')) - 1)") if lines > 1 else 0
    axis = alt.Axis(
        labelExpr="split(datum.value, '\\n')",
        labelLimit=0,
        labelOffset=offset,
        labelLineHeight=14,
        ticks=False,
        domainColor=GREY,
        labelPadding=8,
    )
    return alt.Y("name:N", axis=axis).title(None).sort([row["name"] for row in rows])


def _finished(
    drawn: Any, heading: str, rows: list[dict[str, Any]], patterns: Patterns, detail: str = ""
) -> Any:
    step = 14 * max(row["name"].count("\n") for row in rows) + 26
    return drawn.properties(
        width=380, height=alt.Step(step), title=title(heading, len(rows), len(patterns), detail)
    )
