"""Which patterns cover a transaction, and which items rules offer it, on the kernels or in built-in SQL.

A match is one number: its pattern's row, shifted left, plus the place of the offered item in the consequent.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sqlmine.applying.patterns import RULE_VERBS, Patterns
from sqlmine.applying.terms import Sets
from sqlmine.applying.transactions import Held, places_in
from sqlmine.engines.trees import Tree, sql
from sqlmine.support.arrays import Flags, Ints, lists_to_arrow, offsets_of, to_arrow, to_doubles

PLACE_BITS = 20
UNLIMITED = 2**62


@dataclass(frozen=True)
class Matcher:
    """Sets of terms in the order in which they are tried, each perhaps with a term to offer."""

    keys: pa.Array
    sets: Sets
    offers: Ints
    matches: Ints
    most: int = UNLIMITED

    def __call__(self, held: pa.Array | pa.ChunkedArray) -> pa.Array:
        """The list of matches for each list of keys."""
        import pyarrow.compute as pc

        from sqlmine.counting.kernels.matching import match_batch

        lists = held.combine_chunks() if isinstance(held, pa.ChunkedArray) else held
        starts = offsets_of(
            np.nan_to_num(to_doubles(pa.chunked_array([pc.list_value_length(lists)]))).astype(np.int64)
        )
        terms = places_in(lists.flatten(), self.keys).copy()
        found = match_batch(
            starts, terms, len(self.keys), self.sets.offsets, self.sets.terms, self.offers, self.most
        )
        return lists_to_arrow(found[0], to_arrow(self.matches[found[1]]))

    def in_sql(self, transactions: Tree, share: Callable[[pa.Table], Tree]) -> Tree:
        """Adds `sqlmine_match` and `sqlmine_place` to rows that have `sqlmine_row` and `sqlmine_held`.

        A set is looked up by the term that fewest sets have, which is likely to be a rare one.
        """
        pairs = sql(
            """SELECT t.*, s.number AS sqlmine_number, s.code AS sqlmine_match, s.offer AS sqlmine_offer
               FROM (SELECT *, unnest(list_append(
                         list_distinct(coalesce(CAST(sqlmine_held AS VARCHAR[]), CAST([] AS VARCHAR[]))), NULL)) AS sqlmine_key
                     FROM $transactions) AS t
               JOIN $sets AS s ON coalesce('+' || t.sqlmine_key, '-') = coalesce('+' || CAST(s.anchor AS VARCHAR), '-')
               WHERE (len(s.present) = 0 OR list_has_all(t.sqlmine_held, s.present))
                 AND NOT coalesce(list_has_any(t.sqlmine_held, s.absent), false)
                 AND NOT coalesce(list_contains(t.sqlmine_held, s.item), false)""",
            transactions=transactions,
            sets=share(self._table()),
        )
        if self.most == UNLIMITED:
            return sql("SELECT *, sqlmine_number AS sqlmine_place FROM $pairs", pairs=pairs)
        return sql(
            """SELECT * FROM (
                   SELECT *, row_number() OVER (PARTITION BY sqlmine_row ORDER BY sqlmine_number ASC) AS sqlmine_place
                   FROM (SELECT *, min(sqlmine_number) OVER (PARTITION BY sqlmine_row, sqlmine_offer) AS sqlmine_first FROM $pairs)
                   WHERE sqlmine_number = sqlmine_first)
               WHERE sqlmine_place <= $most""",
            pairs=pairs,
            most=self.most,
        )

    def _table(self) -> pa.Table:
        sets, owners = self.sets, self.sets.owners
        is_present, is_known = sets.terms >= 0, places_in(self.keys, self.keys) >= 0
        numbers = np.where(is_present, sets.terms, ~sets.terms)

        def keys(chosen: Ints) -> pa.Array:
            return self.keys.take(pa.array(chosen, mask=chosen < 0))

        def lists(is_chosen: Flags) -> pa.Array:
            return lists_to_arrow(
                offsets_of(np.bincount(owners[is_chosen], minlength=len(sets))), keys(numbers[is_chosen])
            )

        anchors, commonest_first = (
            np.full(len(sets), -1),
            np.argsort(-np.bincount(numbers)[numbers[is_present]], kind="stable"),
        )
        anchors[owners[is_present][commonest_first]] = numbers[is_present][commonest_first]
        columns = {
            "number": to_arrow(np.arange(len(sets))),
            "code": to_arrow(self.matches),
            "offer": to_arrow(self.offers),
            "item": keys(self.offers),
            "anchor": keys(anchors),
            "present": lists(is_present),
            "absent": lists(~is_present & is_known[numbers]),
        }
        can_match = np.bincount(owners, is_present & ~is_known[numbers], len(sets)) == 0
        return pa.table(columns).filter(to_arrow(can_match))


def covering(held: Held) -> Matcher:
    """Matches each pattern whose terms all hold. For a rule, those are both its sides."""
    sets = _narrow(held.whole)
    return Matcher(held.keys, sets, np.full(len(sets), -1), np.arange(len(sets)) << PLACE_BITS)


def offering(held: Held, patterns: Patterns, texts: list[str], most: int) -> Matcher:
    """Matches, for each of the best items that a transaction lacks, the best rule that offers it."""
    antecedents, consequents = held.sides
    is_offer = consequents.terms >= 0
    rules, items = consequents.owners[is_offer], consequents.terms[is_offer]
    places = np.flatnonzero(is_offer) - consequents.offsets[rules]
    confidence, lift = (to_doubles(patterns.column(name))[rules] for name in ("confidence", "lift"))
    item_order = np.argsort(np.argsort(np.array(texts, object)))
    order = np.lexsort((item_order[items] << 32 | antecedents.lengths[rules], -lift, -confidence))
    matches = (rules << PLACE_BITS | places)[order]
    return Matcher(
        held.keys, _narrow(antecedents.take(rules[order])), items[order].astype(np.int64), matches, most
    )


def check_recommends(patterns: Patterns) -> None:
    patterns.require("recommend", RULE_VERBS, "`match` finds the patterns that cover a row.")


def _narrow(sets: Sets) -> Sets:
    return Sets(sets.offsets, sets.terms.astype(np.int32))
