"""The kinds of target that a pattern can be judged by: binary, several classes, and numeric.

A *tally* is a matrix with a column per pattern, whose rows can only fall as a pattern grows. `totals`
is the tally of all transactions, as one column or as one per pattern.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sqlmine.measures.exact import compare
from sqlmine.support.arrays import Array, Flags, Floats, Ints

Direction = Literal["high", "low", "both"]

# Sums of doubles that differ by less than this share of their terms are taken as equal.
SUM_TOLERANCE = 1e-11


@dataclass(frozen=True)
class Quality:
    """A measure beside its optimistic bound."""

    score: Callable[[Array, Array], Floats]
    """Of tallies and totals."""
    bound: Callable[[Array, Array, Array], Floats]
    """Of `most`, `least` and totals: no tally between the first two scores more."""


class Target(ABC):
    """What it means for a pattern to be better than a more general one."""

    direction: Direction = "high"

    def counts(self, tallies: Array) -> Array:
        """The transactions of each class."""
        return tallies

    def size(self, tallies: Array) -> Array:
        """The transactions covered."""
        return np.asarray(self.counts(tallies).sum(axis=0))

    def capped(self, tallies: Array, counts: Array | int) -> Array:
        """The most that is left of tallies if no more than so many transactions of each class are."""
        return np.minimum(tallies, counts)

    def wanted(self, tallies: Array) -> Array:
        """The covered transactions that can count for a pattern."""
        return self.size(tallies)

    def unwanted(self, tallies: Array) -> Array:
        """The covered transactions whose removal can improve a pattern."""
        return self.size(tallies)

    def effect(self, tallies: Array, totals: Array) -> Floats:
        """How far each pattern's transactions are from the usual, however many they are."""
        return np.asarray(np.abs(tallies / self.size(tallies) - totals / self.size(totals)).sum(axis=0))

    def leans(self, tallies: Array, totals: Array) -> Ints:
        """1 for the patterns that are judged by how high the target is, and -1 by how low."""
        if self.direction == "both":
            return np.where(self._difference(tallies, totals) < 0, -1, 1)
        return np.full(tallies.shape[1], 1 if self.direction == "high" else -1)

    def improves(self, tallies: Array, general: Array, totals: Array) -> Flags:
        """Whether each pattern is strictly better than a more general one."""
        if self.direction == "both":
            return np.asarray(self.leans(tallies, totals) * self._difference(tallies, general) > 0)
        difference = self._difference(tallies, general)
        return difference > 0 if self.direction == "high" else difference < 0

    def tests(
        self, tallies: Array, general: Array, totals: Array
    ) -> Iterator[tuple[Array, Array, Array, Array]]:
        """The 2x2 tables that compare each pattern with the rest of a more general one, as Fisher's test takes them."""
        size, general_size, is_high = self.size(tallies), self.size(general), self.leans(tallies, totals) > 0
        for above, general_above in zip(self._splits(tallies), self._splits(general), strict=True):
            both = np.where(is_high, above, size - above)
            yield both, size, np.where(is_high, general_above, general_size - general_above), general_size

    def tests_per_pattern(self, totals: Array) -> int:
        return len(self._splits(totals)) * (2 if self.direction == "both" else 1)

    @abstractmethod
    def _difference(self, tallies: Array, general: Array) -> Ints:
        """The sign of the pattern's rate or mean, less that of the general one."""

    @abstractmethod
    def _splits(self, tallies: Array) -> Array:
        """The counts that are tested, a row for each."""


@dataclass
class BinaryTarget(Target):
    """A tally is the positives and the negatives."""

    direction: Direction = "high"

    def size(self, tallies: Array) -> Array:
        return np.asarray(tallies[0] + tallies[1])

    def wanted(self, tallies: Array) -> Array:
        return self.size(tallies) if self.direction == "both" else tallies[int(self.direction == "low")]

    def unwanted(self, tallies: Array) -> Array:
        return self.size(tallies) if self.direction == "both" else tallies[int(self.direction == "high")]

    def _difference(self, tallies: Array, general: Array) -> Ints:
        return compare((tallies[0], general[1]), (tallies[1], general[0]))

    def _splits(self, tallies: Array) -> Array:
        return tallies[:1]


@dataclass
class ClassTarget(Target):
    """A tally is the count of each class. Classes have no order, so a pattern improves by its quality."""

    quality: Quality

    def improves(self, tallies: Array, general: Array, totals: Array) -> Flags:
        if not tallies.shape[1]:
            return np.empty(0, bool)
        return self.quality.score(tallies, totals[:, :1]) > self.quality.score(general, totals[:, :1])

    def _difference(self, tallies: Array, general: Array) -> Ints:
        return np.ones(tallies.shape[1], np.int8)

    def _splits(self, tallies: Array) -> Array:
        return tallies


@dataclass
class NumericTarget(Target):
    """Classes are ranges of the value, lowest first, and none holds values of both signs.

    A tally is the count of each class, then the sum of its absolute values, then that of their squares.
    `factors` turns a class's absolute values into those that are judged.
    """

    factors: Floats
    direction: Direction = "high"

    def counts(self, tallies: Array) -> Array:
        return tallies[: len(self.factors)]

    def sums(self, tallies: Array) -> Array:
        return tallies[len(self.factors) : 2 * len(self.factors)]

    def squares(self, tallies: Array) -> Array:
        return tallies[2 * len(self.factors) :]

    def capped(self, tallies: Array, counts: Array | int) -> Array:
        left = np.minimum(self.counts(tallies), counts)
        squares = self.squares(tallies) * (left > 0)
        # By the Cauchy-Schwarz inequality.
        return np.vstack([left, np.minimum(self.sums(tallies), np.sqrt(left * squares)), squares])

    def effect(self, tallies: Array, totals: Array) -> Floats:
        return np.asarray(np.abs(self.shift(tallies, totals)) / self.size(tallies))

    def total(self, tallies: Array) -> Floats:
        """The sum of the values."""
        return self._tidy(self.factors @ self.sums(tallies), np.abs(self.factors) @ self.sums(tallies))

    def shift(self, tallies: Array, general: Array) -> Floats:
        """The sum of the values' distances from the mean of a more general pattern."""
        share = self.size(tallies) / np.maximum(self.size(general), 1)
        scale = np.abs(self.factors) @ (self.sums(tallies) + share * self.sums(general))
        return self._tidy(self.factors @ (self.sums(tallies) - share * self.sums(general)), scale)

    def spread(self, tallies: Array) -> Floats:
        """The sum of the squared distances from the pattern's own mean."""
        squares = self.factors**2 @ self.squares(tallies)
        return self._tidy(squares - self.total(tallies) ** 2 / np.maximum(self.size(tallies), 1), squares)

    def _tidy(self, values: Floats, scale: Floats) -> Floats:
        return np.where(np.abs(values) <= SUM_TOLERANCE * scale, 0.0, values)

    def _difference(self, tallies: Array, general: Array) -> Ints:
        return np.sign(self.shift(tallies, general)).astype(np.int8)

    def _splits(self, tallies: Array) -> Array:
        # The transactions at or above each cut: a test on ranks, which no outlier can sway.
        return np.cumsum(self.counts(tallies)[:0:-1], axis=0)


@dataclass
class ChangeTarget(NumericTarget):
    """A total that moved. A segment improves on a wider one by holding more of the move."""

    def leans(self, tallies: Array, totals: Array) -> Ints:
        return (
            np.where(self.total(tallies) < 0, -1, 1)
            if self.direction == "both"
            else super().leans(tallies, totals)
        )

    def improves(self, tallies: Array, general: Array, totals: Array) -> Flags:
        leans = self.leans(tallies, totals)
        # Every segment is a part of the whole, so against that it need only move at all.
        is_whole = (self.size(general) == self.size(totals)) & (self.size(tallies) < self.size(totals))
        gain = leans * np.where(is_whole, self.total(tallies), -self.total(general - tallies))
        return np.asarray(
            (leans * self.total(tallies) > 0)
            & (gain > SUM_TOLERANCE * (np.abs(self.factors) @ self.sums(general)))
        )
