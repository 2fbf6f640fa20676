"""Patterns as rows of numbered terms. A term is an item, or a condition on a column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sqlmine.applying.parsing import Membership
from sqlmine.applying.patterns import RULE_VERBS, Patterns
from sqlmine.support.arrays import Ints, offsets_of, ranges, stable_order, to_numpy


@dataclass(frozen=True)
class Sets:
    """Row i is `terms[offsets[i]:offsets[i + 1]]`, in which `~number` stands for an absent item."""

    offsets: Ints
    terms: Ints

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def owners(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.lengths)

    def __add__(self, other: "Sets") -> "Sets":
        """Each row with the terms of the other's."""
        if not len(other.terms):
            return self
        order = stable_order(np.concatenate([self.owners, other.owners]))
        return Sets(self.offsets + other.offsets, np.concatenate([self.terms, other.terms])[order])

    def take(self, rows: Ints) -> "Sets":
        lengths = self.lengths[rows]
        return Sets(offsets_of(lengths), self.terms[ranges(self.offsets[rows], lengths)])

    def renumbered(self, number_of: Ints) -> "Sets":
        is_absent = self.terms < 0
        numbers = number_of[np.where(is_absent, ~self.terms, self.terms)]
        return Sets(self.offsets, np.where(is_absent, ~numbers, numbers))


@dataclass(frozen=True)
class Terms:
    texts: list[str]
    sides: Sequence[Sets]
    """The antecedents and the consequents of rules, or else the patterns."""

    @property
    def whole(self) -> Sets:
        return sum(self.sides[1:], self.sides[0])


def terms_of(patterns: Patterns) -> Terms:
    number_of: dict[str, int] = {}

    def sets(name: str, is_absent: bool = False) -> Sets:
        import pyarrow.compute as pc

        lists = patterns.lists(name)
        coded = pc.dictionary_encode(_plain(pc.list_flatten(lists)).combine_chunks(), null_encoding="encode")
        numbers = []
        for text in map(str, coded.dictionary.to_pylist()):
            condition = patterns.parsed(text) if name == "conditions" else None
            item, is_negated = condition if isinstance(condition, Membership) else (text, is_absent)
            number = number_of.setdefault(item, len(number_of))
            numbers.append(~number if is_negated else number)
        lengths = to_numpy(pc.list_value_length(lists))
        return Sets(offsets_of(lengths), np.array(numbers, np.int32)[to_numpy(coded.indices)])

    def side(name: str) -> Sets:
        return sets(name) + sets(f"{name}_absent", True) if patterns.has(f"{name}_absent") else sets(name)

    if patterns.verb in RULE_VERBS:
        sides = [side("antecedent"), side("consequent")]
    else:
        sides = [sets("itemset" if patterns.verb == "itemsets" else "conditions")]
    return Terms(list(number_of), sides)


def _plain(items: pa.ChunkedArray) -> pa.ChunkedArray:
    return items.cast(items.type.value_type) if pa.types.is_dictionary(items.type) else items
