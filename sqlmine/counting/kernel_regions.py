"""Regions in memory, on which the kernels answer."""

from collections.abc import Callable
from functools import cached_property
from itertools import groupby
from typing import TypeVar, get_args

import numpy as np

from sqlmine.counting.bitmaps import layout
from sqlmine.counting.kernels.bitmaps import count_near_misses
from sqlmine.counting.kernels.histograms import choose_cuts, item_histogram, value_histogram
from sqlmine.counting.kernels.regions import (
    PASSES,
    Pieces,
    Stored,
    apply_test,
    find_branches,
    move_pieces,
    read_ranks,
    select_pieces,
    tally_regions,
)
from sqlmine.counting.kernels.rows import invert
from sqlmine.counting.regions import (
    SLACK,
    Cells,
    Covers,
    Criterion,
    Cuts,
    Mover,
    Regions,
    RowIndex,
    SideRule,
    Tests,
)
from sqlmine.counting.transactions import Transactions, distinct_transactions, read_transactions
from sqlmine.data.dataset import CodedRows, Dataset
from sqlmine.engines.engine import Engine
from sqlmine.support.arrays import Flags, Floats, Ints, offsets_of, slices, to_doubles, to_numpy
from sqlmine.support.threads import in_threads

Answer = TypeVar("Answer")

# Fewer values than this are not worth a thread.
VALUES_PER_TASK = 1 << 15
WORDS_PER_TASK = 1 << 21
MAX_LOG_TABLE = 1 << 22

_NO_OFFSETS, _NO_ITEMS = np.empty(0, np.int64), np.empty(0, np.int32)


def _bits(flags: Flags) -> Ints:
    return np.packbits(flags, bitorder="little").view(np.int64)


class KernelRows(RowIndex):
    """Each column as the ranks of its values, or each basket as its items."""

    name = "kernel"

    def __init__(self, engine: Engine, dataset: Dataset) -> None:
        super().__init__(engine, dataset)
        if self.variables.are_items:
            ranks, values = np.empty((0, 0), np.int32), [np.arange(2.0)] * len(self.variables)
            rows = self._read_baskets()
        else:
            ranks, values, rows = self._read_table()
        labels = rows.classes if len(rows.classes) else np.zeros(len(rows), np.int32)
        self.totals = np.bincount(labels, rows.weights, dataset.classes).astype(np.int64)
        self._weights, self._parts = rows.weights, labels // self.classes
        holder_starts, holders = rows.holders if self.variables.are_items else (_NO_OFFSETS, _NO_ITEMS)
        self.stored = Stored(
            ranks,
            rows.offsets,
            rows.items,
            holder_starts,
            holders,
            offsets_of(np.array([len(each) for each in values], np.int64)),
            np.concatenate([np.empty(0), *values]),
            (labels % self.classes).astype(np.int32),
            np.empty(0) if rows.values is None else rows.values,
        )
        self.n_values = int(self.variables.sizes.max(initial=2))

    def start(self, has_part: Flags) -> Regions:
        chosen = [np.flatnonzero(own[self._parts] & (self._weights > 0)) for own in has_part]
        rows = np.concatenate(chosen).astype(np.int32)
        offsets = offsets_of(np.array([len(each) for each in chosen]))
        return self.regions(Pieces(offsets, rows, self._weights[rows].astype(np.float64)))

    def regions(self, pieces: Pieces) -> Regions:
        tallies = np.zeros((len(pieces.offsets) - 1, self.width))
        tally_regions(self.stored, pieces, tallies)
        return KernelRegions(self, tallies, lambda: pieces)

    def covers(self, tests: Tests) -> Covers:
        offsets, threads = np.zeros(len(self._weights) + 1, np.int64), self.engine.threads
        row_at, segments = layout(
            Transactions(offsets, _NO_ITEMS, self._weights, self.stored.labels, 0), self.classes
        )
        is_row, row_at = _bits(row_at >= 0), row_at.clip(0).astype(np.int32)
        failing, variables = np.empty((len(tests.rows), len(is_row)), np.int64), tests.rows["variable"]

        def fill(numbers: Ints) -> None:
            marks, (ranks, found) = np.zeros(self.n_values, np.int32), np.empty((2, len(row_at)), np.int32)
            for variable, own in groupby(numbers.tolist(), variables.tolist().__getitem__):
                read_ranks(self.stored, variable, row_at, ranks)
                for number in own:
                    apply_test(self.stored, tests.rows, number, tests.excluded, ranks, marks, found)
                    failing[number] = _bits(found != PASSES)

        def count(sets: Ints) -> Ints:
            out = np.zeros((len(sets), sets.shape[1] + 1, self.classes), np.int64)
            parts = list(slices(np.full(len(sets), sets.shape[1] * len(is_row)), WORDS_PER_TASK))
            in_threads(
                lambda part: count_near_misses(sets[part].copy(), failing, is_row, segments, out[part]),
                parts,
                threads,
            )
            out[:, :-1] += out[:, -1:]
            return out

        in_threads(fill, np.array_split(np.argsort(variables), threads), threads)
        return count

    @cached_property
    def x_log_x(self) -> Floats:
        """Most weights are whole numbers, and a table is quicker than the logarithm."""
        numbers = np.arange(min(self.total + 1, MAX_LOG_TABLE), dtype=np.float64)
        return np.asarray(numbers * np.log(numbers.clip(1)))

    def _read_baskets(self) -> Transactions:
        raw, _, _ = read_transactions(self.engine, self.dataset)
        item_of = np.arange(-1, len(self.variables), dtype=np.int32)
        return distinct_transactions(raw, item_of, self.engine.threads)

    def _read_table(self) -> tuple[Ints, list[Floats], Transactions]:
        coded = self.dataset.coded
        assert isinstance(coded, CodedRows)
        table = self.engine.table("indexing the rows", coded.rows)
        ranks = np.empty((len(self.variables), table.num_rows), np.int32)

        def rank(variable: int) -> Floats:
            values = to_doubles(table[coded.columns[variable].name])
            if size := int(self.variables.sizes[variable]):
                ranks[variable] = np.nan_to_num(values - 1, nan=-1)
                return np.arange(size, dtype=np.float64)
            distinct, ranks[variable] = np.unique(values, return_inverse=True)
            ranks[variable, np.isnan(values)] = -1
            return np.asarray(distinct[~np.isnan(distinct)])

        values = in_threads(rank, range(len(ranks)), self.engine.threads)
        weights, labels = to_numpy(table["weight"]).copy(), to_numpy(table["class"]).astype(np.int32)
        targets = to_numpy(table["value"]).copy() if self.dataset.has_values else None
        return ranks, values, Transactions(_NO_OFFSETS, _NO_ITEMS, weights, labels, 0, targets)


class KernelRegions(Regions):
    """Lists of rows."""

    index: KernelRows
    _listed: Pieces

    @property
    def pieces(self) -> Pieces:
        return self._listed

    def without(self, others: Regions) -> Regions:
        assert isinstance(others, KernelRegions)
        is_free = np.ones(len(self.index.stored.labels), bool)
        is_free[others.pieces.rows] = False
        offsets, rows, weights = self.pieces
        kept = np.flatnonzero(is_free[rows])
        return self.index.regions(Pieces(np.searchsorted(kept, offsets), rows[kept], weights[kept]))

    def overlaps(self) -> tuple[Ints, Ints, Floats]:
        offsets, rows, weights = self.pieces
        labels = self.index.stored.labels
        row_weights = np.zeros(len(labels), np.int64)
        row_weights[rows] = weights
        starts, members = invert(offsets, rows, len(labels))
        merged = Transactions(starts, members, row_weights, labels, len(self)).recoded(
            np.arange(len(self), dtype=np.int32), len(self)
        )
        tallies = np.zeros((len(merged), self.index.width))
        tallies[:, 0] = tallies[np.arange(len(merged)), 1 + merged.classes] = merged.weights
        return merged.offsets, merged.items, tallies

    def _histogram(self, asked: Ints) -> Cells:
        index, pieces = self.index, self.pieces
        categories = np.flatnonzero(index.variables.sizes)

        def tally(part: slice) -> tuple[Ints, Floats]:
            if index.variables.are_items:
                cells, tallies = item_histogram(index.stored, pieces, asked[part], index.width)
            else:
                cells, tallies = value_histogram(index.stored, pieces, asked[part], categories, index.width)
            cells[:, 0] += part.start
            return cells, tallies

        cells, tallies = map(np.concatenate, zip(*self._in_parts(tally, asked, len(categories)), strict=True))
        return Cells(cells[:, 0], cells[:, 1], cells[:, 2], tallies)

    def _cuts(
        self, asked: Ints, variables: Ints, criterion: Criterion, amounts: Floats, sides: SideRule
    ) -> Cuts:
        index, pieces = self.index, self.pieces
        out = np.zeros((len(asked), 3 + 2 * index.width))
        rule = (
            get_args(Criterion).index(criterion),
            (float(sides.least), float(sides.share), float(sides.cap), SLACK),
        )
        table = index.x_log_x if criterion == "entropy" else np.empty(0)

        def choose(part: slice) -> None:
            choose_cuts(
                index.stored, pieces, asked[part], variables[part], amounts[part], *rule, table, out[part]
            )

        self._in_parts(choose, asked, 1)
        return Cuts(out[:, 0].astype(np.int64), out[:, 1], out[:, 2], *np.hsplit(out[:, 3:], 2))

    def _branches(self, asked: Ints, tests: Tests) -> tuple[Cells, Mover]:
        index, pieces = self.index, self.pieces
        branches, cells, sums = find_branches(
            index.stored, pieces, asked, *tests, index.n_values, index.width
        )

        def move(shares: Floats, tallies: Floats) -> Regions:
            return KernelRegions(
                index,
                tallies,
                lambda: Pieces(*move_pieces(pieces, asked, branches, cells, shares, index.n_values)),
            )

        return Cells(cells[:, 0], _NO_OFFSETS, cells[:, 1], sums), move

    def _select(self, asked: Ints, offsets: Ints, tests: Tests) -> Regions:
        index, pieces = self.index, self.pieces

        def select(part: slice) -> tuple[Ints, Ints, Floats]:
            terms = offsets[part.start : part.stop + 1]
            ends, rows, weights = select_pieces(
                index.stored, pieces, asked[part], terms, *tests, index.n_values
            )
            return np.diff(ends), rows, weights

        sizes, rows, weights = map(np.concatenate, zip(*self._in_parts(select, asked, 1), strict=True))
        return index.regions(Pieces(offsets_of(sizes), rows, weights))

    def _in_parts(self, work: Callable[[slice], Answer], asked: Ints, cost: int) -> list[Answer]:
        sizes, threads = np.diff(self.pieces.offsets)[asked] * cost, self.index.engine.threads
        parts = list(slices(sizes, max(VALUES_PER_TASK, int(sizes.sum()) // (2 * threads) + 1)))
        return in_threads(work, parts or [slice(0, 0)], threads)
