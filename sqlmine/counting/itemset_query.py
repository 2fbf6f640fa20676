"""What an itemset search is asked for, and what it returns."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from sqlmine.support.arrays import Ints

Kind = Literal["frequent", "closed", "maximal", "generator"]
ALL_RANKS = range(2**31 - 1)


class TooMany(Exception):
    """The search has more results than it may return, or its time is up."""


@dataclass(frozen=True)
class ItemsetQuery:
    """Which sets to find. Items are ranks, and a set is read from its highest rank down.

    Constraints on items become bounds on positions, once the ranks put the constrained items on top.
    """

    kind: Kind
    min_count: int
    min_len: int
    max_len: int
    max_results: int
    floors: tuple[int, ...] = ()
    """A set has an item at each of these positions, of at least this rank."""
    ration: tuple[int, int] | None = None
    """With (n, rank), at most n items of a set have that rank or a higher one."""
    deadline: float = np.inf
    """A time on the monotonic clock, past which the search gives up."""

    @classmethod
    def for_pairs(cls, min_count: int, higher: range) -> "ItemsetQuery":
        return cls("frequent", min_count, 2, 2, 2**60, floors=(higher.start,), ration=(0, higher.stop))

    @property
    def shortest(self) -> int:
        return max(self.min_len, len(self.floors))

    def rank_range(self, position: int) -> tuple[int, int]:
        """The lowest rank allowed at a position, and the first that is too high."""
        low = self.floors[position] if position < len(self.floors) else 0
        return low, self.ration[1] if self.ration and position >= self.ration[0] else ALL_RANKS.stop


@dataclass(frozen=True)
class Level:
    """Itemsets of one length."""

    sets: Ints
    """A row of rising codes for each set."""
    counts: Ints


class FinishedSearch(Protocol):
    """A search that has counted its sets, and can write them out."""

    @property
    def found(self) -> int: ...

    def levels(self, code_of: Ints) -> list[Level]:
        """The sets of each length that has any, with `code_of[rank]` for each item."""
