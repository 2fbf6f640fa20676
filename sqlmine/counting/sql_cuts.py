"""Chooses cuts with window functions, so that only the chosen ones leave the engine."""

from sqlmine.counting.regions import SLACK, Criterion, SideRule
from sqlmine.engines.trees import Tree, column, double, fold, named, sql

# The tallies on a cut's left, and those of all the known rows.
WINDOWS = {
    "l": "sum($sum) OVER (PARTITION BY asked ORDER BY x ASC ROWS UNBOUNDED PRECEDING)",
    "k": "sum($sum) OVER (PARTITION BY asked)",
}

_BEST = """
    WITH sides AS (SELECT asked, amount, x, lead(x) OVER (PARTITION BY asked ORDER BY x ASC) AS above, $running FROM $cells),
    scores AS (SELECT *, CASE WHEN above IS NOT NULL AND least(l0, k0 - l0) >= $side THEN $score END AS score FROM sides),
    compared AS (
        SELECT *, count(score) OVER (PARTITION BY asked) AS tried,
               CASE WHEN score >= max(score) OVER (PARTITION BY asked) - $slack * $scale THEN 0 ELSE 1 END AS is_worse
        FROM scores),
    ranked AS (SELECT *, row_number() OVER (PARTITION BY asked ORDER BY is_worse ASC, x ASC) AS place FROM compared)
    SELECT asked, tried, x, coalesce(above, x) AS above, $tallies FROM ranked WHERE place = 1"""


def best_cuts(cells: Tree, width: int, is_numeric: bool, criterion: Criterion, sides: SideRule) -> Tree:
    """A query for one cut for each `asked`, given its `amount`, and the tally `t0`, `t1` and so on of each value `x`."""
    side = sql(
        "greatest($least, least($cap, $share * k0)) - $slack * k0",
        least=double(sides.least),
        cap=double(sides.cap),
        share=double(sides.share),
        slack=double(SLACK),
    )
    running = {
        f"{prefix}{at}": sql(window, sum=column(f"t{at}"))
        for prefix, window in WINDOWS.items()
        for at in range(width)
    }
    return sql(
        _BEST,
        cells=cells,
        running=list(map(named, running.values(), running)),
        tallies=list(map(column, running)),
        side=side,
        score=_score(criterion, 2 if is_numeric else width),
        slack=double(SLACK),
        scale=column("k2" if is_numeric and criterion == "squares" else "k0"),
    )


def _score(criterion: Criterion, scored: int) -> Tree:
    """How good a cut is, from the tallies on its left (`l`) and of all the known rows (`k`)."""
    if criterion == "amount":
        return sql("-abs(CASE WHEN amount >= 0 THEN l0 - amount ELSE k0 - l0 + amount END)")
    lefts = [column(f"l{at}") for at in range(scored)]
    rights = [sql("$known - $left", known=column(f"k{at}"), left=left) for at, left in enumerate(lefts)]
    if criterion == "squares":
        terms = [
            sql("$own * $own / $size", own=own, size=side[0]) for side in (lefts, rights) for own in side[1:]
        ]
    else:
        terms = [
            sql(
                "$sign * $own * ln(greatest($own, $tiny))", sign=1 if at else -1, own=own, tiny=double(1e-300)
            )
            for side in (lefts, rights)
            for at, own in enumerate(side)
        ]
    return fold("$a + $b", terms)
