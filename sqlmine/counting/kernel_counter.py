"""Counting with the package's own vectorised functions."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from sqlmine.counting.bitmaps import Bitmaps
from sqlmine.counting.counter import Counter, Sieve
from sqlmine.counting.depth_first import DepthFirstSearch
from sqlmine.counting.index import Decoder
from sqlmine.counting.itemset_query import ALL_RANKS, ItemsetQuery
from sqlmine.counting.kernels.text import COPY_BYTES, copy_text, measure_text
from sqlmine.counting.transactions import Transactions, distinct_transactions, read_transactions
from sqlmine.data.dataset import CodedRows, Dataset
from sqlmine.engines.engine import Engine
from sqlmine.support.arrays import Floats, Ints, pooled

TALL_FROM_CELLS, TALL_UP_TO_ITEMS = 1 << 21, 400


class KernelCounter(Counter):
    """An index in memory: the distinct transactions as rows of ranks, and bitmaps made from them."""

    name = "kernel"

    def __init__(self, engine: Engine, dataset: Dataset, tiers: Sequence[Ints]) -> None:
        super().__init__(engine, dataset, tiers)
        self._raw, totals, frequency = read_transactions(engine, dataset)
        self._rank_of_raw = np.concatenate([[-1], self._rank(totals, frequency)]).astype(np.int32)

    def depth_first(self, query: ItemsetQuery) -> DepthFirstSearch:
        return DepthFirstSearch(self._rows, query, self.engine.threads, self.engine.progress)

    @cached_property
    def is_tall(self) -> bool:
        is_large = self.dataset.size >= TALL_FROM_CELLS and len(self.order) <= TALL_UP_TO_ITEMS
        return is_large and bool(self._raw) and self._rows_serve_as_they_come

    def pairs(self, min_count: int, higher: range = ALL_RANKS) -> tuple[Ints, Ints]:
        if self.is_tall:
            pairs = np.column_stack(np.tril_indices(min(len(self.order), higher.stop), -1))
            pairs = pairs[pairs[:, 0] >= higher.start]
            counts = self.count(pairs).sum(axis=1)
            return pairs[counts >= min_count], counts[counts >= min_count]
        search = self.depth_first(ItemsetQuery.for_pairs(min_count, higher))
        for level in search.levels(np.arange(len(self.order), dtype=np.int32)):
            return level.sets[:, ::-1], level.counts
        return np.empty((0, 2), np.int32), np.empty(0, np.int64)

    def decoder(self, items: pa.Array) -> Decoder:
        by_arrow = super().decoder(items)
        if items.type != pa.string() or not len(items):
            return by_arrow
        starts = np.frombuffer(items.buffers()[1], np.int32, len(items) + 1, 4 * items.offset).copy()
        text = np.frombuffer(bytearray(items.buffers()[2] or b"") + bytes(COPY_BYTES), np.uint8)

        def decode(codes: Ints) -> pa.Array:
            ends = pooled(len(codes) + 1, np.int32)
            size = measure_text(starts, codes, ends)
            if size >= 2**31:
                return by_arrow(codes)
            out = pooled(size + COPY_BYTES, np.uint8)
            copy_text(starts, text, codes, ends, out)
            return pa.StringArray.from_buffers(len(codes), pa.py_buffer(ends), pa.py_buffer(out))

        return decode

    @property
    def sieve(self) -> Sieve | None:
        return self._bitmaps.sift if self._bitmaps.are_short else None

    def sums(self, sets: Ints) -> Floats:
        self.engine.progress.show(f"adding up {len(sets):,} sets of {sets.shape[1]}")
        return self._bitmaps.sums(sets)

    def define(self, owners: Ints, terms: Ints) -> Ints:
        return self._bitmaps.define(owners, terms)

    def _count(self, sets: Ints) -> Ints:
        self.engine.progress.show(f"counting {len(sets):,} sets of {sets.shape[1]}")
        return self._bitmaps.count(sets)

    @cached_property
    def _rows(self) -> Transactions:
        return distinct_transactions(self._raw, self._rank_of_raw, self.engine.threads)

    @cached_property
    def _bitmaps(self) -> Bitmaps:
        if self._raw and self._rows_serve_as_they_come:
            blocks, rank_of = self._raw, self._rank_of_raw
        else:
            blocks, rank_of = [self._rows], np.arange(len(self.order), dtype=np.int32)
        return Bitmaps(blocks, rank_of, self.dataset.classes, self.engine.threads)

    @cached_property
    def _rows_serve_as_they_come(self) -> bool:
        """Merging pays only if a table is large, and its first rows repeat. Lines always need it."""
        if not isinstance(self.dataset.coded, CodedRows):
            return False
        if len(self._raw) == 1 or self.dataset.has_values:
            return True
        return 3 * len(self._raw[0].recoded(self._rank_of_raw, len(self.order))) >= 2 * len(self._raw[0])
