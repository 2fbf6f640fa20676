"""The kernels' vertical index, for counting batches of conjunctions."""

import numpy as np

from sqlmine.counting.kernels.bitmaps import count_dense, count_sparse, fill_index
from sqlmine.counting.transactions import Transactions
from sqlmine.support.arrays import Ints, offsets_of
from sqlmine.support.threads import in_threads

# An item in fewer than one row of this many is a list. Scanning its bitmap would take longer.
SPARSE_BELOW = 256
# A task reads about this many words, which keeps Ctrl-C prompt.
WORDS_PER_TASK = 1 << 25


class Bitmaps:
    """Rows laid out as bits, in segments of one class and one power of two of the weight."""

    def __init__(self, rows: Transactions, classes: int, threads: int) -> None:
        self._classes, self._threads = classes, threads
        row_at, self._segments = _layout(rows, classes)
        self._segment_of = np.repeat(
            np.arange(len(self._segments)), self._segments[:, 1] - self._segments[:, 0]
        )
        copies = np.repeat(np.bitwise_count(rows.weights), np.diff(rows.offsets))
        self._sizes = np.bincount(rows.items, copies, rows.n_items).astype(np.int64)
        is_dense = self._sizes * SPARSE_BELOW >= len(row_at)
        self._slot_of = np.where(is_dense, np.cumsum(is_dense) - 1, -1).astype(np.int32)
        self._dense = np.zeros((int(is_dense.sum()), len(row_at) // 64), np.int64)
        self._starts = offsets_of(np.where(is_dense, 0, self._sizes))
        self._places = np.empty(self._starts[-1], np.int64)
        fill_index(
            rows.offsets, rows.items, row_at, self._slot_of, self._dense, self._starts.copy(), self._places
        )

    def count(self, sets: Ints) -> Ints:
        """The count of each set in each class."""
        slots = self._slot_of[sets]
        if slots.min() >= 0:
            return self._in_parts(slots, is_sparse=False)
        is_sparse = (slots < 0).any(axis=1)
        counts = np.empty((len(sets), self._classes), np.int64)
        counts[~is_sparse] = self._in_parts(slots[~is_sparse], is_sparse=False)
        sparse = sets[is_sparse].astype(np.int32)
        misplaced = np.flatnonzero(self._slot_of[sparse[:, 0]] >= 0)
        rarest_first = np.argsort(self._sizes[sparse[misplaced]], axis=1)
        sparse[misplaced] = np.take_along_axis(sparse[misplaced], rarest_first, axis=1)
        counts[is_sparse] = self._in_parts(sparse, is_sparse=True)
        return counts

    def _in_parts(self, sets: Ints, is_sparse: bool) -> Ints:
        sets = np.ascontiguousarray(sets)
        counts = np.zeros((len(sets), self._classes), np.int64)
        words = self._dense.shape[1] + 32
        step = max(min(WORDS_PER_TASK // words, len(sets) // (4 * self._threads)), (1 << 20) // words, 1)

        def count_part(start: int) -> None:
            part, out = sets[start : start + step], counts[start : start + step]
            if is_sparse:
                lists = self._starts, self._places
                count_sparse(part, self._slot_of, self._dense, *lists, self._segment_of, self._segments, out)
            else:
                count_dense(part, self._dense, self._segments, out)

        in_threads(count_part, range(0, len(sets), step), self._threads)
        return counts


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
