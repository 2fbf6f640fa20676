"""The k best subgroups for one target, and the choice of a diverse few among many."""

from collections.abc import Iterator

import numpy as np

from sqlmine.counting.counter import Counter
from sqlmine.measures.targets import Quality
from sqlmine.miners.best import Best, Ranked
from sqlmine.miners.judge import Judge, Keep, Patterns, Tally
from sqlmine.miners.opus import Search
from sqlmine.miners.space import Space, is_rare_absence, negatable
from sqlmine.support.arrays import Array, Flags, Ints

# A transaction's weight after 0, 1, 2 and more chosen subgroups have covered it.
COVERING_WEIGHTS = (1, 1 / 4, 1 / 16, 1 / 64)
# A subgroup is a near copy of a chosen one if they share this much of their union.
NEAR_COPY = 2 / 3
FIRST_RECOUNT = 64


def pool_size(k: int) -> int:
    """How many of the best patterns the diverse ones are chosen from."""
    return max(5000, 50 * k)


def subgroup_space(counter: Counter, negation: bool, keep: Keep, has_holdout: bool) -> tuple[Space, Flags]:
    """The conditions, and which of them a subgroup may have."""
    space = Space(counter, True, negatable(counter, keep) if negation else None, has_holdout)
    return space, ~(is_rare_absence(space) & (keep != "all"))


def subgroup_tally(space: Space) -> Tally:
    """A subgroup's tally is its count in each class, and then its sums if the target is numeric."""

    def counted(sets: Ints) -> Array:
        return np.vstack([space.count(sets), space.sums(sets)]) if has_values else space.count(sets)

    has_values = space.counter.dataset.has_values
    whole = counted(np.empty((1, 0), np.int32))
    return lambda _, sets: counted(sets) if sets.size else np.broadcast_to(whole, (len(whole), len(sets)))


class SubgroupSearch(Search):
    """A search with a single root."""

    def __init__(
        self,
        space: Space,
        judge: Judge,
        quality: Quality,
        best: Best,
        max_len: int,
        sizes: tuple[int, int],
        allowed: Flags,
    ) -> None:
        super().__init__(space, judge, quality, best, max_len)
        self._fewest, self._most = sizes
        self._allowed = allowed
        self._totals = judge.tally(np.zeros(1, np.int64), np.empty((1, 0), np.int32))

    def singles(self) -> Iterator[Patterns]:
        sets = np.flatnonzero(self._allowed)[:, None]
        roots = np.zeros(len(sets), np.int64)
        yield Patterns(roots, sets, self.judge.tally(roots, sets))

    def totals(self, roots: Ints) -> Array:
        return self._totals

    def is_common(self, tallies: Array) -> Flags:
        return self.judge.target.size(tallies) >= self._fewest

    def is_reportable(self, patterns: Patterns) -> Flags:
        return self.judge.target.size(patterns.tallies) <= self._most


def diverse_choice(space: Space, pool: Ranked, k: int, weights: tuple[float, ...] = COVERING_WEIGHTS) -> Ints:
    """The places of up to k patterns, chosen by weighted covering.

    The next is the one whose quality, times the mean weight of its transactions, is highest. Weights only
    fall, so a pattern is counted again only when its last value would win.
    """
    # Repeating a condition changes no cover, and gives all the patterns one length.
    sets = np.where(pool.sets < 0, pool.sets[:, :1], pool.sets)
    values, sizes, seen = pool.scores.copy(), np.zeros(len(pool)), np.zeros(len(pool), np.int64)
    chosen: list[int] = []
    chosen_items: list[int] = []
    # Item i is the transactions that more than i chosen patterns cover.
    layers: list[int] = []
    batch = FIRST_RECOUNT
    while len(chosen) < k and values.max(initial=-np.inf) > -np.inf:
        best = int(np.argmax(values))
        if seen[best] == len(chosen):
            chosen.append(best)
            chosen_items.append(int(space.counter.define(np.zeros(1, np.int64), space.terms(sets[best]))[0]))
            sizes[best], values[best], batch = space.count(sets[[best]]).sum(), -np.inf, FIRST_RECOUNT
            layers = _deeper(space, layers, chosen_items[-1], len(weights) - 1)
            continue
        stale = np.flatnonzero((seen < len(chosen)) & (values > -np.inf))
        stale, batch = stale[np.argsort(-values[stale], kind="stable")[:batch]], 4 * batch
        sizes[stale], start = space.count(sets[stale]).sum(axis=0), int(seen[stale].min())
        counts = space.count_within(sets[stale], np.array([*chosen_items[start:], *layers]))
        shared, in_layers = np.split(counts, [len(chosen) - start], axis=1)
        is_copy = (shared >= NEAR_COPY * (sizes[stale, None] + sizes[chosen[start:]] - shared)).any(axis=1)
        mean_weight = 1 + in_layers @ np.diff(weights)[: len(layers)] / sizes[stale]
        scores = pool.scores[stale]
        values[stale] = np.where(is_copy, -np.inf, np.minimum(scores * mean_weight, scores))
        seen[stale] = len(chosen)
    return np.array(chosen, np.int64)


def _deeper(space: Space, layers: list[int], item: int, most: int) -> list[int]:
    """The layers once the transactions of one more item have been covered."""
    depth = min(len(layers) + 1, most)
    terms = [(layer, layers[layer], layers[layer]) for layer in range(min(depth, len(layers)))]
    terms += [(layer, item, layers[layer - 1] if layer else item) for layer in range(depth)]
    if not terms:
        return []
    table = np.array(sorted(terms))
    return list(space.counter.define(table[:, 0], table[:, 1:]).tolist())
