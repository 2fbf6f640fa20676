"""The vocabulary of items that are the values of a column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from sqlmine.data.dataset import CodedLines, Dataset, Threshold, Vocabulary
from sqlmine.engines.engine import Engine
from sqlmine.engines.trees import Tree, column, sql
from sqlmine.support.arrays import Ints, to_arrow, to_numpy
from sqlmine.support.errors import Error, suggestion

MAX_ITEM_RANGE = 1 << 18
# An outer join is twice as quick when nearly all its rows match, so a small vocabulary keeps its rare items.
MAX_UNPRUNED_ITEMS = 20_000

# The types whose values can serve as their own codes.
CODE_TYPES = {"SMALLINT": np.int16, "INTEGER": np.int32, "BIGINT": np.int64}


@dataclass(frozen=True)
class Numbered:
    """Lines whose baskets have been given small numbers."""

    lines: Tree
    """Selects `basket` and `item`."""
    span: int
    baskets: Tree | None
    items: Tree
    """Selects `item`, `weight`, and `label` if there is one. It needs no join."""
    size: int = 0
    """The number of lines, if it is known."""
    item_range: tuple[int, int] | None = None
    """The least and greatest item, if those are whole numbers and close together."""


def item_dataset(
    engine: Engine,
    shape: str,
    numbered: Numbered,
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


def counted_from(name: str, low: int) -> Tree:
    return sql("CAST($value AS BIGINT) - $low", value=column(name), low=low) if low else column(name)


def origin(low: int) -> int:
    """Where to count from. Zero spares a subtraction on every line."""
    return 0 if 0 <= low <= 1024 else low


def _items_as_codes(
    numbered: Numbered, low: int, high: int, item_type: str
) -> tuple[Tree, pa.Array, Tree, int]:
    """Small whole numbers need no table of codes, which saves a pass and a join."""
    codes = sql(
        "SELECT code + $low AS item, code FROM range($size) AS codes(code)", low=low, size=high - low + 1
    )
    lines = sql(
        "SELECT basket, coalesce(CAST($code AS INTEGER), -1) AS code FROM $lines",
        code=counted_from("item", low),
        lines=numbered.lines,
    )
    return (
        codes,
        to_arrow((np.arange(high - low + 1) + low).astype(CODE_TYPES[item_type])),
        lines,
        numbered.size,
    )


def _number_items(
    engine: Engine, numbered: Numbered, threshold: Threshold
) -> tuple[Tree, pa.Array, Tree, int]:
    """A table of codes, the item of each code, the coded lines, and how many those are."""
    total = 0
    if numbered.baskets and threshold.share:
        query = sql("SELECT coalesce(sum(weight), 0) FROM $baskets", baskets=numbered.baskets)
        [(total,)] = engine.rows("counting the baskets", query)
    # A line repeated in a basket counts twice here, so this keeps too many. The index is exact.
    codes = engine.store(
        "counting the items",
        "vocabulary",
        sql(
            """SELECT item, CAST(row_number() OVER (ORDER BY item ASC) - 1 AS INTEGER) AS code, lines FROM (
               SELECT *, count(*) OVER () AS n_items
               FROM (SELECT item, $frequency AS frequency, count(*) AS lines FROM $items GROUP BY item) WHERE item IS NOT NULL)
               WHERE frequency >= $min_count OR n_items <= $few""",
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
    _check_range(items)
    if numbered.baskets:
        template = "SELECT l.basket, v.code FROM $lines AS l JOIN $codes AS v ON l.item = v.item"
        size = int(to_numpy(found["lines"]).sum())
    else:
        # Even a line that has no code must show that its basket exists.
        template = """SELECT l.basket, coalesce(v.code, -1) AS code
                      FROM $lines AS l LEFT JOIN $codes AS v ON l.item = v.item"""
        size = numbered.size
    return codes, items, sql(template, lines=numbered.lines, codes=codes), size


def _check_range(items: pa.Array) -> None:
    """Python has no date outside the years 1 to 9999. The items are sorted, so only the ends can be."""
    try:
        if pa.types.is_temporal(items.type) and len(items):
            items[0].as_py(), items[-1].as_py()
    except (OverflowError, ValueError):
        raise Error(
            "item: a date is infinite, or outside the years 1 to 9999. Cast the items to text."
        ) from None


def _labels(engine: Engine, codes: Tree, items: Tree) -> pa.Array:
    query = sql(
        """SELECT coalesce(best.label, CAST(v.item AS VARCHAR)) AS label
           FROM $codes AS v LEFT JOIN (
               SELECT item, label, row_number() OVER (PARTITION BY item ORDER BY count(*) DESC, label ASC) AS place
               FROM $items WHERE label IS NOT NULL GROUP BY item, label
           ) AS best ON best.item = v.item AND best.place = 1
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
