"""Measures that a user brings to `subgroups`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sqlmine.measures.targets import BinaryTarget, NumericTarget, Quality, Target
from sqlmine.support.arrays import Array, Floats
from sqlmine.support.errors import Error


@dataclass(frozen=True)
class Cover:
    """A batch of subgroups, with an array element for each. What does not suit the target is None."""

    count: Floats
    mean: Floats | None = None
    """For a binary target, the rate."""
    std: Floats | None = None
    positives: Floats | None = None
    negatives: Floats | None = None
    counts: Floats | None = None
    """A row for each subgroup, and a column for each class."""


@dataclass(frozen=True)
class Measure:
    """A measure of one's own. Both functions take a `Cover` of subgroups and one of all the transactions.

    `bound` must be at least the score of every subset of a subgroup. Without it nothing is pruned.
    """

    score: Callable[[Cover, Cover], Floats]
    bound: Callable[[Cover, Cover], Floats] | None = None

    def quality(self, cover: Callable[[Array], Cover]) -> Quality:
        def called(
            function: Callable[[Cover, Cover], Floats], tallies: Array, totals: Array, if_nan: float
        ) -> Floats:
            with np.errstate(divide="ignore", invalid="ignore"):
                values = np.asarray(function(cover(tallies), cover(totals)), np.float64)
            if values.shape != tallies.shape[1:]:
                raise Error(
                    f"measure must return one number for each subgroup, but gave shape {values.shape}."
                )
            return np.where(np.isnan(values), if_nan, values)

        def bound(most: Array, least: Array, totals: Array) -> Floats:
            return called(self.bound, most, totals, np.inf) if self.bound else np.full(most.shape[1], np.inf)

        return Quality(lambda tallies, totals: called(self.score, tallies, totals, -np.inf), bound)


def cover_of(target: Target, centre: float, tallies: Array) -> Cover:
    """The statistics of some tallies. A numeric target's values are their distances from `centre`."""
    tallies = tallies.astype(np.float64)
    size = target.size(tallies)
    with np.errstate(divide="ignore", invalid="ignore"):
        if isinstance(target, NumericTarget):
            return Cover(
                size, centre + target.total(tallies) / size, np.sqrt(target.spread(tallies) / (size - 1))
            )
        if isinstance(target, BinaryTarget):
            return Cover(size, tallies[0] / size, positives=tallies[0], negatives=tallies[1])
    return Cover(size, counts=tallies.T)
