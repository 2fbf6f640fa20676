"""The columns that spell out conjunctions, and those that give a number per group."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from sqlmine.support.arrays import Array, Flags, Ints, lists_to_arrow, offsets_of, texts_to_arrow, to_arrow


def chosen_lists(sets: Ints, is_chosen: Flags, decode: Callable[[Ints], pa.Array]) -> pa.Array:
    """A list for each row of a matrix, of what its chosen elements stand for."""
    return lists_to_arrow(
        offsets_of(np.count_nonzero(is_chosen, axis=1)), decode(sets[is_chosen].astype(np.int32))
    )


def spelled(numbers: Ints, spell: Callable[[int], str]) -> pa.Array:
    """A text for each number. Each distinct one is spelled once."""
    distinct, places = np.unique(numbers, return_inverse=True)
    return texts_to_arrow([spell(each) for each in distinct.tolist()]).take(to_arrow(places))


def joined(lists: pa.Array, ending: Sequence[str]) -> pa.Array:
    """Each list of SQL conditions, and then the ending, joined by AND."""
    import pyarrow.compute as pc

    texts = [" AND ", "".join(f" AND {each}" for each in ending), "", " AND ".join(ending) or "true"]
    separator, tail, nothing, if_empty = texts_to_arrow(texts)
    own = pc.binary_join(lists, separator)
    return pc.if_else(pc.equal(own, nothing), if_empty, pc.binary_join_element_wise(own, tail, nothing))


def by_group(names: Sequence[str], values: Array) -> pa.Array:
    """A map from each group's name to its value. `values` has a row for each group."""
    rows = values.shape[1]
    keys = texts_to_arrow(names).take(to_arrow(np.tile(np.arange(len(names)), rows)))
    offsets = to_arrow(np.arange(rows + 1, dtype=np.int32) * len(names))
    return pa.MapArray.from_arrays(offsets, keys, to_arrow(values.T.ravel()))


def without_nan(values: Array) -> pa.Array:
    """Doubles, with NULL for NaN."""
    validity = pa.py_buffer(np.packbits(~np.isnan(values), bitorder="little"))
    return pa.Array.from_buffers(
        pa.float64(), len(values), [validity, pa.py_buffer(np.ascontiguousarray(values))]
    )
