"""The k best rules (Webb and Zhang, 2005), with negation (Thiruvady and Webb, 2004).

Each consequent is the root of a search for the antecedents that predict it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from sqlmine.measures.exact import reaches
from sqlmine.measures.targets import Quality
from sqlmine.miners.best import Best
from sqlmine.miners.judge import Judge, Patterns, Tally
from sqlmine.miners.opus import LARGEST_BATCH, Search
from sqlmine.miners.set_index import SetIndex
from sqlmine.miners.space import Space, is_rare_absence
from sqlmine.support.arrays import Array, Flags, Floats, Ints, ranges, slices

# With more pairs of items than this, only those that occur are counted.
MAX_DIRECT_PAIRS = 100_000


@dataclass(frozen=True)
class RuleLimits:
    """Which rules may be reported."""

    antecedents: Flags
    """For each condition, whether it may be on the left."""
    consequents: Flags
    min_count: int
    min_confidence: Fraction | None
    min_lift: Fraction | None


def rule_tally(space: Space) -> Tally:
    """A rule's tally is the covered transactions that have its consequent, and those that lack it."""
    singles, total = space.count(np.arange(len(space))[:, None])[0], space.totals[0]

    def tally(roots: Ints, sets: Ints) -> Array:
        tallies = np.empty((2, len(sets)), np.int64)
        if not sets.shape[1]:
            tallies[0], tallies[1] = singles.take(roots), total
        else:
            # With the consequent last but one, siblings share all but their last condition.
            with_root = np.empty((len(sets), sets.shape[1] + 1), np.int32)
            with_root[:, :-2], with_root[:, -2], with_root[:, -1] = sets[:, :-1], roots, sets[:, -1]
            tallies[0] = space.count(with_root)[0]
            tallies[1] = singles.take(sets[:, 0]) if sets.shape[1] == 1 else space.count(sets)[0]
        tallies[1] -= tallies[0]
        return tallies

    return tally


class RuleSearch(Search):
    """A search whose roots are the consequents. Its lengths count the antecedent alone."""

    def __init__(
        self, space: Space, judge: Judge, quality: Quality, best: Best, max_len: int, limits: RuleLimits
    ) -> None:
        super().__init__(space, judge, quality, best, max_len)
        self._limits = limits
        self._totals = judge.tally(np.arange(len(space)), np.empty((len(space), 0), np.int32))
        self._total = int(space.totals[0])
        self._is_rare_absence = is_rare_absence(space) & (judge.keep != "all")
        self._meanings = _meanings(space)
        self._pairs: SetIndex | None = None

    def totals(self, roots: Ints) -> Array:
        return self._totals.take(roots, axis=1)

    def is_common(self, tallies: Array) -> Flags:
        return np.asarray(tallies[0] >= self._limits.min_count)

    def is_reportable(self, patterns: Patterns) -> Flags:
        limits, both, covered = self._limits, patterns.tallies[0], patterns.tallies.sum(axis=0)
        passes = np.ones(len(patterns), bool)
        if limits.min_confidence:
            passes &= reaches((both,), (covered,), limits.min_confidence)
        if limits.min_lift:
            passes &= reaches(
                (both, self._total), (covered, self._totals[0][patterns.roots]), limits.min_lift
            )
        if self.judge.keep == "productive" and len(
            doubtful := np.flatnonzero(self._is_rare_absence[patterns.roots])
        ):
            is_significant = np.zeros(len(doubtful), bool)
            is_significant[replace(self.judge, keep="significant").passing(patterns.take(doubtful))] = True
            passes[doubtful] &= is_significant
        return passes

    def may_join(self, first: Ints, second: Ints) -> Flags:
        fits = super().may_join(first, second)
        if self._pairs is not None:
            plain = np.flatnonzero(fits & self.space.is_plain.take(first) & self.space.is_plain.take(second))
            pairs = np.column_stack(
                [np.maximum(first[plain], second[plain]), np.minimum(first[plain], second[plain])]
            )
            fits[plain] = self._pairs.find(pairs) >= 0
        return fits

    def identify(self, patterns: Patterns) -> tuple[Floats, Ints]:
        """Ties go to fewer negations, then to higher confidence. A pair's mirror images are one finding."""
        negations = self.space.is_negated[patterns.sets].sum(axis=1) + self.space.is_negated[patterns.roots]
        ties = 2.0 * negations - patterns.tallies[0] / patterns.tallies.sum(axis=0)
        if patterns.length > 1 or self.judge.keep == "all":
            return ties, np.full(len(patterns), -1)
        left, right = self._meanings[patterns.sets[:, 0]], self._meanings[patterns.roots]
        return ties, np.maximum(left, right) * len(self.space) + np.minimum(left, right)

    def singles(self) -> Iterator[Patterns]:
        left, right = (np.flatnonzero(side) for side in (self._limits.antecedents, self._limits.consequents))
        plain_left, plain_right = left[self.space.is_plain[left]], right[self.space.is_plain[right]]
        if len(plain_left) * len(plain_right) <= MAX_DIRECT_PAIRS:
            yield from self._all_pairs(right, left)
            return
        yield from self._occurring_pairs()
        yield from self._all_pairs(plain_right, left[~self.space.is_plain[left]])
        yield from self._all_pairs(right[~self.space.is_plain[right]], left)

    def _all_pairs(self, roots: Ints, conditions: Ints) -> Iterator[Patterns]:
        counts = self._totals[0]
        roots = roots[np.argsort(-self._totals[:, roots].min(axis=0), kind="stable")]
        conditions = conditions[np.argsort(-counts[conditions], kind="stable")]
        while len(roots) and len(conditions):
            # A rarer condition never has a better bound, so bisect for how many are worth counting.
            low, high = np.zeros(len(roots), np.int64), np.full(len(roots), len(conditions))
            while (
                len(unsure := np.flatnonzero(low < high)) and len(roots) * len(conditions) > MAX_DIRECT_PAIRS
            ):
                middle = (low[unsure] + high[unsure]) // 2
                most = np.minimum(self.totals(roots[unsure]), counts[conditions[middle]])
                is_worth = self.is_promising(roots[unsure], most, 0 * most, 1) & self.is_common(most)
                low[unsure[is_worth]], high[unsure[~is_worth]] = middle[is_worth] + 1, middle[~is_worth]
            roots, sizes = roots[high > 0], high[high > 0]
            for part in list(slices(sizes, LARGEST_BATCH))[:8]:
                right, left = (
                    np.repeat(roots[part], sizes[part]),
                    conditions[ranges(0 * sizes[part], sizes[part])],
                )
                fits = self.space.groups[left] != self.space.groups[right]
                yield Patterns(right[fits], left[fits, None], self.judge.tally(right[fits], left[fits, None]))
            roots = roots[part.stop :] if len(roots) else roots

    def _occurring_pairs(self) -> Iterator[Patterns]:
        """The commonest pairs come first, until the top k shows how rare a rule can still be."""
        space, counts = self.space, self._totals[0]
        plain = np.flatnonzero(self.space.is_plain)
        condition_of = np.empty(len(space.counter.order), np.int64)
        condition_of[space.items(plain)] = plain
        step, seen = int(np.sort(counts[plain])[-min(len(plain), 100)]), np.inf
        while seen > (fewest := self._fewest()):
            step = max(fewest, step // 4)
            ranks, together = space.counter.pairs(step)
            pairs = np.sort(condition_of[ranks], axis=1)[:, ::-1]
            new = pairs[together < seen]
            both = together[together < seen] if len(space.counter.totals) == 1 else space.count(new)[0]
            for right, left in (new.T, new.T[::-1]):
                fits = self._limits.consequents[right] & self._limits.antecedents[left]
                yield Patterns(right[fits], left[fits, None], np.vstack([both, counts[left] - both])[:, fits])
            seen = step
        if seen < np.inf:
            is_enough = together >= self._fewest()
            self._pairs = SetIndex(pairs[is_enough], together[is_enough], len(space))

    def _fewest(self) -> int:
        """The least count of a rule that could still enter the top k. Its best consequent is as rare as it."""
        counts = np.arange(self._limits.min_count, self._limits.min_count + min(self._total, 1 << 16))
        if not self.uses_bounds:
            return int(counts[0])
        most = np.vstack([np.minimum(counts, self._total), np.maximum(self._total - counts, 0)])
        may_enter = self.best.may_enter(self.quality.bound(most, 0 * most, most), 1) & self.judge.may_count(
            most, most, 1
        )
        return int(counts[np.argmax(may_enter)] if may_enter.any() else counts[-1])


def _meanings(space: Space) -> Ints:
    """A number for each condition, shared with its negation or its complement in the column."""
    vocabulary = space.counter.dataset.vocabulary
    first, last = space.first.copy(), space.last.copy()
    if vocabulary.attributes:
        starts, ends = vocabulary.first_codes[space.groups], vocabulary.first_codes[space.groups + 1] - 1
        is_ordered = np.array([each.is_binned or len(each) == 2 for each in vocabulary.attributes])[
            space.groups
        ]
        is_upper = is_ordered & (last == ends) & (first > starts)
        first[is_upper], last[is_upper] = starts[is_upper], first[is_upper] - 1
    return np.unique(first * len(vocabulary) + last, return_inverse=True)[1]
