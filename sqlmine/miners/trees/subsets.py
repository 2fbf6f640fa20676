"""The best way to divide the values of a category in two."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sqlmine.counting.regions import Cells
from sqlmine.measures.impurity import purity
from sqlmine.support.arrays import Flags, Floats, Ints, first_best, running_sums


class Subsets(NamedTuple):
    """For each region and variable that has cells, its best division. The gain is -inf if it has none."""

    starts: Ints
    """The first cell of each."""
    gain: Floats
    is_left: Flags
    """For each cell, the side that it is on."""


def best_subsets(
    cells: Cells,
    orders: Sequence[Floats],
    is_numeric: bool,
    slack: Floats,
    allows: Callable[[Floats, Floats], Flags],
) -> Subsets:
    """Sort the values by each of `orders`, and try every cut. `allows` judges the tallies of the two sides."""
    is_first = cells.is_first
    starts, group = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    known, own_slack = np.add.reduceat(cells.tallies, starts), slack[cells.asked[starts]]
    best, is_left = np.full(len(starts), -np.inf), np.zeros(len(group), bool)
    for keys in orders:
        # Single precision makes equal what differs only by the order of adding.
        order = np.lexsort((keys.astype(np.float32), group))
        left = running_sums(cells.tallies[order], is_first)
        right = known[group] - left
        is_cut = allows(left, right) & ~np.roll(is_first, -1)
        scores = np.where(is_cut, purity(left, is_numeric) + purity(right, is_numeric), -np.inf)
        chosen = first_best(starts, scores, own_slack)
        is_better = scores[chosen] > best + own_slack
        best = np.where(is_better, scores[chosen], best)
        is_left[order] = np.where(is_better[group], np.arange(len(group)) <= chosen[group], is_left[order])
    return Subsets(starts, best - purity(known, is_numeric), is_left)
