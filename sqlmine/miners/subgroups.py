"""The k best subgroups for one target."""

from collections.abc import Iterator

import numpy as np

from sqlmine.measures.targets import Quality
from sqlmine.miners.best import Best
from sqlmine.miners.judge import Judge, Patterns, Tally
from sqlmine.miners.opus import Search
from sqlmine.miners.space import Space
from sqlmine.support.arrays import Array, Flags, Ints


def subgroup_tally(space: Space) -> Tally:
    """A subgroup's tally is its count in each class, and then its sums if the target is numeric."""

    def counted(sets: Ints) -> Array:
        return np.vstack([space.count(sets), space.sums(sets)]) if has_values else space.count(sets)

    has_values = space.counter.dataset.has_values
    whole = counted(np.empty((1, 0), np.int32))
    return lambda _, sets: counted(sets) if sets.size else np.broadcast_to(whole, (len(whole), len(sets)))


def whole_tally(tally: Tally) -> Array:
    """The tally of all the rows, which is that of the subgroup with no conditions."""
    return tally(np.zeros(1, np.int64), np.empty((1, 0), np.int32))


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
        self._totals = whole_tally(judge.tally)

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
