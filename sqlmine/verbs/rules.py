"""The `rules` verb."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Unpack

import numpy as np

from sqlmine.counting.counter import Counter
from sqlmine.counting.itemset_query import ItemsetQuery, TooMany
from sqlmine.data.dataset import Vocabulary
from sqlmine.jobs import checks
from sqlmine.jobs import options as o
from sqlmine.jobs.columns import Columns, ColumnType, Schema, decoded_lists, in_chunks
from sqlmine.jobs.job import Job
from sqlmine.measures.interest import MEASURES, RuleCounts
from sqlmine.measures.significance import search_space
from sqlmine.measures.targets import BinaryTarget
from sqlmine.miners.generalisations import best_generalisation
from sqlmine.miners.rules import RuleQuery, Rules, Sides, find_rules
from sqlmine.support.arrays import Flags, Floats, Ints, lists_to_arrow, to_arrow
from sqlmine.support.errors import counted
from sqlmine.verbs.conjunctions import P_COLUMNS, make_judge
from sqlmine.verbs.itemsets import explosion
from sqlmine.verbs.verb import verb

USUAL_MEASURES = ["support", "confidence", "lift", "leverage", "conviction"]
RULE_COLUMNS: Schema = {
    **dict.fromkeys(["antecedent", "consequent"], ColumnType.ITEMS),
    **dict.fromkeys(["count", "antecedent_count", "consequent_count"], ColumnType.WHOLE),
    **dict.fromkeys(USUAL_MEASURES, ColumnType.REAL),
}


def _schema(options: dict[str, Any]) -> Schema:
    tests = P_COLUMNS if options["keep"] == "significant" else {}
    return (
        RULE_COLUMNS
        | tests
        | dict.fromkeys(options["measures"] or [], ColumnType.REAL)
        | {"rank": ColumnType.WHOLE}
    )


@verb(_schema)
def rules(
    job: Job,
    *,
    min_support: o.MinSupport = None,
    min_count: o.MinCount = None,
    min_confidence: o.MinConfidence = 0.5,
    min_lift: o.MinLift = None,
    max_len: o.MaxLen = None,
    max_consequent: Annotated[int | None, checks.whole("The most items on the right.", most=o.UNLIMITED)] = 1,
    antecedent: o.Antecedent = None,
    consequent: o.Consequent = None,
    measures: o.Measures = None,
    keep: o.Keep = "all",
    alpha: o.Alpha = 0.05,
    correction: o.Correction = "layered",
    **common: Unpack[o.Common],
) -> Columns:
    """Find the association rules that hold in at least 1% of the transactions, or as set, by falling lift."""
    # The correction counts every possible rule, so it needs the rare items too.
    vocabulary = job.read(
        o.threshold(min_support, min_count, 0.01), every_item=keep == "significant"
    ).vocabulary
    left, right = (
        allowed_codes(vocabulary, antecedent, "antecedent"),
        allowed_codes(vocabulary, consequent, "consequent"),
    )
    sides = Sides(left, right, max_consequent or o.UNLIMITED)
    most = max(job.max_results, o.MAX_RESULTS)
    query = RuleQuery(
        sides,
        checks.exact(min_confidence or 0),
        o.optional_exact(min_lift),
        job.max_results if keep == "all" else most,
    )

    def search(counter: Counter) -> tuple[Rules, Columns]:
        def kept_rules(sets: ItemsetQuery) -> tuple[Rules, Columns]:
            found, tests = _judged(job, counter, find_rules(counter, sets, query), sides)
            if len(found.counts) > job.max_results:
                raise TooMany
            return found, tests

        sets = sides.itemset_query(counter, max_len or o.UNLIMITED, most)
        with suppress(TooMany):
            return kept_rules(sets)
        problem = (
            f"There are more than max_results={job.max_results:,} rules, or {most:,} candidates for them,"
        )
        raise explosion(problem, counter, sets, lambda tried: len(kept_rules(tried)[0].counts))

    found, further = job.search(sides.tiers(), search)
    pool = found.pool
    if not len(found.counts):
        job.note_nothing(
            "no rule passes min_confidence and the other filters."
            if len(pool.levels) > 2
            else f"no two items share {counted(job.index.min_count, 'transaction')}."
        )
    offsets, codes = pool.as_lists()
    lists = lists_to_arrow(offsets, to_arrow(codes))
    if "improvement" in (measures or []):
        further["improvement"] = _improvement(found)

    def columns(places: Ints) -> Columns:
        part = found.take(places)
        counts = part.counts, pool.counts[part.antecedents], pool.counts[part.consequents]
        return {
            **job.lists("antecedent", partial(decoded_lists, lists, part.antecedents)),
            **job.lists("consequent", partial(decoded_lists, lists, part.consequents)),
            **measure_columns(*counts, job.index.total, measures),
            **{name: values[places] for name, values in further.items()},
        }

    return in_chunks(columns, found.by_falling_lift(), job.engine.threads)


def allowed_codes(vocabulary: Vocabulary, names: Any, option: str) -> Flags:
    """The codes that an option allows on one side of a rule."""
    flags = np.full(len(vocabulary), names is None)
    for codes in vocabulary.find(names, option) if names else []:
        flags[codes] = True
    return flags


def _judged(job: Job, counter: Counter, found: Rules, sides: Sides) -> tuple[Rules, Columns]:
    """The rules that `keep` keeps, and their p-values if it tests them."""
    keep, groups = job.options["keep"], counter.dataset.vocabulary.groups
    if keep == "all":
        return found, {}
    longest = min(job.options["max_len"] or len(found.pool.levels), 64)
    allowed = sides.antecedent & counter.occurs, sides.consequent & counter.occurs
    sizes = search_space(groups, allowed[0], allowed[1], longest, sides.max_consequent)
    is_kept, log_p, log_factors = (
        np.zeros(len(found.counts), bool),
        np.zeros(len(found.counts)),
        np.zeros(len(found.counts)),
    )
    for places, patterns, right, tally in found.as_patterns():
        judge = make_judge(job.options, BinaryTarget(), tally, sizes)
        # The judge goes by the antecedent's length, and the layers by the whole rule's.
        judge = replace(judge, log_factors=judge.log_factors[right:])
        passing = judge.passing(patterns)
        is_kept[places[passing]] = True
        if keep == "significant":
            log_p[places[passing]] = judge.log_p_values(patterns.take(passing))
            log_factors[places] = judge.log_factors[patterns.length]
    tests = {
        "p_value": np.exp(log_p[is_kept]),
        "p_adjusted": np.exp(np.minimum(log_p + log_factors, 0)[is_kept]),
    }
    return found.take(is_kept), dict(tests)


def measure_columns(both: Ints, antecedent: Ints, consequent: Ints, total: int, measures: Any) -> Columns:
    """The counts of rules, and the measures that follow from those alone."""
    counts = RuleCounts.of(both, antecedent, consequent, total)
    names = [name for name in [*USUAL_MEASURES, *(measures or [])] if name in MEASURES]
    columns: Columns = {"count": both, "antecedent_count": antecedent, "consequent_count": consequent}
    return columns | {name: MEASURES[name](counts) for name in names}


def _improvement(found: Rules) -> Floats:
    pool = found.pool
    gain: Floats = found.counts / pool.counts[found.antecedents]
    for places, antecedents, consequents in found.by_shape():
        gain[places] -= np.divide(*best_generalisation(antecedents, consequents, pool.count, pool.n_items))
    return gain
