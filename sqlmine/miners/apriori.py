"""Level-wise itemset search (Agrawal and Srikant, 1994), which asks a counter for each level."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sqlmine.counting.counter import Counter
from sqlmine.counting.itemset_query import ItemsetQuery, Level, TooMany
from sqlmine.miners.set_index import SetIndex
from sqlmine.support.arrays import Flags, Ints, first_of_run, ranges, run_starts, slices, without_column

CANDIDATES_PER_BATCH = 1 << 20


@dataclass(frozen=True)
class Frontier:
    """The frequent sets of one length, as falling ranks. Siblings differ in the last, and are in order."""

    sets: Ints
    counts: Ints
    parents: Ints
    """The place of each set's prefix in the level before."""

    @property
    def last(self) -> Ints:
        return self.sets[:, -1]

    def is_in_range(self, query: ItemsetQuery) -> Flags:
        """Whether the last item is allowed in its position. The others only serve as siblings."""
        low, high = query.rank_range(self.sets.shape[1] - 1)
        return (self.last >= low) & (self.last < high)

    def first_siblings(self) -> Ints:
        return first_of_run(run_starts(self.parents))

    def extended(self, parents: Ints, siblings: Ints) -> Ints:
        """Each of some sets, with the last item of a sibling added."""
        return np.column_stack([self.sets[parents], self.last[siblings]])


class LevelwiseSearch:
    """Finds frequent sets or generators."""

    def __init__(self, counter: Counter, query: ItemsetQuery) -> None:
        self._counter, self._query = counter, query
        self._found: list[tuple[Ints, Ints]] = []
        frontier = first_frontier(counter, query)
        if query.kind == "generator":
            kept = frontier.counts < counter.total
            frontier = Frontier(frontier.sets[kept], frontier.counts[kept], frontier.parents[kept])
        while len(frontier.sets):
            is_open = frontier.is_in_range(query)
            if frontier.sets.shape[1] >= query.shortest:
                self._found.append((frontier.sets[is_open], frontier.counts[is_open]))
            check_size(query, self.found)
            if frontier.sets.shape[1] == query.max_len:
                break
            # A set with too few siblings to its left can never grow long enough.
            room = np.arange(len(is_open)) - frontier.first_siblings()
            frontier = self._next(frontier, is_open & (frontier.sets.shape[1] + room >= query.min_len))

    @property
    def found(self) -> int:
        return sum(len(counts) for _, counts in self._found)

    def levels(self, code_of: Ints) -> list[Level]:
        return [Level(np.sort(code_of[sets], axis=1), counts) for sets, counts in self._found if len(counts)]

    def _next(self, frontier: Frontier, is_open: Flags) -> Frontier:
        query, length = self._query, frontier.sets.shape[1] + 1
        index = SetIndex(frontier.sets, frontier.counts, len(self._counter.order))
        parts, reported = [], self.found
        for parents, siblings, counts in self._frequent_joins(frontier, is_open, index):
            sets = frontier.extended(parents, siblings)
            kept = sets[:, -1] < query.rank_range(length - 1)[1]
            if query.kind == "generator":
                kept &= (counts < frontier.counts[parents]) & (counts < frontier.counts[siblings])
                for position in range(length - 2):
                    kept[kept] = counts[kept] < self._counts_of(without_column(sets[kept], position), index)
            parts.append((sets[kept], counts[kept], parents[kept]))
            if length >= query.shortest and length > len(query.floors):
                reported += int(kept.sum())
            check_size(query, reported)
        empty = np.empty((0, length), np.int32), np.empty(0, np.int64), np.empty(0, np.int64)
        following = Frontier(*(np.concatenate(arrays) for arrays in zip(empty, *parts, strict=True)))
        if query.kind == "frequent" and length > len(query.floors):
            check_size(query, self.found + _at_least(following, frontier.counts, query))
        return following

    def _frequent_joins(
        self, frontier: Frontier, is_open: Flags, index: SetIndex
    ) -> Iterator[tuple[Ints, Ints, Ints]]:
        """The open sets and their left siblings whose union is frequent, with its count."""
        query = self._query
        if frontier.sets.shape[1] == 1:
            parents, siblings, counts = frequent_pairs(self._counter, frontier, query)
            grows = is_open[parents]
            yield parents[grows], siblings[grows], counts[grows]
            return
        firsts = frontier.first_siblings()
        sizes = np.where(is_open, np.arange(len(firsts)) - firsts, 0)
        # Under min_len, a subset may be absent only because it could not grow long enough.
        tested = range(len(query.floors), frontier.sets.shape[1] - 1) if query.min_len <= 2 else range(0)
        for part in slices(sizes, CANDIDATES_PER_BATCH):
            parents = np.repeat(np.arange(part.start, part.stop), sizes[part])
            siblings = ranges(firsts[part], sizes[part])
            sets = frontier.extended(parents, siblings)
            kept = np.flatnonzero(sets[:, -1] < query.rank_range(sets.shape[1] - 1)[1])
            for position in tested:
                kept = kept[index.find(without_column(sets[kept], position)) >= 0]
            counts = self._counter.count(sets[kept]).sum(axis=1)
            is_frequent = counts >= query.min_count
            yield parents[kept[is_frequent]], siblings[kept[is_frequent]], counts[is_frequent]

    def _counts_of(self, sets: Ints, index: SetIndex) -> Ints:
        places = index.find(sets)
        counts: Ints = index.counts[places]
        counts[places < 0] = self._counter.count(sets[places < 0]).sum(axis=1)
        return counts


def first_frontier(counter: Counter, query: ItemsetQuery) -> Frontier:
    """The frequent items."""
    counts = counter.item_counts.sum(axis=1)
    items = np.flatnonzero(counts >= query.min_count).astype(np.int32)
    return Frontier(items.reshape(-1, 1), counts[items], np.zeros(len(items), np.int64))


def frequent_pairs(counter: Counter, singles: Frontier, query: ItemsetQuery) -> tuple[Ints, Ints, Ints]:
    """The places in `singles` of the higher and lower item of each frequent pair, in order, and its count."""
    pairs, counts = counter.pairs(query.min_count, range(query.rank_range(0)[0], len(counter.order)))
    place_of = np.full(len(counter.order), -1)
    place_of[singles.last] = np.arange(len(singles.last))
    high, low = place_of[pairs].T
    order = np.argsort(high * len(place_of) + low)
    order = order[(high[order] >= 0) & (low[order] >= 0)]
    return high[order], low[order], counts[order]


def check_size(query: ItemsetQuery, found: int) -> None:
    """Give up if the results are too many or the time is up."""
    if found > query.max_results or time.monotonic() > query.deadline:
        raise TooMany


def _at_least(frontier: Frontier, parent_counts: Ints, query: ItemsetQuery) -> int:
    """A lower bound on the sets yet to be found, which shows an explosion before it is counted.

    Adding several items loses at most the sum of the rows that each loses alone (Bayardo, 1998). So if
    j siblings together lose few enough, their parent stays frequent with any subset of them.
    """
    if not len(frontier.counts) or query.ration:
        return 0
    losses = (parent_counts[frontier.parents] - frontier.counts).astype(np.float64)
    lost = np.cumsum(losses[np.lexsort((losses, frontier.parents))])
    lost -= np.concatenate([[0], lost])[frontier.first_siblings()]
    fits = lost <= parent_counts[frontier.parents] - query.min_count
    families = np.bincount(np.bincount(frontier.parents[fits]))
    prefix, total = frontier.sets.shape[1] - 1, 0
    for size in np.flatnonzero(families).tolist():
        fewest = max(1, query.min_len - prefix)
        lengths = range(fewest, min(size, query.max_len - prefix, fewest + 64) + 1)
        total += int(families[size]) * sum(math.comb(size, added) for added in lengths)
    return total
