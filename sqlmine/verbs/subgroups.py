"""The `subgroups` verb."""

import math
from collections.abc import Callable, Collection
from functools import partial
from typing import Annotated, Any, Literal, Unpack

import numpy as np

from sqlmine.counting.counter import Counter
from sqlmine.jobs import checks
from sqlmine.jobs import options as o
from sqlmine.jobs.columns import Columns, ColumnType, Schema
from sqlmine.jobs.job import Job
from sqlmine.jobs.spelling import by_group, spelled, without_nan
from sqlmine.jobs.targets import Labels, label_for_subgroups
from sqlmine.measures.custom import Cover, Measure, cover_of
from sqlmine.measures.qualities import BINARY_MEASURES, CLASS_MEASURES, NUMERIC_MEASURES
from sqlmine.measures.roc import upper_hull
from sqlmine.measures.significance import search_space
from sqlmine.measures.targets import BinaryTarget, ClassTarget, Direction, NumericTarget, Quality, Target
from sqlmine.miners.covering import Covering
from sqlmine.miners.space import Space, condition_space
from sqlmine.miners.subgroups import Finder, subgroup_tally, whole_tally
from sqlmine.support.arrays import Array, Floats
from sqlmine.support.errors import Error, listing
from sqlmine.verbs.conjunctions import (
    P_COLUMNS,
    Tested,
    check_k,
    condition_columns,
    condition_schema,
    longest,
    make_judge,
    search_all_items,
    tested,
)
from sqlmine.verbs.verb import verb

_MEASURES: dict[str, Collection[str]] = {
    "binary": BINARY_MEASURES,
    "classes": CLASS_MEASURES,
    "numeric": NUMERIC_MEASURES,
}
_NAMED = checks.choice(
    "What to rank by. By default wracc, chi2 or z, as the target is binary, classes or numeric.",
    {name: None for table in (BINARY_MEASURES, NUMERIC_MEASURES) for name in table},
)

# The columns that only some kinds of target fill.
_OPTIONAL = {
    "positives": ColumnType.WHOLE,
    "tpr": ColumnType.REAL,
    "fpr": ColumnType.REAL,
    "on_hull": ColumnType.FLAG,
    "std": ColumnType.REAL,
    "counts": ColumnType.WHOLE_BY_GROUP,
    "highest_class": ColumnType.TEXT,
    "overall_mean": ColumnType.REAL,
}


def _schema(options: dict[str, Any]) -> Schema:
    own = {"quality": ColumnType.REAL, "count": ColumnType.WHOLE} | dict.fromkeys(
        ["support", "mean", "lift"], ColumnType.REAL
    )
    return condition_schema(options, own | P_COLUMNS | _OPTIONAL)


def _checked_measure(name: str, given: Any) -> Any:
    return (
        given
        if isinstance(given, Measure)
        else Measure(given)
        if callable(given)
        else _NAMED.check(name, given)
    )


@verb(_schema)
def subgroups(
    job: Job,
    *,
    target: o.TargetColumn,
    value: o.Value = None,
    k: o.K = 20,
    measure: Annotated[
        str | Measure | Callable[[Cover, Cover], Floats] | None,
        checks.Option(_NAMED.help, _checked_measure, metavar="NAME"),
    ] = None,
    max_len: o.MaxLen = 3,
    direction: Annotated[Direction, o.DIRECTION] = "high",
    min_support: o.MinSupport = None,
    min_count: o.MinCount = None,
    max_support: Annotated[
        float | None, checks.share("The greatest share of the transactions in a subgroup.")
    ] = None,
    min_quality: Annotated[float | None, checks.number("The least quality of a subgroup.")] = None,
    keep: o.Keep = "significant",
    diverse: Annotated[
        bool, checks.flag("Choose subgroups that cover different rows, by weighted covering.")
    ] = True,
    search: Annotated[
        Literal["exact", "beam"], checks.choice("Branch and bound, or a beam.", ["exact", "beam"])
    ] = "exact",
    beam_width: Annotated[
        int, checks.whole("How many patterns of each length a beam grows.", most=100_000)
    ] = 100,
    negation: o.Negation = False,
    alpha: o.Alpha = 0.05,
    correction: o.Correction = "layered",
    holdout: o.Holdout = None,
    seed: o.Seed = 0,
    **common: Unpack[o.Common],
) -> Columns:
    """Find where a target is unusual: the k best subgroups. By default only significant and different ones."""
    check_k(job, k)
    threshold = o.threshold(min_support, min_count, None)
    labels = label_for_subgroups(job, value)
    _check_fit(labels, measure, direction)

    def find(counter: Counter) -> tuple[Space, Target, Tested]:
        space, allowed = condition_space(counter, negation, keep, holdout is not None)
        total, depth = int(space.totals.sum()), longest(max_len, space.groups)
        if not total:
            raise Error("There is no transaction to mine. Check the keys, the weights and the holdout.")
        sizes = threshold.for_total(total), math.floor(checks.exact(max_support or 1) * total)
        kind, quality = _target_and_quality(labels, measure, direction, sizes[0])
        judge = make_judge(
            job.options, kind, subgroup_tally(space), search_space(space.groups, allowed, allowed, depth, 0)
        )
        least_score = -np.inf if min_quality is None else float(min_quality)
        finder = Finder(
            space, judge, quality, depth, sizes, least_score, beam_width if search == "beam" else None
        )
        covering = Covering(space, kind, whole_tally(judge.tally), allowed)
        ranked = covering.choose(finder.top, k) if diverse else finder.top(k, allowed)
        job.details["patterns_visited"] = finder.visited
        return space, kind, tested(job, space, judge, quality, ranked, subgroup_tally)

    space, kind, found = search_all_items(job, find)
    job.dataset.notes.insert(0, labels.note)
    if not len(found.ranked):
        job.note_nothing(o.why_none("subgroup", keep))
    totals = whole_tally(subgroup_tally(space.on("all")))
    return {
        **condition_columns(job, space, found.ranked.sets),
        **_statistics(job, labels, kind, found.ranked.tallies.T, totals),
        **found.p_columns(),
        "quality": found.ranked.scores,
    }


def _check_fit(labels: Labels, measure: Any, direction: Direction) -> None:
    if isinstance(measure, str) and measure not in (fitting := _MEASURES[labels.kind]):
        raise Error(
            f"measure: {measure!r} does not suit this target. {labels.note} Choose from {listing(fitting, 20)}."
        )
    if labels.kind == "classes" and direction == "low":
        raise Error(f"direction: classes have no low end. {labels.note}")


def _target_and_quality(
    labels: Labels, measure: Any, direction: Direction, min_cover: int
) -> tuple[Target, Quality]:
    name = measure if isinstance(measure, str) else None
    target: Target
    if labels.kind == "binary":
        target, quality = (
            BinaryTarget(direction),
            BINARY_MEASURES[name or "wracc"].quality(direction, min_cover),
        )
    elif labels.kind == "numeric":
        target = numeric = NumericTarget(labels.signs, direction)
        quality = NUMERIC_MEASURES[name or "z"].quality(numeric, min_cover)
    else:
        target = ClassTarget(quality := CLASS_MEASURES[name or "chi2"])
    if isinstance(measure, Measure):
        quality = measure.quality(partial(cover_of, target, labels.centre))
    return ClassTarget(quality) if labels.kind == "classes" else target, quality


def _statistics(job: Job, labels: Labels, target: Target, tallies: Array, totals: Array) -> Columns:
    own, whole = cover_of(target, labels.centre, tallies), cover_of(target, labels.centre, totals)
    columns: Columns = {"count": own.count.astype(np.int64), "support": own.count / whole.count}
    mean, overall = own.mean, whole.mean
    if labels.kind == "binary":
        on_hull, job.details["roc_area"] = upper_hull(
            tallies[1], tallies[0], int(totals[1, 0]), int(totals[0, 0])
        )
        rates = tallies / np.maximum(totals, 1)
        columns |= {"positives": tallies[0], "tpr": rates[0], "fpr": rates[1], "on_hull": on_hull}
    elif labels.kind == "classes":
        highest = (tallies - own.count * totals / whole.count).argmax(axis=0)
        mean, overall = (
            tallies[highest, np.arange(len(highest))] / own.count,
            totals[highest, 0] / whole.count,
        )
        columns |= {
            "counts": by_group(labels.names, tallies),
            "highest_class": spelled(highest, labels.names.__getitem__),
        }
    assert mean is not None and overall is not None
    if own.std is not None:
        columns["std"] = without_nan(np.where(own.count > 1, own.std, np.nan))
    if labels.kind != "classes":
        job.details["overall_mean"] = float(overall[0])
    columns["overall_mean"] = np.broadcast_to(overall, mean.shape)
    return columns | {"mean": mean, "lift": without_nan(mean / np.where(overall == 0, np.nan, overall))}
