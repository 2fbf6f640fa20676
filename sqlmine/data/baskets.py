"""The long and list shapes: which lines or elements make up each basket."""

from dataclasses import replace
from functools import partial

from sqlmine.data.dataset import Dataset, Threshold
from sqlmine.data.items import CODE_TYPES, MAX_ITEM_RANGE, Numbered, counted_from, item_dataset, origin
from sqlmine.data.kinds import Kind, element_type, has_nan, kind_of, nan_as_null
from sqlmine.data.sources import Source
from sqlmine.data.weights import checked_weight
from sqlmine.engines.engine import Column, Engine
from sqlmine.engines.trees import Tree, all_of, cast, column, named, sql
from sqlmine.support.errors import Error, counted

MAX_BASKETS = 2**31 - 1
# Items are returned through Arrow, which would not keep these whole.
_NOT_IN_ARROW = ("UHUGEINT", "BIGNUM", "TIME WITH TIME ZONE")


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
    columns += [named(checked_weight(engine, table, weight), "weight"), *source.labels()]
    if label:
        columns.append(named(cast(column(label.name), "VARCHAR"), "label"))
    lines = _without_nan(
        sql("SELECT $columns FROM $table", columns=columns, table=table),
        item_type,
        [each.alias for each in columns],
    )
    has_key = all_of([sql("$key IS NOT NULL", key=column(name)) for name in key_names])
    [(total, keyed, low, high, low_item, high_item)] = engine.rows(
        "checking the keys",
        sql(
            "SELECT count(*), $keyed, min($key), max($key), min($item), max($item) FROM $lines",
            keyed=sql("count(key0)") if len(keys) == 1 else sql("count(*) FILTER ($test)", test=has_key),
            key=column("key0") if is_plain else 0,
            item=column("item") if item.type in CODE_TYPES else cast(None, "INTEGER"),
            lines=lines,
        ),
    )
    notes = list(source.notes)
    if keyed < total:
        notes.append(f"{counted(total - keyed, 'line')} with a NULL key left out.")
        lines = sql("SELECT * FROM $lines WHERE $has_key", lines=lines, has_key=has_key)
    if is_plain and keyed and high - low < min(2 * keyed + 2**16, MAX_BASKETS) and abs(low) < 2**62:
        # The keys are nearly consecutive, so they serve as the numbers.
        basket = counted_from("key0", origin(low))
        shifted = sql(
            "SELECT CAST($basket AS INTEGER) AS basket, item FROM $lines", basket=basket, lines=lines
        )
        numbered = Numbered(shifted, high - origin(low) + 1, None, lines, keyed)
    else:
        numbered = replace(_number_keys(engine, lines, keys, key_names, weight), size=keyed)
    if keyed == total and low_item is not None and high_item - low_item < min(total + 1024, MAX_ITEM_RANGE):
        numbered = replace(numbered, item_range=(origin(low_item), high_item))
    transactions = partial(long_transactions, keys, item)
    return item_dataset(
        engine, "long", numbered, item_type, label is not None, threshold, transactions, notes
    )


def list_dataset(
    engine: Engine, source: Source, item: Column, weight: Column | None, threshold: Threshold
) -> Dataset:
    """A dataset whose transactions are the rows of a list column."""
    item_type = _item_type(item)
    rows = engine.store(
        "numbering the baskets",
        "baskets",
        sql(
            """SELECT $number AS basket, $items AS items,
                      $weight AS weight, $labels FROM $table""",
            number=_row_id(engine),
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
    lines = _without_nan(lines, item_type, ["basket", "item", "weight"])
    numbered = Numbered(
        lines, engine.size(rows), sql("SELECT basket, weight, class, value FROM $rows", rows=rows), lines
    )
    transactions = partial(_list_transactions, source.columns, item)
    return item_dataset(
        engine, "list", numbered, item_type, False, threshold, transactions, list(source.notes)
    )


def _item_type(item: Column) -> str:
    item_type = element_type(item.type) if kind_of(item.type) is Kind.LIST else item.type
    if kind_of(item_type) in (Kind.LIST, Kind.OTHER) or item_type in _NOT_IN_ARROW:
        raise Error(f"item: column {item.name!r} has type {item.type}. Cast its items to text.")
    return item_type


def _row_id(engine: Engine) -> Tree:
    return cast(sql("row_number() OVER () - 1"), engine.dialect.row_id_type)


def _value(of: Column) -> Tree:
    return nan_as_null(column(of.name), of.type)


def _items_of(item: Column) -> Tree:
    return (
        sql("unnest($items)", items=column(item.name))
        if kind_of(item.type) is Kind.LIST
        else column(item.name)
    )


def _without_nan(lines: Tree, item_type: str, names: list[str]) -> Tree:
    if not has_nan(item_type):
        return lines
    columns = [
        named(nan_as_null(column(name), item_type), name) if name == "item" else column(name)
        for name in names
    ]
    return sql("SELECT $columns FROM $lines", columns=columns, lines=lines)


def _number_keys(
    engine: Engine, lines: Tree, keys: list[Column], key_names: list[str], weight: Column | None
) -> Numbered:
    key_columns = [column(name) for name in key_names]
    baskets = engine.store(
        "numbering the baskets",
        "baskets",
        sql(
            """SELECT $keys, $number AS basket, min(weight) AS weight,
                      min(weight) <> max(weight) AS weight_varies, min(class) AS class, min(value) AS value
               FROM $lines GROUP BY $keys""",
            keys=key_columns,
            number=_row_id(engine),
            lines=lines,
        ),
    )
    if weight:
        query = sql(
            "SELECT $keys FROM $baskets WHERE weight_varies ORDER BY $order LIMIT 1",
            order=key_columns,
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
    return Numbered(
        joined,
        engine.size(baskets),
        sql("SELECT basket, weight, class, value FROM $baskets", baskets=baskets),
        lines,
    )


def long_transactions(keys: list[Column], item: Column, table: Tree) -> Tree:
    """A query for each basket's key, and its sorted list `items`."""
    key_columns, items = [column(key.name) for key in keys], column(item.name)
    if kind_of(item.type) is Kind.LIST:
        # An empty list must still give a line.
        template = (
            "SELECT $keys, unnest(list_append(coalesce($items, $none), NULL)) AS sqlmine_item FROM $table"
        )
        table, items = (
            sql(template, keys=key_columns, items=items, none=_no_items(item), table=table),
            column("sqlmine_item"),
        )
    return sql(
        "SELECT $shown, $items AS items FROM $table WHERE $has_key GROUP BY $keys",
        shown=[
            named(column(key.name), "items_key" if key.name.casefold() == "items" else key.name)
            for key in keys
        ],
        keys=key_columns,
        items=_tidy(sql("list($items)", items=items), _item_type(item)),
        table=table,
        has_key=all_of([sql("$key IS NOT NULL", key=_value(key)) for key in keys]),
    )


def _no_items(item: Column) -> Tree:
    return cast(sql("[]"), f"{_item_type(item)}[]")


def _list_transactions(columns: list[Column], item: Column, table: Tree) -> Tree:
    others = [column(each.name) for each in columns if each != item and each.name.casefold() != "items"]
    items = _tidy(
        sql("coalesce($items, $none)", items=column(item.name), none=_no_items(item)), _item_type(item)
    )
    return sql("SELECT $columns FROM $table", columns=[*others, named(items, "items")], table=table)


def _tidy(items: Tree, item_type: str) -> Tree:
    if has_nan(item_type):
        items = sql("list_filter($items, lambda each: NOT isnan(each))", items=items)
    return sql("list_sort(list_distinct($items))", items=items)
