"""Finds itemsets with the search that suits the counter, and says what would fit when they explode."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from sqlmine.counting.counter import Counter
from sqlmine.counting.index import OverBudget
from sqlmine.counting.itemset_query import FinishedSearch, ItemsetQuery, TooMany
from sqlmine.miners.apriori import LevelwiseSearch
from sqlmine.miners.closures import ClosureSearch
from sqlmine.support.arrays import Ints

ADVICE_SECONDS = 1.0
# With more than a set for this many cells, a depth-first search wins even on a tall table.
CELLS_PER_SET = 100


def find_itemsets(counter: Counter, query: ItemsetQuery) -> FinishedSearch:
    """Run a search. Raises `TooMany` as soon as it is known to pass the query's limit."""
    # Whether a set is a generator depends on all its subsets, which only a level-wise search holds.
    if query.kind == "generator":
        return LevelwiseSearch(counter, query)
    if query.kind == "frequent" and counter.is_tall:
        few = min(query.max_results, counter.dataset.size // CELLS_PER_SET)
        with suppress(TooMany):
            return LevelwiseSearch(counter, replace(query, max_results=few))
    if (finished := counter.depth_first(query)) is not None:
        return finished
    return LevelwiseSearch(counter, query) if query.kind == "frequent" else ClosureSearch(counter, query)


def tiers_for_containing(n_codes: int, required: Sequence[Ints]) -> list[Ints]:
    """The free codes, and then each group of which a set must hold one. A group's codes never co-occur.

    The first ranks of the groups, from the last one down, are then the floors of the search.
    """
    groups: list[Ints] = []
    is_free = np.ones(n_codes, bool)
    for group in sorted(required, key=len):
        # A column adds nothing to one of its own conditions.
        if is_free[group].all():
            groups.append(group)
            is_free[group] = False
    return [np.flatnonzero(is_free), *groups]


def what_would_fit(counter: Counter, query: ItemsetQuery, size: Callable[[ItemsetQuery], int]) -> list[str]:
    """Options that are seen to bring a search within its limit. `size` runs it, or raises `TooMany`."""
    advice = []
    shortest = max(query.shortest, 1)
    if fit := _last_fit(query, size, "max_len", range(shortest, min(query.max_len, shortest + 64))):
        advice.append(f"max_len={fit[0]} gives {fit[1]:,}")
    counts = [counter.total]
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
