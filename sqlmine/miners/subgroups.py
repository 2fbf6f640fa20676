"""The k best subgroups for one target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sqlmine.measures.targets import Quality
from sqlmine.miners.best import Best, Ranked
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


@dataclass
class Finder:
    """Runs searches for the best subgroups, as often as covering asks."""

    space: Space
    judge: Judge
    quality: Quality
    max_len: int
    sizes: tuple[int, int]
    """The fewest and the most transactions in a subgroup."""
    least_score: float = -np.inf
    beam_width: int | None = None
    visited: int = 0

    def top(self, k: int, allowed: Flags) -> Ranked:
        search = _SubgroupSearch(self, k, allowed)
        ranked = search.exact() if self.beam_width is None else search.beam(self.beam_width)
        self.visited += search.visited
        return ranked


class _SubgroupSearch(Search):
    has_one_root = True

    def __init__(self, finder: Finder, k: int, allowed: Flags) -> None:
        self._sizes, self._allowed, self._totals = finder.sizes, allowed, whole_tally(finder.judge.tally)
        best = Best(k, finder.max_len, self._totals[:, :0], finder.least_score)
        super().__init__(finder.space, finder.judge, finder.quality, best, finder.max_len)

    def singles(self) -> Iterator[Patterns]:
        sets = np.flatnonzero(self._allowed)[:, None]
        roots = np.zeros(len(sets), np.int64)
        yield Patterns(roots, sets, self.judge.tally(roots, sets))

    def totals(self, roots: Ints) -> Array:
        return self._totals

    def counted(self, roots: Ints, sets: Ints) -> Array:
        return self.space.count(sets)

    def completed(self, counted: Patterns, parents: Sequence[Array]) -> tuple[Ints | slice, Patterns]:
        """Adding up values takes far longer than counting, so the counts first tighten the bound."""
        if not self.space.counter.dataset.has_values:
            return slice(None), counted
        most = self.judge.target.capped(np.minimum(*parents), counted.tallies)
        least = np.zeros_like(most)
        if counted.length == self.max_len:
            least[: len(counted.tallies)] = counted.tallies
        places = np.flatnonzero(self.is_promising(counted.roots, most, least, counted.length))
        kept = counted.take(places)
        return places, replace(kept, tallies=np.vstack([kept.tallies, self.space.sums(kept.sets)]))

    def is_common(self, tallies: Array) -> Flags:
        return self.judge.target.size(tallies) >= self._sizes[0]

    def is_reportable(self, patterns: Patterns) -> Flags:
        return self.judge.target.size(patterns.tallies) <= self._sizes[1]
