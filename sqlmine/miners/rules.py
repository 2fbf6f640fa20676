"""Association rules from frequent itemsets."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import pairwise

import numpy as np

from sqlmine.counting.counter import Counter
from sqlmine.counting.itemset_query import ItemsetQuery, Level
from sqlmine.measures.exact import reaches
from sqlmine.miners.apriori import check_size
from sqlmine.miners.generalisations import joined
from sqlmine.miners.itemsets import find_itemsets
from sqlmine.miners.judge import Patterns, Tally
from sqlmine.miners.set_index import SetIndex, distinct_sets
from sqlmine.support.arrays import Flags, Ints, offsets_of, stable_order
from sqlmine.support.threads import in_threads

SETS_PER_BATCH = 1 << 15


@dataclass(frozen=True)
class Sides:
    """For each code, whether it may be in an antecedent, and whether in a consequent."""

    antecedent: Flags
    consequent: Flags
    max_consequent: int

    def tiers(self) -> list[Ints]:
        """The codes allowed only on the left, on either side, and only on the right."""
        left, right = self.antecedent, self.consequent
        return [np.flatnonzero(tier) for tier in (left & ~right, left & right, right & ~left)]

    def itemset_query(self, counter: Counter, max_len: int, max_results: int) -> ItemsetQuery:
        """A search for only the sets that can give a rule, on a counter of those tiers."""
        _, either, right_only = counter.tier_starts
        floors = (either,) if either else ()
        is_rationed = self.max_consequent < len(counter.order) - right_only
        ration = (self.max_consequent, right_only) if is_rationed else None
        return ItemsetQuery("frequent", counter.min_count, 1, max_len, max_results, floors, ration)


@dataclass(frozen=True)
class RuleQuery:
    """Which rules to make of the frequent sets."""

    sides: Sides
    min_confidence: Fraction
    min_lift: Fraction | None
    max_results: int


class SetPool:
    """Itemsets of all lengths. They are numbered by length and then in order, from the empty set."""

    def __init__(self, levels: list[Level], total: int, n_items: int) -> None:
        by_length = {level.sets.shape[1]: level for level in levels}
        by_length[0] = Level(np.empty((1, 0), np.int32), np.array([total]))
        self.n_items = n_items
        self.levels = [SetIndex(level.sets, level.counts, n_items) for _, level in sorted(by_length.items())]
        self.starts = offsets_of(np.array([len(level) for level in self.levels]))
        self.counts = np.concatenate([level.counts for level in self.levels])
        self.lengths = np.repeat(np.arange(len(self.levels)), np.diff(self.starts))

    def number(self, sets: Ints) -> Ints:
        """The number of each set. All must be in the pool."""
        return np.add(self.levels[sets.shape[1]].find(sets), self.starts[sets.shape[1]])

    def as_lists(self) -> tuple[Ints, Ints]:
        """Where each set starts, and the codes of all of them end to end."""
        return offsets_of(self.lengths), np.concatenate([level.sets.ravel() for level in self.levels])

    def count(self, sets: Ints) -> Ints:
        return self.counts[self.number(sets)]

    def sets(self, numbers: Ints, length: int) -> Ints:
        """The sets with these numbers, which all have one length."""
        return np.asarray(self.levels[length].sets[numbers - self.starts[length]])


@dataclass(frozen=True)
class Rules:
    """Rules whose sides are numbers in a pool."""

    pool: SetPool
    antecedents: Ints
    consequents: Ints
    counts: Ints

    def take(self, places: Ints | Flags) -> "Rules":
        return Rules(self.pool, self.antecedents[places], self.consequents[places], self.counts[places])

    def by_shape(self) -> Iterator[tuple[Ints, Ints, Ints]]:
        """For each pair of side lengths: the places of its rules, their antecedents and their consequents."""
        lengths, base = self.pool.lengths, len(self.pool.levels)
        shapes = lengths[self.antecedents] * base + lengths[self.consequents]
        for shape in np.flatnonzero(np.bincount(shapes)).tolist():
            places = np.flatnonzero(shapes == shape)
            left, right = divmod(shape, base)
            yield (
                places,
                self.pool.sets(self.antecedents[places], left),
                self.pool.sets(self.consequents[places], right),
            )

    def as_patterns(self) -> Iterator[tuple[Ints, Patterns, int, Tally]]:
        """For each pair of side lengths: the places of its rules, those as patterns whose roots are their
        consequents, the length of these, and how to tally their generalisations."""
        pool = self.pool

        def tally(length: int, roots: Ints, sets: Ints) -> Ints:
            both = pool.count(joined(sets, pool.sets(roots, length)))
            return np.vstack([both, pool.count(sets) - both])

        for places, antecedents, consequents in self.by_shape():
            both, right = self.counts[places], consequents.shape[1]
            tallies = np.vstack([both, pool.counts[self.antecedents[places]] - both])
            yield (
                places,
                Patterns(self.consequents[places], antecedents, tallies),
                right,
                partial(tally, right),
            )

    def by_falling_lift(self) -> Ints:
        """The order of the rules. Ties go to the shorter, then by antecedent and by consequent."""
        pool = self.pool
        left, right = self.antecedents, self.consequents
        # Equal fractions round to equal doubles, so ties are real.
        sizes = pool.counts.astype(np.float64)
        lifts = sizes.take(left)
        lifts *= sizes.take(right)
        np.divide(self.counts, lifts, out=lifts)
        # Sets are numbered by length, so with single consequents their numbers are the whole tie order.
        ties = left.astype(np.int64) * (int(right.max(initial=0)) + 1) + right
        if pool.lengths[right.max(initial=0)] > 1:
            ties += (pool.lengths[left] + pool.lengths[right]) * (int(ties.max()) + 1)
        order = stable_order(ties)
        # Positive doubles sort as their bits do.
        keys = lifts.view(np.int64).take(order)
        return order.take(stable_order(np.subtract(keys.max(initial=0), keys, out=keys)))


def find_rules(counter: Counter, sets: ItemsetQuery, query: RuleQuery) -> Rules:
    """The rules, in no order. Raises `TooMany` if they, or the itemsets behind them, pass their limit."""
    levels = find_itemsets(counter, sets).levels(counter.order)
    if sets.floors:
        levels = _with_antecedents(counter, levels, query.sides.consequent)
    pool = SetPool(levels, counter.total, len(counter.rank_of))
    limit = ItemsetQuery("frequent", 1, 1, 1, query.max_results, deadline=sets.deadline)
    parts: list[tuple[Ints, Ints, Ints]] = [
        (np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int64))
    ]
    found, lock = 0, threading.Lock()

    def split(batch: tuple[Ints, Ints]) -> None:
        nonlocal found
        for part in _split(pool, *batch, query, counter.total):
            with lock:
                parts.append((part[0].astype(np.int32), part[1].astype(np.int32), part[2]))
                found += len(part[0])
            counter.engine.progress.show(f"making rules: {found:,} so far")
            check_size(limit, found)

    batches = [
        (level.sets[start : start + SETS_PER_BATCH], level.counts[start : start + SETS_PER_BATCH])
        for level in pool.levels[2:]
        for start in range(0, len(level), SETS_PER_BATCH)
    ]
    in_threads(split, batches, counter.engine.threads)
    return Rules(pool, *(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def _with_antecedents(counter: Counter, levels: list[Level], is_consequent: Flags) -> list[Level]:
    """Add the sets that the search skipped for having no consequent, but that rules have as antecedents."""
    completed = levels[-1:]
    for shorter, longer in reversed(list(pairwise(levels))):
        marks = is_consequent[longer.sets]
        has_one = marks.sum(axis=1) == 1
        bodies = longer.sets[has_one][~marks[has_one]].reshape(-1, shorter.sets.shape[1])
        bodies, _ = distinct_sets(bodies, len(is_consequent))
        counts = counter.count(counter.rank_of[bodies]).sum(axis=1)
        completed.append(
            Level(np.concatenate([shorter.sets, bodies]), np.concatenate([shorter.counts, counts]))
        )
    return completed


def _split(
    pool: SetPool, sets: Ints, counts: Ints, query: RuleQuery, total: int
) -> Iterator[tuple[Ints, Ints, Ints]]:
    """The rules of sets of one length, a choice of consequent positions at a time.

    Moving an item to the consequent never raises confidence, so only the sets that pass go on.
    """
    sides, length = query.sides, sets.shape[1]
    is_restricted = not (sides.antecedent.all() and sides.consequent.all())
    pending: list[tuple[tuple[int, ...], Ints, Ints]] = [((), np.asfortranarray(sets), counts)]
    while pending:
        chosen, sets, counts = pending.pop()
        for position in range(chosen[-1] + 1 if chosen else 0, length):
            right = [*chosen, position]
            left = [each for each in range(length) if each not in right]
            own, own_counts = sets, counts
            if is_restricted:
                # The items before this one stay in the antecedent from here on.
                settled = own[:, left[: position - len(chosen)]]
                kept = np.flatnonzero(
                    sides.consequent[own[:, position]] & sides.antecedent[settled].all(axis=1)
                )
                own, own_counts = own[kept], counts[kept]
            antecedents = pool.number(own[:, left])
            kept = np.flatnonzero(reaches((own_counts,), (pool.counts[antecedents],), query.min_confidence))
            if len(kept) and len(right) < min(sides.max_consequent, length - 1):
                pending.append((tuple(right), own[kept], own_counts[kept]))
            if is_restricted:
                kept = kept[sides.antecedent[own[kept][:, left]].all(axis=1)]
            rules = antecedents[kept], pool.number(own[:, right][kept]), own_counts[kept]
            if query.min_lift is not None:
                below = pool.counts[rules[0]], pool.counts[rules[1]]
                passes = reaches((rules[2], total), below, query.min_lift)
                rules = rules[0][passes], rules[1][passes], rules[2][passes]
            yield rules
