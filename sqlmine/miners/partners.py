"""Which of the siblings before it a pattern is joined with."""

from collections.abc import Callable

import numpy as np

from sqlmine.counting.counter import Sieve
from sqlmine.miners.space import Space
from sqlmine.support.arrays import (
    Flags,
    Floats,
    Ints,
    first_of_run,
    offsets_of,
    ranges,
    run_starts,
    stable_order,
)

# Every pair of this many conditions is quick to try.
FEW_CONDITIONS = 1000


class Siblings:
    """All of them, less those next to it that are on its own column."""

    def __init__(self, is_first: Flags, groups: Ints) -> None:
        self._firsts = first_of_run(is_first)
        self.sizes = first_of_run(is_first | run_starts(groups)) - self._firsts
        """At least the number of partners of each pattern."""

    def in_turn(self, pending: Ints, promise: Floats) -> Ints:
        return pending[np.argsort(-promise)]

    def of(self, chosen: Ints) -> tuple[Ints, Ints]:
        """The pairs of a chosen pattern and a partner, in the order of the chosen."""
        sizes = self.sizes[chosen]
        return np.repeat(chosen, sizes), ranges(self._firsts[chosen], sizes)


class Sifted(Siblings):
    """For patterns that will grow no further, only those that the index's sieve finds might be significant."""

    def __init__(self, is_first: Flags, groups: Ints, items: Ints, sieve: Sieve, least_chi2: float) -> None:
        super().__init__(is_first, groups)
        self._items, self._added, self._sieve, self._least_chi2 = (
            items,
            items[:, -1].copy(),
            sieve,
            least_chi2,
        )
        # Few pass, so a batch can be larger.
        self._tried, self.sizes = self.sizes, -(-self.sizes // 16)

    def of(self, chosen: Ints) -> tuple[Ints, Ints]:
        firsts, ends = self._firsts[chosen], offsets_of(self._tried[chosen])
        kept = np.flatnonzero(
            self._sieve(self._items[chosen], firsts, np.diff(ends), self._added, self._least_chi2)
        )
        place = np.searchsorted(ends, kept, side="right") - 1
        return chosen[place], firsts[place] + kept - ends[place]


class Companions(Siblings):
    """Of many single conditions, only those that occur with it often enough. Most pairs of rare ones never do.

    The conditions must be sorted by `Companions.keys`.
    """

    def __init__(self, space: Space, conditions: Ints, fewest: Callable[[Ints], int]) -> None:
        """`fewest` gives the least count that a pattern with any of some conditions needs."""
        counter, ranks = space.counter, self.keys(space, conditions) - 1
        self._counter, self._ranks, self._fewest = counter, ranks, fewest
        self._n_made = int((ranks < 0).sum())
        self._place_of = np.full(len(counter.order), -1)
        self._place_of[ranks[self._n_made :]] = np.arange(self._n_made, len(ranks))
        counts, places = counter.item_counts.sum(axis=1), np.arange(len(ranks))
        lines = np.ceil(counts[ranks] * (counts.sum() / counter.total)).astype(np.int64)
        self.sizes = np.minimum(places, self._n_made + lines * (ranks >= 0))

    @staticmethod
    def keys(space: Space, conditions: Ints) -> Ints:
        """The runs and absences, which the index makes of others, come first. The items follow by rank."""
        return np.where(space.is_plain[conditions], space.items(conditions) + 1, 0)

    def in_turn(self, pending: Ints, promise: Floats) -> Ints:
        """A batch has to be a range of ranks."""
        return pending

    def of(self, chosen: Ints) -> tuple[Ints, Ints]:
        sizes = np.minimum(chosen, self._n_made)
        own, other = np.repeat(chosen, sizes), ranges(0 * sizes, sizes)
        if len(plain := chosen[chosen >= self._n_made]):
            ranks = range(self._ranks[plain[0]], self._ranks[plain[-1]] + 1)
            rarer, commoner = self._place_of[self._counter.pairs(self._fewest(plain), ranks)[0]].T
            kept = np.isin(rarer, plain) & (commoner >= 0)
            own, other = np.append(own, rarer[kept]), np.append(other, commoner[kept])
        order = stable_order(own * len(self._ranks) + other)
        return own[order], other[order]
