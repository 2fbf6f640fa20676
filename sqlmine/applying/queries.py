"""The queries of `match`, `recommend` and `predict`. Python and the SQL functions fill them in differently."""

from collections.abc import Sequence

from sqlmine.applying.matching import PLACE_BITS
from sqlmine.applying.patterns import ITEM_COLUMNS
from sqlmine.engines.trees import Tree, sql

# The columns of a pattern that each use shows, if it has them.
SHOWN = {
    "match": (
        "rank",
        "conditions",
        "prediction",
        *ITEM_COLUMNS,
        *(f"{name}_labels" for name in ITEM_COLUMNS),
    ),
    "recommend": ("antecedent", "antecedent_absent", "antecedent_labels", "consequent_labels"),
    "predict": (),
}
# A column of the source that has one of these names is renamed.
TAKEN = {
    "match": SHOWN["match"],
    "recommend": ("item", "confidence", "lift", "rank", *SHOWN["recommend"]),
    "predict": ("prediction", "score"),
}


def renamed(name: str) -> str:
    return f"source_{name}"


def unnested(transactions: Tree, matches: Tree) -> Tree:
    """A row for each element of a transaction's list of matches."""
    return sql(
        """SELECT *, unnest(sqlmine_matches) AS sqlmine_match, unnest(range(1, len(sqlmine_matches) + 1)) AS sqlmine_place
           FROM (SELECT *, $matches AS sqlmine_matches FROM $transactions)""",
        transactions=transactions,
        matches=matches,
    )


def with_patterns(
    use: str, matches: Tree, patterns: Tree, kept: Sequence[Tree], shown: Sequence[Tree]
) -> Tree:
    """The columns `kept` of the matches `t`, beside those `shown` of their numbered patterns `p`."""
    if use == "recommend":
        item = sql(
            "list_extract(p.consequent, CAST(t.sqlmine_match % $size + 1 AS INTEGER)) AS item",
            size=1 << PLACE_BITS,
        )
        shown = [
            item,
            sql("p.confidence"),
            sql("p.lift"),
            *shown,
            sql('CAST(t.sqlmine_place AS BIGINT) AS "rank"'),
        ]
    return sql(
        """SELECT $columns FROM $matches AS t JOIN $patterns AS p ON p.sqlmine_number = (t.sqlmine_match >> $bits)
           ORDER BY t.sqlmine_row ASC, t.sqlmine_place ASC""",
        columns=[*kept, *shown],
        matches=matches,
        patterns=patterns,
        bits=PLACE_BITS,
    )
