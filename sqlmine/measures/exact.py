"""Comparisons of ratios of counts that no rounding can tip."""

from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from sqlmine.support.arrays import Flags, Ints

Factors = tuple[Ints | int, ...]


def compare(left: Factors, right: Factors) -> Ints:
    """The sign of the product of `left` minus that of `right`. No factor may be negative."""
    first, second = (np.asarray(reduce(_times, side, 1.0)) for side in (left, right))
    signs: Ints = (first > second).astype(np.int8) - (first < second)
    # Doubles hold products below 2^53 exactly. Close calls above that go to Python's integers.
    if np.max(first, initial=0) >= 2.0**53:
        close = np.flatnonzero(np.abs(first - second) <= 1e-12 * first)
        first, second = (
            reduce(np.multiply, [np.broadcast_to(each, signs.shape)[close].astype(object) for each in side])
            for side in (left, right)
        )
        signs[close] = (first > second).astype(np.int8) - (first < second)
    return signs


def _times(product: Any, factor: Ints | int) -> Any:
    return product * (float(factor) if isinstance(factor, int) else factor)


def reaches(above: Factors, below: Factors, threshold: Fraction) -> Flags:
    """Whether the product of `above`, over that of `below`, is at least the threshold."""
    return compare((*above, threshold.denominator), (*below, threshold.numerator)) >= 0
