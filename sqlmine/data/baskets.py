"""The long and list shapes, whose items are the values of one column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from sqlmine.data.dataset import CodedLines, Dataset, Threshold, Vocabulary
from sqlmine.data.kinds import Kind, element_type, kind_of, nan_as_null
from sqlmine.data.sources import Source
from sqlmine.data.weights import checked_weight
from sqlmine.engines.duck import Column, Engine
from sqlmine.engines.trees import Tree, all_of, cast, column, named, sql
from sqlmine.support.arrays import Ints, to_arrow, to_numpy
from sqlmine.support.errors import Error, counted, suggestion

MAX_BASKETS = 2**31 - 1
MAX_ITEM_RANGE = 1 << 18
# An outer join is twice as quick when nearly all its rows match, so a small vocabulary keeps its rare items.
MAX_UNPRUNED_ITEMS = 20_000

_DTYPES = {"SMALLINT": np.int16, "INTEGER": np.int32, "BIGINT": np.int64}


@dataclass(frozen=True)
class _Numbered:
    """Lines whose baskets have been given small numbers."""

    lines: Tree
    """Selects `basket` and `item`."""
    span: int
    baskets: Tree | None
    items: Tree
    """Selects `item`, `label` if there is one, and `weight` if there are `baskets`. It needs no join."""
    size: int = 0
    """The number of lines, if it is known."""
    item_range: tuple[int, int] | None = None
    """The least and greatest item, if those are whole numbers and close together."""


def long_dataset(
    engine: Engine,
    source: Source,
    keys: list[Column],
    item: Column,
    label: Column | None,
    weight: Column | None,
    threshold: Threshold,
) -> Dataset:
    """A dataset whose transactions are the lines that share a key."""
    item_type = _item_type(item)
    table = source.query
    key_names = [f"key{position}" for position in range(len(keys))]
    is_plain = len(keys) == 1 and kind_of(keys[0].type) is Kind.INTEGER and not (weight or source.labelling)
    columns = [*map(named, map(_value, keys), key_names), named(_items_of(item), "item")]
    if not is_plain:
        columns += [named(checked_weight(engine, table, weight), "weight"), *source.labels()]
    if label:
        columns.append(named(cast(column(label.name), "VARCHAR"), "label"))
    lines = sql("SELECT $columns FROM $table", columns=columns, table=table)
    has_key = all_of([sql("$key IS NOT NULL", key=column(name)) for name in key_names])
    [(total, keyed, low, high, low_item, high_item)] = engine.rows(
        "checking the keys",
        sql(
            "SELECT count(*), $keyed, min($key), max($key), min($item), max($item) FROM $lines",
            keyed=sql("count(key0)") if len(keys) == 1 else sql("count(*) FILTER ($test)", test=has_key),
            key=column("key0") if is_plain else 0,
            item=column("item") if item.type in _DTYPES else None,
            lines=lines,
        ),
    )
    notes = list(source.notes)
    if keyed < total:
        notes.append(f"{counted(total - keyed, 'line')} with a NULL key left out.")
        lines = sql("SELECT * FROM $lines WHERE $has_key", lines=lines, has_key=has_key)
    if is_plain and keyed and high - low < min(2 * keyed + 2**16, MAX_BASKETS) and abs(low) < 2**62:
        # The keys are nearly consecutive, so they serve as the numbers.
        basket = _counted_from("key0", _origin(low))
        shifted = sql(
            "SELECT CAST($basket AS INTEGER) AS basket, item FROM $lines", basket=basket, lines=lines
        )
        numbered = _Numbered(shifted, high - _origin(low) + 1, None, lines, keyed)
    else:
        numbered = replace(_number_keys(engine, lines, keys, key_names, weight), size=keyed)
    if keyed == total and low_item is not None and high_item - low_item < min(total + 1024, MAX_ITEM_RANGE):
        numbered = replace(numbered, item_range=(_origin(low_item), high_item))
    transactions = partial(_long_transactions, keys, item)
    return _dataset(engine, "long", numbered, item_type, label is not None, threshold, transactions, notes)


def list_dataset(
    engine: Engine, source: Source, item: Column, weight: Column | None, threshold: Threshold
) -> Dataset:
    """A dataset whose transactions are the rows of a list column."""
    item_type = _item_type(item)
    rows, span = engine.store(
        "numbering the baskets",
        "baskets",
        sql(
            """SELECT CAST(row_number() OVER () - 1 AS INTEGER) AS basket, $items AS items,
                      $weight AS weight, $labels FROM $table""",
            items=column(item.name),
            weight=checked_weight(engine, source.query, weight),
            labels=source.labels(),
            table=source.query,
        ),
    )
    lines = sql(
        "SELECT basket, $item AS item, weight FROM $rows",
        item=_items_of(Column("items", item.type)),
        rows=rows,
    )
    numbered = _Numbered(lines, span, sql("SELECT basket, weight, class, value FROM $rows", rows=rows), lines)
    transactions = partial(_list_transactions, source.columns, item)
    return _dataset(engine, "list", numbered, item_type, False, threshold, transactions, list(source.notes))


def _item_type(item: Column) -> str:
    item_type = element_type(item.type) if kind_of(item.type) is Kind.LIST else item.type
    if kind_of(item_type) in (Kind.LIST, Kind.OTHER):
        raise Error(f"item: column {item.name!r} has type {item.type}. Cast its items to text or numbers.")
    return item_type


def _value(of: Column) -> Tree:
    return nan_as_null(column(of.name), of.type)


def _items_of(item: Column) -> Tree:
    if kind_of(item.type) is not Kind.LIST:
        return _value(item)
    return nan_as_null(sql("unnest($items)", items=column(item.name)), element_type(item.type))


def _number_keys(
    engine: Engine, lines: Tree, keys: list[Column], key_names: list[str], weight: Column | None
) -> _Numbered:
    key_columns = [column(name) for name in key_names]
    baskets, span = engine.store(
        "numbering the baskets",
        "baskets",
        sql(
            """SELECT $keys, CAST(row_number() OVER () - 1 AS INTEGER) AS basket, min(weight) AS weight,
                      min(weight) <> max(weight) AS weight_varies, min(class) AS class, min(value) AS value
               FROM $lines GROUP BY $keys""",
            keys=key_columns,
            lines=lines,
        ),
    )
    if weight:
        query = sql(
            "SELECT $keys FROM $baskets WHERE weight_varies ORDER BY basket ASC LIMIT 1",
            keys=[sql("CAST($key AS VARCHAR)", key=key) for key in key_columns],
            baskets=baskets,
        )
        for values in engine.rows("checking the baskets", query):
            where = ", ".join(f"{key.name} = {value}" for key, value in zip(keys, values, strict=True))
            raise Error(
                f"weight: {weight.name!r} must be constant within a basket, but varies where {where}."
            )
    same_key = [sql("$left = $right", left=column(name, "l"), right=column(name, "b")) for name in key_names]
    joined = sql(
        "SELECT b.basket, l.item FROM $lines AS l JOIN $baskets AS b ON $same_key",
        lines=lines,
        baskets=baskets,
        same_key=all_of(same_key),
    )
    return _Numbered(
        joined, span, sql("SELECT basket, weight, class, value FROM $baskets", baskets=baskets), lines
    )


def _dataset(
    engine: Engine,
    shape: str,
    numbered: _Numbered,
    item_type: str,
    has_labels: bool,
    threshold: Threshold,
    transactions: Callable[[Tree], Tree],
    notes: list[str],
) -> Dataset:
    if numbered.item_range:
        codes, items, lines, size = _items_as_codes(numbered, *numbered.item_range, item_type)
    else:
        codes, items, lines, size = _number_items(engine, numbered, threshold)
    vocabulary = Vocabulary(
        items=items,
        type=item_type,
        find=partial(_find_items, engine, codes, numbered.items, notes),
        labels=_labels(engine, codes, numbered.items) if has_labels else None,
    )
    coded = CodedLines(lines, numbered.span, numbered.baskets)
    return Dataset(shape, vocabulary, coded, size, threshold, transactions, notes=notes)


def _items_as_codes(
    numbered: _Numbered, low: int, high: int, item_type: str
) -> tuple[Tree, pa.Array, Tree, int]:
    """Small whole numbers need no table of codes, which saves a pass and a join."""
    codes = sql("SELECT range + $low AS item, range AS code FROM range($size)", low=low, size=high - low + 1)
    lines = sql(
        "SELECT basket, coalesce(CAST($code AS INTEGER), -1) AS code FROM $lines",
        code=_counted_from("item", low),
        lines=numbered.lines,
    )
    return codes, to_arrow((np.arange(high - low + 1) + low).astype(_DTYPES[item_type])), lines, numbered.size


def _number_items(
    engine: Engine, numbered: _Numbered, threshold: Threshold
) -> tuple[Tree, pa.Array, Tree, int]:
    """A table of codes, the item of each code, the coded lines, and how many those are."""
    total = 0
    if numbered.baskets and threshold.share:
        query = sql("SELECT coalesce(sum(weight), 0) FROM $baskets", baskets=numbered.baskets)
        [(total,)] = engine.rows("counting the baskets", query)
    # A line repeated in a basket counts twice here, so this keeps too many. The index is exact.
    codes, _ = engine.store(
        "counting the items",
        "vocabulary",
        sql(
            """SELECT item, CAST(row_number() OVER (ORDER BY item ASC) - 1 AS INTEGER) AS code, lines FROM (
               SELECT item, lines FROM (SELECT item, $frequency AS frequency, count(*) AS lines FROM $items GROUP BY item)
               WHERE item IS NOT NULL QUALIFY frequency >= $min_count OR count(*) OVER () <= $few)""",
            frequency=sql("sum(weight)" if numbered.baskets else "count(*)"),
            items=numbered.items,
            min_count=threshold.for_total(total),
            few=0 if numbered.baskets else MAX_UNPRUNED_ITEMS,
        ),
    )
    found = engine.table(
        "fetching the items", sql("SELECT item, lines FROM $codes ORDER BY code ASC", codes=codes)
    )
    items = found["item"].combine_chunks()
    items = items.dictionary_decode() if pa.types.is_dictionary(items.type) else items
    if numbered.baskets:
        template = "SELECT l.basket, v.code FROM $lines AS l JOIN $codes AS v ON l.item = v.item"
        size = int(to_numpy(found["lines"]).sum())
    else:
        # Even a line that has no code must show that its basket exists.
        template = """SELECT l.basket, coalesce(v.code, -1) AS code
                      FROM $lines AS l LEFT JOIN $codes AS v ON l.item = v.item"""
        size = numbered.size
    return codes, items, sql(template, lines=numbered.lines, codes=codes), size


def _counted_from(name: str, low: int) -> Tree:
    return sql("CAST($value AS BIGINT) - $low", value=column(name), low=low) if low else column(name)


def _origin(low: int) -> int:
    """Where to count from. Zero spares a subtraction on every line."""
    return 0 if 0 <= low <= 1024 else low


def _labels(engine: Engine, codes: Tree, items: Tree) -> pa.Array:
    query = sql(
        """SELECT coalesce(best.label, CAST(v.item AS VARCHAR)) AS label
           FROM $codes AS v LEFT JOIN (
               SELECT item, label FROM $items WHERE label IS NOT NULL GROUP BY item, label
               QUALIFY row_number() OVER (PARTITION BY item ORDER BY count(*) DESC, label ASC) = 1
           ) AS best ON best.item = v.item
           ORDER BY v.code ASC""",
        codes=codes,
        items=items,
    )
    return engine.table("labelling the items", query)["label"].combine_chunks()


def _find_items(
    engine: Engine, codes: Tree, items: Tree, notes: list[str], names: Sequence[str], option: str
) -> list[Ints]:
    query = sql("SELECT CAST(item AS VARCHAR), code FROM $codes", codes=codes)
    code_of: dict[str, int] = dict(engine.rows("finding the named items", query))

    def exists(name: str) -> bool:
        query = sql(
            "SELECT 1 FROM $items WHERE CAST(item AS VARCHAR) = $name LIMIT 1", items=items, name=name
        )
        return name in code_of or bool(engine.rows("finding the named items", query))

    return find_named(names, option, code_of, notes, exists)


def find_named(
    names: Sequence[str],
    option: str,
    code_of: dict[str, int],
    notes: list[str],
    exists: Callable[[str], bool],
) -> list[Ints]:
    """The code of each named item, with a note for those that have none."""
    parts = [
        part for name in names for part in ([name] if "," not in name or exists(name) else name.split(","))
    ]
    if lacking := [part for part in parts if part not in code_of]:
        others = f", nor are {len(lacking) - 1:,} more" if len(lacking) > 1 else ""
        hint = "" if exists(lacking[0]) else " " + suggestion(lacking[0], code_of)
        notes.append(
            f"{option}: {lacking[0]!r} is not in enough transactions to be in a pattern{others}.{hint}"
        )
    return [np.array([code_of[part]] if part in code_of else [], np.int64) for part in parts]


def _long_transactions(keys: list[Column], item: Column, table: Tree) -> Tree:
    key_columns = [column(key.name) for key in keys]
    lists = column(item.name) if kind_of(item.type) is Kind.LIST else sql("[$item]", item=column(item.name))
    return sql(
        "SELECT $shown, $items AS items FROM $table WHERE $has_key GROUP BY $keys",
        shown=[
            named(column(key.name), "items_key" if key.name.casefold() == "items" else key.name)
            for key in keys
        ],
        keys=key_columns,
        items=_tidy(sql("flatten(list($lists))", lists=lists), _item_type(item)),
        table=table,
        has_key=all_of([sql("$key IS NOT NULL", key=_value(key)) for key in keys]),
    )


def _list_transactions(columns: list[Column], item: Column, table: Tree) -> Tree:
    others = [column(each.name) for each in columns if each != item and each.name.casefold() != "items"]
    items = _tidy(sql("coalesce($items, [])", items=column(item.name)), _item_type(item))
    return sql("SELECT $columns FROM $table", columns=[*others, named(items, "items")], table=table)


def _tidy(items: Tree, item_type: str) -> Tree:
    if kind_of(item_type) is Kind.FLOAT:
        items = sql("list_filter($items, lambda each: NOT isnan(each))", items=items)
    return sql("list_sort(list_distinct($items))", items=items)
