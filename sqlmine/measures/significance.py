"""Corrections for testing many patterns (Webb, 2007 and 2008)."""

from collections import Counter
from math import comb, log

import numpy as np

from sqlmine.support.arrays import Flags, Floats, Ints


def search_space(
    groups: Ints, on_left: Flags, on_right: Flags, longest: int, max_consequent: int
) -> list[int]:
    """The number of patterns of each length from 0, whether the search visits them or not.

    Each condition has a group, of which a pattern takes at most one, and may be allowed in the antecedent
    and in the consequent. With `max_consequent` 0, a pattern is an antecedent alone.
    """
    left, right = (np.bincount(groups, side).astype(np.int64) for side in (on_left, on_right))
    # The coefficient of x^a y^c in the product of (1 + left x + right y) over the groups.
    ways = {(0, 0): 1}
    for (lefts, rights), alike in Counter(zip(left.tolist(), right.tolist(), strict=True)).items():
        grown: Counter[tuple[int, int]] = Counter()
        for (a, c), count in ways.items():
            for more_a in range(min(alike, longest - a - c) + 1):
                for more_c in range(min(alike - more_a, longest - a - c - more_a, max_consequent - c) + 1):
                    choices = comb(alike, more_a) * comb(alike - more_a, more_c)
                    grown[a + more_a, c + more_c] += count * choices * lefts**more_a * rights**more_c
        ways = grown
    sizes = [0] * (longest + 1)
    for (a, c), count in ways.items():
        sizes[a + c] += count if a and (c or not max_consequent) else 0
    return sizes


def layered_log_factors(sizes: list[int], is_bounded: bool) -> Floats:
    """For each length, the log of what a p-value is multiplied by.

    The lengths that have patterns share alpha equally. If the length has no bound they get 1/2, 1/4, ...
    """
    layers = np.cumsum([size > 0 for size in sizes])
    shares = np.log(np.full(len(sizes), max(layers[-1], 1))) if is_bounded else layers * np.log(2)
    return np.asarray(np.array([log(size) if size else np.inf for size in sizes]) + shares)


def holm(log_p: Floats) -> Floats:
    """The logs of Holm's adjusted p-values."""
    order = np.argsort(log_p)
    adjusted = np.empty(len(log_p))
    adjusted[order] = np.maximum.accumulate(log_p[order] + np.log(np.arange(len(log_p), 0, -1)))
    return np.minimum(adjusted, 0)
