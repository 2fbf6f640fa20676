"""The figures of each verb's patterns, worked out again on other rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sqlmine.applying.binding import Binding
from sqlmine.applying.counting import PatternCounter, Tallies
from sqlmine.applying.models import predicts_classes
from sqlmine.applying.patterns import RULE_VERBS, Patterns
from sqlmine.applying.retyping import own_spellings
from sqlmine.applying.transactions import Held, held_terms
from sqlmine.data.amounts import by_falling_frequency
from sqlmine.data.dataset import Threshold
from sqlmine.data.kinds import Kind, kind_of
from sqlmine.data.outcomes import Outcome, affirmative, is_among, named_values, place_among
from sqlmine.engines.engine import Column
from sqlmine.engines.trees import case, cast, column, sql
from sqlmine.jobs.changes import CONTROL, TEST, change_columns, label_for_change
from sqlmine.jobs.columns import Columns, ColumnType, Schema
from sqlmine.jobs.job import Job
from sqlmine.jobs.spelling import by_group, spelled, without_nan
from sqlmine.jobs.targets import label_centred
from sqlmine.measures.interest import MEASURES, RuleCounts
from sqlmine.measures.qualities import class_chi2
from sqlmine.support.arrays import Floats, to_numpy
from sqlmine.support.errors import Error, listing

# Every figure that a verb gives of its patterns. Those that depend on the search stay NULL.
FIGURES: Schema = {
    **dict.fromkeys(
        ["count", "antecedent_count", "consequent_count", "positives", "errors", "fired", "new_count"],
        ColumnType.WHOLE,
    ),
    **dict.fromkeys(
        [*MEASURES, "mean", "overall_mean", "new_mean", "std", "tpr", "fpr", "difference"], ColumnType.REAL
    ),
    **dict.fromkeys(["control", "test", "change", "share_of_change", "unexpected_change"], ColumnType.REAL),
    **dict.fromkeys(
        ["quality", "p_value", "p_adjusted", "alpha", "improvement", "holdout_mean"], ColumnType.REAL
    ),
    **dict.fromkeys(["pessimistic_confidence", "reference_support", "density_ratio"], ColumnType.REAL),
    "on_hull": ColumnType.FLAG,
    "highest_group": ColumnType.TEXT,
    "counts": ColumnType.WHOLE_BY_GROUP,
    "supports": ColumnType.REAL_BY_GROUP,
}


@dataclass(frozen=True)
class Counted:
    patterns: Patterns
    counter: PatternCounter
    own: Tallies
    total: Tallies

    def as_first(self) -> Tallies:
        ranks = (
            to_numpy(self.patterns.rows["rank"])
            if self.patterns.has("rank")
            else np.arange(len(self.patterns))
        )
        return self.counter.as_first(self.counter.held.whole, np.argsort(ranks, kind="stable"))


Figures = Callable[[Counted], Columns]


def evaluate(job: Job, binding: Binding) -> Columns:
    """The figures that can be had from these rows, and the options given."""
    patterns, held = binding.patterns, held_terms(job.engine, binding)
    job.options |= {"basket": [key.name for key in binding.shape.keys] or None, "item": "sqlmine_held"}
    figures = _label(job, patterns)
    _add_held(job, binding, held)
    dataset = job.read(Threshold())

    def count(counter: PatternCounter) -> Columns:
        counted = Counted(patterns, counter, counter.of(held.whole), counter.everything())
        with np.errstate(divide="ignore", invalid="ignore"):
            return {
                "count": counted.own.count_,
                "support": counted.own.count_ / counted.total.count_,
            } | figures(counted)

    found = job.search(
        [np.arange(len(dataset.vocabulary))], lambda counter: count(PatternCounter(counter, held))
    )
    return {
        name: without_nan(each) if isinstance(each, np.ndarray) and each.dtype.kind == "f" else each
        for name, each in found.items()
    }


def _add_held(job: Job, binding: Binding, held: Held) -> None:
    """Give the source the column that is mined as its items."""
    shape, listed, type_name = binding.shape, held.listed, "INTEGER[]"
    if shape.item is not None and binding.patterns.verb != "tree":
        is_cast, depth = (
            kind_of(shape.item_type) is Kind.CATEGORY,
            "[]" * (kind_of(shape.item.type) is Kind.LIST),
        )
        type_name = f"VARCHAR{depth}" if is_cast else shape.item.type
        listed = cast(column(shape.item.name), type_name) if is_cast else column(shape.item.name)
    query = sql("SELECT *, $listed AS sqlmine_held FROM $source", listed=listed, source=job.source.query)
    job.source = replace(
        job.source, query=query, columns=[*job.source.columns, Column("sqlmine_held", type_name)]
    )


def _label(job: Job, patterns: Patterns) -> Figures:
    """Give the rows the classes or values that this verb's figures need."""
    if patterns.verb in RULE_VERBS:
        return _of_rules
    if job.options.get("group_by") is not None and patterns.verb == "contrasts":
        return _of_contrasts(job, patterns.classes("counts"))
    if (
        job.options.get("group_by") is not None
        and job.options.get("metric") is not None
        and patterns.verb == "drivers"
    ):
        label_for_change(job, job.options.get("control"), job.options.get("test"))
        return lambda counted: change_columns(
            *(each.sums @ np.array([CONTROL, TEST]).T for each in (counted.own, counted.total))
        )
    if (
        job.options.get("target") is None
        or not len(patterns)
        or patterns.verb in ("itemsets", "contrasts", "drivers")
    ):
        return lambda counted: {}
    if predicts_classes(patterns) or patterns.has("highest_class"):
        return _of_classes(job, patterns.classes("probabilities") or patterns.classes("counts"))
    return _of_means(job, patterns)


def _of_rules(counted: Counted) -> Columns:
    left, right = (counted.counter.of(side).count_ for side in counted.counter.held.sides)
    counts = RuleCounts.of(counted.own.count_, left, right, int(counted.total.count_[0]))
    names = [name for name in MEASURES if name in counted.patterns.rows.column_names]
    return {"antecedent_count": left, "consequent_count": right} | {
        name: MEASURES[name](counts) for name in names
    }


def _label_by(job: Job, outcome: Outcome, names: list[str]) -> None:
    """A class for each name, and a last one for any other value."""
    own = own_spellings(outcome, names)
    if len(outcome.rows_of) > 1 and not outcome.is_numeric and outcome.rows_of.keys().isdisjoint(own):
        raise Error(
            f"{outcome.option}: {outcome.text!r} has {listing(outcome.rows_of)}, and none of the mined {listing(names)}."
        )
    place = sql("coalesce($place, $other)", place=place_among(outcome, own), other=len(names))
    job.label([outcome], place, len(names) + 1)


def _of_contrasts(job: Job, names: list[str]) -> Figures:
    from scipy.special import chdtrc

    if not names:
        return lambda counted: {}
    groups = job.outcome("group_by")
    job.keep_only(groups, own_spellings(groups, names))
    _label_by(job, groups, names)

    def figures(counted: Counted) -> Columns:
        counts, totals = counted.own.counts[:, :-1].T, counted.total.counts[:, :-1].T
        if not totals.all():
            raise Error(
                f"group_by: {groups.text!r} is never {names[int(totals.argmin())]!r}, one of {listing(names)}."
            )
        supports, chi2 = counts / totals, class_chi2(counts, totals)
        return {
            "counts": by_group(names, counts),
            "supports": by_group(names, supports),
            "difference": np.ptp(supports, axis=0),
            "highest_group": spelled(supports.argmax(axis=0), names.__getitem__),
            "chi2": chi2,
            "p_value": chdtrc(len(names) - 1, chi2),
        }

    return figures


def _of_classes(job: Job, names: list[str]) -> Figures:
    _label_by(job, job.outcome("target"), names)

    def figures(counted: Counted) -> Columns:
        patterns, own = counted.patterns, counted.own
        stated = patterns.column(
            "highest_class" if patterns.verb == "subgroups" else "prediction"
        ).to_pylist()
        at = np.arange(len(stated)), np.array([names.index(each) for each in stated], np.int64)
        deciding = counted.as_first() if patterns.verb == "class_rules" else own
        share, overall = own.counts[at] / own.count_, counted.total.counts[0, at[1]] / counted.total.count_
        columns: Columns = {
            "counts": by_group(names, own.counts[:, :-1].T),
            "errors": deciding.count_ - deciding.counts[at],
        }
        if patterns.verb == "subgroups":
            return columns | {"mean": share, "lift": share / overall, "overall_mean": overall}
        return columns | {"confidence": share, "fired": deciding.count_}

    return figures


def _wanted(job: Job, outcome: Outcome, patterns: Patterns) -> str:
    """The class of interest, as these rows spell it."""
    if wanted := job.options.get("value") or affirmative(outcome.rows_of):
        # Other rows may well lack one of many classes. But of two, one must say yes.
        may_lack = wanted == patterns.origin.options.get("value") and not affirmative([wanted])
        own = own_spellings(outcome, [wanted])
        is_checked = len(outcome.rows_of) > 1 and not may_lack
        return (named_values(job.engine, job.source, outcome, own, "value") if is_checked else own)[0]
    by_frequency = by_falling_frequency(job.engine, job.source, outcome, job.keys, job.weight)
    if len(by_frequency) != 2:
        raise Error(f"target: {outcome.text!r} has the values {listing(by_frequency)}. Name one in `value`.")
    return by_frequency[-1]


def _of_means(job: Job, patterns: Patterns) -> Figures:
    is_binary = patterns.has("positives")
    outcome, centre = job.outcome("target", as_number=not is_binary), 0.0
    if is_binary:
        job.label([outcome], case([(is_among(outcome, [_wanted(job, outcome, patterns)]), 0)], 1), 2)
    elif outcome.is_numeric:
        centre = label_centred(job, outcome, 1).centre
    else:
        raise Error(f"target: these patterns are for a number, but {outcome.text!r} has type {outcome.type}.")

    def mean(tallies: Tallies) -> Floats:
        return np.asarray(centre + (tallies.counts if is_binary else tallies.sums)[:, 0] / tallies.count_)

    def figures(counted: Counted) -> Columns:
        own, overall = counted.own, mean(counted.total)
        columns: Columns = {
            "mean": mean(own),
            "lift": mean(own) / (overall[0] or np.nan),
            "overall_mean": overall.repeat(len(own.counts)),
        }
        if counted.patterns.verb == "boxes":
            new = counted.as_first()
            columns |= {"new_count": new.count_, "new_mean": mean(new)}
        if is_binary:
            rates = own.counts / counted.total.counts
            return columns | {"positives": own.counts[:, 0], "tpr": rates[:, 0], "fpr": rates[:, 1]}
        spread = (own.squares[:, 0] - own.sums[:, 0] ** 2 / own.count_).clip(0)
        return columns | {"std": np.sqrt(spread / np.where(own.count_ > 1, own.count_ - 1, np.nan))}

    return figures
