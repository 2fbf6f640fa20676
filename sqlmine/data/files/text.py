"""Gives DuckDB's reader a file in the one form that it takes: UTF-8, with one kind of line end."""

import csv
import io
import os
import re
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, time
from functools import lru_cache, partial
from pathlib import Path
from typing import IO

import pyarrow as pa

from sqlmine.data.files.paths import format_of
from sqlmine.engines.engine import Engine
from sqlmine.engines.trees import sql
from sqlmine.support.errors import Error, listing, suggestion

# The encoding and the line ends are judged by this much of a file.
SAMPLE_BYTES = 1 << 25
EDGE_CHARACTERS = 1 << 17


@dataclass(frozen=True, eq=False)
class TextFile:
    """A file, or a copy of it that lasts as long as this object does."""

    path: str
    head: str = ""
    tail: str = ""
    """Its last lines, unless it is large."""
    notes: tuple[str, ...] = ()
    decimal: str | None = None
    """The decimal mark, if it is known."""


def text_files(engine: Engine, path: str, sheet: str | None = None) -> list[TextFile]:
    """The files that a path or a glob names. DuckDB lists them, so that its limits on access hold here too."""
    paths = [
        each
        for (each,) in engine.rows(
            "listing the files", sql("SELECT file FROM glob($path) ORDER BY file", path=path)
        )
    ]
    if not paths:
        raise Error(f"No file is named {path!r}.")
    return [
        _prepared(each, _version(each), sheet) if Path(each).is_file() else TextFile(each) for each in paths
    ]


def _version(path: str) -> tuple[object, ...]:
    status = Path(path).stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(64)
def _prepared(path: str, version: object, sheet: str | None) -> TextFile:
    from bs4 import UnicodeDammit

    try:
        if format_of(path) == "xlsx":
            return _from_workbook(path, sheet)
        with pa.input_stream(path) as stream:
            sample = stream.read(SAMPLE_BYTES)
        if not sample:
            return TextFile(path)
        is_whole = len(sample) < SAMPLE_BYTES
        # An even number of bytes, which ends with a line, splits no character.
        decoded = UnicodeDammit(
            sample if is_whole else sample[: (sample.rfind(b"\n") + 1) // 2 * 2],
            user_encodings=["utf-8", "windows-1252"],
        )
        text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
        notes = (f"The file was read as {encoding}.",) * (encoding == "windows-1252")
        is_mixed = text.count("\r") not in (0, text.count("\n")) or text.count("\r") != text.count("\r\n")
        if encoding == "utf-8" and not is_mixed and not re.search(r"\n[ \t]+\r?(\n|\Z)", text):
            return TextFile(path, text[:EDGE_CHARACTERS], text[-EDGE_CHARACTERS:] * is_whole)
        with _copy() as copy, io.TextIOWrapper(pa.input_stream(path), encoding) as lines:
            copy.writelines(line if line.strip() else "\n" for line in lines)
        return _owning(copy.name, notes, is_whole)
    except (OSError, UnicodeError) as error:
        raise Error(f"Cannot read {Path(path).name!r}: {error}") from error


def _from_workbook(path: str, sheet: str | None) -> TextFile:
    from python_calamine import CalamineError, load_workbook

    try:
        book = load_workbook(path)
        sheet_named = partial(book.get_sheet_by_name, load_merged_cells=False)
        filled = [name for name in book.sheet_names if sheet_named(name).height]
        if sheet is not None and sheet not in book.sheet_names:
            raise Error(f"sheet: the workbook has no {sheet!r}. {suggestion(sheet, book.sheet_names)}")
        if sheet is None and len(filled) > 1:
            raise Error(f"The workbook has the sheets {listing(filled)}. Name one in `sheet`.")
        rows = sheet_named(sheet or (filled or book.sheet_names)[0]).to_python()
    except CalamineError as error:
        raise Error(f"Cannot read {Path(path).name!r} as a workbook: {error}") from error
    with _copy() as copy:
        csv.writer(copy, lineterminator="\n").writerows(map(_cell_text, row) for row in rows)
    # Numbers were written with a point, and 1.234 must not pass for a thousand.
    has_fractions = any(isinstance(cell, float) and not cell.is_integer() for row in rows for cell in row)
    return _owning(copy.name, (), True, "." if has_fractions else None)


def _cell_text(value: object) -> str:
    """A workbook keeps whole numbers as doubles, and dates as midnight."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return str(value.date() if isinstance(value, datetime) and value.time() == time() else value)


@contextmanager
def _copy() -> Iterator[IO[str]]:
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", newline="", prefix="sqlmine", suffix=".csv", delete=False
    ) as copy:
        try:
            yield copy
        except BaseException:
            Path(copy.name).unlink()
            raise


def _owning(path: str, notes: tuple[str, ...], is_small: bool, decimal: str | None = None) -> TextFile:
    with Path(path).open(encoding="utf-8-sig") as copy:
        text = copy.read(-1 if is_small else EDGE_CHARACTERS)
    file = TextFile(path, text[:EDGE_CHARACTERS], text[-EDGE_CHARACTERS:] * is_small, notes, decimal)
    weakref.finalize(file, _remove, path, os.getpid())
    return file


def _remove(path: str, owner: int) -> None:
    """A forked child must leave its parent's copies alone."""
    if os.getpid() == owner:
        Path(path).unlink(missing_ok=True)
