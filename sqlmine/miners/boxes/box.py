"""A box has a limit on some variables. Its slots are their values, and being missing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sqlmine.counting.regions import Regions
from sqlmine.data.limits import Limit, Variables
from sqlmine.support.arrays import Flags, Floats, Ints, offsets_of


def no_limit(variable: int) -> Limit:
    return Limit(variable, takes_missing=True)


@dataclass(frozen=True)
class Box:
    limits: tuple[Limit, ...] = ()

    def __len__(self) -> int:
        return len(self.limits)

    def on(self, variable: int) -> Limit:
        return next((each for each in self.limits if each.variable == variable), no_limit(variable))

    def others(self, variable: int) -> list[Limit]:
        return [each for each in self.limits if each.variable != variable]

    def with_limit(self, limit: Limit) -> "Box":
        own = [] if limit == no_limit(limit.variable) else [limit]
        return Box(tuple(sorted([*self.others(limit.variable), *own])))


class Slots:
    """Numbers the values of all the categories. Each variable's last slot is for the rows that lack it."""

    def __init__(self, variables: Variables) -> None:
        self.variables, self.firsts = variables, offsets_of(variables.sizes + 1)
        self.variable = np.repeat(np.arange(len(variables)), variables.sizes + 1)
        self.value = np.arange(len(self.variable)) - self.firsts[self.variable]
        self.missing = self.firsts[1:] - 1
        self.is_value = self.value < variables.sizes[self.variable]

    def __len__(self) -> int:
        return len(self.variable)

    def of(self, variable: int) -> slice:
        return slice(self.firsts[variable], self.firsts[variable + 1])

    def allowed(self, box: Box) -> Flags:
        flags = np.ones(len(self), bool)
        for limit in box.limits:
            own = flags[self.of(limit.variable)]
            own[:] = False
            own[limit.allowed(len(own) - 1)], own[-1] = True, limit.takes_missing
        return flags

    def limit(self, variable: int, is_allowed: Flags) -> Limit:
        """The limit that allows some of a category's slots. Those of an ordered one become a run."""
        values, takes_missing = np.flatnonzero(is_allowed[:-1]).tolist(), bool(is_allowed[-1])
        if not self.variables.is_ordered[variable] or not values:
            return Limit(
                variable,
                excluded=tuple(np.flatnonzero(~is_allowed[:-1]).tolist()),
                takes_missing=takes_missing,
            )
        low, high = values[0] or -math.inf, values[-1] if values[-1] < len(is_allowed) - 2 else math.inf
        return Limit(variable, low, high, takes_missing=takes_missing)

    def tallies(self, regions: Regions, asked: Sequence[int] | Ints) -> Floats:
        """The tally of each slot in some regions. A number's rows all count as missing here."""
        places = np.array(asked, np.int64)
        cells, dense = regions.histogram(places), np.zeros((len(places), len(self), regions.index.width))
        dense[cells.asked, self.firsts[cells.variable] + cells.value] = cells.tallies
        rest = regions.tallies[places, None] - np.add.reduceat(dense, self.firsts[:-1], axis=1)
        if self.variables.are_items:
            dense[:, self.firsts[:-1]] += rest
        else:
            dense[:, self.missing] = rest
        return dense
