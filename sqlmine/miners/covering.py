"""Chooses subgroups that are not variations of one another, by weighted covering."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sqlmine.measures.targets import Target
from sqlmine.miners.best import Ranked
from sqlmine.miners.space import Space
from sqlmine.support.arrays import Array, Flags, Floats, Ints

# A transaction's weight after 0, 1, 2 and more chosen subgroups have covered it.
COVERING_WEIGHTS = (1, 1 / 4, 1 / 16, 1 / 64)
# Covers that share this much are alike: of their union for a near copy, of the new one for a slice.
ALIKE = 2 / 3
# A slice of a chosen subgroup is a finding only if it is this many times as far from the overall rate or mean.
STRONGER = 1.5


class Covering:
    """Picks, one at a time, the pattern whose quality times the mean weight of its transactions is highest.

    It passes over the variations of a chosen pattern: near copies, slices that share a column with it
    and are not much stronger, and patterns that cut one of its columns with another interval that overlaps its own.
    """

    def __init__(
        self,
        space: Space,
        target: Target,
        totals: Array,
        allowed: Flags,
        weights: tuple[float, ...] = COVERING_WEIGHTS,
    ) -> None:
        self._space, self._weights = space, weights
        self._size, self._effect = target.size, partial(target.effect, totals=totals)
        self._allowed, self._is_used = allowed.copy(), np.zeros(len(space), bool)
        self._chosen: list[Ranked] = []
        self._items: list[int] = []
        self._sizes: list[int] = []
        # Item i is the transactions that more than i chosen patterns cover.
        self._layers: list[int] = []

    def choose(self, search: Callable[[int, Flags], Ranked], k: int) -> Ranked:
        """Up to k patterns, best first. `search` gives so many of the best that use only some conditions."""
        size = max(1000, 25 * k)
        pool = search(size, self._allowed)
        is_full, values = len(pool) == size, pool.scores
        while len(pool):
            self._pick(pool.take(np.argmax(values, keepdims=True)))
            if len(self._chosen) == k:
                break
            pool = self._without_variations(pool, len(self._chosen) - 1)
            if is_full and 8 * len(pool) < size:
                # Variations had filled the pool, so look again without the conditions that they share.
                fresh = search(size, self._allowed & ~self._is_used)
                is_full, pool = len(fresh) == size, Ranked.joined([pool, self._without_variations(fresh, 0)])
                pool = pool.take(pool.in_order())
            values = self._weighted(pool)
        chosen = Ranked.joined([pool.take(slice(0)), *self._chosen])
        return chosen.take(chosen.in_order())

    def _without_variations(self, pool: Ranked, start: int) -> Ranked:
        """The patterns that vary none of those chosen from `start` on."""
        pool = pool.take(np.flatnonzero(self._allowed[_filled(pool)].all(axis=1)))
        sizes = self._size(pool.tallies.T)[:, None]
        shared = self._space.count_within(_filled(pool), np.array(self._items[start:]))
        is_copy = shared >= ALIKE * (sizes + np.array(self._sizes[start:]) - shared)
        chosen, groups = Ranked.joined(self._chosen[start:]), self._space.groups
        earlier = self._effect(chosen.tallies.T)
        is_related = (groups[_filled(pool)][:, None, :, None] == groups[_filled(chosen)][:, None, :]).any(
            axis=(2, 3)
        )
        is_weak_slice = (shared >= ALIKE * sizes) & (
            self._effect(pool.tallies.T)[:, None] < STRONGER * earlier
        )
        return pool.take(~(is_copy | (is_related & is_weak_slice)).any(axis=1))

    def _weighted(self, pool: Ranked) -> Floats:
        if not self._layers:
            return pool.scores
        in_layers = self._space.count_within(_filled(pool), np.array(self._layers))
        lost = in_layers @ np.diff(self._weights)[: len(self._layers)] / self._size(pool.tallies.T)
        return np.asarray(np.minimum(pool.scores * (1 + lost), pool.scores))

    def _pick(self, pattern: Ranked) -> None:
        space, layers, conditions = self._space, self._layers, _filled(pattern)[0]
        self._is_used[conditions] = True
        [item] = space.counter.define(np.zeros(1, np.int64), space.terms(conditions)).tolist()
        self._chosen.append(pattern)
        self._items.append(item)
        self._sizes.append(int(self._size(pattern.tallies.T)[0]))
        for each in conditions[~space.is_negated[conditions]]:
            overlaps = (
                (space.first <= space.last[each]) & (space.last >= space.first[each]) & ~space.is_negated
            )
            self._allowed &= ~overlaps | (np.arange(len(space)) == each)
        if depth := min(len(layers) + 1, len(self._weights) - 1):
            terms = [(layer, earlier, earlier) for layer, earlier in enumerate(layers)]
            terms += [(layer, item, layers[layer - 1] if layer else item) for layer in range(depth)]
            table = np.array(sorted(terms))
            self._layers = space.counter.define(table[:, 0], table[:, 1:]).tolist()


def _filled(patterns: Ranked) -> Ints:
    """The conditions as a full matrix. Repeating one changes no cover."""
    return np.where(patterns.sets < 0, patterns.sets[:, :1], patterns.sets)
