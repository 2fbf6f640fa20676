"""Tells which kind of target a call has, and labels the source for it."""

from dataclasses import dataclass, field

import numpy as np

from sqlmine.data.amounts import ranges_of, rarer_value
from sqlmine.data.outcomes import MAX_CLASSES, Outcome, is_among, named_values, place_among
from sqlmine.engines.trees import case
from sqlmine.support.arrays import Floats
from sqlmine.support.errors import Error, listing
from sqlmine.verbs.job import Job

_OF_INTEREST = ("true", "1", "yes", "y")


@dataclass(frozen=True)
class Labels:
    """What the classes of a labelled source stand for."""

    kind: str
    """One of "binary", "classes" and "numeric"."""
    note: str
    names: list[str] = field(default_factory=list)
    centre: float = 0.0
    signs: Floats = field(default_factory=lambda: np.empty(0))


def label_target(job: Job, value: str | None) -> Labels:
    """A target is binary if `value` is given or it has two values, numeric if it is a number, and else classes."""
    as_is = job.source.lookup(job.options["target"]) in job.source.find_all(
        job.options["categorical"] or [], "categorical"
    )
    outcome = job.outcome("target", as_number=value is None and not as_is)
    rows_of = outcome.rows_of
    if len(rows_of) < 2:
        has = f"is always {next(iter(rows_of))!r}" if rows_of else "has no values"
        raise Error(f"target: {outcome.text!r} {has}, so no subgroup can differ in it.")
    job.hold_out()
    if value is not None or len(rows_of) == 2:
        named = [] if value is None else named_values(job.engine, job.source, outcome, [value], "value")
        usual = [name for name in rows_of if name.lower() in _OF_INTEREST or name.rstrip("0") == "1."]
        wanted = (named or usual or [rarer_value(job.engine, job.source, outcome, job.keys, job.weight)])[0]
        job.label([outcome], case([(is_among(outcome, [wanted]), 0)], 1), 2)
        return Labels("binary", f"The target is binary: whether {outcome.text} is {wanted!r}.")
    if outcome.is_numeric and not as_is:
        return _numeric(job, outcome)
    if len(rows_of) > MAX_CLASSES:
        raise Error(
            f"target: {outcome.text!r} has more than {MAX_CLASSES} classes. Name one in `value`, or use an expression."
        )
    names = list(rows_of)
    job.label([outcome], place_among(outcome, names), len(names))
    return Labels(
        "classes", f"The target has {len(names)} classes: {listing(names)}. `value` picks one.", names
    )


def _numeric(job: Job, outcome: Outcome) -> Labels:
    ranges = ranges_of(job.engine, job.source, outcome, job.keys, job.weight)
    job.label([outcome], ranges.label, len(ranges.cuts) + 1, ranges.distance)
    note = f"The target is numeric, with a mean of {ranges.centre:.6g}."
    return Labels("numeric", note, centre=ranges.centre, signs=np.array(ranges.signs))
