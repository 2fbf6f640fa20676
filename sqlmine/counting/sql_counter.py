"""Counting with nothing but the engine's GROUP BY, joins and bit functions."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sqlmine.counting.counter import Counter
from sqlmine.counting.index import Budget
from sqlmine.counting.itemset_query import ALL_RANKS
from sqlmine.counting.sql_bitmaps import Layout, SqlBitmaps
from sqlmine.data.dataset import CodedLines, CodedRows, Dataset
from sqlmine.engines.engine import Engine
from sqlmine.engines.trees import Tree, column, sql
from sqlmine.support.arrays import Floats, Ints, int_table, to_numpy

# Rough costs in seconds, used only to choose between the spellings.
_PER_LINE, _PER_PAIR, _PER_JOINED_ROW, _PER_SET, _PER_ADDED_ROW = 1e-6, 1e-8, 2e-8, 2e-6, 2e-8


class SqlCounter(Counter):
    """An index in two scratch tables: the distinct transactions as lines, and a bitmap per item."""

    name = "sql"

    def __init__(self, engine: Engine, dataset: Dataset, tiers: Sequence[Ints], budget: Budget) -> None:
        super().__init__(engine, dataset, tiers)
        self._afford = budget.check
        self._afford(dataset.size * _PER_LINE)
        lines, baskets = lines_and_baskets(engine, dataset.coded)
        totals, frequency = np.zeros(dataset.classes, np.int64), np.zeros(len(dataset.vocabulary), np.int64)
        query = sql("SELECT class, sum(weight) FROM $baskets GROUP BY class", baskets=baskets)
        for label, total in engine.rows("counting the transactions", query):
            totals[label] = total
        query = sql(
            """SELECT code, CAST(sum(weight) AS BIGINT) AS count FROM $lines WHERE code >= 0 GROUP BY code""",
            lines=lines,
        )
        found = engine.table("counting the items", query)
        frequency[to_numpy(found["code"])] = to_numpy(found["count"])
        self._rank(totals, frequency)
        order = self.order
        query = sql(
            """SELECT row_number() OVER () AS id, items, class, value, CAST(sum(weight) AS BIGINT) AS weight FROM (
                   SELECT list_sort(list_distinct(list(r.item))) AS items, min(class) AS class,
                          min(value) AS value, min(weight) AS weight
                   FROM $lines AS l LEFT JOIN $ranks AS r ON r.code = l.code GROUP BY l.basket)
               GROUP BY items, class, value""",
            lines=lines,
            ranks=engine.share("ranks", int_table({"code": order, "item": np.arange(len(order))})),
        )
        self._rows = engine.store("merging equal transactions", "rows", query)
        query = sql(
            "SELECT count(*), max(weight), sum(len(items)), sum(len(items) * len(items)) // 2 FROM $rows",
            rows=self._rows,
        )
        [sizes] = engine.rows("sizing the index", query)
        self._n_rows, self._heaviest, self._n_lines, self._n_pairs = (each or 1 for each in sizes)

    def pairs(self, min_count: int, higher: range = ALL_RANKS) -> tuple[Ints, Ints]:
        self._afford(self._n_pairs * _PER_PAIR)
        query = sql(
            """SELECT high.item AS high, low.item AS low, CAST(sum(high.weight) AS BIGINT) AS count
               FROM $lines AS high JOIN $lines AS low ON high.id = low.id AND high.item > low.item
               WHERE high.item BETWEEN $lowest AND $highest
               GROUP BY high.item, low.item HAVING sum(high.weight) >= $min_count""",
            lines=self._lines,
            lowest=higher.start,
            highest=higher.stop - 1,
            min_count=min_count,
        )
        found = self.engine.table("counting pairs", query)
        return np.column_stack([to_numpy(found["high"]), to_numpy(found["low"])]), to_numpy(found["count"])

    def sums(self, sets: Ints) -> Floats:
        self._afford(len(sets) * self._n_rows * _PER_ADDED_ROW)
        return self._bitmaps.sums(sets)

    def define(self, owners: Ints, terms: Ints) -> Ints:
        self._afford(len(terms) * self._n_rows * _PER_JOINED_ROW)
        return self._bitmaps.define(owners, terms)

    def _count(self, sets: Ints) -> Ints:
        if sets.shape[1] == 1 and sets.max() < len(self.order):
            return self._single_counts[sets[:, 0]]
        blocks = np.full(max(sets.max() + 1, len(self.order)), self._bitmaps.blocks)
        np.minimum(blocks[: len(self.order)], self._single_counts.sum(axis=1), out=blocks[: len(self.order)])
        self._afford(
            blocks[sets[:, 0]].sum() * _PER_JOINED_ROW * (1 + self._bitmaps.lanes / 4) + len(sets) * _PER_SET
        )
        return self._bitmaps.count(sets)

    @cached_property
    def _single_counts(self) -> Ints:
        query = sql(
            "SELECT item, class, CAST(sum(weight) AS BIGINT) AS count FROM $lines GROUP BY item, class",
            lines=self._lines,
        )
        found = self.engine.table("counting single items", query)
        counts = np.zeros((len(self.order), self.dataset.classes), np.int64)
        counts[to_numpy(found["item"]), to_numpy(found["class"])] = to_numpy(found["count"])
        return counts

    @cached_property
    def _lines(self) -> Tree:
        query = sql("SELECT id, unnest(items) AS item, weight, class FROM $rows", rows=self._rows)
        return self.engine.store("indexing the lines", "lines", query)

    @cached_property
    def _bitmaps(self) -> SqlBitmaps:
        is_dense = self._n_lines * 32 > self._n_rows * len(self.order) and self._n_rows > 256
        layout = Layout(
            len(self.order), self._n_rows, self._heaviest.bit_length(), self.dataset.classes, is_dense
        )
        return SqlBitmaps(self.engine, self._rows, self._lines, layout)


def lines_and_baskets(engine: Engine, coded: CodedLines | CodedRows) -> tuple[Tree, Tree]:
    """Queries for the lines, with a line for every basket, and for the baskets. Both have `weight` and `class`."""
    if isinstance(coded, CodedRows):
        query = sql(
            """SELECT row_number() OVER () AS basket, $listed AS codes, class, value,
                      CAST(sum(weight) AS BIGINT) AS weight FROM $rows GROUP BY $codes, class, value""",
            listed=sql("[$codes]", codes=[each.code for each in coded.columns])
            if coded.columns
            else column("codes"),
            codes=[column(each.name) for each in coded.columns] or [column("codes")],
            rows=coded.rows,
        )
        rows = engine.store("coding the rows", "coded", query)
        template = "SELECT basket, unnest(list_append(codes, -1)) AS code, weight, class, value FROM $rows"
        return sql(template, rows=rows), rows
    if coded.baskets:
        template = "SELECT b.*, l.code FROM $baskets AS b LEFT JOIN $lines AS l ON b.basket = l.basket"
        return sql(template, lines=coded.lines, baskets=coded.baskets), coded.baskets
    return (
        sql(
            "SELECT *, 1 AS weight, 0 AS class, CAST(NULL AS DOUBLE) AS value FROM $lines", lines=coded.lines
        ),
        sql("SELECT 1 AS weight, 0 AS class FROM $lines GROUP BY basket", lines=coded.lines),
    )
