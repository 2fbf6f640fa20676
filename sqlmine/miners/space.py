"""The conditions that a search may combine, and how their conjunctions are counted."""

from collections.abc import Callable
from copy import copy
from typing import Literal

import numpy as np

from sqlmine.counting.counter import Counter, Sieve
from sqlmine.data.wording import Condition
from sqlmine.support.arrays import Array, Flags, Ints, ranges
from sqlmine.support.errors import Error

Part = Literal["all", "mined", "held"]

MAX_RUNS = 20_000
# An item in fewer than one transaction of this many is rare.
RARE = 20
# The absence of an item rarer than one transaction in this many is counted by subtraction, and not stored.
STORED_ABSENCE = 256


class Space:
    """Conditions, numbered in the order that breaks ties. A pattern has at most one of each group.

    There is one for each ranked code, and with `runs` one for each run of neighbouring intervals.
    `negated` marks the codes whose absence is a condition too.
    """

    def __init__(
        self, counter: Counter, runs: bool, negated: Flags | None = None, has_holdout: bool = False
    ) -> None:
        self.counter, self._has_holdout, self._part = counter, has_holdout, "mined"
        vocabulary = counter.dataset.vocabulary
        codes = np.sort(counter.order).astype(np.int64)
        absent = codes[:0] if negated is None else codes[negated[codes]]
        run_first, run_last = self._runs() if runs else (codes[:0], codes[:0])
        first, last = np.concatenate([codes, run_first, absent]), np.concatenate([codes, run_last, absent])
        is_negated = np.arange(len(first)) >= len(first) - len(absent)
        order = np.lexsort((is_negated, last, first))
        self.first, self.last, self.is_negated = first[order], last[order], is_negated[order]
        self.groups = vocabulary.groups[self.first]
        self.is_plain = ~self.is_negated & (self.first == self.last)
        self._ranks = counter.rank_of[self.first]
        self._minus = np.full(len(self), -1, np.int32)
        self._define_runs()
        if len(absent):
            self._define_absences()
        self._subtracts = bool((self._minus >= 0).any())

    def __len__(self) -> int:
        return len(self.first)

    def condition(self, number: int) -> Condition:
        return Condition(int(self.first[number]), int(self.last[number]), bool(self.is_negated[number]))

    def on(self, part: Part) -> "Space":
        """The same conditions, counted on the mined or the held-out transactions, or on all."""
        other = copy(self)
        other._part = part
        return other

    @property
    def totals(self) -> Ints:
        """The transactions in each class."""
        return self._of_part(self.counter.totals)

    @property
    def sieve(self) -> Sieve | None:
        """The counter's, if each condition is one of its items, and its classes are those that are mined."""
        return None if self._subtracts or self._has_holdout else self.counter.sieve

    def items(self, sets: Ints) -> Ints:
        """Each condition as an item of the counter. An absence that is not stored gives only its first term."""
        return np.asarray(self._ranks.take(sets))

    def terms(self, conditions: Ints) -> Ints:
        """A conjunction of conditions, as the one row that `Counter.define` takes for it."""
        minus = self._minus[conditions]
        return np.concatenate([self._ranks[conditions], ~minus[minus >= 0]])[None, :]

    def count_within(self, sets: Ints, items: Ints) -> Ints:
        """The transactions of each conjunction that have each of some items of the counter."""

        def question(ranks: Ints) -> Ints:
            pairs = np.column_stack([np.repeat(ranks, len(items), axis=0), np.tile(items, len(ranks))])
            return np.asarray(
                self._of_part(self.counter.count(pairs).T).sum(axis=0).reshape(len(ranks), len(items))
            )

        return self._ask(question, sets)

    def count(self, sets: Ints) -> Ints:
        """The counts of some conjunctions: a row for each class, and a column for each conjunction."""
        return self._of_part(self._ask(self.counter.count, sets).T)

    def sums(self, sets: Ints) -> Array:
        """Their sums of values in each class, and below those their sums of squares."""
        if not sets.shape[1]:
            return self._of_sums(self.counter.sums(self._everything().repeat(len(sets))[:, None]))
        return self._of_sums(self._ask(self.counter.sums, sets))

    def _everything(self) -> Ints:
        """A new item that every transaction has."""
        return self.counter.define(np.zeros(1, np.int64), np.empty((1, 0), np.int64))

    def _of_sums(self, sums: Array) -> Array:
        return np.vstack([self._of_part(sums[:, power].T) for power in (0, 1)])

    def _of_part(self, by_class: Array) -> Array:
        if not self._has_holdout:
            return np.ascontiguousarray(by_class)
        mined, held = np.split(by_class, 2)
        return np.ascontiguousarray({"mined": mined, "held": held}.get(self._part, mined + held))

    def _ask(self, question: Callable[[Ints], Array], sets: Ints) -> Array:
        def subtracting(ranks: Ints, minus: Ints, start: int) -> Array:
            # Inclusion and exclusion: a condition with a `minus` is its own item, less that one.
            answers = question(ranks)
            for position in range(start, ranks.shape[1]):
                if len(rows := np.flatnonzero(minus[:, position] >= 0)):
                    present = ranks[rows]
                    present[:, position] = minus[rows, position]
                    answers[rows] -= subtracting(present, minus[rows], position + 1)
            return answers

        ranks = self.items(sets)
        return subtracting(ranks, self._minus.take(sets), 0) if self._subtracts else question(ranks)

    def _runs(self) -> tuple[Ints, Ints]:
        """The runs that start and end in an interval that has rows, except that of all the intervals."""
        vocabulary, runs = self.counter.dataset.vocabulary, [np.empty((2, 0), np.int64)]
        for attribute, start in zip(vocabulary.attributes, vocabulary.first_codes.tolist(), strict=False):
            if attribute.is_binned:
                codes = start + np.flatnonzero(self.counter.rank_of[start : start + attribute.n_values] >= 0)
                ends = codes[np.array(np.triu_indices(len(codes), 1))]
                runs.append(ends[:, ends[1] - ends[0] < attribute.n_values - 1])
        first, last = np.hstack(runs)
        if len(first) > MAX_RUNS:
            raise Error(
                f"bins: the intervals make {len(first):,} runs, and the limit is {MAX_RUNS:,}. Use fewer bins."
            )
        return first, last

    def _define_runs(self) -> None:
        runs = np.flatnonzero(self.last > self.first)
        self._ranks[runs] = self._unions(self.first[runs], self.last[runs] - self.first[runs] + 1)

    def _unions(self, starts: Ints, lengths: Ints) -> Ints:
        """New items, each the union of a range of codes."""
        if not len(starts):
            return starts
        ranks, owners = (
            self.counter.rank_of[ranges(starts, lengths)],
            np.repeat(np.arange(len(starts)), lengths),
        )
        return self.counter.define(owners[ranks >= 0], ranks[ranks >= 0, None])

    def _define_absences(self) -> None:
        counter, vocabulary = self.counter, self.counter.dataset.vocabulary
        absences = np.flatnonzero(self.is_negated)
        items = self._ranks[absences]
        if vocabulary.attributes:
            # A missing value is not unequal to anything.
            groups, place = np.unique(self.groups[absences], return_inverse=True)
            lengths = np.array([vocabulary.attributes[group].n_values for group in groups])
            known = self._unions(vocabulary.first_codes[groups], lengths)[place]
        else:
            known = np.repeat(self._everything(), len(absences))
        is_stored = counter.item_counts.sum(axis=1)[items] * STORED_ABSENCE >= counter.total
        self._ranks[absences], self._minus[absences] = known, np.where(is_stored, -1, items)
        if is_stored.any():
            terms = np.column_stack([known, ~items])[is_stored]
            self._ranks[absences[is_stored]] = counter.define(np.arange(len(terms)), terms)


def condition_space(counter: Counter, negation: bool, keep: str, has_holdout: bool) -> tuple[Space, Flags]:
    """The conditions, and which of them a subgroup or an antecedent may have."""
    space = Space(counter, True, _negatable(counter, keep) if negation else None, has_holdout)
    return space, ~(is_rare_absence(space) & (keep != "all"))


def _negatable(counter: Counter, keep: str) -> Flags:
    """The codes whose absence is a condition: items, and values that are not intervals."""
    vocabulary = counter.dataset.vocabulary
    if not vocabulary.attributes:
        return np.ones(len(vocabulary), bool)
    # Of two values, each is the other's negation.
    fewest = 2 if keep == "all" else 3
    is_value = np.concatenate([np.arange(len(each)) < each.n_values for each in vocabulary.attributes])
    return np.asarray(
        is_value
        & np.array([not each.is_binned and each.n_values >= fewest for each in vocabulary.attributes])[
            vocabulary.groups
        ]
    )


def is_rare_absence(space: Space) -> Flags:
    """The conditions that negate a rare item, and so are nearly always true."""
    counts = space.counter.item_counts.sum(axis=1)[space.counter.rank_of[space.first]]
    return np.asarray(space.is_negated & (counts * RARE < space.counter.total))
