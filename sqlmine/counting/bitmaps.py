"""The kernels' vertical index, for counting batches of conjunctions."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from sqlmine.counting.kernels.bitmaps import count_dense, count_sparse, fill_index
from sqlmine.counting.kernels.rows import tally_rows
from sqlmine.counting.transactions import Transactions
from sqlmine.support.arrays import Array, Floats, Ints, offsets_of
from sqlmine.support.threads import in_threads

# An item in fewer than one row of this many is a list. Scanning its bitmap would take longer.
SPARSE_BELOW = 256
# A task reads about this many words, which keeps Ctrl-C prompt.
WORDS_PER_TASK = 1 << 25

_NO_COUNTS, _NO_SUMS = np.empty((0, 0), np.int64), np.empty((0, 0, 0))


class Bitmaps:
    """Rows laid out as bits, in segments of one class and one power of two of the weight."""

    def __init__(self, rows: Transactions, classes: int, threads: int) -> None:
        self._classes, self._threads = classes, threads
        row_at, self._segments = _layout(rows, classes)
        self._segment_of = np.repeat(
            np.arange(len(self._segments)), self._segments[:, 1] - self._segments[:, 0]
        )
        self._sizes = np.zeros(rows.n_items, np.int64)
        tally_rows(rows.offsets, rows.items, np.bitwise_count(rows.weights).astype(np.int64), self._sizes)
        is_dense = self._sizes * SPARSE_BELOW >= len(row_at)
        self._n_slots = int(is_dense.sum())
        self._slot_of = np.where(is_dense, np.cumsum(is_dense) - 1, -1).astype(np.int32)
        self._dense = np.zeros((self._n_slots, len(row_at) // 64), np.int64)
        self._starts = offsets_of(np.where(is_dense, 0, self._sizes))
        self._places = np.empty(self._starts[-1], np.int64)
        fill_index(
            rows.offsets, rows.items, row_at, self._slot_of, self._dense, self._starts.copy(), self._places
        )
        self._is_row = np.packbits(row_at >= 0, bitorder="little").view(np.int64)
        self._values = np.empty(0) if rows.values is None else rows.values[row_at]

    def count(self, sets: Ints) -> Ints:
        """The count of each set in each class."""
        return self._add_up(sets, np.empty(0), (self._classes,), np.int64)

    def sums(self, sets: Ints) -> Floats:
        """The sums of each set's values, and of their squares, in each class."""
        return self._add_up(sets, self._values, (2, self._classes), np.float64)

    def define(self, owners: Ints, terms: Ints) -> Ints:
        """Add a bitmap for each owner: the OR of its terms, each the AND of some items or their absence."""
        n_new, first_slot, first_rank = int(owners[-1]) + 1, self._n_slots, len(self._slot_of)
        self._n_slots += n_new
        if self._n_slots > len(self._dense):
            spare = np.zeros((self._n_slots + 16 - len(self._dense), self._dense.shape[1]), np.int64)
            self._dense = np.concatenate([self._dense, spare])
        for owner, term in zip(owners.tolist(), terms.tolist(), strict=True):
            parts = [
                self._bitmap(rank) if rank >= 0 else self._is_row & ~self._bitmap(~rank) for rank in set(term)
            ]
            self._dense[first_slot + owner] |= reduce(np.bitwise_and, parts or [self._is_row])
        self._slot_of = np.concatenate([self._slot_of, np.arange(first_slot, self._n_slots, dtype=np.int32)])
        self._sizes = np.concatenate([self._sizes, np.full(n_new, 64 * self._dense.shape[1])])
        self._starts = np.concatenate([self._starts, np.full(n_new, self._starts[-1])])
        return np.arange(first_rank, first_rank + n_new)

    def _bitmap(self, rank: int) -> Ints:
        bits: Ints = (
            self._dense[self._slot_of[rank]] if self._slot_of[rank] >= 0 else np.zeros_like(self._is_row)
        )
        places = self._places[self._starts[rank] : self._starts[rank + 1]]
        np.bitwise_or.at(bits, places >> 6, 1 << (places & 63))
        return bits

    def _add_up(self, sets: Ints, values: Floats, shape: tuple[int, ...], dtype: type) -> Array:
        totals: Array = np.zeros((len(sets), *shape), dtype)
        words = (self._dense.shape[1] + 32) * (16 if len(values) else 1)
        step = max(min(WORDS_PER_TASK // words, len(sets) // (2 * self._threads) + 1), (1 << 19) // words, 1)

        def run(kernel: Callable[..., None], part: Ints, out: Array, *index: Array) -> None:
            outputs = (_NO_COUNTS, out) if len(values) else (out, _NO_SUMS)
            kernel(np.ascontiguousarray(part, np.int32), *index, self._segments, values, *outputs)

        def add_part(start: int) -> None:
            part, out = sets[start : start + step], totals[start : start + step]
            slots = self._slot_of.take(part)
            if slots.min() >= 0:
                run(count_dense, slots, out, self._dense)
                return
            is_sparse = reduce(np.minimum, slots.T) < 0
            common, rare = out[~is_sparse], out[is_sparse]
            run(count_dense, slots[~is_sparse], common, self._dense)
            lists = self._slot_of, self._dense, self._starts, self._places, self._segment_of
            run(count_sparse, self._rare_first(part[is_sparse]), rare, *lists)
            out[~is_sparse], out[is_sparse] = common, rare

        in_threads(add_part, range(0, len(sets), step), self._threads)
        return totals

    def _rare_first(self, sets: Ints) -> Ints:
        rows = np.flatnonzero(self._slot_of[sets[:, 0]] >= 0)
        rarest = self._sizes[sets[rows]].argmin(axis=1)
        sets[rows, 0], sets[rows, rarest] = sets[rows, rarest], sets[rows, 0]
        return sets


def _layout(rows: Transactions, classes: int) -> tuple[Ints, Ints]:
    """The row at each bit position, or -1, and each segment's first word, end, class and weight."""
    labels = rows.classes.astype(np.int16) if classes > 1 else np.zeros(len(rows), np.int16)
    by_class, class_starts = (
        np.argsort(labels, kind="stable"),
        offsets_of(np.bincount(labels, minlength=classes)),
    )
    parts, segments, words = [np.empty(0, np.int64)], [], 0
    for label in range(classes):
        members = by_class[class_starts[label] : class_starts[label + 1]]
        weights, weight = rows.weights[members], 1
        while len(members):
            # Repeating the few heavy rows that are left is cheaper than a segment for each power.
            is_last = weights.sum() <= 256
            held = np.repeat(members, weights) if is_last else members[weights & 1 == 1]
            parts += [held, np.full(-len(held) % 64, -1)]
            segments.append((words, words := words + (len(held) + 63) // 64, label, weight))
            heavier = (weights > 1) & ~is_last
            members, weights, weight = members[heavier], weights[heavier] >> 1, weight * 2
    return np.concatenate(parts), np.array(segments, np.int64).reshape(-1, 4)
