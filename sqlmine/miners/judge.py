"""The `keep` filters: whether each condition of a pattern earns its place. All verbs share them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from sqlmine.measures.fisher import log_p_value, log_point
from sqlmine.measures.targets import Target
from sqlmine.support.arrays import Array, Flags, Floats, Ints, without_column

Keep = Literal["all", "productive", "significant"]


@dataclass(frozen=True)
class Patterns:
    """A batch of patterns of one length. The root of a rule is its consequent, and that of a subgroup 0."""

    roots: Ints
    sets: Ints
    tallies: Array

    def __len__(self) -> int:
        return len(self.roots)

    @property
    def length(self) -> int:
        return int(self.sets.shape[1])

    def take(self, places: Ints) -> "Patterns":
        return Patterns(
            self.roots.take(places), self.sets.take(places, axis=0), self.tallies.take(places, axis=1)
        )


Tally = Callable[[Ints, Ints], Array]
"""Gives the tallies of sets, which may be empty, under their roots."""


@dataclass(frozen=True)
class Judge:
    """Compares patterns with those that drop some of their conditions."""

    keep: Keep
    target: Target
    tally: Tally
    log_alpha: float
    log_factors: Floats
    """By length, the log of what turns a p-value into an adjusted one."""

    def passing(self, patterns: Patterns, known: Sequence[Array] = ()) -> Ints:
        """The places of the patterns that pass. `known[i]` is their tallies without the condition i from the end."""
        places, length = np.arange(len(patterns)), patterns.length
        if self.keep == "all":
            return places
        totals, critical = self._totals(patterns), self.log_alpha - self.log_factors[length]
        parents: list[tuple[Ints, Array]] = []

        def narrow(general: Array, is_tested: bool) -> Ints:
            own, whole = patterns.tallies.take(places, axis=1), _columns(totals, places)
            kept = np.flatnonzero(self.target.improves(own, general, whole))
            if is_tested:
                # One term of the tail is quick, and rules out nearly all that will fail.
                least = self._log_p(log_point, own[:, kept], general[:, kept], _columns(whole, kept))
                kept = kept[least <= critical + 1e-9]
                parents.append((places[kept], general[:, kept]))
            return places[kept]

        for back in range(length):
            if back < len(known):
                general = known[back].take(places, axis=1)
            else:
                general = self.tally(
                    patterns.roots[places], without_column(patterns.sets[places], length - 1 - back)
                )
            places = narrow(general, self.keep == "significant")
        for earlier, general in parents:
            own, general = patterns.tallies.take(places, axis=1), general[:, np.searchsorted(earlier, places)]
            places = places[
                self._log_p(log_p_value, own, general, _columns(totals, places)) <= critical + 1e-12
            ]
        # A pattern can beat all its parents and still be no better than a shorter one.
        for size in range(length - 1):
            for positions in combinations(range(length), size):
                if not len(places):
                    return places
                places = narrow(
                    self.tally(patterns.roots[places], patterns.sets[places][:, list(positions)]), False
                )
        return places

    def log_p_values(self, patterns: Patterns) -> Floats:
        """The log of each pattern's p-value: the largest that any of its conditions gets."""
        each = patterns.take(np.tile(np.arange(len(patterns)), patterns.length))
        parents = np.vstack([without_column(patterns.sets, position) for position in range(patterns.length)])
        log_p = self._log_p(log_p_value, each.tallies, self.tally(each.roots, parents), self._totals(each))
        return np.asarray(log_p.reshape(patterns.length, -1).max(axis=0))

    def may_count(self, kept: Array, removed: Array, shortest: int) -> Flags:
        """Whether a condition that keeps and removes at most these can pass in a pattern of `shortest` or more."""
        if self.keep == "all":
            return np.ones(kept.shape[1], bool)
        wanted, unwanted = self.target.wanted(kept), self.target.unwanted(removed)
        fewer = np.minimum(wanted, unwanted)
        if self.keep == "productive":
            return np.asarray(fewer > 0)
        # No p-value is below 1 / C(wanted + unwanted, fewer), and C(n, k) <= (e n / k)^k.
        needed = self.log_factors[shortest:].min(initial=np.inf) - self.log_alpha
        passes: Flags = fewer * np.log(2) >= needed
        close = np.flatnonzero(~passes & (fewer > 0))
        fewer = fewer[close]
        passes[close] = fewer * (1 + np.log((wanted[close] + unwanted[close]) / fewer)) >= needed
        return passes

    def least_chi2(self, length: int, rows: float) -> float:
        """What the table of a condition by class must pass, in so many rows, for it to be significant.

        No p-value is below exp(-chi2) / rows, and merging classes never raises chi2.
        """
        return (
            float(self.log_factors[length] - self.log_alpha - np.log(rows) - 1e-6)
            if self.keep == "significant"
            else -np.inf
        )

    def may_differ(self, counts: Array, general: Array, length: int) -> Flags:
        """Whether patterns with these counts by class can pass the test against more general ones. It is quick."""
        size, whole = counts.sum(axis=0), general.sum(axis=0).astype(np.float64)
        if (needed := self.least_chi2(length, whole.max(initial=1))) <= 0:
            return np.ones(counts.shape[1], bool)
        excess = counts * whole - general * size.astype(np.float64)
        spread = (excess * excess / np.maximum(general, 1)).sum(axis=0)
        return np.asarray(spread > needed * size * (whole - size))

    def _totals(self, patterns: Patterns) -> Array:
        return self.tally(patterns.roots, patterns.sets[:, :0])

    def _log_p(self, tail: Callable[..., Floats], tallies: Array, general: Array, totals: Array) -> Floats:
        """The best of the target's tests, with Bonferroni's correction for their number."""
        best = np.min([tail(*table) for table in self.target.tests(tallies, general, totals)], axis=0)
        return np.asarray(np.minimum(best + np.log(self.target.tests_per_pattern(totals)), 0))


def _columns(totals: Array, places: Ints) -> Array:
    return totals.take(places, axis=1)
