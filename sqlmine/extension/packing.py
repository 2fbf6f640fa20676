"""Carries any result through one SQL value, since a Python function has a single return type.

The value is a struct with a field per column type. A field is a list of the columns of that type.
"""

import pyarrow as pa

from sqlmine.engines.duck.relations import read_all
from sqlmine.engines.engine import Connection
from sqlmine.engines.trees import Tree, cast, column, named, sql, text_of
from sqlmine.jobs.columns import ARROW_TYPES, ColumnType, Schema
from sqlmine.support.arrays import large_lists

# A whole column becomes one array, which may pass 2 GB.
_ARROW_TYPES = ARROW_TYPES | {
    ColumnType.ITEMS: pa.large_list(pa.int64()),
    ColumnType.TEXTS: pa.large_list(pa.large_string()),
    ColumnType.TEXT: pa.large_string(),
}

PACKED_TYPE = "STRUCT({})".format(
    ", ".join(
        f"of_{kind.name} {'BIGINT[]' if kind is ColumnType.ITEMS else kind.value}[][]"
        for kind in _ARROW_TYPES
    )
)


def packed(con: Connection, rows: pa.Table, schema: Schema) -> pa.Array:
    """A result as an array of one value. Items travel as integers if they are, and else as text."""
    fields = []
    for kind, arrow_type in _ARROW_TYPES.items():
        columns = []
        for name in _names_in(kind, schema):
            values = rows[name]
            if schema[name] is ColumnType.ITEMS:
                values = _items_in(kind, values, con)
            columns.append([chunk.cast(arrow_type) for chunk in values.chunks])
        chunks = [chunk for each in columns for chunk in each]
        flat = pa.concat_arrays(chunks) if chunks else pa.nulls(0, arrow_type)
        fields.append(
            large_lists([len(columns)], large_lists([sum(map(len, each)) for each in columns], flat))
        )
    return pa.StructArray.from_arrays(fields, [f"of_{kind.name}" for kind in _ARROW_TYPES])


def unpacked(result: Tree, schema: Schema, items_like: Tree) -> Tree:
    """A query for the rows of the value `packed` that `result` selects. Items get the type of `items_like`."""

    def unnested(kind: ColumnType, name: str, alias: str) -> Tree:
        place = _names_in(kind, schema).index(name) + 1
        field = sql(
            "list_extract(struct_extract(packed, $field), $place)", field=f"of_{kind.name}", place=place
        )
        return named(sql("unnest($field)", field=field), alias)

    inner, outer = [], []
    for name, kind in schema.items():
        inner.append(unnested(kind, name, name))
        if kind is not ColumnType.ITEMS:
            outer.append(column(name))
            continue
        inner.append(unnested(ColumnType.TEXTS, name, f"{name} as text"))
        either = sql(
            "coalesce(cast_to_type($whole, $like), cast_to_type($text, $like))",
            whole=column(name),
            text=column(f"{name} as text"),
            like=items_like,
        )
        outer.append(named(either, name))
    return sql("SELECT $outer FROM (SELECT $inner FROM $result)", outer=outer, inner=inner, result=result)


def _names_in(field: ColumnType, schema: Schema) -> list[str]:
    return [
        name
        for name, kind in schema.items()
        if field in (kind, kind is ColumnType.ITEMS and ColumnType.TEXTS)
    ]


def _items_in(field: ColumnType, items: pa.ChunkedArray, con: Connection) -> pa.ChunkedArray:
    item_type = items.type.value_type
    is_whole = pa.types.is_integer(item_type) and item_type != pa.uint64()
    if is_whole != (field is ColumnType.ITEMS):
        return pa.chunked_array([], _ARROW_TYPES[field])
    if is_whole or pa.types.is_string(item_type):
        return items
    as_text = text_of(cast(column("items"), "VARCHAR[]"))
    return read_all(con.from_arrow(pa.Table.from_arrays([items], ["items"])).project(as_text))[0]
