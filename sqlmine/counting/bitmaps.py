"""The kernels' vertical index, for counting batches of conjunctions."""

from copy import copy
from functools import cached_property, reduce

import numpy as np

from sqlmine.counting.bitmap_reader import SETS_PER_TASK, BitmapReader
from sqlmine.counting.kernels.bitmaps import TILE_WORDS, fill_index, sift_dense
from sqlmine.counting.kernels.rows import tally_rows
from sqlmine.counting.transactions import Transactions
from sqlmine.support.arrays import Flags, Floats, Ints, offsets_of, ranges, slices
from sqlmine.support.threads import in_threads

# An item in fewer than one row of this many is a list. Scanning its bitmap would take longer.
SPARSE_BELOW = 256


class Bitmaps:
    """Rows laid out as bits, in segments of one class and one power of two of the weight."""

    def __init__(self, blocks: list[Transactions], rank_of: Ints, classes: int, threads: int) -> None:
        """`rank_of` gives the rank of each item of the blocks, or -1. No row may have an item twice."""
        self._classes, self._threads = classes, threads
        n_items = int(rank_of.max(initial=-1)) + 1

        def measure(rows: Transactions) -> tuple[Ints, Ints, Ints]:
            (row_at, segments), sizes = layout(rows, classes), np.zeros(len(rank_of), np.int64)
            tally_rows(rows.offsets, rows.items, np.bincount(row_at + 1, minlength=len(rows) + 1)[1:], sizes)
            return row_at, segments, np.bincount(rank_of + 1, sizes, n_items + 1)[1:].astype(np.int64)

        row_at, segments, sizes = zip(*in_threads(measure, blocks, threads), strict=True)
        firsts = offsets_of(np.array([len(each) for each in row_at]))
        moved = [
            each + np.array([first, first, 0, 0]) // 64 for each, first in zip(segments, firsts, strict=False)
        ]
        self._segments = np.concatenate(moved)
        self._segment_of = np.repeat(
            np.arange(len(self._segments)), self._segments[:, 1] - self._segments[:, 0]
        )
        self._sizes = np.sum(sizes, axis=0)
        is_dense = self._sizes * SPARSE_BELOW >= firsts[-1]
        self._n_slots = int(is_dense.sum())
        self._slot_of = np.where(is_dense, np.cumsum(is_dense) - 1, -1).astype(np.int32)
        self._dense = np.zeros((self._n_slots, firsts[-1] // 64), np.int64)
        self._starts = offsets_of(np.where(is_dense, 0, self._sizes))
        self._places = np.empty(self._starts[-1], np.int64)
        cursors = self._starts[:-1] + np.cumsum(sizes, axis=0) - sizes

        def fill(number: int) -> Ints:
            rows, index = blocks[number], (self._slot_of, self._dense, cursors[number], self._places)
            fill_index(rows.offsets, rows.items, rank_of, row_at[number], firsts[number], *index)
            return np.packbits(row_at[number] >= 0, bitorder="little").view(np.int64)

        self._is_row = np.concatenate(in_threads(fill, range(len(blocks)), threads))
        values = [
            rows.values[own] for rows, own in zip(blocks, row_at, strict=True) if rows.values is not None
        ]
        self._values = np.concatenate([np.empty(0), *values])

    def count(self, sets: Ints) -> Ints:
        """The count of each set in each class."""
        return self._reader.add_up(sets)

    def sums(self, sets: Ints) -> Floats:
        """The sums of each set's values, and of their squares, in each class."""
        return self._reader.add_up(sets, self._values)

    @property
    def are_short(self) -> bool:
        """Whether many bitmaps stay in the cache together."""
        return len(self._is_row) <= TILE_WORDS

    def sift(self, sets: Ints, firsts: Ints, sizes: Ints, added: Ints, least: float) -> Flags:
        ends, slots = offsets_of(sizes), self._slot_of[sets]
        out = np.empty(ends[-1], bool)

        def sift_part(part: slice) -> None:
            index = self._slot_of, self._dense, self._segments, self._classes
            sift_dense(slots[part], firsts[part], sizes[part], added, *index, least, out[ends[part.start] :])

        in_threads(
            sift_part, list(slices(sizes, max(SETS_PER_TASK, len(out) // (4 * self._threads)))), self._threads
        )
        return out

    def define(self, owners: Ints, terms: Ints) -> Ints:
        """Add a bitmap for each owner: the OR of its terms, each the AND of some items or their absence."""
        n_new, first_slot, first_rank = int(owners[-1]) + 1, self._n_slots, len(self._slot_of)
        self._n_slots += n_new
        vars(self).pop("_reader", None)
        if self._n_slots > len(self._dense):
            # Spare bitmaps cost nothing until they are written.
            old, self._dense = self._dense, np.zeros((self._n_slots + 128, self._dense.shape[1]), np.int64)
            self._dense[:first_slot] = old[:first_slot]
        for owner, term in zip(owners.tolist(), terms.tolist(), strict=True):
            parts = [
                self._bitmap(rank) if rank >= 0 else self._is_row & ~self._bitmap(~rank) for rank in set(term)
            ]
            self._dense[first_slot + owner] |= reduce(np.bitwise_and, parts or [self._is_row])
        self._slot_of = np.concatenate([self._slot_of, np.arange(first_slot, self._n_slots, dtype=np.int32)])
        self._sizes = np.concatenate([self._sizes, np.full(n_new, 64 * self._dense.shape[1])])
        self._starts = np.concatenate([self._starts, np.full(n_new, self._starts[-1])])
        return np.arange(first_rank, first_rank + n_new)

    def only(self, ranks: Ints, room: int) -> "Bitmaps":
        """A copy that has just these items, numbered in this order, and room for some new ones."""
        other, slots = copy(self), self._slot_of[ranks]
        vars(other).pop("_reader", None)
        other._n_slots, other._sizes = int((slots >= 0).sum()), self._sizes[ranks]
        other._slot_of = np.where(slots >= 0, np.cumsum(slots >= 0) - 1, -1).astype(np.int32)
        other._dense = np.zeros((other._n_slots + room, self._dense.shape[1]), np.int64)
        self._dense.take(slots[slots >= 0], axis=0, out=other._dense[: other._n_slots], mode="clip")
        lengths = np.diff(self._starts)[ranks]
        other._starts, other._places = offsets_of(lengths), self._places[ranges(self._starts[ranks], lengths)]
        return other

    def _bitmap(self, rank: int) -> Ints:
        bits: Ints = (
            self._dense[self._slot_of[rank]] if self._slot_of[rank] >= 0 else np.zeros_like(self._is_row)
        )
        places = self._places[self._starts[rank] : self._starts[rank + 1]]
        np.bitwise_or.at(bits, places >> 6, 1 << (places & 63))
        return bits

    @cached_property
    def _reader(self) -> BitmapReader:
        lists = self._starts, self._places, self._segment_of, self._segments, self._sizes
        return BitmapReader(self._slot_of, self._dense[: self._n_slots], *lists, self._classes, self._threads)


def layout(rows: Transactions, classes: int) -> tuple[Ints, Ints]:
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
