"""What a path says about a file, and the options that settle how to read one."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sqlmine.data.kinds import Kind

_FILE_NAME = re.compile(
    r".*\.(csv|tsv|txt|dat|parquet|json|jsonl|ndjson|xlsx)(\.gz|\.zst)?", re.I | re.DOTALL
)


@dataclass(frozen=True)
class FileOptions:
    decimal: str | None = None
    day_first: bool | None = None
    sheet: str | None = None
    codes: Mapping[str, Collection[Kind]] = field(default_factory=dict)
    """For some columns, the kinds that text must not be read as, since different texts would become one value."""
    needed: Collection[str] | None = None
    """The names that may be those of the columns that are used, or None if any may be."""
    unused: Collection[str] = ()


def looks_like_file(text: str) -> bool:
    """Whether a source names a file or a glob."""
    return bool(_FILE_NAME.fullmatch(text)) or ("/" in text and '"' not in text)


def with_folder_expanded(path: str) -> str:
    """A folder stands for the Parquet files at any depth in it. DuckDB makes columns of `name=value` folders."""
    return str(Path(path, "**", "*.parquet")) if Path(path).is_dir() else path


def is_typed(path: str) -> bool:
    """Whether a file has types of its own, as Parquet and JSON do."""
    return (kind := format_of(with_folder_expanded(path))) == "parquet" or "json" in kind


def format_of(path: str) -> str:
    match = _FILE_NAME.fullmatch(path)
    return match[1].lower() if match else "csv"
