"""The kinds of result column, and the Arrow arrays that hold patterns."""

from collections.abc import Sequence
from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlmine.support.arrays import Ints, lists_to_arrow, offsets_of, to_arrow, to_numpy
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


def as_int32(items: pa.Array) -> Ints | None:
    """Sorted items as 32-bit integers, if they are integers and fit."""
    if not pa.types.is_integer(items.type) or not len(items):
        return None
    numbers = to_numpy(items)
    return numbers.astype(np.int32) if -(2**31) <= int(numbers[0]) and int(numbers[-1]) < 2**31 - 1 else None


def decoded_sets(matrices: Sequence[Ints], items: pa.Array, threads: int, is_coded: bool = True) -> pa.ChunkedArray:
    """A list of items for each row, matrix after matrix. Rows hold codes, or else the items as integers."""

    def decode(sets: Ints) -> pa.Array:
        offsets, flat = np.arange(0, sets.size + 1, sets.shape[1], dtype=np.int32), to_arrow(sets.ravel())
        return lists_to_arrow(offsets, pc.take(items, flat, boundscheck=False) if is_coded else flat.cast(items.type))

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
