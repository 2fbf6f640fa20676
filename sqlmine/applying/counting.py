"""Counts given patterns on an index of other rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sqlmine.applying.terms import Sets
from sqlmine.applying.transactions import Held, places_in
from sqlmine.counting.counter import Counter
from sqlmine.support.arrays import Floats, Ints, row_order


class Tallies(NamedTuple):
    """A row for each pattern, and a column for each class."""

    counts: Ints
    sums: Floats
    squares: Floats

    @property
    def count_(self) -> Ints:
        return np.asarray(self.counts.sum(axis=1))


@dataclass
class PatternCounter:
    counter: Counter
    held: Held

    def __post_init__(self) -> None:
        # The item that every transaction has, and its absence, which stands for each term that none has.
        self._all = self._define([])
        codes = places_in(self.held.keys, self.counter.dataset.vocabulary.items)
        ranks = np.append(self.counter.rank_of, -1)[codes]
        self._rank_of = np.where(ranks < 0, self._define([~self._all]), ranks)

    def everything(self) -> Tallies:
        return self.of(Sets(np.zeros(2, np.int64), np.empty(0, np.int64)))

    def of(self, sets: Sets) -> Tallies:
        ranks = sets.renumbered(self._rank_of).terms
        absent, places = np.unique(ranks[ranks < 0], return_inverse=True)
        if len(absent):
            ranks[ranks < 0] = self.counter.define(np.arange(len(absent)), absent[:, None])[places]
        return self._tallies(Sets(sets.offsets, ranks))

    def as_first(self, sets: Sets, order: Ints) -> Tallies:
        """Each set's transactions that are in none of those before it in this order."""
        ranked, firsts, rest = sets.renumbered(self._rank_of), np.zeros(len(sets), np.int64), self._all
        for row in order.tolist():
            firsts[row] = self._define(
                [rest, *ranked.terms[ranked.offsets[row] : ranked.offsets[row + 1]].tolist()]
            )
            rest = self._define([rest, ~int(firsts[row])])
        return self._tallies(Sets(np.arange(len(sets) + 1), firsts))

    def _define(self, ranks: list[int]) -> int:
        return int(self.counter.define(np.zeros(1, np.int64), np.array([ranks], np.int64))[0])

    def _tallies(self, sets: Sets) -> Tallies:
        counter, lengths = self.counter, sets.lengths
        counts = np.zeros((len(sets), counter.dataset.classes), np.int64)
        sums = np.zeros((len(sets), 2, counter.dataset.classes))
        for length in np.unique(lengths).tolist():
            rows = np.flatnonzero(lengths == length)
            ranks = (
                sets.terms[sets.offsets[rows, None] + np.arange(length)]
                if length
                else np.full((len(rows), 1), self._all)
            )
            # The counter is quickest with the rare items first, and with neighbours that share those.
            ranks = -np.sort(-ranks, axis=1)
            order = row_order(ranks)
            counts[rows[order]] = counter.count(ranks[order])
            if counter.dataset.has_values:
                sums[rows[order]] = counter.sums(ranks[order])
        return Tallies(counts, sums[:, 0], sums[:, 1])
