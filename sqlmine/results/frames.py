"""Results in the layout of mlxtend's data frames."""

from typing import TYPE_CHECKING

from sqlmine.applying.patterns import RULE_VERBS, Patterns
from sqlmine.measures.interest import MEASURES, RuleCounts
from sqlmine.support.arrays import to_numpy
from sqlmine.support.errors import Error

if TYPE_CHECKING:
    import pandas as pd

_RULE_MEASURES = {
    **{
        name: name.replace(" ", "_")
        for name in ("antecedent support", "consequent support", "support", "confidence", "lift")
    },
    "representativity": None,
    "leverage": "leverage",
    "conviction": "conviction",
    "zhangs_metric": "zhang",
    **{name: name for name in ("jaccard", "certainty", "kulczynski")},
}


def mlxtend_frame(patterns: Patterns) -> "pd.DataFrame":
    import pandas as pd
    import pyarrow.compute as pc

    def sets(name: str) -> list[frozenset[object]]:
        return list(map(frozenset, patterns.lists(name).to_pylist()))

    patterns.require("to_mlxtend", ("itemsets", *RULE_VERBS), "`df` gives any result as a data frame.")
    if patterns.verb == "itemsets":
        return pd.DataFrame({"support": to_numpy(patterns.column("support")), "itemsets": sets("itemset")})
    if any(
        patterns.has(name) and len(pc.list_flatten(patterns.rows[name]))
        for name in ("antecedent_absent", "consequent_absent")
    ):
        raise Error("to_mlxtend: mlxtend's layout has no absent items. Filter out the rules that have any.")
    both, left, right = (
        to_numpy(patterns.column(name)) for name in ("count", "antecedent_count", "consequent_count")
    )
    total = round(both[0] / patterns.column("support")[0].as_py()) if len(both) else 1
    counts = RuleCounts.of(both, left, right, total)
    measures = {name: MEASURES[own](counts) if own else 1.0 for name, own in _RULE_MEASURES.items()}
    return pd.DataFrame({"antecedents": sets("antecedent"), "consequents": sets("consequent"), **measures})
