"""Interest measures of a rule X -> Y. Each is a function of the rule's 2x2 table.

To add one, write a function under `@measure`: it becomes a value of the `measures` option.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sqlmine.measures.fisher import log_p_value
from sqlmine.support.arrays import Array, Floats


@dataclass(frozen=True)
class RuleCounts:
    """The transactions that hold both sides, the antecedent, and the consequent, out of `total`."""

    both: Floats
    antecedent: Floats
    consequent: Floats
    total: float

    @classmethod
    def of(cls, both: Array, antecedent: Array, consequent: Array | int, total: int) -> "RuleCounts":
        """From integers. Products of counts would overflow those."""
        counts = (np.asarray(each, np.float64) for each in (both, antecedent, consequent))
        together, left, right = np.broadcast_arrays(*counts)
        return cls(together, left, right, float(total))

    @property
    def cells(self) -> tuple[Floats, Floats, Floats, Floats]:
        """X and Y; X without Y; Y without X; neither."""
        only_antecedent, only_consequent = self.antecedent - self.both, self.consequent - self.both
        return self.both, only_antecedent, only_consequent, self.total - self.antecedent - only_consequent

    @property
    def excess(self) -> Floats:
        """N times the number of transactions by which both sides exceed independence."""
        return self.both * self.total - self.antecedent * self.consequent


Measure = Callable[[RuleCounts], Floats]
MEASURES: dict[str, Measure] = {}


def measure(function: Measure) -> Measure:
    """Register a measure. Division by zero gives infinity, and 0/0 gives NaN, without a warning."""
    MEASURES[function.__name__] = np.errstate(divide="ignore", invalid="ignore")(function)
    return MEASURES[function.__name__]


def ratio(above: Floats, below: Floats | float) -> Floats:
    """A quotient that is 0 where the divisor is."""
    return np.divide(
        above, below, out=np.zeros(np.broadcast(above, below).shape), where=np.not_equal(below, 0)
    )


def entropy(*counts: Floats | float) -> Floats:
    """The entropy of a distribution, in bits, times its total."""

    def weighted_log(count: Floats | float) -> Floats:
        return np.asarray(count * np.log2(np.where(np.greater(count, 0), count, 1)))

    return weighted_log(sum(counts)) - sum(weighted_log(each) for each in counts)


@measure
def support(c: RuleCounts) -> Floats:
    return c.both / c.total


@measure
def antecedent_support(c: RuleCounts) -> Floats:
    return c.antecedent / c.total


@measure
def consequent_support(c: RuleCounts) -> Floats:
    return c.consequent / c.total


@measure
def confidence(c: RuleCounts) -> Floats:
    return c.both / c.antecedent


@measure
def lift(c: RuleCounts) -> Floats:
    return c.both * c.total / (c.antecedent * c.consequent)


@measure
def leverage(c: RuleCounts) -> Floats:
    return c.excess / c.total**2


@measure
def conviction(c: RuleCounts) -> Floats:
    misses = c.antecedent - c.both
    return np.where(misses == 0, np.inf, (c.total - c.consequent) * c.antecedent / (c.total * misses))


@measure
def added_value(c: RuleCounts) -> Floats:
    return c.excess / (c.antecedent * c.total)


@measure
def certainty(c: RuleCounts) -> Floats:
    return ratio(c.excess, c.antecedent * (c.total - c.consequent))


@measure
def jaccard(c: RuleCounts) -> Floats:
    return c.both / (c.antecedent + c.consequent - c.both)


@measure
def cosine(c: RuleCounts) -> Floats:
    return c.both / np.sqrt(c.antecedent * c.consequent)


@measure
def kulczynski(c: RuleCounts) -> Floats:
    return (c.both / c.antecedent + c.both / c.consequent) / 2


@measure
def imbalance(c: RuleCounts) -> Floats:
    return np.abs(c.antecedent - c.consequent) / (c.antecedent + c.consequent - c.both)


@measure
def max_confidence(c: RuleCounts) -> Floats:
    return np.asarray(c.both / np.minimum(c.antecedent, c.consequent))


@measure
def odds_ratio(c: RuleCounts) -> Floats:
    both, only_antecedent, only_consequent, neither = c.cells
    return both * neither / (only_antecedent * only_consequent)


@measure
def relative_risk(c: RuleCounts) -> Floats:
    return c.both * (c.total - c.antecedent) / (c.antecedent * (c.consequent - c.both))


@measure
def yules_q(c: RuleCounts) -> Floats:
    return 1 - 2 / (odds_ratio(c) + 1)


@measure
def yules_y(c: RuleCounts) -> Floats:
    return np.asarray(1 - 2 / (np.sqrt(odds_ratio(c)) + 1))


@measure
def zhang(c: RuleCounts) -> Floats:
    return ratio(
        c.excess, np.maximum(c.both * (c.total - c.antecedent), c.antecedent * (c.consequent - c.both))
    )


@measure
def phi(c: RuleCounts) -> Floats:
    return ratio(c.excess, np.sqrt(_margins(c)))


@measure
def chi2(c: RuleCounts) -> Floats:
    return ratio(c.total * c.excess**2, _margins(c))


@measure
def gini(c: RuleCounts) -> Floats:
    return ratio(2 * c.excess**2, c.antecedent * (c.total - c.antecedent) * c.total**2)


@measure
def laplace(c: RuleCounts) -> Floats:
    return (c.both + 1) / (c.antecedent + 2)


@measure
def information_gain(c: RuleCounts) -> Floats:
    both, only_antecedent, only_consequent, neither = c.cells
    within = entropy(both, only_antecedent) + entropy(only_consequent, neither)
    gain = (entropy(c.consequent, c.total - c.consequent) - within) / c.total
    return np.where(c.excess == 0, 0, np.maximum(gain, 0))


@measure
def mutual_information(c: RuleCounts) -> Floats:
    sides = [entropy(side, c.total - side) for side in (c.antecedent, c.consequent)]
    return ratio(information_gain(c) * c.total, np.minimum(*sides))


@measure
def fisher(c: RuleCounts) -> Floats:
    return np.exp(log_p_value(c.both, c.antecedent, c.consequent, int(c.total)))


@measure
def hyper_confidence(c: RuleCounts) -> Floats:
    return -np.expm1(log_p_value(c.both, c.antecedent, c.consequent, int(c.total)))


@measure
def hyper_lift(c: RuleCounts) -> Floats:
    # Bisect for the 0.99 quantile of the count. By Cantelli's inequality it is within ten deviations.
    mean = c.antecedent * c.consequent / c.total
    deviation = np.sqrt(_margins(c) / (c.total**2 * max(c.total - 1, 1)))
    low = np.maximum(np.floor(mean - deviation), np.maximum(c.antecedent + c.consequent - c.total, 0))
    high = np.minimum(np.ceil(mean + 10 * deviation), np.minimum(c.antecedent, c.consequent))
    while len(open_ := np.flatnonzero(low < high)):
        middle = (low[open_] + high[open_]) // 2
        tail = log_p_value(middle + 1, c.antecedent[open_], c.consequent[open_], int(c.total))
        is_high_enough = tail <= np.log(0.01) + 1e-12
        high[open_[is_high_enough]] = middle[is_high_enough]
        low[open_[~is_high_enough]] = middle[~is_high_enough] + 1
    return np.asarray(c.both / low)


def _margins(c: RuleCounts) -> Floats:
    return (c.antecedent * (c.total - c.antecedent)) * (c.consequent * (c.total - c.consequent))
