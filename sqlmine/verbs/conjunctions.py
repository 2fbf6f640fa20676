"""What the verbs that search for conjunctions share: their conditions, filters, tests and columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from sqlmine.counting.counter import Counter
from sqlmine.data.dataset import Threshold
from sqlmine.data.wording import condition_text, guards
from sqlmine.jobs.columns import Columns, ColumnType, Schema
from sqlmine.jobs.job import Found, Job
from sqlmine.jobs.spelling import chosen_lists, joined, spelled
from sqlmine.measures.significance import holm, layered_log_factors
from sqlmine.measures.targets import Quality, Target
from sqlmine.miners.best import Ranked
from sqlmine.miners.judge import Judge, Tally
from sqlmine.miners.space import Space
from sqlmine.support.arrays import Flags, Floats, Ints
from sqlmine.support.errors import Error, counted

P_COLUMNS: Schema = {"p_value": ColumnType.REAL, "p_adjusted": ColumnType.REAL}


def condition_schema(options: dict[str, Any], columns: Schema) -> Schema:
    """The conditions and their predicate, a verb's own columns, and the rank."""
    itemset = {"itemset": ColumnType.ITEMS} if options["item"] or options["one_hot"] else {}
    return (
        {"conditions": ColumnType.TEXTS, "predicate": ColumnType.TEXT}
        | columns
        | itemset
        | {"rank": ColumnType.WHOLE}
    )


def search_all_items(job: Job, search: Callable[[Counter], Found]) -> Found:
    """Run a search on an index that drops no item. A rare interval may be part of a common run."""
    dataset = job.read(Threshold())
    return job.search([np.arange(len(dataset.vocabulary))], search)


def condition_columns(job: Job, space: Space, sets: Ints) -> Columns:
    """The columns that spell out rows of conditions, which are padded with -1."""
    predicate = joined(
        _texts(job, space, sets, sets >= 0, is_guarded=True), guards(job.dataset, job.source.filters)
    )
    columns: Columns = {"conditions": _texts(job, space, sets, sets >= 0), "predicate": predicate}
    return (
        columns
        if job.dataset.shape == "table"
        else columns | item_columns(job, space, "itemset", sets, False)
    )


def item_columns(job: Job, space: Space, name: str, sets: Ints, is_negated: bool) -> Columns:
    """The present or the absent items of rows of conditions. Over a table, all conditions count as present."""
    if job.dataset.shape == "table":
        return {name: _texts(job, space, sets, (sets >= 0) & (not is_negated))}
    is_chosen = (sets >= 0) & (space.is_negated[sets] == is_negated)
    return job.lists(name, lambda decode: chosen_lists(space.first[sets], is_chosen, decode))


def make_judge(options: dict[str, Any], target: Target, tally: Tally, sizes: list[int]) -> Judge:
    """The judge that the options ask for. `sizes` is the number of possible patterns of each length."""
    is_corrected = options["correction"] == "layered" and options.get("holdout") is None
    factors = (
        layered_log_factors(sizes, options["max_len"] is not None) if is_corrected else np.zeros(len(sizes))
    )
    return Judge(options["keep"], target, tally, np.log(float(options["alpha"])), factors)


@dataclass(frozen=True)
class Tested:
    """Patterns with the logs of their p-values."""

    ranked: Ranked
    log_p: Floats
    log_adjusted: Floats

    def take(self, places: Ints) -> "Tested":
        return Tested(self.ranked.take(places), self.log_p[places], self.log_adjusted[places])

    def p_columns(self) -> Columns:
        return {"p_value": np.exp(self.log_p), "p_adjusted": np.exp(self.log_adjusted)}


def tested(
    job: Job,
    space: Space,
    judge: Judge,
    quality: Quality,
    ranked: Ranked,
    make_tally: Callable[[Space], Tally],
) -> Tested:
    """Give patterns their p-values. With a holdout these come from the held-out transactions, with Holm's
    correction, and the counts and scores from all."""
    if job.options.get("holdout") is None:
        log_p = _log_p_values(judge, ranked)
        return Tested(ranked, log_p, np.minimum(log_p + judge.log_factors[ranked.lengths], 0))
    held, whole = make_tally(space.on("held")), make_tally(space.on("all"))
    log_p = _log_p_values(replace(judge, tally=held), _recounted(ranked, held))
    ranked = _recounted(ranked, whole)
    totals = whole(ranked.roots, ranked.sets[:, :0])
    if len(ranked):
        ranked = replace(
            ranked,
            scores=quality.score(ranked.tallies.T, totals if len(set(ranked.roots)) > 1 else totals[:, :1]),
        )
    found = Tested(ranked, log_p, holm(log_p) if job.options["correction"] == "layered" else log_p)
    order = ranked.in_order()
    if judge.keep == "significant":
        order = order[found.log_adjusted[order] <= judge.log_alpha]
    job.note(
        f"Tested {counted(len(ranked), 'pattern')} on {counted(int(space.on('held').totals.sum()), 'held-out transaction')}"
        f" and kept {len(order):,}. The counts are those of all transactions."
    )
    return found.take(order)


def check_k(job: Job, k: int) -> None:
    if k > job.max_results:
        raise Error(f"k={k:,} is above max_results={job.max_results:,}.")


def longest(max_len: int | None, groups: Ints) -> int:
    """The most conditions that a pattern can have. Far longer ones than this cap could never be searched."""
    return max(1, min(max_len or 64, len(np.unique(groups))))


def _texts(job: Job, space: Space, sets: Ints, is_chosen: Flags, is_guarded: bool = False) -> pa.Array:
    def spell(number: int) -> str:
        return condition_text(job.dataset, space.condition(number), is_guarded)

    return chosen_lists(sets, is_chosen, lambda numbers: spelled(numbers, spell))


def _recounted(ranked: Ranked, tally: Tally) -> Ranked:
    tallies = np.empty_like(ranked.tallies)
    for places, patterns in ranked.by_length():
        tallies[places] = tally(patterns.roots, patterns.sets).T
    return replace(ranked, tallies=tallies)


def _log_p_values(judge: Judge, ranked: Ranked) -> Floats:
    log_p = np.zeros(len(ranked))
    for places, patterns in ranked.by_length():
        log_p[places] = judge.log_p_values(patterns)
    return log_p
