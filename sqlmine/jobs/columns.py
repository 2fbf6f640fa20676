"""The kinds of result column, and the Arrow arrays that hold patterns."""

from collections.abc import Callable, Sequence
from enum import Enum

import numpy as np
import pyarrow as pa

from sqlmine.counting.index import Decoder
from sqlmine.support.arrays import Array, Ints, lists_to_arrow, to_arrow, to_numpy
from sqlmine.support.threads import in_threads

# Small enough for a chunk's text to stay under Arrow's 2 GB, and for threads to share the work.
ITEMS_PER_CHUNK = 1 << 19
ROWS_PER_CHUNK = 1 << 15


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


ARROW_TYPES = {
    ColumnType.ITEMS: pa.list_(pa.int64()),
    ColumnType.TEXTS: pa.list_(pa.string()),
    ColumnType.TEXT: pa.string(),
    ColumnType.WHOLE: pa.int64(),
    ColumnType.REAL: pa.float64(),
    ColumnType.FLAG: pa.bool_(),
    ColumnType.WHOLE_BY_GROUP: pa.map_(pa.string(), pa.int64()),
    ColumnType.REAL_BY_GROUP: pa.map_(pa.string(), pa.float64()),
}

Schema = dict[str, ColumnType]
Columns = dict[str, Array | pa.Array | pa.ChunkedArray]


def arrow_columns(columns: Columns, schema: Schema, size: int) -> dict[str, pa.Array | pa.ChunkedArray]:
    """The columns of a schema. One that is not given does not apply to this kind of target, and is NULL."""
    given = {name: to_arrow(each) if isinstance(each, np.ndarray) else each for name, each in columns.items()}
    return {
        name: given[name] if name in given else pa.nulls(size, ARROW_TYPES[kind])
        for name, kind in schema.items()
    }


def as_int32(items: pa.Array) -> Ints | None:
    """Sorted items as 32-bit integers, if they are integers and fit."""
    if not pa.types.is_integer(items.type) or not len(items):
        return None
    numbers = to_numpy(items)
    return numbers.astype(np.int32) if int(numbers[0]) >= -(2**31) and int(numbers[-1]) < 2**31 - 1 else None


def decoded_sets(matrices: Sequence[Ints], decode: Decoder, threads: int) -> pa.ChunkedArray:
    """A list of items for each row of codes, matrix after matrix."""

    chunks = []
    for sets in matrices or [np.empty((0, 1), np.int32)]:
        step = max(1, ITEMS_PER_CHUNK // sets.shape[1])
        # The chunks of one length share their offsets.
        offsets = np.arange(min(step, len(sets)) + 1, dtype=np.int32) * sets.shape[1]
        chunks += [(offsets, sets[start : start + step]) for start in range(0, max(len(sets), 1), step)]

    def lists(chunk: tuple[Ints, Ints]) -> pa.Array:
        offsets, sets = chunk
        return lists_to_arrow(offsets[: len(sets) + 1], decode(sets.ravel()))

    return pa.chunked_array(in_threads(lists, chunks, threads))


def decoded_lists(lists: pa.Array, chosen: Ints, decode: Decoder) -> pa.Array:
    """The items of some of an array's lists of codes."""
    taken = lists.take(to_arrow(chosen))
    return pa.ListArray.from_arrays(taken.offsets, decode(to_numpy(taken.values).astype(np.int32)))


def in_chunks(make: Callable[[Ints], Columns], rows: Ints, threads: int) -> Columns:
    """Columns for some rows, made a chunk at a time on threads."""

    def as_arrow(start: int) -> dict[str, pa.Array]:
        made = make(rows[start : start + ROWS_PER_CHUNK])
        return {name: to_arrow(each) if isinstance(each, np.ndarray) else each for name, each in made.items()}

    chunks = in_threads(as_arrow, range(0, max(len(rows), 1), ROWS_PER_CHUNK), threads)
    return {name: pa.chunked_array([chunk[name] for chunk in chunks]) for name in chunks[0]}
