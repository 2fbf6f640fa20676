"""Finds itemsets with the search that suits the counter, and says what would fit when they explode."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from sqlmine.counting.counter import Counter
from sqlmine.counting.itemset_query import FinishedSearch, ItemsetQuery, TooMany
from sqlmine.counting.sql_counter import OverBudget
from sqlmine.data.dataset import Dataset
from sqlmine.miners.apriori import LevelwiseSearch
from sqlmine.miners.closures import ClosureSearch
from sqlmine.support.arrays import Ints

ADVICE_SECONDS = 1.0


def find_itemsets(counter: Counter, query: ItemsetQuery) -> FinishedSearch:
    """Run a search. Raises `TooMany` as soon as it is known to pass the query's limit."""
    # Whether a set is a generator depends on all its subsets, which only a level-wise search holds.
    if query.kind == "generator":
        return LevelwiseSearch(counter, query)
    if (finished := counter.depth_first(query)) is not None:
        return finished
    return LevelwiseSearch(counter, query) if query.kind == "frequent" else ClosureSearch(counter, query)


def rank_items(dataset: Dataset, tiers: Sequence[Ints]) -> tuple[Ints, list[int]]:
    """Ranks for the codes of each tier in turn, commonest first, and the rank at which each tier starts."""
    frequency = dataset.vocabulary.frequency
    tiers = [tier[frequency[tier] >= dataset.min_count] for tier in tiers]
    ranked = [tier[np.argsort(-frequency[tier], kind="stable")] for tier in tiers]
    return np.concatenate(ranked), np.cumsum([0, *map(len, tiers)]).tolist()[:-1]


def rank_for_containing(dataset: Dataset, required: Sequence[Ints]) -> tuple[Ints, tuple[int, ...]]:
    """Ranks and floors under which a set holds one code of each group. A group's codes never co-occur."""
    groups: list[Ints] = []
    for group in sorted(required, key=len):
        # A column adds nothing to one of its own conditions.
        if not any(np.isin(earlier, group).any() for earlier in groups):
            groups.append(group)
    rest = np.setdiff1d(np.arange(len(dataset.vocabulary)), np.concatenate([np.empty(0, np.int64), *groups]))
    order, starts = rank_items(dataset, [rest, *groups])
    # A group with no frequent code has the floor of the next, which no set can meet twice.
    return order, tuple(reversed(starts[1:]))


def what_would_fit(counter: Counter, query: ItemsetQuery, size: Callable[[ItemsetQuery], int]) -> list[str]:
    """Options that are seen to bring a search within its limit. `size` runs it, or raises `TooMany`."""
    advice = []
    shortest = max(query.shortest, 1)
    if fit := _last_fit(query, size, "max_len", range(shortest, min(query.max_len, shortest + 64))):
        advice.append(f"max_len={fit[0]} gives {fit[1]:,}")
    counts = [min(int(counter.dataset.vocabulary.frequency.max()), counter.total)]
    while (lower := counts[-1] * 2 // 3) > query.min_count:
        counts.append(lower)
    if fit := _last_fit(query, size, "min_count", counts):
        advice.insert(0, f"min_count={fit[0]} (a support of {fit[0] / counter.total:.3g}) gives {fit[1]:,}")
    return advice


def _last_fit(
    query: ItemsetQuery, size: Callable[[ItemsetQuery], int], option: str, values: Sequence[int]
) -> tuple[int, int] | None:
    deadline, fit = time.monotonic() + ADVICE_SECONDS, None
    for value in values:
        try:
            found = size(replace(query, deadline=deadline, **{option: value}))  # type: ignore[arg-type]
        except (TooMany, OverBudget):
            break
        fit = (value, found) if found else fit
    return fit
