"""Moves types and values between PostgreSQL and Arrow."""

import json
import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa
from sqlglot import exp

from sqlmine.engines.engine import Types
from sqlmine.engines.postgres.dialect import POSTGRES
from sqlmine.engines.trees import Tree, column, quoted, verbatim
from sqlmine.support.arrays import to_numpy
from sqlmine.support.errors import Error

# By PostgreSQL's name. NUMERIC has no fixed scale, and may be NaN.
TYPES: dict[str, tuple[str, pa.DataType | None]] = {
    "bool": ("BOOLEAN", pa.bool_()),
    "int2": ("SMALLINT", pa.int16()),
    "int4": ("INTEGER", pa.int32()),
    "int8": ("BIGINT", pa.int64()),
    "float4": ("FLOAT", pa.float32()),
    "float8": ("DOUBLE", pa.float64()),
    "numeric": ("NUMERIC", None),
    "text": ("VARCHAR", pa.string()),
    "date": ("DATE", pa.date32()),
    "time": ("TIME", pa.time64("us")),
    "timestamp": ("TIMESTAMP", pa.timestamp("us")),
    "timestamptz": ("TIMESTAMP WITH TIME ZONE", pa.timestamp("us", "UTC")),
    "uuid": ("UUID", pa.string()),
    "interval": ("INTERVAL", pa.duration("us")),
}
_ARROW = dict(TYPES.values())


def plain(value: object) -> object:
    """PostgreSQL gives a sum of whole numbers as NUMERIC."""
    return (
        int(value)
        if isinstance(value, Decimal) and value.is_finite() and value.as_tuple().exponent == 0
        else value
    )


def arrow_table(columns: Sequence[tuple[str, str]], rows: Sequence[tuple[Any, ...]]) -> pa.Table:
    values = list(zip(*rows, strict=True)) if rows else [() for _ in columns]
    return pa.Table.from_arrays(
        [_array(own, kind) for own, (_, kind) in zip(values, columns, strict=True)],
        [name for name, _ in columns],
    )


def _array(values: Sequence[Any], type_name: str) -> pa.Array:
    element, is_list = type_name.removesuffix("[]"), type_name.endswith("[]")
    if element == "UUID":
        values = [_uuid_text(each) for each in values]
    if element == "JSON":
        # The only JSON that sqlmine fetches is a saved map, of counts or of shares.
        is_whole = all(isinstance(number, int) for each in values for number in (each or {}).values())
        return pa.array(
            [each and list(each.items()) for each in values],
            pa.map_(pa.string(), pa.int64() if is_whole else pa.float64()),
        )
    arrow_type = _ARROW.get(element) or (None if any(values) else pa.decimal128(38, 0))
    return pa.array(values, arrow_type and (pa.list_(arrow_type) if is_list else arrow_type))


def _uuid_text(value: UUID | list[Any] | None) -> object:
    return list(map(_uuid_text, value)) if isinstance(value, list) else value and str(value)


def inlined(rows: pa.Table, types: Types) -> Tree:
    """A subquery that holds the rows in its own text. It needs no table, and so no lock and no privilege."""
    names = [POSTGRES.text(column(name)) for name in rows.column_names]
    kinds = [POSTGRES.type_text(types.get(field.name) or _type_name(field.type)) for field in rows.schema]
    if all(pa.types.is_signed_integer(each.type) and not each.null_count for each in rows.columns):
        arrays = [
            f"CAST('{{{str(to_numpy(each).tolist())[1:-1]}}}' AS {kind}[])"
            for each, kind in zip(rows.columns, kinds, strict=True)
        ]
        return exp.Subquery(
            this=verbatim(f"SELECT * FROM unnest({', '.join(arrays)}) AS shared({', '.join(names)})")
        )
    text = json.dumps(
        [
            {name: _json(value) for name, value in row.items()}
            for row in rows.to_pylist(maps_as_pydicts="strict")
        ],
        default=str,
    )
    if r"\u0000" in text.replace("\\\\", ""):
        raise Error("PostgreSQL cannot hold text that has a NUL character.")
    declared = ", ".join(f"{name} {kind}" for name, kind in zip(names, kinds, strict=True))
    return exp.Subquery(
        this=verbatim(f"SELECT * FROM json_to_recordset({_escaped(text)}) AS shared({declared})")
    )


def _escaped(text: str) -> str:
    """With E, a backslash means the same whatever standard_conforming_strings says."""
    return "E" + quoted(text.replace("\\", "\\\\"))


def _json(value: object) -> object:
    if isinstance(value, list):
        return list(map(_json, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _type_name(arrow_type: pa.DataType) -> str:
    if pa.types.is_map(arrow_type):
        return "JSON"
    if pa.types.is_list(arrow_type) or pa.types.is_large_list(arrow_type):
        return _type_name(arrow_type.value_type) + "[]"
    if pa.types.is_timestamp(arrow_type):
        return "TIMESTAMP WITH TIME ZONE" if arrow_type.tz else "TIMESTAMP"
    is_number = pa.types.is_decimal(arrow_type) or pa.types.is_integer(arrow_type)
    return next(
        (name for name, own in _ARROW.items() if own == arrow_type), "NUMERIC" if is_number else "VARCHAR"
    )
