"""Collects streamed lines, and groups them by basket."""

import numpy as np

from sqlmine.counting.kernels.lines import append_in_order, append_in_parts, group_part, inspect_lines
from sqlmine.support.arrays import Ints, offsets_of, pooled
from sqlmine.support.errors import Error
from sqlmine.support.threads import in_threads

# The lines of 2^13 baskets fit in a core's cache. There are at most 2^10 parts.
PART_BITS, MAX_PARTS_BITS = 13, 10


def _buffer(size: int) -> Ints:
    # The pool keeps what is freed, which for a very large buffer would add to the peak.
    return pooled(size, np.int32) if size < 1 << 24 else np.empty(size, np.int32)


class LineBuffer:
    """Lines in basket order are only copied. Others are dealt into parts, and each part is sorted apart."""

    def __init__(self, size: int, span: int, frequency: Ints) -> None:
        self._items, self._frequency = _buffer(size), frequency
        self._starts = pooled(span + 1, np.int64)
        self._starts[:] = 0
        self._ends = self._starts[1:]
        self._size = self._latest = 0
        self._shift = max(PART_BITS, span.bit_length() - MAX_PARTS_BITS)
        self._baskets = np.empty(0, np.int32)
        self._bounds: list[Ints] = []

    def append(self, baskets: Ints, codes: Ints) -> None:
        if not len(baskets):
            return
        # The kernels check no bounds, and a file can be rewritten between two queries.
        is_known, is_in_order = inspect_lines(baskets, codes, len(self._ends), len(self._frequency) - 1)
        if not is_known or self._size + len(codes) > len(self._items):
            raise Error("The source changed while it was being read. Mine it again, or mine a copy.")
        if is_in_order and not self._bounds and baskets[0] >= self._latest:
            append_in_order(baskets, codes, self._size, self._items, self._ends, self._frequency)
            self._latest = baskets[-1]
        else:
            if not self._bounds:
                self._leave_order()
            self._bounds.append(np.zeros_like(self._bounds[0]))
            into = self._baskets, self._items, self._frequency
            append_in_parts(baskets, codes, self._size, self._shift, self._bounds[-1], *into)
        self._size += len(codes)

    def grouped(self, threads: int) -> tuple[Ints, Ints]:
        """Where each basket starts, and the items in that order."""
        if not self._bounds:
            return self._offsets(), self._items
        bounds = np.array(self._bounds).T.copy()
        starts = offsets_of((bounds[1:-1] - bounds[:-2]).sum(axis=1))
        out = _buffer(self._size)

        def group(part: int) -> None:
            first = part << self._shift
            ends = self._ends[first : first + (1 << self._shift)]
            group_part(
                self._baskets, self._items, bounds[part], bounds[part + 1], first, starts[part], ends, out
            )

        in_threads(group, range(len(bounds) - 2), threads)
        return self._starts, out

    def _offsets(self) -> Ints:
        # A number that no basket has ends where the basket before it does.
        return np.maximum.accumulate(self._starts, out=self._starts)

    def _leave_order(self) -> None:
        """Make the lines so far the first batch of parts."""
        span, offsets = len(self._ends), self._offsets()
        self._baskets = _buffer(len(self._items))
        self._baskets[: self._size] = np.repeat(np.arange(span, dtype=np.int32), np.diff(offsets))
        self._bounds.append(offsets[np.minimum(np.arange((span >> self._shift) + 3) << self._shift, span)])
