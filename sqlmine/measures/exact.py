"""Comparisons of ratios of counts that no rounding can tip."""

from fractions import Fraction

import numpy as np

from sqlmine.support.arrays import Flags, Ints

Factors = tuple[Ints | int, ...]


def compare(left: Factors, right: Factors) -> Ints:
    """The sign of the product of `left` minus that of `right`. No factor may be negative."""
    factors = np.broadcast_arrays(*(np.asarray(each, np.float64) for each in (*left, *right)))
    products = [np.prod(part, axis=0) for part in (factors[: len(left)], factors[len(left) :])]
    signs: Ints = np.sign(products[0] - products[1]).astype(np.int8)
    # Doubles hold products below 2^53 exactly. Close calls above that go to Python's integers.
    close = np.flatnonzero(
        (products[0] >= 2.0**53) & (np.abs(products[0] - products[1]) <= 1e-12 * products[0])
    )
    if len(close):
        first, second = (
            np.prod(
                [np.broadcast_to(np.asarray(each), signs.shape)[close].astype(object) for each in side],
                axis=0,
            )
            for side in (left, right)
        )
        signs[close] = (first > second).astype(np.int8) - (first < second)
    return signs


def reaches(above: Factors, below: Factors, threshold: Fraction) -> Flags:
    """Whether the product of `above`, over that of `below`, is at least the threshold."""
    return compare((*above, threshold.denominator), (*below, threshold.numerator)) >= 0
