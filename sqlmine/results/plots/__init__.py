"""The pictures of a result, as Altair charts. Importing this needs the extra `plot`."""

from collections.abc import Callable
from typing import Any

from sqlmine.applying.patterns import RULE_VERBS, Patterns
from sqlmine.results.info import Info
from sqlmine.results.plots import bars, network, outline, planes
from sqlmine.support.errors import Error, listing

Painter = Callable[[Patterns, Info], Any]


def painters(patterns: Patterns, info: Info) -> dict[str, Painter]:
    """The kinds of picture that suit a result, the usual one first."""
    if patterns.verb in RULE_VERBS:
        return {"scatter": planes.rule_scatter, "network": network.item_network}
    if patterns.verb == "subgroups":
        return ({"roc": planes.roc_space} if patterns.has("tpr") else {}) | {"means": bars.means}
    if patterns.verb == "boxes":
        return ({"trajectory": planes.trajectory} if info.details.get("trajectory") else {}) | {
            "means": bars.means
        }
    only: dict[str, dict[str, Painter]] = {
        "itemsets": {"supports": bars.itemset_supports},
        "contrasts": {"supports": bars.group_supports},
        "drivers": {"changes": bars.changes},
        "class_rules": {"rules": bars.fired},
        "tree": {"tree": outline.tree},
    }
    return only[patterns.verb]


def chart(patterns: Patterns, info: Info, kind: str | None) -> Any:
    kinds = painters(patterns, info)
    if kind is not None and kind not in kinds:
        raise Error(
            f"plot: this result of {patterns.verb} has no picture {kind!r}. Choose from {listing(kinds)}."
        )
    if not len(patterns):
        raise Error("plot: the result has no rows to draw.")
    drawn = kinds[kind or next(iter(kinds))](patterns, info)
    fonts = {"labelFontSize": 12, "titleFontSize": 12}
    return (
        drawn.configure_view(stroke=None)
        .configure_axis(gridColor="#eee", **fonts)
        .configure_legend(**fonts)
        .configure_title(anchor="start", fontSize=15)
    )
