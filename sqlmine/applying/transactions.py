"""A source's transactions, each with the list of the terms that it holds."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sqlmine.applying.binding import Binding
from sqlmine.applying.models import Model
from sqlmine.applying.terms import Sets
from sqlmine.data.kinds import Kind, kind_of
from sqlmine.engines.engine import Engine
from sqlmine.engines.trees import Tree, case, cast, column, sql, try_cast
from sqlmine.support.arrays import Ints, texts_to_arrow, to_arrow, to_numpy


@dataclass(frozen=True)
class Held:
    """Terms, and how a row shows which of them it holds."""

    listed: Tree
    """An expression for a row's list of keys."""
    keys: pa.Array
    """The key of each term. It is null for an item that the source's type cannot hold."""
    sides: list[Sets]

    @property
    def whole(self) -> Sets:
        return sum(self.sides[1:], self.sides[0])


def held_terms(engine: Engine, binding: Binding) -> Held:
    """The key of an item is the item, in the source's type. That of a condition or a leaf is its number."""
    terms, size = binding.terms, len(binding.patterns)
    if binding.patterns.verb == "tree":
        leaf = sql("[$leaf]", leaf=Model(binding).leaf())
        return Held(leaf, _numbers(size), [Sets(np.arange(size + 1), np.arange(size))])
    if binding.shape.item is None:
        numbers = [case([(binding.holds(text), number)], -1) for number, text in enumerate(terms.texts)]
        listed = sql("list_filter(CAST([$numbers] AS INTEGER[]), lambda each: each >= 0)", numbers=numbers)
        return Held(listed, _numbers(len(numbers)), list(terms.sides))
    keys, item_type = texts_to_arrow(terms.texts), binding.shape.item_type
    if item_type == "VARCHAR" or kind_of(item_type) is Kind.CATEGORY:
        return Held(
            binding.items if item_type == "VARCHAR" else cast(binding.items, "VARCHAR[]"),
            keys,
            list(terms.sides),
        )
    with engine.sharing(
        "items", pa.Table.from_arrays([_numbers(len(keys)), keys], ["number", "item"])
    ) as shared:
        query = sql(
            "SELECT $item AS item FROM $shared ORDER BY number ASC",
            item=try_cast(column("item"), item_type),
            shared=shared,
        )
        keys = engine.table("casting the items", query)["item"].combine_chunks()
    # Two texts may have become one item.
    first = places_in(keys, keys)
    number_of = np.where(first < 0, np.arange(len(keys)), first)
    return Held(binding.items, keys, [side.renumbered(number_of) for side in terms.sides])


def places_in(values: pa.Array, keys: pa.Array) -> Ints:
    """The first place of each value among the keys, or -1."""
    import pyarrow.compute as pc

    if not len(values):
        return np.empty(0, np.int32)
    places = pc.index_in(values.cast(keys.type), value_set=keys, skip_nulls=True)
    return to_numpy(places.fill_null(to_arrow(np.array([-1], np.int32))[0]))


def _numbers(size: int) -> pa.Array:
    return to_arrow(np.arange(size, dtype=np.int32))
