"""The questions that a learner may ask of regions: sets of rows, each row with a weight.

A tally is a row of sums. The first is the weight. Then come the weight of each class or, for a numeric
target, the sums of the values and of their squares.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np

from sqlmine.counting.index import Index
from sqlmine.data.dataset import Dataset
from sqlmine.data.limits import Limit, Variables
from sqlmine.engines.engine import Engine
from sqlmine.support.arrays import Array, Flags, Floats, Ints, offsets_of, ranges, run_starts

Criterion = Literal["entropy", "squares", "amount"]

# Sums of fractions differ in their last digits with the order of adding. Anything this close is a tie.
SLACK = 1e-10

TEST = np.dtype(
    [
        *[(name, np.int64) for name in ("variable", "first", "stop")],
        *[(name, np.float64) for name in ("low", "high")],
        *[(name, np.bool_) for name in ("takes_missing", "by_value")],
    ],
    align=True,
)


class Tests(NamedTuple):
    """Limits as arrays. A test excludes `excluded[first:stop]`. In a split, `by_value` gives each value a branch."""

    rows: Array
    excluded: Ints

    @classmethod
    def of(cls, limits: Sequence[Limit]) -> "Tests":
        ends = offsets_of(np.array([len(each.excluded) for each in limits], np.int64)).tolist()
        rows = [
            (each.variable, first, stop, each.low, each.high, each.takes_missing, False)
            for each, first, stop in zip(limits, ends, ends[1:], strict=False)
        ]
        return cls(np.array(rows, TEST), np.array([*chain(*(each.excluded for each in limits))], np.int64))

    @classmethod
    def on(cls, variables: Ints) -> "Tests":
        """Tests that every known value passes, to be filled in."""
        rows = np.zeros(len(variables), TEST)
        rows["variable"], rows["low"], rows["high"] = variables, -np.inf, np.inf
        return cls(rows, np.empty(0, np.int64))

    def exclusions(self) -> tuple[Ints, Ints]:
        """The test and the value of each exclusion."""
        lengths = self.rows["stop"] - self.rows["first"]
        return np.repeat(np.arange(len(lengths)), lengths), self.excluded[ranges(self.rows["first"], lengths)]


class Cells(NamedTuple):
    """The tallies of the values that occur, sorted by what was asked, then by variable and value."""

    asked: Ints
    variable: Ints
    value: Ints
    tallies: Floats

    @property
    def is_first(self) -> Flags:
        """True for the first cell of each region and variable."""
        return run_starts(self.asked) | run_starts(self.variable)


class Cuts(NamedTuple):
    """For each region and number that was asked about, the chosen cut. Where `tried` is 0 there is none."""

    tried: Ints
    below: Floats
    above: Floats
    left: Floats
    known: Floats
    """The tally of the rows that have a value."""

    @property
    def middle(self) -> Floats:
        """Halfway, or the value below where no finite double lies between."""
        with np.errstate(invalid="ignore"):
            middle = self.below / 2 + self.above / 2
        return np.where((self.below <= middle) & (middle < self.above), middle, self.below)


@dataclass(frozen=True)
class SideRule:
    """Each side of a cut weighs a share of the known rows, clipped to the range from `least` to `cap`."""

    least: float = 0
    share: float = 0
    cap: float = 0


class Branches(NamedTuple):
    """The regions that a split made, with the test and the branch that each came from."""

    regions: "Regions"
    test: Ints
    branch: Ints


Mover = Callable[[Floats, Floats], "Regions"]


class Regions(ABC):
    """Numbered regions. They may overlap, and they never change. Their rows are only listed if a question needs them."""

    def __init__(self, index: "RowIndex", tallies: Floats, list_rows: Callable[[], Any]) -> None:
        self.index, self.tallies, self._list_rows = index, tallies, list_rows

    @cached_property
    def _listed(self) -> Any:
        listed = self._list_rows()
        # That function holds on to the regions that these came from.
        del self._list_rows
        return listed

    def __len__(self) -> int:
        return len(self.tallies)

    def histogram(self, asked: Ints, lightest: float = 0) -> Cells:
        """The tally of each value of each category or item, in some regions. Lighter items are left out."""
        if not len(asked) or not self.index.variables.sizes.any():
            return Cells(asked[:0], asked[:0], asked[:0], self.tallies[:0])
        cells = self._histogram(asked)
        if not self.index.variables.are_items:
            return cells
        kept = np.flatnonzero(cells.tallies[:, 0] * (1 + SLACK) >= lightest)
        cells = Cells._make(each.take(kept, axis=0) for each in cells)
        tallies = np.stack(
            [self.tallies.take(asked[cells.asked], axis=0) - cells.tallies, cells.tallies], axis=1
        )
        values = np.tile([0, 1], len(tallies))
        return Cells(
            cells.asked.repeat(2),
            cells.variable.repeat(2),
            values,
            tallies.reshape(len(values), self.index.width),
        )

    def best_cuts(self, asked: Ints, variables: Ints, criterion: Criterion, sides: SideRule) -> Cuts:
        """For each region and number, the lowest of the cuts that leave the least impurity."""
        return self._ask_cuts(asked, variables, criterion, np.zeros(len(asked)), sides)

    def cuts_near(self, asked: Ints, variables: Ints, amounts: Floats) -> Cuts:
        """The cuts that come nearest to taking off these weights: from below, or if negative from above."""
        return self._ask_cuts(asked, variables, "amount", amounts, SideRule())

    def split(self, asked: Ints, tests: Tests, spreads: bool = True) -> Branches:
        """Divide each region by its test: into what passes (0) and what fails (1), or else by value.

        A row that lacks the value goes down every branch in proportion, or without `spreads` down none.
        """
        cells, move = self._branches(asked, tests)
        is_known = cells.value >= 0
        test, tallies = cells.asked[is_known], cells.tallies[is_known]
        shares = np.zeros(len(test))
        if spreads and len(test) < len(is_known):
            unknown = np.zeros((len(asked), self.index.width))
            unknown[cells.asked[~is_known]] = cells.tallies[~is_known]
            shares = tallies[:, 0] / np.bincount(test, tallies[:, 0])[test]
            tallies = tallies + shares[:, None] * unknown[test]
        return Branches(move(shares, tallies), test, cells.value[is_known])

    def select(self, asked: Sequence[int], conjunctions: Sequence[Sequence[Limit]]) -> "Regions":
        """A region for each conjunction: the rows of the region asked that are within all its limits."""
        offsets = offsets_of(np.array([len(each) for each in conjunctions], np.int64))
        return self._select(np.array(asked, np.int64), offsets, Tests.of([*chain(*conjunctions)]))

    def _ask_cuts(
        self, asked: Ints, variables: Ints, criterion: Criterion, amounts: Floats, sides: SideRule
    ) -> Cuts:
        if not len(asked):
            return Cuts(asked, amounts, amounts, self.tallies[:0], self.tallies[:0])
        return self._cuts(asked, variables, criterion, amounts, sides)

    @abstractmethod
    def without(self, others: "Regions") -> "Regions":
        """The same regions, less the rows that are in any of the others."""

    @abstractmethod
    def overlaps(self) -> tuple[Ints, Ints, Floats]:
        """Each distinct set of regions that some row is in: where each starts, their members, and their tallies."""

    @abstractmethod
    def _histogram(self, asked: Ints) -> Cells:
        """Of items, only those present."""

    @abstractmethod
    def _cuts(
        self, asked: Ints, variables: Ints, criterion: Criterion, amounts: Floats, sides: SideRule
    ) -> Cuts: ...

    @abstractmethod
    def _branches(self, asked: Ints, tests: Tests) -> tuple[Cells, Mover]:
        """The branches as values, with -1 for unknown; and a function from the others' shares and tallies to regions."""

    @abstractmethod
    def _select(self, asked: Ints, offsets: Ints, tests: Tests) -> "Regions": ...


Covers = Callable[[Ints], Ints]
"""For each row of tests, the transactions of each class that pass all but the first, all but the second and so
on, and last those that pass all."""


class RowIndex(Index, ABC):
    """An index that keeps each row's values, for learners. Its rows fall into parts, such as folds."""

    def __init__(self, engine: Engine, dataset: Dataset) -> None:
        super().__init__(engine, dataset)
        self.variables = Variables.of(dataset.vocabulary, are_items=dataset.shape != "table")
        self.classes = dataset.classes // dataset.parts
        self.width = 3 if dataset.has_values else 1 + self.classes
        """The length of a tally."""
        self.has_missing = any(each.has_missing for each in dataset.vocabulary.attributes)

    def everything(self) -> Regions:
        """One region of all the rows."""
        return self.start(np.ones((1, self.dataset.parts), bool))

    @abstractmethod
    def start(self, has_part: Flags) -> Regions:
        """A region for each row of the matrix, of the parts that it marks."""

    @abstractmethod
    def covers(self, tests: Tests) -> Covers:
        """Make bitmaps of some tests, to count many conjunctions of them."""
