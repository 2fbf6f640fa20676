"""Subgroups as points in ROC space."""

from itertools import pairwise

import numpy as np

from sqlmine.support.arrays import Flags, Ints


def upper_hull(
    negatives: Ints, positives: Ints, all_negatives: int, all_positives: int
) -> tuple[Flags, float]:
    """Whether each point is on the upper convex hull of them all and the diagonal's ends, and the area under it."""
    points = list(zip(negatives.tolist(), positives.tolist(), strict=True))
    hull: list[tuple[int, int]] = []
    for x, y in sorted({(0, 0), *points, (all_negatives, all_positives)}):
        # Whole numbers, so a point on a chord is known to be on it.
        while len(hull) > 1 and (hull[-1][0] - hull[-2][0]) * (y - hull[-2][1]) > (
            hull[-1][1] - hull[-2][1]
        ) * (x - hull[-2][0]):
            hull.pop()
        hull.append((x, y))
    area = sum((x2 - x1) * (y1 + y2) for (x1, y1), (x2, y2) in pairwise(hull))
    on_hull = set(hull)
    return np.array([point in on_hull for point in points], bool), area / max(
        2 * all_negatives * all_positives, 1
    )
