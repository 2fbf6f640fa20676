"""Level-wise search for closed and maximal itemsets, by the closure extensions of LCM (Uno et al., 2004).

A set of the frontier is only the path that was chosen. The items that all its rows share are kept
beside it, and its siblings include the items that it may no longer add. If one of those is in all its
rows, the same closed set is reached by another path, and this one ends.
"""

import numpy as np

from sqlmine.counting.counter import Counter
from sqlmine.counting.itemset_query import ItemsetQuery, Level
from sqlmine.miners.apriori import CANDIDATES_PER_BATCH, Frontier, check_size, first_frontier, frequent_pairs
from sqlmine.miners.set_index import SetIndex
from sqlmine.support.arrays import Flags, Ints, offsets_of, ranges, slices


class ClosureSearch:
    """Finds closed or maximal sets."""

    def __init__(self, counter: Counter, query: ItemsetQuery) -> None:
        self._counter, self._query = counter, query
        self._found: dict[int, list[tuple[Ints, Ints]]] = {}
        self.found = 0
        frontier = first_frontier(counter, query)
        high, low, counts = frequent_pairs(counter, frontier, query)
        self._pairs = SetIndex(frontier.extended(high, low), counts, len(counter.order))
        # The closure of each parent, as lists laid end to end.
        sizes, members = np.zeros(1, np.int64), np.empty(0, np.int32)
        while True:
            frontier, sizes, members = self._close(frontier, high, low, counts, sizes, members)
            if not len(frontier.counts):
                break
            high, low, counts = self._sibling_pairs(frontier)

    def levels(self, code_of: Ints) -> list[Level]:
        joined = (
            [np.concatenate(part) for part in zip(*parts, strict=True)]
            for _, parts in sorted(self._found.items())
        )
        return [Level(np.sort(code_of[sets], axis=1), counts) for sets, counts in joined]

    def _may_grow(self, frontier: Frontier) -> Flags:
        falls = frontier.sets.shape[1] == 1 or frontier.last < frontier.sets[:, -2]
        return frontier.is_in_range(self._query) & falls

    def _close(
        self,
        frontier: Frontier,
        high: Ints,
        low: Ints,
        counts: Ints,
        parent_sizes: Ints,
        parent_members: Ints,
    ) -> tuple[Frontier, Ints, Ints]:
        """Report the closures of a level. Returns the next level, and the closures of this one."""
        query, width = self._query, len(frontier.counts)
        owners, others, counts = np.concatenate([high, low]), np.concatenate([low, high]), np.tile(counts, 2)
        is_closing = frontier.sets.shape[1] >= len(query.floors)
        is_shared = (counts == frontier.counts[owners]) & is_closing
        is_alive = self._may_grow(frontier)
        is_alive[owners[is_shared & (others > owners)]] = False
        order = np.flatnonzero(is_alive[owners])
        order = order[np.argsort(owners[order] * width + others[order])]
        owners, others, counts, is_shared = owners[order], others[order], counts[order], is_shared[order]

        alive = np.flatnonzero(is_alive)
        inherited = parent_sizes[frontier.parents[alive]]
        holders = np.concatenate([np.repeat(alive, inherited), alive, owners[is_shared]])
        members = np.concatenate(
            [
                parent_members[ranges(offsets_of(parent_sizes)[frontier.parents[alive]], inherited)],
                frontier.last[alive],
                frontier.last[others[is_shared]],
            ]
        )[np.argsort(holders, kind="stable")]
        sizes = np.bincount(holders, minlength=width)

        is_reported = is_alive & (sizes >= query.shortest) & (sizes <= query.max_len) & is_closing
        if query.kind == "maximal":
            is_reported[owners[~is_shared]] = False
        self._report(np.flatnonzero(is_reported), frontier.counts, sizes, members)

        addable = np.bincount(owners[~is_shared & (others < owners)], minlength=width)
        has_future = (addable > 0) & (sizes < query.max_len) & (sizes + addable >= query.min_len)
        kept = ~is_shared & has_future[owners]
        return (
            Frontier(frontier.extended(owners[kept], others[kept]), counts[kept], owners[kept]),
            sizes,
            members,
        )

    def _report(self, places: Ints, counts: Ints, sizes: Ints, members: Ints) -> None:
        self.found += len(places)
        check_size(self._query, self.found)
        starts = offsets_of(sizes)
        for length in np.unique(sizes[places]).tolist():
            own = places[sizes[places] == length]
            self._found.setdefault(length, []).append(
                (members[starts[own, None] + np.arange(length)], counts[own])
            )

    def _sibling_pairs(self, frontier: Frontier) -> tuple[Ints, Ints, Ints]:
        """The frequent unions of two siblings of which the lower may still be added."""
        places = np.arange(len(frontier.counts))
        ends = np.searchsorted(frontier.parents, frontier.parents, side="right")
        sizes = np.where(frontier.last < frontier.sets[:, -2], ends - places - 1, 0)
        may_grow, parts = self._may_grow(frontier), []
        for part in slices(sizes, CANDIDATES_PER_BATCH):
            low, high = np.repeat(places[part], sizes[part]), ranges(places[part] + 1, sizes[part])
            kept = may_grow[low] | may_grow[high]
            if not self._query.floors:
                kept &= self._pairs.find(np.column_stack([frontier.last[high], frontier.last[low]])) >= 0
            low, high = low[kept], high[kept]
            counts = self._counter.count(frontier.extended(low, high)).sum(axis=1)
            kept = counts >= self._query.min_count
            parts.append((high[kept], low[kept], counts[kept]))
            check_size(self._query, self.found)
        high, low, counts = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        return high, low, counts
