"""The `drivers` verb."""

from functools import partial
from typing import Annotated, Any, Literal, Unpack

import numpy as np

from sqlmine.counting.counter import Counter
from sqlmine.data.amounts import apart_in_range, check_finite, summed_per_basket
from sqlmine.data.outcomes import Outcome, find_outcome, is_among, named_values
from sqlmine.engines.trees import Tree, sql
from sqlmine.measures.qualities import TOTAL
from sqlmine.measures.targets import ChangeTarget, Direction
from sqlmine.miners.best import Best, Ranked
from sqlmine.miners.covering import Covering
from sqlmine.miners.judge import Judge
from sqlmine.miners.space import Space, condition_space
from sqlmine.miners.subgroups import SubgroupSearch, subgroup_tally, whole_tally
from sqlmine.results.columns import Columns, ColumnType, Schema
from sqlmine.results.patterns import without_nan
from sqlmine.support.arrays import Array, Flags, Floats
from sqlmine.support.errors import Error, listing
from sqlmine.verbs import checks
from sqlmine.verbs import options as o
from sqlmine.verbs.conjunctions import check_k, condition_columns, condition_schema, longest, search_all_items
from sqlmine.verbs.job import Job
from sqlmine.verbs.verb import verb

# The classes are the control group's negative and other values, and then the test group's.
_CONTROL, _TEST = np.array([-1.0, 1, 0, 0]), np.array([0.0, 0, -1, 1])
# With fewer transactions, nothing is said about chance.
_ENOUGH_FOR_CHANCE = 100


def _schema(options: dict[str, Any]) -> Schema:
    amounts = ["control", "test", "change", "share_of_change", "unexpected_change"]
    return condition_schema(options, {"count": ColumnType.WHOLE} | dict.fromkeys(amounts, ColumnType.REAL))


@verb(_schema)
def drivers(
    job: Job,
    *,
    metric: Annotated[str, checks.text("The column or SQL expression to add up. Use 1 to count rows.")],
    group_by: o.GroupBy,
    control: Annotated[
        Any, checks.value("The group to compare against. Of two, by default the lower.")
    ] = None,
    test: Annotated[Any, checks.value("The group whose total moved. Of two, by default the higher.")] = None,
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
    is_test = _label(job, control, test)

    def find(counter: Counter) -> tuple[Space, Array, Ranked, list[str]]:
        space, allowed = condition_space(counter, False, "productive", False)
        tally, depth = subgroup_tally(space), longest(max_len, space.groups)
        totals = whole_tally(tally)
        before, after = (_sums(group, totals)[0] for group in (_CONTROL, _TEST))
        if not before and measure == "unexpected_change":
            raise Error(
                "metric: the control group's total is 0, so there is no growth to expect. Use measure='change'."
            )
        growth = after / before if measure == "unexpected_change" else 1
        target = ChangeTarget(_TEST - growth * _CONTROL, direction or ("low" if after < before else "high"))
        giveaways, notes = _giveaways(job, space, is_test)
        judge = Judge("productive", target, tally, 0, np.zeros(depth + 1))
        sizes = threshold.for_total(counter.total), counter.total - 1
        job.details["patterns_visited"] = 0

        def top(size: int, usable: Flags) -> Ranked:
            best = Best(size, depth, totals[:, :0], least_score=np.finfo(float).tiny)
            finder = SubgroupSearch(space, judge, TOTAL.quality(target, sizes[0]), best, depth, sizes, usable)
            ranked = finder.exact()
            job.details["patterns_visited"] += finder.visited
            return ranked

        ranked = Covering(
            space, partial(target.effect, totals=totals), allowed & ~giveaways, weights=(1,)
        ).choose(top, k)
        if measure == "unexpected_change":
            notes += _notes_on_chance(target, ranked, totals, job.details["patterns_visited"])
        return space, totals, ranked, notes

    space, totals, ranked, notes = search_all_items(job, find)
    before, after = (float(_sums(group, totals)[0]) for group in (_CONTROL, _TEST))
    job.details |= {"control_total": before, "test_total": after}
    groups = job.options["control"], job.options["test"]
    for note in [f"The total went from {before:,.6g} in {groups[0]} to {after:,.6g} in {groups[1]}.", *notes]:
        job.note(note)
    if not len(ranked):
        even = "the change is even across all segments."
        job.note_nothing(even if measure == "unexpected_change" else "no segment moved in this direction.")
    own_before, own_after = (_sums(group, ranked.tallies.T) for group in (_CONTROL, _TEST))
    return condition_columns(job, space, ranked.sets) | {
        "count": ranked.tallies[:, : len(_TEST)].sum(axis=1).astype(np.int64),
        "control": own_before,
        "test": own_after,
        "change": own_after - own_before,
        "share_of_change": without_nan((own_after - own_before) / (after - before or np.nan)),
        "unexpected_change": without_nan(own_after - own_before * after / (before or np.nan)),
    }


def _sums(group: Floats, tallies: Array) -> Floats:
    return ChangeTarget(group).total(tallies)


def _label(job: Job, control: str | None, test: str | None) -> Tree:
    """Put each row in a class by its group and its sign. Returns a test for being in the test group."""
    groups = job.outcome("group_by")
    job.options["control"], job.options["test"] = control, test = _two_groups(job, groups, control, test)
    job.keep_only(groups, [control, test])
    metric = find_outcome(job.engine, job.source, job.options["metric"], "metric", as_number=True)
    if not metric.is_numeric and metric.type != "BOOLEAN":
        raise Error(f"metric: {metric.text!r} must be a number, but its type is {metric.type}.")
    amount = sql("coalesce($amount, 0)", amount=check_finite(job.engine, job.source, metric))
    if job.keys:
        job.source, amount = summed_per_basket(job.engine, job.source, job.keys, amount)
    is_test = is_among(groups, [test])
    label = sql(
        "2 * CAST($is_test AS INTEGER) + CAST($amount >= 0 AS INTEGER)", is_test=is_test, amount=amount
    )
    job.label([groups, metric], label, len(_TEST), sql("abs($amount)", amount=amount))
    return is_test


def _two_groups(job: Job, groups: Outcome, control: str | None, test: str | None) -> tuple[str, str]:
    given = {"control": control, "test": test}
    found = {
        option: named_values(job.engine, job.source, groups, [name], option)[0]
        for option, name in given.items()
        if name is not None
    }
    if len(found) < 2:
        values = list(groups.rows_of)
        if len(values) != 2:
            has = f"the values {listing(values)}" if values else "no values"
            raise Error(
                f"group_by: {groups.text!r} has {has}. Name two different ones in `control` and `test`."
            )
        others = (each for each in values if each not in found.values())
        found = {option: found[option] if option in found else next(others) for option in given}
    if found["control"] == found["test"]:
        raise Error(f"control and test are both {found['test']!r}. They must be different groups.")
    return found["control"], found["test"]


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
