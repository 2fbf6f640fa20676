"""Finds rows of small integers in a table of them, a whole batch at a time."""

import numpy as np

from sqlmine.support.arrays import Array, Ints, run_starts, stable_order


def set_keys(sets: Ints, n_items: int) -> Array:
    """A key for each row, which sorts as the row does: one integer if it fits, else bytes."""
    bits = max(1, (n_items - 1).bit_length())
    if bits * sets.shape[1] > 63:
        digits = np.ascontiguousarray(sets, ">u1" if bits <= 8 else ">u2" if bits <= 16 else ">u4")
        return digits.view(f"S{digits.itemsize * sets.shape[1]}").ravel()
    keys = np.zeros(len(sets), np.int64)
    for items in sets.T:
        keys <<= bits
        keys |= items
    return keys


def _order(keys: Array) -> Ints:
    return stable_order(keys) if keys.dtype == np.int64 else np.argsort(keys)


def distinct_sets(sets: Ints, n_items: int) -> tuple[Ints, Ints]:
    """The distinct rows in order, and the place among them of each row given."""
    keys = set_keys(sets, n_items)
    order = _order(keys)
    is_first = run_starts(keys[order])
    places = np.empty(len(sets), np.int64)
    places[order] = np.cumsum(is_first) - 1
    return sets[order[is_first]], places


class SetIndex:
    """Distinct sets of one length, in order, with their counts."""

    def __init__(self, sets: Ints, counts: Array, n_items: int) -> None:
        keys = set_keys(sets, n_items)
        order = _order(keys)
        self._keys, self.sets, self.counts = keys[order], sets.take(order, axis=0), counts[order]
        self._n_items = n_items
        self._place_of_item = None
        if sets.shape[1] == 1:
            self._place_of_item = np.full(n_items, -1)
            self._place_of_item[self._keys] = np.arange(len(sets))

    def __len__(self) -> int:
        return len(self.sets)

    def find(self, sets: Ints) -> Ints:
        """The place of each row, or -1."""
        if self._place_of_item is not None:
            return self._place_of_item[sets[:, 0]]
        if not len(self):
            return np.full(len(sets), -1)
        keys = set_keys(sets, self._n_items)
        places = np.minimum(np.searchsorted(self._keys, keys), len(self) - 1)
        return np.where(self._keys[places] == keys, places, -1)
