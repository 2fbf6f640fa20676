"""The rows, grouped by which rules cover them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sqlmine.support.arrays import Floats, Ints, ranges, run_starts, stable_order


@dataclass(frozen=True)
class Overlaps:
    """Group g is covered by the rising `rules[offsets[g]:offsets[g + 1]]`. Rows that no rule covers may be absent."""

    offsets: Ints
    rules: Ints
    tallies: Floats
    n_rules: int

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> Ints:
        """The group of each element of `rules`."""
        return np.repeat(np.arange(len(self.tallies)), self.lengths)

    @cached_property
    def groups_of(self) -> list[Ints]:
        """For each rule, the groups that it covers."""
        ends = np.cumsum(np.bincount(self.rules, minlength=self.n_rules))
        return np.split(self.owners[stable_order(self.rules)], ends[:-1])

    def rules_of(self, groups: Ints) -> tuple[Ints, Ints]:
        """The rules that cover some groups, and how many each group has."""
        lengths = self.lengths[groups]
        return self.rules.take(ranges(self.offsets.take(groups), lengths)), lengths

    def of(self, chosen: Ints) -> "Overlaps":
        """The same for some of the rules, numbered in the order given."""
        number_of = np.full(self.n_rules, -1, np.int32)
        number_of[chosen] = np.arange(len(chosen))
        kept = np.flatnonzero((number_of >= 0).take(self.rules))
        owners, numbers = self.owners.take(kept), number_of.take(self.rules.take(kept))
        if (np.diff(chosen) < 0).any():
            numbers = np.sort(owners * len(chosen) + numbers) % len(chosen)
        starts = np.flatnonzero(run_starts(owners))
        return Overlaps(
            np.append(starts, len(kept)), numbers, self.tallies.take(owners[starts], axis=0), len(chosen)
        )
