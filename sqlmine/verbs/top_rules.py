"""The `top_rules` verb."""

from typing import Annotated, Any, Unpack

import numpy as np

from sqlmine.counting.counter import Counter
from sqlmine.data.wording import condition_text
from sqlmine.jobs import checks
from sqlmine.jobs import options as o
from sqlmine.jobs.columns import Columns, ColumnType, Schema
from sqlmine.jobs.job import Job
from sqlmine.measures.qualities import RULE_MEASURES
from sqlmine.measures.significance import search_space
from sqlmine.measures.targets import BinaryTarget
from sqlmine.miners.best import Best, Ranked
from sqlmine.miners.generalisations import best_generalisation
from sqlmine.miners.space import Space, condition_space
from sqlmine.miners.top_rules import RuleLimits, RuleSearch, rule_tally
from sqlmine.support.arrays import Flags, Floats
from sqlmine.support.errors import Error
from sqlmine.verbs.conjunctions import (
    P_COLUMNS,
    Tested,
    check_k,
    item_columns,
    longest,
    make_judge,
    search_all_items,
    tested,
)
from sqlmine.verbs.rules import RULE_COLUMNS, allowed_codes, measure_columns
from sqlmine.verbs.verb import verb


def _schema(options: dict[str, Any]) -> Schema:
    absent = dict.fromkeys(["antecedent_absent", "consequent_absent"], ColumnType.ITEMS)
    further = [*(options["measures"] or []), options["measure"]]
    return (
        RULE_COLUMNS
        | absent
        | P_COLUMNS
        | dict.fromkeys(further, ColumnType.REAL)
        | {"rank": ColumnType.WHOLE}
    )


@verb(_schema)
def top_rules(
    job: Job,
    *,
    k: o.K = 100,
    measure: Annotated[str, checks.choice("What to rank by.", RULE_MEASURES)] = "leverage",
    max_len: o.MaxLen = 5,
    keep: o.Keep = "significant",
    negation: o.Negation = False,
    min_support: o.MinSupport = None,
    min_count: o.MinCount = None,
    min_confidence: o.MinConfidence = None,
    min_lift: o.MinLift = None,
    antecedent: o.Antecedent = None,
    consequent: o.Consequent = None,
    measures: o.Measures = None,
    alpha: o.Alpha = 0.05,
    correction: o.Correction = "layered",
    holdout: o.Holdout = None,
    seed: o.Seed = 0,
    **common: Unpack[o.Common],
) -> Columns:
    """Find the k best rules, with no support threshold to guess. By default only those that chance would not give."""
    check_k(job, k)
    if max_len == 1:
        raise Error("max_len counts both sides of a rule, so it must be at least 2.")
    threshold = o.threshold(min_support, min_count, None)
    job.hold_out_alone()

    def search(counter: Counter) -> tuple[Space, Tested]:
        space, usable = condition_space(counter, negation, keep, holdout is not None)
        left, right = (
            _allowed(job, space, antecedent, "antecedent") & usable,
            _allowed(job, space, consequent, "consequent"),
        )
        depth = max(1, longest(max_len, space.groups) - 1)
        sizes = search_space(space.groups, left, right, depth + 1, 1)[1:]
        judge = make_judge(job.options, BinaryTarget(), rule_tally(space), sizes)
        limits = RuleLimits(
            left,
            right,
            threshold.for_total(int(space.totals[0])),
            o.optional_exact(min_confidence),
            o.optional_exact(min_lift),
        )
        quality = RULE_MEASURES[measure].quality("high", 1)
        finder = RuleSearch(space, judge, quality, Best(k, depth, np.empty((2, 0), np.int64)), depth, limits)
        ranked = finder.exact()
        job.details["patterns_visited"] = finder.visited
        return space, tested(job, space, judge, quality, ranked, rule_tally)

    space, found = search_all_items(job, search)
    ranked, whole = found.ranked, space.on("all")
    if not len(ranked):
        job.note_nothing(o.why_none("rule", keep))
    counts = ranked.tallies[:, 0], ranked.tallies.sum(axis=1), whole.count(ranked.roots[:, None])[0]
    columns = measure_columns(*counts, job.index.total, [*(measures or []), measure]) | found.p_columns()
    for name, sets in {"antecedent": ranked.sets, "consequent": ranked.roots[:, None]}.items():
        columns |= item_columns(job, space, name, sets, False) | item_columns(
            job, space, f"{name}_absent", sets, True
        )
    return columns | (
        {"improvement": _improvement(whole, ranked)} if "improvement" in (measures or []) else {}
    )


def _allowed(job: Job, space: Space, names: Any, option: str) -> Flags:
    """The conditions that an option allows. It may name a run of intervals, which has no code of its own."""
    is_allowed = np.zeros(len(space), bool)
    if names and job.dataset.vocabulary.attributes:
        derived = np.flatnonzero((space.last > space.first) | space.is_negated).tolist()
        number_of = {condition_text(job.dataset, space.condition(each)): each for each in derived}
        is_allowed[[number_of[name] for name in names if name in number_of]] = True
        names = [name for name in names if name not in number_of]
    before = np.concatenate([[0], np.cumsum(allowed_codes(job.dataset.vocabulary, names, option))])
    return np.asarray(is_allowed | (before[space.last + 1] - before[space.first] > space.last - space.first))


def _improvement(space: Space, ranked: Ranked) -> Floats:
    gain: Floats = ranked.tallies[:, 0] / ranked.tallies.sum(axis=1)
    for places, patterns in ranked.by_length():
        best = best_generalisation(
            patterns.sets, patterns.roots[:, None], lambda sets: space.count(sets)[0], len(space)
        )
        gain[places] -= np.divide(*best)
    return gain
