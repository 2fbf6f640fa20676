"""A tree from left to right, with a row for each leaf."""

from typing import Any

import altair as alt

from sqlmine.applying.leaves import Node, tree_of
from sqlmine.applying.patterns import Patterns
from sqlmine.results.info import Info
from sqlmine.results.plots.labels import chart_of, label, title
from sqlmine.results.summary import verdict

MOST_NODES, MOST_LEVELS, MOST_BRANCHES = 45, 5, 20
LEVEL_WIDTH, ROW_HEIGHT = 190, 36
# A browser's font may be wider than the one that the labels were measured in.
PADDING = {"left": 5, "top": 5, "bottom": 5, "right": 70}


def tree(patterns: Patterns, info: Info) -> Any:
    root = tree_of(patterns)
    last = min(root.depth_for(MOST_NODES), MOST_LEVELS)
    lines: list[dict[str, Any]] = []
    ends: list[dict[str, Any]] = []

    def place(node: Node, depth: int) -> float:
        """Lay out a subtree, and return the row of its root."""
        if not node.children or depth == last:
            more = f", {node.leaves:,} leaves" * bool(node.children)
            predicted = label(node.prediction, 30, 1) if isinstance(node.prediction, str) else node.prediction
            ends.append(
                {
                    "x": depth,
                    "y": len(ends),
                    "text": label(verdict(node) + more, 60, 1),
                    "prediction": predicted,
                }
            )
            return len(ends) - 1
        heaviest = sorted(node.children, key=lambda text: -node.children[text].weight)[:MOST_BRANCHES]
        rows = {text: place(child, depth + 1) for text, child in node.children.items() if text in heaviest}
        for text, row in rows.items():
            lines.append({"x": depth, "x2": depth + 1, "y": row, "y2": row, "text": label(text, 30, 2)})
        top, bottom = min(rows.values()), max(rows.values())
        lines.append({"x": depth, "x2": depth, "y": top, "y2": bottom, "text": ""})
        return (top + bottom) / 2

    place(root, 0)
    x = alt.X("x:Q").axis(None).scale(domain=[0, last])
    y = alt.Y("y:Q").axis(None).scale(domain=[len(ends) - 0.5, -0.9], nice=False)
    is_numeric = not isinstance(root.prediction, str)
    colour = (
        alt.Color("prediction:Q").scale(scheme="viridis", reverse=True)
        if is_numeric
        else alt.Color("prediction:N")
    )
    layers = [
        chart_of(lines).mark_rule(color="#999").encode(x, y, x2="x2:Q", y2="y2:Q"),
        *(
            chart_of(each for each in lines if each["text"].count("\n") == more)
            .mark_text(
                align="left",
                baseline="bottom",
                dx=5,
                dy=-2 - 13 * more,
                lineBreak="\n",
                lineHeight=13,
                fontSize=12,
            )
            .encode(x, y, text="text:N")
            for more in (0, 1)
        ),
        chart_of(ends).mark_circle(size=150, opacity=1).encode(x, y, colour.legend(orient="bottom")),
        chart_of(ends).mark_text(align="left", dx=11, fontSize=12).encode(x, y, text="text:N"),
    ]
    detail = f"The top of a tree of {root.leaves:,} leaves." * (len(ends) < root.leaves)
    heading = title(f"A tree for {info.options.get('target', 'the target')}", 0, 0, detail)
    return alt.layer(*layers).properties(
        width=LEVEL_WIDTH * last, height=ROW_HEIGHT * (len(ends) + 0.5), title=heading, padding=PADDING
    )
