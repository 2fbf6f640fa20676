"""Chooses the rules of one class that describe it in the fewest bits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sqlmine.measures.description_length import RULE_WEIGHT, exception_bits, lg_factorial
from sqlmine.miners.rule_lists.overlaps import Overlaps
from sqlmine.support.arrays import Array, Flags, Floats, Ints

ALL_SUBSETS_UP_TO = 10
STARTS = 11
_TIE = 1e-7


@dataclass(frozen=True)
class ClassRules:
    """The candidate rules of a class."""

    overlaps: Overlaps
    label: int
    bits: Floats
    """The cost of each rule."""
    totals: Floats
    """The tally of all the rows."""

    def choose(self, random: np.random.Generator) -> tuple[Flags, float]:
        """The best subset that was found, and its cost."""
        size = len(self.bits)
        if size <= ALL_SUBSETS_UP_TO:
            subsets, costs = self._all_subsets()
        else:
            subsets, costs = self._climb(random.random((STARTS, size)) < np.linspace(0, 1, STARTS)[:, None])
        best = int(np.argmax(costs <= costs.min() + _TIE))
        return subsets[best], float(costs[best])

    def cost(self, n_rules: Ints, bits: Array, covered: Array, right: Array) -> Floats:
        """Of subsets with this many rules and bits, which cover these rows, of which those are of the class."""
        exceptions = exception_bits(
            self.totals[0], covered, covered - right, self.totals[1 + self.label] - right
        )
        return np.asarray(RULE_WEIGHT * (bits - self._orderings[n_rules]) + exceptions)

    @cached_property
    def _orderings(self) -> Floats:
        return np.array([lg_factorial(size) for size in range(len(self.bits) + 1)])

    @cached_property
    def _sums(self) -> Floats:
        """The rows of each group, and below them those of the class."""
        return self.overlaps.tallies[:, [0, 1 + self.label]].T.copy()

    def _all_subsets(self) -> tuple[Flags, Floats]:
        masks = np.arange(1 << len(self.bits))
        subsets = (masks[:, None] >> np.arange(len(self.bits))) & 1 > 0
        covering = np.bincount(self.overlaps.owners, 1 << self.overlaps.rules.astype(np.int64)).astype(
            np.int64
        )
        by_mask = np.array([np.bincount(covering, each, len(masks)) for each in self._sums])
        covered, right = by_mask @ (masks[:, None] & masks > 0)
        return subsets, self.cost(subsets.sum(axis=1), subsets @ self.bits, covered, right)

    def _climb(self, subsets: Flags) -> tuple[Flags, Floats]:
        """From each start, add or remove the one rule that saves most, until none does."""
        overlaps, size = self.overlaps, len(self.bits)
        times = np.array(
            [
                np.add.reduceat(each.take(overlaps.rules), overlaps.offsets[:-1], dtype=np.int32)
                for each in subsets
            ]
        )
        covered = self._sums @ (times > 0).T
        # For each start and rule, what a flip does to the rows covered: those that it alone would cover, or does.
        changes = np.zeros((2, len(subsets), size))
        for start, is_in in enumerate(subsets):
            self._adjust(changes[:, start], is_in, np.flatnonzero(times[start] < 2), times[start], 1)
        costs = self.cost(subsets.sum(axis=1), subsets @ self.bits, *covered)
        climbing = np.arange(len(subsets))
        while len(climbing):
            own = subsets[climbing]
            signs = 1 - 2 * own.astype(np.int64)
            bits = (own @ self.bits)[:, None] + signs * self.bits
            after = covered[:, climbing, None] + changes[:, climbing]
            tried = self.cost(own.sum(axis=1, keepdims=True) + signs, bits, *after)
            lowest = tried.min(axis=1)
            flips, improves = (
                (tried <= lowest[:, None] + _TIE).argmax(axis=1),
                lowest < costs[climbing] - _TIE,
            )
            climbing = climbing[improves]
            costs[climbing] = lowest[improves]
            for start, rule in zip(climbing.tolist(), flips[improves].tolist(), strict=True):
                covered[:, start] += changes[:, start, rule]
                self._flip(rule, subsets[start], times[start], changes[:, start])
        return subsets, costs

    def _flip(self, rule: int, is_in: Flags, times: Ints, changes: Floats) -> None:
        groups = self.overlaps.groups_of[rule]
        touched = groups[times[groups] < 2 + is_in[rule]]
        self._adjust(changes, is_in, touched, times, -1)
        times[groups] += -1 if is_in[rule] else 1
        is_in[rule] ^= True
        self._adjust(changes, is_in, touched, times, 1)

    def _adjust(self, changes: Floats, is_in: Flags, groups: Ints, times: Ints, sign: int) -> None:
        """Add or take away the part of some groups: one that no rule covers is gained, and one with a single rule lost."""
        if not len(groups := groups[times[groups] < 2]):
            return
        is_free = times.take(groups) == 0
        for own, effects in ((groups[is_free], sign), (groups[~is_free], -sign * is_in)):
            if len(own):
                rules, lengths = self.overlaps.rules_of(own)
                for change, sums in zip(changes, self._sums, strict=True):
                    change += effects * np.bincount(rules, sums.take(own).repeat(lengths), len(change))
