"""What the learners see of a dataset: variables, and limits on their values."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sqlmine.data.dataset import Vocabulary
from sqlmine.support.arrays import Flags, Ints


@dataclass(frozen=True)
class Variables:
    """The columns of a table, or the items of baskets.

    The value of a category is its place from 0, that of an item is 1 where it is present and else 0, and
    that of a number is its position: a double that sorts as the column does.
    """

    sizes: Ints
    """How many values each has; 0 for a number."""
    is_ordered: Flags
    are_items: bool

    @classmethod
    def of(cls, vocabulary: Vocabulary, are_items: bool) -> "Variables":
        if are_items:
            return cls(np.full(len(vocabulary), 2), np.zeros(len(vocabulary), bool), True)
        sizes = [0 if each.is_exact else each.n_values for each in vocabulary.attributes]
        is_ordered = [each.field.is_ordered for each in vocabulary.attributes]
        return cls(np.array(sizes, np.int64), np.array(is_ordered, bool), False)

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def numbers(self) -> Ints:
        return np.flatnonzero(self.sizes == 0)


class Limit(NamedTuple):
    """A variable's value is from `low` to `high`, and is not excluded."""

    variable: int
    low: float = -math.inf
    high: float = math.inf
    excluded: tuple[int, ...] = ()
    takes_missing: bool = False

    def allowed(self, size: int) -> list[int]:
        """The values of a category that pass."""
        excluded = set(self.excluded)
        return [value for value in range(size) if self.low <= value <= self.high and value not in excluded]


def above(cut: float) -> float:
    """The least position that is above a cut."""
    return math.nextafter(cut, math.inf)


def below(low: float) -> float:
    """The greatest position that is below a limit."""
    return math.nextafter(low, -math.inf)
