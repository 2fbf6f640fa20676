"""The bits that C4.5rules charges for the rules of a class, and for the rows that they get wrong."""

import math

import numpy as np

from sqlmine.measures.impurity import x_lg_x
from sqlmine.support.arrays import Array, Floats

# Rules can be written in many equivalent ways, so their bits overstate what they say.
RULE_WEIGHT = 0.5


def condition_bits(value_bits: Floats) -> Floats:
    """For each variable, the bits to name it and one of its values."""
    return np.asarray(value_bits - x_lg_x(value_bits / (value_bits.sum() or 1)).sum())


def rule_bits(conditions: Floats) -> float:
    """The bits of a rule with conditions of these costs, whose order says nothing."""
    return float(conditions.sum()) + math.log2(len(conditions)) - lg_factorial(len(conditions))


def lg_factorial(number: int) -> float:
    return math.lgamma(number + 1) / math.log(2)


def exception_bits(total: float, covered: Array, false_positives: Array, false_negatives: Array) -> Floats:
    """The bits to point out the errors. The larger side is expected to hold half of them."""
    half, is_large = (false_positives + false_negatives) / 2, covered > total / 2
    inside = _subset_bits(covered, false_positives, np.where(is_large, half, false_positives))
    outside = _subset_bits(total - covered, false_negatives, np.where(is_large, false_negatives, half))
    return np.asarray(math.log2(total) + inside + outside)


def _subset_bits(size: Array, chosen: Array, expected: Array) -> Floats:
    rate = expected / np.maximum(size, 1)
    # At a rate of 0 or 1, any surprise costs about a thousand bits a row.
    return np.asarray(
        -chosen * np.log2(rate.clip(1e-300, 1)) - (size - chosen) * np.log2((1 - rate).clip(1e-300))
    )
