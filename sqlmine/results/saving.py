"""Saved results: plain rows, with a JSON record in the table's comment or the Parquet file's metadata."""

import json
import os
import re
from dataclasses import replace
from typing import Any

import duckdb
import numpy as np
from sqlglot import exp

from sqlmine.applying.patterns import ITEM_COLUMNS, Origin, Patterns
from sqlmine.data.files.paths import format_of
from sqlmine.data.kinds import Kind, element_type, kind_of
from sqlmine.data.outcomes import reads_session
from sqlmine.data.sources import is_file, is_query, open_source
from sqlmine.engines.connections import dialect_named
from sqlmine.engines.duck.database import DuckDatabase
from sqlmine.engines.engine import Database
from sqlmine.engines.trees import sql, table_named
from sqlmine.results.info import Info
from sqlmine.support.errors import Error
from sqlmine.support.files import FilePath, drafted

FORMAT_VERSION = 1
_KEY = "sqlmine"
_INFO = ("verb", "n", "shape", "counting", "seconds", "options", "notes", "details", "source", "engine")


def record_of(patterns: Patterns, info: Info) -> str:
    """The queries are left out: they name scratch tables, and the source."""
    origin = patterns.origin
    record = {
        **{name: getattr(info, name) for name in _INFO},
        **{name: getattr(origin, name) for name in ("types", "item_type", "target_type")},
        "dialect": origin.dialect.name,
    }
    return json.dumps({_KEY: FORMAT_VERSION, **record}, default=_plain)


def check_table_name(database: Database, name: str, replace: bool) -> None:
    with database.open() as engine:
        database.catalog(engine).check_free(_table(database, name), replace)


def save_table(database: Database, patterns: Patterns, info: Info, name: str, replace: bool) -> None:
    with database.open(writes=True) as engine:
        (catalog := database.catalog(engine)).check_free(table := _table(database, name), replace)
        catalog.save(table, patterns.rows, patterns.item_types, record_of(patterns, info))


def _table(database: Database, name: str) -> exp.Table:
    return table_named(name, database.dialect.name, database.dialect.folded)


def save_parquet(patterns: Patterns, info: Info, path: FilePath, replace: bool) -> None:
    import pyarrow.parquet as pq

    with drafted(path, replace) as draft:
        pq.write_table(
            patterns.rows.replace_schema_metadata({_KEY: record_of(patterns, info)}),
            draft,
            compression="zstd",
        )


def loaded(database: Database, saved: object, limit: int | None = None) -> tuple[Patterns, Info]:
    """A saved result, or any other table, view, query or file of patterns."""
    with database.open(reads_file=is_file(saved)) as engine:
        source, text = open_source(engine, saved), None
        if isinstance(saved, str | os.PathLike) and is_file(saved):
            if format_of(path := os.fspath(saved)) == "parquet":
                query = sql(
                    "SELECT decode(value) FROM parquet_kv_metadata($path) WHERE key = encode($key)",
                    path=path,
                    key=_KEY,
                )
                text = next((text for (text,) in engine.rows("reading the record", query)), None)
        elif isinstance(saved, str) and not is_query(saved):
            text = database.catalog(engine).comment_on(_table(database, saved))
        record = _checked_record(text, saved)
        query = (
            source.query
            if limit is None
            else sql("SELECT * FROM $rows LIMIT $limit", rows=source.query, limit=limit)
        )
        rows = engine.table("reading the patterns", query)
    # Only DuckDB keeps the order in which a table's rows were written.
    if "rank" in rows.column_names and record and not isinstance(database, DuckDatabase):
        rows = rows.sort_by("rank")
    item_type = next(
        (element_type(kind) for name, kind in source.columns if name in ITEM_COLUMNS and kind.endswith("]")),
        None,
    )
    patterns = Patterns.of(rows, Origin(item_type=item_type, dialect=database.dialect))
    if record is None:
        return patterns, Info(patterns.verb)
    try:
        info = Info(**{name: record[name] for name in _INFO})
        return replace(patterns, origin=_origin(record, info)), info
    except (KeyError, TypeError, AttributeError, duckdb.Error) as error:
        raise Error(
            f"The record of {str(saved)!r} is damaged ({error!r}). Load its rows alone, with a query."
        ) from error


def _checked_record(text: str | None, saved: object) -> dict[str, Any] | None:
    try:
        record = json.loads(text or "")
    except ValueError:
        return None
    if not isinstance(record, dict) or _KEY not in record:
        return None
    if record[_KEY] != FORMAT_VERSION:
        raise Error(
            f"{str(saved)!r} was saved in format {record[_KEY]!r}, and this sqlmine reads format {FORMAT_VERSION}. Upgrade sqlmine."
        )
    return record


def _origin(record: dict[str, Any], info: Info) -> Origin:
    """A record may come from anyone, so its types are parsed, and no expression that reads other tables is kept."""

    def parsed_type(text: str | None) -> str | None:
        return text if text is None or re.fullmatch(r"[A-Z_ ]+(\[\])?", text) else str(duckdb.sqltype(text))

    options = {
        name: value
        for name, value in info.options.items()
        if not (isinstance(value, str) and reads_session(value))
    }
    types = {
        name: "BLOB" if kind_of(kind.rstrip("[]")) is Kind.OTHER else str(parsed_type(kind))
        for name, kind in record["types"].items()
    }
    shape = None if info.shape == "unknown" else info.shape
    item_type, target_type = parsed_type(record["item_type"]), parsed_type(record["target_type"])
    return Origin(
        options,
        shape,
        types,
        item_type,
        target_type,
        info.details.get("overall_mean"),
        dialect_named(record["dialect"]),
    )


def _plain(value: object) -> object:
    """An option that JSON cannot hold, such as a measure of the user's own, is kept as its text."""
    return value.item() if isinstance(value, np.generic) else str(value)
