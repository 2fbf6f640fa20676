"""NumPy helpers, and copy-free moves between NumPy and Arrow.

The moves go through buffers because `pyarrow.array` and `to_numpy` import pandas, which takes
longer than a small mining job.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Array = NDArray[Any]


def pooled(size: int, dtype: DTypeLike) -> Array:
    """An uninitialised array from Arrow's memory pool, which reuses pages where NumPy would fault in new ones."""
    return np.frombuffer(pa.allocate_buffer(max(int(size), 1) * np.dtype(dtype).itemsize), dtype)[:size]


def to_arrow(values: Array) -> pa.Array:
    """A flat array of numbers or booleans, as Arrow."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(data)])


def to_numpy(column: pa.Array | pa.ChunkedArray) -> Array:
    """A read-only view of an Arrow column of numbers that has no nulls."""
    dtype = np.dtype("float32" if column.type == pa.float32() else str(column.type))
    if not len(column):
        return np.empty(0, dtype)
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return np.frombuffer(column.buffers()[1], dtype, len(column), column.offset * dtype.itemsize)


def to_doubles(column: pa.ChunkedArray) -> Floats:
    """An Arrow column of numbers as doubles, with NaN for null."""
    if column.null_count:
        column = column.cast(pa.float64()).fill_null(to_arrow(np.array([np.nan]))[0])
    return to_numpy(column).astype(np.float64, copy=False)


def number_table(columns: dict[str, Array]) -> pa.Table:
    """An Arrow table of numbers and booleans."""
    return pa.Table.from_arrays(list(map(to_arrow, columns.values())), list(columns))


def int_table(columns: dict[str, Ints]) -> pa.Table:
    """An Arrow table of 32-bit integers."""
    return number_table({name: each.astype(np.int32) for name, each in columns.items()})


def texts_to_arrow(texts: Sequence[str]) -> pa.Array:
    """Python strings as an Arrow string array."""
    encoded = [text.encode() for text in texts]
    offsets = offsets_of(np.array([len(each) for each in encoded], np.int64)).astype(np.int32)
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def lists_to_arrow(offsets: Ints, values: pa.Array) -> pa.Array:
    """An Arrow list array whose row i is `values[offsets[i]:offsets[i + 1]]`."""
    return pa.ListArray.from_arrays(to_arrow(offsets.astype(np.int32, copy=False)), values)


def offsets_of(lengths: Ints) -> Ints:
    """Where each run starts when runs of these lengths are laid end to end, then the total."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The ranges `starts[i] .. starts[i] + lengths[i]`, laid end to end."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def slices(sizes: Ints, most: int) -> Iterator[slice]:
    """Cut a sequence into slices whose sizes add up to at most `most`, or that hold one element."""
    offsets = offsets_of(sizes)
    start = 0
    while start < len(sizes):
        stop = max(start + 1, int(np.searchsorted(offsets, offsets[start] + most, side="right")) - 1)
        yield slice(start, stop)
        start = stop


def run_starts(values: Array) -> Flags:
    """True where an element, or a row of a matrix, differs from the one before it."""
    starts = np.ones(len(values), bool)
    differs = values[1:] != values[:-1]
    starts[1:] = differs.any(axis=1) if values.ndim > 1 else differs
    return starts


def first_of_run(is_first: Flags) -> Ints:
    """For each element, the place where its run starts."""
    return np.flatnonzero(is_first).take(np.cumsum(is_first) - 1)


def stable_order(keys: Ints) -> Ints:
    """A stable argsort of integers from 0, quicker than NumPy's own.

    A plain sort is vectorised, so sort each key's leading bits with its position packed below them.
    """
    bits = max(1, (len(keys) - 1).bit_length())
    dropped = max(0, int(keys.max(initial=0)).bit_length() + bits - 63)
    order = keys.astype(np.int64, copy=False) >> dropped
    order <<= bits
    order |= np.arange(len(keys))
    order.sort()
    order &= (1 << bits) - 1
    # What is left is nearly in order, which NumPy's stable sort takes in one pass.
    return order.take(np.argsort(keys.take(order), kind="stable")) if dropped else order


def row_order(matrix: Ints) -> Ints:
    """The order that sorts the rows of a matrix."""
    return np.lexsort(matrix.T[::-1])


def without_column(matrix: Array, position: int) -> Array:
    """The matrix with one column left out."""
    return np.delete(matrix, position, axis=1)


def large_lists(lengths: Sequence[int], values: pa.Array) -> pa.Array:
    """The values cut into lists of these lengths, with no limit on their size."""
    return pa.LargeListArray.from_arrays(to_arrow(offsets_of(np.array(lengths, np.int64))), values)


def first_best(starts: Ints, scores: Floats, slack: Floats | float) -> Ints:
    """For each run, the place of its first score that is within the run's slack of the highest."""
    if not len(starts):
        return starts
    least = np.repeat(np.maximum.reduceat(scores, starts) - slack, np.diff(starts, append=len(scores)))
    near = np.flatnonzero(scores >= least)
    return near[np.searchsorted(near, starts)]


def running_sums(values: Floats, is_first: Flags) -> Floats:
    """Cumulative sums within runs. One sum over all the runs would drown the digits of small ones."""
    sums, places, step = values.copy(), np.arange(len(values)) - first_of_run(is_first), 1
    while len(later := np.flatnonzero(places >= step)):
        sums[later] += sums[later - step]
        step *= 2
    return sums
