"""The `drivers` verb."""

from typing import Annotated, Any, Literal, Unpack

import numpy as np

from sqlmine.counting.counter import Counter
from sqlmine.data.amounts import apart_in_range
from sqlmine.engines.trees import Tree
from sqlmine.jobs import checks
from sqlmine.jobs import options as o
from sqlmine.jobs.changes import CONTROL, TEST, change_columns, label_for_change
from sqlmine.jobs.columns import Columns, ColumnType, Schema
from sqlmine.jobs.job import Job
from sqlmine.measures.qualities import TOTAL
from sqlmine.measures.targets import ChangeTarget, Direction
from sqlmine.miners.best import Ranked
from sqlmine.miners.covering import Covering
from sqlmine.miners.judge import Judge
from sqlmine.miners.space import Space, condition_space
from sqlmine.miners.subgroups import Finder, subgroup_tally, whole_tally
from sqlmine.support.arrays import Array, Flags, Floats
from sqlmine.support.errors import Error, listing
from sqlmine.verbs.conjunctions import check_k, condition_columns, condition_schema, longest, search_all_items
from sqlmine.verbs.verb import verb

# With fewer transactions, nothing is said about chance.
_ENOUGH_FOR_CHANCE = 100


def _schema(options: dict[str, Any]) -> Schema:
    amounts = ["control", "test", "change", "share_of_change", "unexpected_change"]
    return condition_schema(options, {"count": ColumnType.WHOLE} | dict.fromkeys(amounts, ColumnType.REAL))


@verb(_schema)
def drivers(
    job: Job,
    *,
    metric: o.Metric,
    group_by: o.GroupBy,
    control: o.Control = None,
    test: o.Test = None,
    k: o.K = 20,
    max_len: o.MaxLen = 3,
    measure: Annotated[
        Literal["unexpected_change", "change"],
        checks.choice("The change beyond the overall growth, or all of it.", ["unexpected_change", "change"]),
    ] = "unexpected_change",
    direction: Annotated[Direction | None, o.DIRECTION] = None,
    min_support: o.MinSupport = None,
    min_count: o.MinCount = None,
    **common: Unpack[o.Common],
) -> Columns:
    """Find why a total moved between two groups: the segments that changed most, beyond the overall growth."""
    check_k(job, k)
    threshold = o.threshold(min_support, min_count, None)
    is_test = label_for_change(job, control, test)

    def find(counter: Counter) -> tuple[Space, Array, Ranked, list[str]]:
        space, allowed = condition_space(counter, False, "productive", False)
        tally, depth = subgroup_tally(space), longest(max_len, space.groups)
        totals = whole_tally(tally)
        before, after = (_sums(group, totals)[0] for group in (CONTROL, TEST))
        if not before and measure == "unexpected_change":
            raise Error(
                "metric: the control group's total is 0, so there is no growth to expect. Use measure='change'."
            )
        growth = after / before if measure == "unexpected_change" else 1
        target = ChangeTarget(TEST - growth * CONTROL, direction or ("low" if after < before else "high"))
        giveaways, notes = _giveaways(job, space, is_test)
        judge = Judge("productive", target, tally, 0, np.zeros(depth + 1))
        sizes = threshold.for_total(counter.total), counter.total - 1
        finder = Finder(
            space, judge, TOTAL.quality(target, sizes[0]), depth, sizes, float(np.finfo(float).tiny)
        )
        covering = Covering(space, target, totals, allowed & ~giveaways, weights=(1,))
        ranked = covering.choose(finder.top, k)
        job.details["patterns_visited"] = finder.visited
        if measure == "unexpected_change":
            notes += _notes_on_chance(target, ranked, totals, finder.visited)
        return space, totals, ranked, notes

    space, totals, ranked, notes = search_all_items(job, find)
    before, after = (float(_sums(group, totals)[0]) for group in (CONTROL, TEST))
    job.details |= {"control_total": before, "test_total": after}
    groups = job.options["control"], job.options["test"]
    for note in [f"The total went from {before:,.6g} in {groups[0]} to {after:,.6g} in {groups[1]}.", *notes]:
        job.note(note)
    if not len(ranked):
        even = "the change is even across all segments."
        job.note_nothing(even if measure == "unexpected_change" else "no segment moved in this direction.")
    own = np.column_stack([_sums(group, ranked.tallies.T) for group in (CONTROL, TEST)])
    return {
        **condition_columns(job, space, ranked.sets),
        **change_columns(own, np.array([[before, after]])),
        "count": ranked.tallies[:, : len(TEST)].sum(axis=1).astype(np.int64),
    }


def _sums(group: Floats, tallies: Array) -> Floats:
    return ChangeTarget(group).total(tallies)


def _giveaways(job: Job, space: Space, is_test: Tree) -> tuple[Flags, list[str]]:
    """The conditions on columns from which a row's group can be read, and a note that names those."""
    attributes = job.dataset.vocabulary.attributes
    if not attributes:
        return np.zeros(len(space), bool), []
    in_control, in_test = np.split(space.count(np.arange(len(space))[:, None]), 2)
    is_mixed = in_control.any(axis=0) & in_test.any(axis=0) & (space.first == space.last)
    tells = np.bincount(space.groups, is_mixed, len(attributes)) == 0
    tells |= np.array(apart_in_range(job.engine, job.source, attributes, is_test))
    names = [each.field.column.name for each, does in zip(attributes, tells, strict=True) if does]
    return tells[space.groups], [f"Left out because they give the group away: {listing(names)}."] * bool(
        names
    )


def _notes_on_chance(target: ChangeTarget, ranked: Ranked, totals: Array, tried: int) -> list[str]:
    """Says which segments are within the noise of sums of that many values, over that many segments."""
    if not len(ranked) or target.size(totals)[0] < _ENOUGH_FOR_CHANCE:
        return []
    inside, whole = (target.factors**2 @ target.squares(each) for each in (ranked.tallies.T, totals))
    deviations = np.sqrt(inside * np.maximum(1 - inside / whole, 1e-9))
    stands_out = ranked.scores > deviations * np.sqrt(2 * np.log(20 * tried))
    if not stands_out.any():
        return [
            "The change looks even across segments: chance alone would give differences as large as these."
        ]
    ranks = listing((np.flatnonzero(stands_out) + 1).tolist(), 20)
    return (
        [] if stands_out.all() else [f"Ranks that stand out from chance: {ranks}. The others may be noise."]
    )
