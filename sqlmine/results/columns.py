"""The kinds of result column, and the Arrow arrays that hold patterns."""

from collections.abc import Sequence
from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlmine.support.arrays import Ints, lists_to_arrow, offsets_of, to_arrow
from sqlmine.support.threads import in_threads

# Small enough for a chunk's text to stay under Arrow's 2 GB, and for threads to share the work.
ITEMS_PER_CHUNK = 1 << 19


class ColumnType(Enum):
    """A result column's SQL type. ITEMS is a list of the source's own item type."""

    ITEMS = "items"
    TEXTS = "VARCHAR[]"
    TEXT = "VARCHAR"
    WHOLE = "BIGINT"
    REAL = "DOUBLE"
    FLAG = "BOOLEAN"
    WHOLE_BY_GROUP = "MAP(VARCHAR, BIGINT)"
    REAL_BY_GROUP = "MAP(VARCHAR, DOUBLE)"


Schema = dict[str, ColumnType]


def decoded_sets(matrices: Sequence[Ints], items: pa.Array, threads: int) -> pa.ChunkedArray:
    """A list of items for each row of codes, matrix after matrix."""

    def decode(sets: Ints) -> pa.Array:
        offsets = np.arange(0, sets.size + 1, sets.shape[1], dtype=np.int32)
        return lists_to_arrow(offsets, pc.take(items, to_arrow(sets.ravel()), boundscheck=False))

    chunks = [
        sets[start : start + step]
        for sets in matrices
        for step in [max(1, ITEMS_PER_CHUNK // sets.shape[1])]
        for start in range(0, len(sets), step)
    ]
    return pa.chunked_array(in_threads(decode, chunks, threads), pa.list_(items.type))


def code_lists(matrices: Sequence[Ints]) -> pa.Array:
    """One list array of all the rows of codes, matrix after matrix."""
    lengths = np.repeat([sets.shape[1] for sets in matrices], [len(sets) for sets in matrices])
    codes = np.concatenate([sets.ravel() for sets in matrices])
    return lists_to_arrow(offsets_of(lengths), to_arrow(codes))


def decoded_lists(lists: pa.Array, chosen: Ints, items: pa.Array, threads: int) -> pa.ChunkedArray:
    """The items of some of the lists of codes."""

    def decode(start: int) -> pa.Array:
        taken = lists.take(to_arrow(chosen[start : start + step]))
        return pa.ListArray.from_arrays(taken.offsets, items.take(taken.values))

    step = ITEMS_PER_CHUNK // 8
    return pa.chunked_array(in_threads(decode, range(0, len(chosen), step), threads), pa.list_(items.type))
