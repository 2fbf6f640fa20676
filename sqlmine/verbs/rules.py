"""The `rules` verb."""

from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Unpack

import numpy as np

from sqlmine.counting.counter import Counter
from sqlmine.counting.itemset_query import TooMany
from sqlmine.data.dataset import Vocabulary
from sqlmine.measures.interest import MEASURES, RuleCounts
from sqlmine.miners.generalisations import best_generalisation
from sqlmine.miners.rules import RuleQuery, Rules, Sides, find_rules
from sqlmine.results.columns import Columns, ColumnType, Schema, decoded_lists, in_chunks
from sqlmine.support.arrays import Flags, Floats, Ints, lists_to_arrow, to_arrow
from sqlmine.support.errors import counted
from sqlmine.verbs import checks
from sqlmine.verbs.itemsets import explosion
from sqlmine.verbs.job import Job
from sqlmine.verbs.options import (
    MAX_RESULTS,
    UNLIMITED,
    Antecedent,
    Common,
    Consequent,
    MaxLen,
    Measures,
    MinConfidence,
    MinCount,
    MinLift,
    MinSupport,
    threshold,
)
from sqlmine.verbs.verb import verb

USUAL_MEASURES = ["support", "confidence", "lift", "leverage", "conviction"]
RULE_COLUMNS: Schema = {
    **dict.fromkeys(["antecedent", "consequent"], ColumnType.ITEMS),
    **dict.fromkeys(["count", "antecedent_count", "consequent_count"], ColumnType.WHOLE),
    **dict.fromkeys(USUAL_MEASURES, ColumnType.REAL),
}


def _schema(options: dict[str, Any]) -> Schema:
    return (
        RULE_COLUMNS | dict.fromkeys(options["measures"] or [], ColumnType.REAL) | {"rank": ColumnType.WHOLE}
    )


@verb(_schema)
def rules(
    job: Job,
    *,
    min_support: MinSupport = None,
    min_count: MinCount = None,
    min_confidence: MinConfidence = 0.5,
    min_lift: MinLift = None,
    max_len: MaxLen = None,
    max_consequent: Annotated[int | None, checks.whole("The most items on the right.", most=UNLIMITED)] = 1,
    antecedent: Antecedent = None,
    consequent: Consequent = None,
    measures: Measures = None,
    **common: Unpack[Common],
) -> Columns:
    """Find the association rules that hold in at least 1% of the transactions, or as set, by falling lift."""
    dataset = job.read(threshold(min_support, min_count, 0.01))
    sides = allowed_sides(dataset.vocabulary, antecedent, consequent, max_consequent or UNLIMITED)
    most_sets = max(job.max_results, MAX_RESULTS)
    lift = None if min_lift is None else checks.exact(min_lift)
    query = RuleQuery(sides, checks.exact(min_confidence or 0), lift, job.max_results)

    def search(counter: Counter) -> Rules:
        sets = sides.itemset_query(counter, max_len or UNLIMITED, most_sets)
        with suppress(TooMany):
            return find_rules(counter, sets, query)
        problem = f"There are more than max_results={job.max_results:,} rules, or {most_sets:,} itemsets behind them,"
        raise explosion(problem, counter, sets, lambda tried: len(find_rules(counter, tried, query).counts))

    found = job.search(sides.tiers(), search)
    pool = found.pool
    if not len(found.counts):
        job.note_nothing(
            "no rule passes the other thresholds. Try a lower min_confidence."
            if len(pool.levels) > 2
            else f"no two items share {counted(job.counter.min_count, 'transaction')}. Try a lower min_support."
        )
    offsets, codes = pool.as_lists()
    lists, order = lists_to_arrow(offsets, to_arrow(codes)), found.by_falling_lift()

    def columns(places: Ints) -> Columns:
        part = found.take(places)
        counts = part.counts, pool.counts[part.antecedents], pool.counts[part.consequents]
        return {
            **job.lists("antecedent", partial(decoded_lists, lists, part.antecedents)),
            **job.lists("consequent", partial(decoded_lists, lists, part.consequents)),
            **measure_columns(*counts, job.counter.total, measures),
        }

    improvement = {"improvement": _improvement(found)[order]} if "improvement" in (measures or []) else {}
    return in_chunks(columns, order, job.engine.threads) | improvement


def allowed_sides(vocabulary: Vocabulary, antecedent: Any, consequent: Any, max_consequent: int) -> Sides:
    """The codes that the options allow on each side."""

    def allowed(names: Any, option: str) -> Flags:
        flags = np.full(len(vocabulary), names is None)
        for codes in vocabulary.find(names, option) if names else []:
            flags[codes] = True
        return flags

    return Sides(allowed(antecedent, "antecedent"), allowed(consequent, "consequent"), max_consequent)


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
