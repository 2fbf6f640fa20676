"""Branch and bound for the k best conjunctions (OPUS: Webb, 1995), a batch of siblings at a time.

Siblings share all their conditions but the last. A pattern grows only by the last conditions of the
siblings before it, so each set arises once, and a sibling that is dropped is gone from all their subtrees.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from sqlmine.measures.targets import Quality
from sqlmine.miners.best import Best, Ranked
from sqlmine.miners.judge import Judge, Patterns
from sqlmine.miners.partners import FEW_CONDITIONS, Companions, Siblings, Sifted
from sqlmine.miners.set_index import distinct_sets
from sqlmine.miners.space import Space
from sqlmine.support.arrays import (
    Array,
    Flags,
    Floats,
    Ints,
    run_starts,
    slices,
    stable_order,
)

# Small batches raise the threshold early. Large ones spread the cost of a query.
FIRST_BATCH, LARGEST_BATCH = 1 << 13, 1 << 17


class Search(ABC):
    """A top-k search. A subclass says where it starts, and which patterns may be reported."""

    uses_bounds = True
    has_one_root = False

    def __init__(self, space: Space, judge: Judge, quality: Quality, best: Best, max_len: int) -> None:
        self.space, self.judge, self.quality, self.best, self.max_len = space, judge, quality, best, max_len
        self.visited = 0
        self._batch = FIRST_BATCH

    @abstractmethod
    def singles(self) -> Iterator[Patterns]:
        """The patterns of one condition that are worth a look, a batch at a time."""

    @abstractmethod
    def totals(self, roots: Ints) -> Array:
        """The tally of all transactions under each root, or a single one if they are the same."""

    @abstractmethod
    def is_common(self, tallies: Array) -> Flags:
        """Whether tallies reach the minimum support. No refinement of one that does not can."""

    def counted(self, roots: Ints, sets: Ints) -> Array:
        """The counts in the tallies of some sets."""
        return self.judge.tally(roots, sets)

    def completed(self, counted: Patterns, parents: Sequence[Array]) -> tuple[Ints | slice, Patterns]:
        """Which of some patterns are worth the rest of their tallies, and those with them."""
        return slice(None), counted

    def is_reportable(self, patterns: Patterns) -> Flags:
        return np.ones(len(patterns), bool)

    def may_join(self, first: Ints, second: Ints) -> Flags:
        """Whether two conditions can be in one pattern that is worth reporting."""
        return np.asarray(self.space.groups.take(first) != self.space.groups.take(second))

    def identify(self, patterns: Patterns) -> tuple[Floats, Ints]:
        """The `ties` and `findings` of some patterns."""
        return np.zeros(len(patterns)), np.full(len(patterns), -1)

    def exact(self) -> Ranked:
        """The top k."""
        singles = self._offered_singles()
        if singles is not None and self.max_len > 1:
            self._grow(singles, singles.roots, self.judge.tally(singles.roots, singles.sets[:, :0]))
        return self.best.ranked()

    def beam(self, width: int) -> Ranked:
        """The best that come of growing only the `width` best patterns of each length. For a single root."""
        beam = singles = self._offered_singles()
        while beam is not None and singles is not None and len(beam) and beam.length < self.max_len:
            beam = beam.take(
                np.argsort(-self.quality.score(beam.tallies, self.totals(beam.roots)), kind="stable")[:width]
            )
            parents, added = (each.ravel() for each in np.indices((len(beam), len(singles))))
            fits = np.all(
                [self.may_join(own[parents], singles.sets[added, 0]) for own in beam.sets.T], axis=0
            )
            parents, added = parents[fits], added[fits]
            sets, places = distinct_sets(
                np.sort(np.hstack([beam.sets[parents], singles.sets[added]])), len(self.space)
            )
            roots, parent_sizes = np.zeros(len(sets), np.int64), np.full(len(sets), np.inf)
            np.minimum.at(parent_sizes, places, self.judge.target.size(beam.tallies)[parents])
            grown = Patterns(roots, sets, self.judge.tally(roots, sets))
            self.visited += len(grown)
            self.offer(grown.take(np.flatnonzero(self.is_common(grown.tallies))))
            # A condition that removes no row would only fill the beam with copies.
            is_new = self.judge.target.size(grown.tallies) < parent_sizes
            beam = grown.take(np.flatnonzero(is_new & self.is_common(grown.tallies)))
        return self.best.ranked()

    def offer(self, patterns: Patterns, known: Sequence[Array] = ()) -> None:
        """Let patterns into the top k. The best are judged first, as they may shut out the rest."""
        length = patterns.length
        places = np.flatnonzero(self.is_promising(patterns.roots, patterns.tallies, patterns.tallies, length))
        places = places[self.is_reportable(patterns.take(places))]
        scores = self.quality.score(
            patterns.tallies.take(places, axis=1), self.totals(patterns.roots[places])
        )
        block = max(8 * self.best.k, 2048)
        while len(kept := np.flatnonzero(self.best.may_enter(scores, length))):
            places, scores = places[kept], scores[kept]
            is_top = scores >= (np.partition(scores, -block)[-block] if len(scores) > block else -np.inf)
            top = patterns.take(places[is_top])
            passing = self.judge.passing(top, [each.take(places[is_top], axis=1) for each in known])
            if len(passing):
                self.best.add(top.take(passing), scores[is_top][passing], *self.identify(top.take(passing)))
            places, scores, block = places[~is_top], scores[~is_top], 4 * block

    def is_promising(self, roots: Ints, most: Array, least: Array, length: int) -> Flags:
        """Whether a pattern of at least this length, with a tally between these, could enter the top k."""
        if not self.uses_bounds:
            return np.ones(len(roots), bool)
        return self.best.may_enter(self.quality.bound(most, least, self.totals(roots)), length)

    def _offered_singles(self) -> Patterns | None:
        parts = []
        for batch in self.singles():
            batch = batch.take(np.flatnonzero(self.is_common(batch.tallies)))
            self.visited += len(batch)
            self.offer(batch, [self.judge.tally(batch.roots, batch.sets[:, :0])])
            parts.append(
                batch.take(
                    np.flatnonzero(self.is_promising(batch.roots, batch.tallies, 0 * batch.tallies, 2))
                )
            )
        if not parts:
            return None
        roots, sets = (
            np.concatenate([each.roots for each in parts]),
            np.concatenate([each.sets for each in parts]),
        )
        return Patterns(roots, sets, np.hstack([each.tallies for each in parts]))

    def _may_count(self, kept: Array, removed: Array, length: int) -> Flags:
        return (
            self.judge.may_count(kept, removed, length) if self.uses_bounds else np.ones(kept.shape[1], bool)
        )

    def _grow(self, nodes: Patterns, families: Ints, parents: Array) -> None:
        """Search below some patterns. Those with one number in `families` are siblings."""
        length = nodes.length + 1
        removed = parents - nodes.tallies
        is_live = self.is_promising(nodes.roots, nodes.tallies, 0 * removed, length)
        live = np.flatnonzero(is_live & self._may_count(nodes.tallies, removed, length))
        if not len(live):
            return
        are_many = self.has_one_root and self.uses_bounds and nodes.length == 1 and len(live) > FEW_CONDITIONS
        # The weakest conditions come first, so that what a pattern can still remove is little.
        strength = (
            Companions.keys(self.space, nodes.sets[live, 0])
            if are_many
            else self.judge.target.unwanted(removed.take(live, axis=1))
        )
        live = live[stable_order(strength.astype(np.int64))]
        live = live[stable_order(families[live])]
        nodes, removed, is_first = nodes.take(live), removed.take(live, axis=1), run_starts(families[live])
        lasts, removable = nodes.sets[:, -1].copy(), _greatest_before(removed, is_first)
        partners = (
            Companions(self.space, lasts, lambda chosen: self._fewest_below(nodes.take(chosen)))
            if are_many
            else self._siblings(nodes, is_first)
        )

        least = np.maximum(nodes.tallies - (self.max_len - nodes.length) * removable, 0)
        bounds = self.quality.bound(nodes.tallies, least, self.totals(nodes.roots))
        may_lose = self._may_count(nodes.tallies, np.minimum(removable, nodes.tallies), length)
        pending = np.flatnonzero((partners.sizes > 0) & may_lose)
        pending = partners.in_turn(
            pending, self.quality.bound(nodes.tallies, nodes.tallies, self.totals(nodes.roots))[pending]
        )
        while len(pending):
            self.space.counter.engine.progress.show(f"searching: {self.visited:,} patterns so far")
            head = pending[: self._batch]
            is_open = self.best.may_enter(bounds[head], length) | (not self.uses_bounds)
            part = next(slices(partners.sizes[head] * is_open, self._batch * (8 if are_many else 1)))
            chosen, pending = head[part][is_open[part]], pending[part.stop :]
            if len(chosen):
                self._batch = min(2 * self._batch, LARGEST_BATCH)
                own, other = partners.of(chosen)
                kept = np.flatnonzero(self.may_join(lasts.take(own), lasts.take(other)))
                self._extend(
                    nodes,
                    lasts,
                    *self._promising(nodes, removed, removable, own.take(kept), other.take(kept)),
                )

    def _siblings(self, nodes: Patterns, is_first: Flags) -> Siblings:
        groups, length = self.space.groups[nodes.sets[:, -1]], nodes.length + 1
        if self.has_one_root and self.uses_bounds and length == self.max_len and len(nodes) > FEW_CONDITIONS:
            least = self.judge.least_chi2(length, self.judge.target.size(nodes.tallies).max())
            if least > len(self.space.totals) and (sieve := self.space.sieve):
                return Sifted(is_first, groups, self.space.items(nodes.sets), sieve, least)
        return Siblings(is_first, groups)

    def _fewest_below(self, nodes: Patterns) -> int:
        """The least count with which a refinement of any of these could still be reported."""
        fewest, length = 1, nodes.length + 1
        for count in (2**power for power in range(20)):
            most = self.judge.target.capped(nodes.tallies, count)
            is_open = self.is_common(most) & self._may_count(most, nodes.tallies, length)
            if (is_open & self.is_promising(nodes.roots, most, 0 * most, length)).any():
                break
            fewest = count + 1
        return fewest

    def _promising(
        self, nodes: Patterns, removed: Array, removable: Array, own: Ints, other: Ints
    ) -> tuple[Ints, Ints]:
        """The pairs of siblings whose union is worth counting."""
        if self.best.threshold == -np.inf:
            return own, other
        length, tallies = nodes.length + 1, nodes.tallies.take(own, axis=1)
        most = np.minimum(tallies, nodes.tallies.take(other, axis=1))
        least = tallies - removed.take(other, axis=1)
        if length < self.max_len:
            least -= (self.max_len - length) * removable.take(own, axis=1)
        kept = np.flatnonzero(self.is_promising(nodes.roots.take(own), most, np.maximum(least, 0), length))
        return own.take(kept), other.take(kept)

    def _extend(self, nodes: Patterns, lasts: Ints, own: Ints, other: Ints) -> None:
        """Add to each of some patterns the last condition of another."""
        length, target = nodes.length + 1, self.judge.target
        sets = np.empty((len(own), length), np.int32)
        sets[:, :-1], sets[:, -1] = nodes.sets.take(own, axis=0), lasts.take(other)
        roots = nodes.roots.take(own)
        counts = self.counted(roots, sets)
        self.visited += len(sets)
        is_kept = self.is_common(counts)
        if length == self.max_len and self.uses_bounds:
            is_kept &= self.judge.may_differ(counts, target.counts(nodes.tallies).take(own, axis=1), length)
        kept = np.flatnonzero(is_kept)
        own, children = own.take(kept), Patterns(roots, sets, counts).take(kept)
        known = [nodes.tallies.take(own, axis=1), nodes.tallies.take(other.take(kept), axis=1)]
        is_kept = np.ones(len(children), bool)
        for parent in known:
            is_kept &= self._may_count(children.tallies, target.counts(parent) - children.tallies, length)
        kept = np.flatnonzero(is_kept)
        known = [each.take(kept, axis=1) for each in known]
        places, children = self.completed(children.take(kept), known)
        known = [each[:, places] for each in known]
        self.offer(children, known)
        if length < self.max_len:
            self._grow(children, own[kept][places], known[0])


def _greatest_before(values: Array, is_first: Flags) -> Array:
    """For each column, the greatest value in each row among the earlier columns of its run."""
    greatest = np.zeros_like(values)
    greatest[:, 1:] = values[:, :-1]
    greatest[:, is_first] = 0
    # Doubling the reach at each step keeps sums of doubles exact, where adding an offset per run would not.
    runs, reach = np.cumsum(is_first), 1
    while (same := runs[reach:] == runs[:-reach]).any():
        np.maximum(greatest[:, reach:], greatest[:, :-reach] * same, out=greatest[:, reach:])
        reach *= 2
    return greatest
