"""What PRIM raises: a ratio of two sums over a box."""

import math
from abc import ABC, abstractmethod

import numpy as np

from sqlmine.miners.boxes.box import Box, Slots
from sqlmine.support.arrays import Floats, Ints

ROWS, TOP, BOTTOM, SQUARES = range(4)


class Aim(ABC):
    """Turns tallies into sums, whose last axis is ROWS, TOP, BOTTOM and SQUARES. Sums add up over slices."""

    def __init__(self, slots: Slots) -> None:
        self.slots = slots
        # About the best that chance gives, among some twenty slices from each end of each variable.
        self.chance = math.sqrt(2 * math.log(40 * max(len(slots.variables), 1)))

    @abstractmethod
    def sums(self, box: Box, tallies: Floats, slots: Ints | None = None) -> Floats:
        """The sums of a box, or of the rows in each of some slots that meet its limits on the other variables."""

    @abstractmethod
    def _spread(self, sums: Floats) -> Floats: ...

    def contrast(self, kept: Floats, rest: Floats) -> Floats:
        """By how many standard errors the ratio of some rows is above that of the rest."""
        both = kept + rest
        share = kept[..., BOTTOM] / both[..., BOTTOM].clip(1e-300)
        variance = self._spread(both) * share * (1 - share)
        excess = kept[..., TOP] - share * both[..., TOP]
        return np.where(variance > 0, excess / np.sqrt(variance.clip(1e-300)), 0)


def ratio(sums: Floats) -> Floats:
    return np.asarray(sums[..., TOP] / sums[..., BOTTOM].clip(1e-300))


class HighMean(Aim):
    """The mean of the target."""

    def sums(self, box: Box, tallies: Floats, slots: Ints | None = None) -> Floats:
        return tallies[..., [0, 1, 0, 2]]

    def _spread(self, sums: Floats) -> Floats:
        spread = sums[..., SQUARES] - sums[..., TOP] * ratio(sums)
        return np.where(spread > 1e-10 * sums[..., SQUARES], spread, 0)


class HighDensity(Aim):
    """The rows in a box, over those that a reference puts there. The reference treats each variable apart."""

    def __init__(self, slots: Slots, shares: Floats, total: int) -> None:
        """`shares` is the reference's share of each slot in its variable."""
        super().__init__(slots)
        self.shares, self.total = shares, total

    def sums(self, box: Box, tallies: Floats, slots: Ints | None = None) -> Floats:
        kept = np.add.reduceat(self.shares * self.slots.allowed(box), self.slots.firsts[:-1])
        expected = self.total * kept[[limit.variable for limit in box.limits]].prod()
        if slots is not None:
            expected = expected * self.shares[slots] / kept[self.slots.variable[slots]]
        return self.of_counts(tallies[..., 0], expected)

    @staticmethod
    def of_counts(rows: Floats, expected: Floats) -> Floats:
        return np.stack(np.broadcast_arrays(rows, rows, expected, rows), axis=-1)

    def _spread(self, sums: Floats) -> Floats:
        return sums[..., ROWS]
