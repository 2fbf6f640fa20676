"""What top-k searches rank by. Each measure is a pure function of counts, beside its optimistic bound.

To add one, add an entry to the table for its kind of target.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from sqlmine.measures import interest
from sqlmine.measures.fisher import log_p_value, log_point
from sqlmine.measures.interest import Measure, RuleCounts, entropy, ratio
from sqlmine.measures.targets import Direction, NumericTarget, Quality
from sqlmine.support.arrays import Array, Floats

# With more classes than this, trying every corner costs more than it prunes.
MAX_CORNER_CLASSES = 6


def snapped(scores: Floats) -> Floats:
    """Scores rounded to about 11 digits, so that values which differ only by rounding error tie."""
    bits = np.asarray(scores, np.float64).view(np.int64)
    return ((bits + (1 << 15)) & -(1 << 16)).view(np.float64) + 0.0


def _with_slack(bounds: Floats) -> Floats:
    return np.asarray(bounds + 1e-9 * np.abs(bounds) + 1e-15)


@dataclass(frozen=True)
class BinaryMeasure:
    """A measure of a binary target. Most rise with the positives and fall with the negatives, so their
    bound is their value at the ROC corner that keeps all the positives and the fewest negatives."""

    score: Measure
    at_corner: Measure | None = None
    """The bound, as a function of that corner, where it is not the score."""
    is_rational: bool = True
    """Whether it is a single quotient of whole numbers, so that equal values give equal doubles."""
    wants_negatives: bool = False
    """Whether the best corner keeps all the negatives too."""

    def quality(self, direction: Direction, min_cover: int) -> Quality:
        def score_high(tallies: Array, totals: Array) -> Floats:
            scores = self.score(_table(tallies[0], tallies[1], totals))
            return scores if self.is_rational else snapped(scores)

        def bound_high(most: Array, least: Array, totals: Array) -> Floats:
            negatives = most[1] if self.wants_negatives else np.maximum(least[1], min_cover - most[0])
            bounds = (self.at_corner or self.score)(_table(most[0], negatives, totals))
            return bounds if self.is_rational else _with_slack(bounds)

        def score(tallies: Array, totals: Array) -> Floats:
            low = score_high(tallies[::-1], totals[::-1])
            if direction == "low":
                return low
            return np.where(
                _table(tallies[0], tallies[1], totals).excess < 0, low, score_high(tallies, totals)
            )

        def bound(most: Array, least: Array, totals: Array) -> Floats:
            low = bound_high(most[::-1], least[::-1], totals[::-1])
            return low if direction == "low" else np.maximum(low, bound_high(most, least, totals))

        return Quality(score_high, bound_high) if direction == "high" else Quality(score, bound)


def _table(positives: Array, negatives: Array, totals: Array) -> RuleCounts:
    total = int(totals[:, :1].sum())
    return RuleCounts.of(positives, positives + negatives, totals[0], total)


def _signed(measure: Measure) -> Measure:
    """A two-sided measure, made negative for patterns that are poor in positives."""
    return lambda c: np.sign(c.excess) * measure(c)


def _binomial(c: RuleCounts) -> Floats:
    return ratio(c.excess, np.sqrt(c.antecedent * c.total**3))


def _specificity(c: RuleCounts) -> Floats:
    return ratio(c.cells[3], c.total - c.consequent)


def _foil_gain(c: RuleCounts) -> Floats:
    return np.asarray(c.both * np.log2(np.where(c.both > 0, interest.lift(c), 1)))


def _surprise(c: RuleCounts) -> Floats:
    # Rounding makes p-values of 1 tie, whatever the error in their logarithms.
    return np.round(-log_p_value(c.both, c.antecedent, c.consequent, int(c.total)), 11)


def _most_surprise(c: RuleCounts) -> Floats:
    # A tail is at least its first term, and one that starts at or below the mean is at least a half.
    return (
        np.where(c.excess > 0, -log_point(c.both, c.antecedent, c.consequent, int(c.total)), np.log(2)) + 1e-6
    )


BINARY_MEASURES = {
    "wracc": BinaryMeasure(interest.leverage),
    "binomial": BinaryMeasure(_binomial, is_rational=False),
    "chi2": BinaryMeasure(_signed(interest.chi2), is_rational=False),
    "information_gain": BinaryMeasure(_signed(interest.information_gain), is_rational=False),
    "gini": BinaryMeasure(_signed(interest.gini), is_rational=False),
    "correlation": BinaryMeasure(interest.phi, is_rational=False),
    "precision": BinaryMeasure(interest.confidence),
    "lift": BinaryMeasure(interest.lift),
    "laplace": BinaryMeasure(interest.laplace),
    "jaccard": BinaryMeasure(interest.jaccard),
    "specificity": BinaryMeasure(_specificity),
    # Below the overall rate, fewer positives bring the gain up towards zero.
    "foil_gain": BinaryMeasure(_foil_gain, lambda c: np.maximum(_foil_gain(c), 0), is_rational=False),
}

RULE_MEASURES = {
    "leverage": BINARY_MEASURES["wracc"],
    "lift": BINARY_MEASURES["lift"],
    "confidence": BINARY_MEASURES["precision"],
    "support": BinaryMeasure(interest.support),
    "antecedent_support": BinaryMeasure(interest.antecedent_support, wants_negatives=True),
    "fisher": BinaryMeasure(_surprise, _most_surprise, is_rational=False),
}


def class_chi2(tallies: Array, totals: Array) -> Floats:
    """Pearson's statistic of the table of covered or not, by class."""
    size, total = tallies.sum(axis=0).astype(np.float64), float(totals.sum())
    excess = tallies * total - size * totals
    return ratio(ratio(excess**2, totals).sum(axis=0), size * (total - size))


def most_class_chi2(most: Array, totals: Array) -> Floats:
    """Its bound: the best that keeping one class and dropping all the others can give."""
    total = float(totals.sum())
    return _with_slack(ratio(total * most * (total - totals), totals * (total - most)).max(axis=0))


def _class_gain(tallies: Array, totals: Array) -> Floats:
    covered, whole = tallies.astype(np.float64), totals.astype(np.float64)
    gain = (entropy(*whole) - entropy(*covered) - entropy(*(whole - covered))) / whole.sum()
    return np.where(gain < 1e-13, 0, gain)


def _most_class_gain(most: Array, least: Array, totals: Array) -> Floats:
    if len(most) > MAX_CORNER_CLASSES:
        # No split tells more about the class than its own entropy.
        size = np.minimum(most.sum(axis=0), totals.sum() / 2)
        return _with_slack(entropy(size, totals.sum() - size) / totals.sum())
    corners = (
        np.where(np.array(kept)[:, None], most, least) for kept in product([False, True], repeat=len(most))
    )
    return _with_slack(np.max([_class_gain(corner, totals) for corner in corners], axis=0)) + 1e-12


def _class_wracc(most: Array, least: Array, totals: Array) -> Floats:
    """The best class against the rest. Given one tally twice, it is the score."""
    total = float(totals.sum())
    return np.asarray(
        (most * (total - totals) - (least.sum(axis=0) - least) * (1.0 * totals)).max(axis=0) / total**2
    )


CLASS_MEASURES = {
    "chi2": Quality(
        lambda t, totals: snapped(class_chi2(t, totals)),
        lambda most, _, totals: most_class_chi2(most, totals),
    ),
    "information_gain": Quality(lambda t, totals: snapped(_class_gain(t, totals)), _most_class_gain),
    "wracc": Quality(lambda t, totals: _class_wracc(t, t, totals), _class_wracc),
}


@dataclass(frozen=True)
class Reach:
    """How far the refinements of a pattern can move a numeric target in one direction."""

    shift: Floats
    """The greatest sum of distances from the overall mean."""
    root_squares: Floats
    """The root of the sum of the squares of the distances that go that way."""
    fewest: Floats
    """The fewest transactions."""


@dataclass(frozen=True)
class NumericMeasure:
    """A measure of a numeric target. Its score is for the high direction, and changes sign for the low."""

    score: Callable[[NumericTarget, Array, Array], Floats]
    bound: Callable[[Reach, float], Floats]
    """Of a reach, and the standard deviation of all the values."""
    is_centred: bool = True

    def quality(self, target: NumericTarget, min_cover: int) -> Quality:
        def score(tallies: Array, totals: Array) -> Floats:
            return snapped(target.leans(tallies, totals) * self.score(target, tallies, totals))

        def reach(factors: Floats, most: Array, least: Array, totals: Array) -> Reach:
            ahead, behind, size = np.maximum(factors, 0), np.minimum(factors, 0), target.size(most)
            # The values are centred on the mean only roughly, and sums carry rounding error.
            offset = np.abs(target.total(totals)) / target.size(totals) * self.is_centred
            error = 1e-9 * (np.abs(factors) @ target.sums(totals))
            shift = ahead @ target.sums(most) + behind @ target.sums(least) + offset * size + error
            root_squares = np.sqrt(ahead**2 @ target.squares(most)) + offset * np.sqrt(size)
            return Reach(shift, root_squares, np.maximum(target.size(least), min_cover))

        def bound(most: Array, least: Array, totals: Array) -> Floats:
            signs = {"high": [1], "low": [-1], "both": [1, -1]}[target.direction]
            reaches = [reach(sign * target.factors, most, least, totals) for sign in signs]
            return _with_slack(
                np.max([self.bound(each, _deviation(target, totals)) for each in reaches], axis=0)
            )

        return Quality(score, bound)


def _deviation(target: NumericTarget, totals: Array) -> float:
    return float(np.sqrt(target.spread(totals) / target.size(totals))[0])


def _z(target: NumericTarget, tallies: Array, totals: Array) -> Floats:
    return ratio(target.shift(tallies, totals), np.sqrt(target.size(tallies)) * _deviation(target, totals))


def _most_z(reach: Reach, deviation: float) -> Floats:
    return ratio(
        np.minimum(np.maximum(reach.shift, 0) / np.sqrt(reach.fewest), reach.root_squares), deviation
    )


def _t(target: NumericTarget, tallies: Array, totals: Array) -> Floats:
    size = target.size(tallies)
    return ratio(target.shift(tallies, totals), np.sqrt(size * ratio(target.spread(tallies), size - 1)))


NUMERIC_MEASURES = {
    "z": NumericMeasure(_z, _most_z),
    "impact": NumericMeasure(NumericTarget.shift, lambda reach, _: reach.shift),
    # A refinement may have almost no spread, so nothing bounds t.
    "t": NumericMeasure(_t, lambda reach, _: np.full(len(reach.shift), np.inf)),
}

TOTAL = NumericMeasure(
    lambda target, tallies, _: target.total(tallies), lambda reach, _: reach.shift, is_centred=False
)
