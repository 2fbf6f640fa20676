"""Tells which kind of target a call has, and labels the source for it."""

from dataclasses import dataclass, field, replace

import numpy as np

from sqlmine.data.amounts import by_falling_frequency, check_finite, mean_of, per_transaction, ranges_of
from sqlmine.data.outcomes import (
    MAX_CLASSES,
    Outcome,
    affirmative,
    is_among,
    named_values,
    place_among,
    with_folds,
)
from sqlmine.engines.trees import Tree, case, double, sql
from sqlmine.jobs.job import Job
from sqlmine.support.arrays import Floats
from sqlmine.support.errors import Error, listing


@dataclass(frozen=True)
class Labels:
    """What the classes of a labelled source stand for."""

    kind: str
    """One of "binary", "classes" and "numeric"."""
    note: str
    names: list[str] = field(default_factory=list)
    centre: float = 0.0
    signs: Floats = field(default_factory=lambda: np.empty(0))


def label_for_subgroups(job: Job, value: str | None) -> Labels:
    """A target is binary if `value` is given or it has two values, numeric if it is a number, and else classes."""
    outcome, is_numeric = _target(job, value)
    job.hold_out()
    if value is not None or len(outcome.rows_of) == 2:
        is_wanted, labels = _binary(job, outcome, value)
        job.label([outcome], case([(is_wanted, 0)], 1), 2)
        return labels
    if not is_numeric:
        return _classes(job, outcome, list(outcome.rows_of), "Name one in `value`, or use an expression.")
    ranges = ranges_of(job.engine, job.source, outcome, job.keys, job.weight)
    job.label([outcome], ranges.label, len(ranges.cuts) + 1, ranges.distance)
    return replace(_numeric(ranges.centre), signs=np.array(ranges.signs))


def label_for_prediction(job: Job, allows_numbers: bool, folds: int = 1) -> Labels:
    """Classes, the commonest first, which is how ties fall; or a number, less its mean."""
    outcome, is_numeric = _target(job, None, as_number=allows_numbers)
    if folds > 1:
        job.source = with_folds(job.engine, job.source, job.keys, folds, job.options["seed"])
    if is_numeric and allows_numbers:
        return label_centred(job, outcome, 1)
    names = by_falling_frequency(job.engine, job.source, outcome, job.keys, job.weight)
    advice = (
        "For a number, use `tree` with method='cart'." if is_numeric else "Use an expression that has fewer."
    )
    return _classes(job, outcome, names, advice)


def label_for_mean(job: Job, value: str | None, sign: int) -> Labels:
    """A value to average, times a sign: 1 or 0 for a binary target, or a number less its mean."""
    outcome, is_numeric = _target(job, value)
    job.hold_out()
    if is_numeric and value is None:
        return label_centred(job, outcome, sign)
    if value is None and len(outcome.rows_of) > 2:
        raise Error(
            f"target: {outcome.text!r} has the classes {listing(outcome.rows_of)}. Name one in `value`."
        )
    is_wanted, labels = _binary(job, outcome, value)
    job.label([outcome], sql("0"), 1, case([(is_wanted, double(sign))], double(0)))
    return labels


def _target(job: Job, value: str | None, as_number: bool = True) -> tuple[Outcome, bool]:
    """The target, and whether it is a number with more than two values that `categorical` does not name."""
    as_is = job.source.lookup(job.options["target"]) in job.source.find_all(
        job.options["categorical"] or [], "categorical"
    )
    outcome = job.outcome("target", as_number=as_number and value is None and not as_is)
    if len(rows_of := outcome.rows_of) < 2:
        has = f"is always {next(iter(rows_of))!r}" if rows_of else "has no values"
        raise Error(f"target: {outcome.text!r} {has}, so there is nothing to explain.")
    return outcome, outcome.is_numeric and not as_is and len(rows_of) > 2


def _binary(job: Job, outcome: Outcome, value: str | None) -> tuple[Tree, Labels]:
    """A test for the class of interest."""
    if value is not None:
        wanted = named_values(job.engine, job.source, outcome, [value], "value")[0]
    else:
        wanted = (
            affirmative(outcome.rows_of)
            or by_falling_frequency(job.engine, job.source, outcome, job.keys, job.weight)[-1]
        )
    job.options["value"] = wanted
    return is_among(outcome, [wanted]), Labels(
        "binary", f"The target is binary: whether {outcome.text} is {wanted!r}."
    )


def _classes(job: Job, outcome: Outcome, names: list[str], advice: str) -> Labels:
    if len(outcome.rows_of) > MAX_CLASSES:
        raise Error(f"target: {outcome.text!r} has more than {MAX_CLASSES} classes. {advice}")
    job.label([outcome], place_among(outcome, names), len(names))
    return Labels(
        "classes", f"The target has {len(names)} classes: {listing(names)}. `value` picks one.", names
    )


def label_centred(job: Job, outcome: Outcome, sign: int) -> Labels:
    value = check_finite(job.engine, job.source, outcome)
    centre = mean_of(job.engine, per_transaction(job.engine, job.source, value, job.keys, job.weight))
    job.label(
        [outcome],
        sql("0"),
        1,
        sql("($value - $centre) * $sign", value=value, centre=double(centre), sign=sign),
    )
    return _numeric(centre)


def _numeric(centre: float) -> Labels:
    return Labels("numeric", f"The target is numeric, with a mean of {centre:.6g}.", centre=centre)
