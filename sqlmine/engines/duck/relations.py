"""Reads DuckDB relations as Arrow, and makes them from it."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from sqlmine.engines.duck.errors import as_refusals
from sqlmine.engines.engine import Column, Connection, Types
from sqlmine.engines.trees import cast, column, named, text_of

BATCH_ROWS = 1 << 17


def read_all(relation: duckdb.DuckDBPyRelation) -> pa.Table:
    """A relation's rows. Unlike `to_arrow_table`, a reader stops at Ctrl-C."""
    with streaming(relation) as reader:
        return pa.Table.from_batches(list(reader), reader.schema)


def first_rows(relation: duckdb.DuckDBPyRelation, most: int) -> tuple[pa.Table, int]:
    """Some of a relation's rows, and how many it has. The others are not kept."""
    kept, size = [], 0
    with streaming(relation) as reader:
        for batch in reader:
            kept += [batch.slice(0, most - size)] if size < most else []
            size += len(batch)
        return pa.Table.from_batches(kept, reader.schema), size


@contextmanager
def streaming(relation: duckdb.DuckDBPyRelation) -> Iterator[pa.RecordBatchReader]:
    try:
        with relation.to_arrow_reader(BATCH_ROWS) as reader:
            yield reader
    except (OSError, pa.ArrowException) as error:
        # An engine error in mid-stream arrives as Arrow's.
        raise duckdb.Error(str(error)) from error


def columns_of(relation: duckdb.DuckDBPyRelation) -> list[Column]:
    """The names and types of a relation's columns."""
    return [Column(name, str(kind)) for name, kind in zip(relation.columns, relation.types, strict=True)]


def typed_relation(con: Connection, rows: pa.Table, types: Types) -> duckdb.DuckDBPyRelation:
    """Arrow rows as a relation, with some columns cast to the types that Arrow does not have."""
    with as_refusals():
        relation = rows if isinstance(rows, duckdb.DuckDBPyRelation) else con.from_arrow(rows)
        own = columns_of(relation)
        if all(types.get(name, found) == found for name, found in own):
            return relation
        columns = [named(cast(column(name), types.get(name, found)), name) for name, found in own]
        return relation.project(", ".join(map(text_of, columns)))
