"""Blocks in a temporary file, for an index that is too large for memory."""

import itertools
import math
import mmap
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from sqlmine.counting.blocks import Answer, Block, Blocks, RawBlock, block_lines
from sqlmine.counting.kernels.lines import deal_lines
from sqlmine.counting.transactions import Coding
from sqlmine.data.dataset import CodedLines, Dataset
from sqlmine.engines.engine import Engine
from sqlmine.support.arrays import Array, Ints, offsets_of, to_numpy
from sqlmine.support.errors import Error

# What a line or a cell takes while its block is worked on, with room to spare.
BLOCK_BYTES_PER_CODE = 48
MAX_BLOCK_CODES, MIN_BLOCK_CODES = 1 << 25, 1 << 16
_ALIGNMENT = 64


class DiskBlocks(Blocks[Block]):
    """A block's arrays are mapped into memory while it is in use, so only those that a function reads are loaded."""

    def __init__(self, engine: Engine, blocks: Iterable[Block]) -> None:
        self._engine, self.threads = engine, engine.threads
        with _spilling(engine) as self._file:
            self._entries = [self._write(block) for block in blocks]
            self._file.flush()

    def __len__(self) -> int:
        return len(self._entries)

    def each(self, step: str, function: Callable[[Block], Answer]) -> Iterator[Answer]:
        for number, entry in enumerate(self._entries, 1):
            self._engine.progress.show(f"{step}: block {number} of {len(self)}")
            yield function(self._read(*entry))

    def kept(self, step: str, function: Callable[[Block], Answer]) -> "DiskBlocks[Answer]":
        return DiskBlocks(self._engine, self.each(step, function))

    def _write(self, block: Block) -> tuple[bytes, int, list[tuple[int, int]]]:
        buffers: list[pickle.PickleBuffer] = []
        outline, spans = pickle.dumps(block, 5, buffer_callback=buffers.append), []
        self._file.write(bytes(-self._file.tell() % mmap.ALLOCATIONGRANULARITY))
        start = self._file.tell()
        for buffer in buffers:
            spans.append((self._file.tell() - start, self._file.write(buffer.raw())))
            self._file.write(bytes(_ALIGNMENT - self._file.tell() % _ALIGNMENT))
        return outline, start, spans

    def _read(self, outline: bytes, start: int, spans: list[tuple[int, int]]) -> Any:
        view = memoryview(
            mmap.mmap(self._file.fileno(), sum(spans[-1]) + 1, access=mmap.ACCESS_COPY, offset=start)
        )
        return pickle.loads(outline, buffers=[view[first : first + size] for first, size in spans])


def spilled(engine: Engine, dataset: Dataset) -> DiskBlocks[RawBlock]:
    """Read the coded transactions once, holding no more than a block of them."""
    coding, coded = Coding.of(dataset), dataset.coded
    codes_per_block = min(max(engine.memory // BLOCK_BYTES_PER_CODE, MIN_BLOCK_CODES), MAX_BLOCK_CODES)
    if isinstance(coded, CodedLines):
        lines = _dealt(engine, coded, coding, _prime_from(dataset.size // codes_per_block + 1))
        return DiskBlocks(engine, (RawBlock.of_lines(each, coding, engine.threads) for each in lines))
    seen = 0

    def block_of(batch: Any) -> int:
        nonlocal seen
        seen += len(batch) * (len(coded.columns) + 4) + (0 if coded.columns else len(batch["codes"].values))
        return seen // codes_per_block

    batches = itertools.groupby(engine.batches("indexing the rows", coded.rows), block_of)
    return DiskBlocks(engine, (RawBlock.of_rows(own, coding) for _, own in batches))


def _dealt(engine: Engine, coded: CodedLines, coding: Coding, n_blocks: int) -> Iterator[dict[str, Array]]:
    """The lines of each block. Basket b is number b // n_blocks of block b % n_blocks, so each block is a fair sample."""
    written: list[tuple[int, Ints]] = []
    kinds: dict[str, np.dtype[Any]] = {}
    with _spilling(engine) as file:
        for batch in engine.batches("dealing the lines into blocks", block_lines(engine, coded, coding)):
            order, numbers, bounds = deal_lines(to_numpy(batch["basket"]), n_blocks)
            columns = {
                name: numbers if name == "basket" else to_numpy(batch[name]).take(order)
                for name in batch.column_names
            }
            kinds = {name: each.dtype for name, each in columns.items()}
            written.append((file.tell(), bounds))
            for each in columns.values():
                file.write(each.data)
        for block in range(n_blocks if written else 0):
            engine.progress.show(f"grouping the lines: block {block + 1} of {n_blocks}")
            ends = offsets_of(np.array([bounds[block + 1] - bounds[block] for _, bounds in written])).tolist()
            columns = {name: np.empty(ends[-1], kind) for name, kind in kinds.items()}
            for (start, bounds), first, stop in zip(written, ends, ends[1:], strict=False):
                for each in columns.values():
                    file.seek(start + int(bounds[block]) * each.itemsize)
                    file.readinto(each[first:stop].data)  # type: ignore[attr-defined]
                    start += int(bounds[-1]) * each.itemsize
            yield columns
        file.close()


@contextmanager
def _spilling(engine: Engine) -> Iterator[IO[bytes]]:
    """A file that has no name, so that not even a crash leaves it behind. It lasts until the call ends."""
    wanted = engine.spill_folder
    folder = wanted and next(
        each for each in (Path(wanted), *Path(wanted).absolute().parents) if each.is_dir()
    )
    try:
        yield engine.cleanup.enter_context(tempfile.TemporaryFile(dir=folder or None))  # noqa: SIM115
    except OSError as error:
        raise Error(
            f"The index does not fit in memory, and cannot be written to {str(folder or tempfile.gettempdir())!r}: "
            f"{error.strerror}. Set DuckDB's temp_directory, or raise its memory_limit."
        ) from error


def _prime_from(number: int) -> int:
    """Keys that come in steps still spread evenly over a prime number of blocks."""
    return next(
        each
        for each in itertools.count(max(number, 3))
        if all(each % step for step in range(2, math.isqrt(each) + 1))
    )
