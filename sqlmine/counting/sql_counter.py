"""Counting with nothing but the engine's GROUP BY, joins and bit functions."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from sqlmine.counting.counter import Counter
from sqlmine.data.dataset import CodedLines, CodedRows, Dataset
from sqlmine.engines.duck import Engine
from sqlmine.engines.trees import Tree, column, named, sql
from sqlmine.support.arrays import Ints, run_starts, to_arrow, to_numpy

# A row of the bitmap table holds this many words of one item, where the data is dense enough.
DENSE_LANES = 8
SETS_PER_QUERY = 1 << 18

# Rough costs in seconds, used only to choose between the spellings.
_PER_LINE, _PER_PAIR, _PER_JOINED_ROW, _PER_SET = 1e-7, 1e-8, 2e-8, 5e-7


class OverBudget(Exception):
    """The next query would take the work past the time allowed."""


class SqlCounter(Counter):
    """An index in two scratch tables: the distinct transactions as lines, and a bitmap per item."""

    name = "sql"

    def __init__(
        self, engine: Engine, dataset: Dataset, tiers: Sequence[Ints], budget: float = np.inf
    ) -> None:
        super().__init__(engine, dataset, tiers)
        self._budget = budget
        self._spend(dataset.size * _PER_LINE)
        lines, baskets = _lines_and_baskets(engine, dataset.coded)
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
            """SELECT row_number() OVER () AS id, items, class, CAST(sum(weight) AS BIGINT) AS weight FROM (
                   SELECT list_sort(list_distinct(list(r.item))) AS items, min(class) AS class, min(weight) AS weight
                   FROM $lines AS l JOIN $ranks AS r ON r.code = l.code GROUP BY l.basket)
               GROUP BY items, class""",
            lines=lines,
            ranks=engine.share("ranks", _table({"code": order, "item": np.arange(len(order))})),
        )
        self._rows, self._n_rows = engine.store("merging equal transactions", "rows", query)
        query = sql(
            "SELECT max(weight), sum(len(items)), sum(len(items) * len(items)) // 2 FROM $rows",
            rows=self._rows,
        )
        heaviest, self._n_lines, self._n_pairs = (
            each or 1 for each in engine.rows("sizing the index", query)[0]
        )
        self._planes = heaviest.bit_length()
        is_dense = self._n_lines * 32 > self._n_rows * len(order)
        self._lanes = [f"bits{lane}" for lane in range(DENSE_LANES if is_dense and self._n_rows > 256 else 1)]

    def pairs(self, min_count: int, lowest: int = 0) -> tuple[Ints, Ints]:
        self._spend(self._n_pairs * _PER_PAIR)
        query = sql(
            """SELECT high.item AS high, low.item AS low, CAST(sum(high.weight) AS BIGINT) AS count
               FROM $lines AS high JOIN $lines AS low ON high.id = low.id AND high.item > low.item
               WHERE high.item >= $lowest GROUP BY high.item, low.item HAVING sum(high.weight) >= $min_count""",
            lines=self._lines,
            lowest=lowest,
            min_count=min_count,
        )
        found = self.engine.table("counting pairs", query)
        return np.column_stack([to_numpy(found["high"]), to_numpy(found["low"])]), to_numpy(found["count"])

    def _count(self, sets: Ints) -> Ints:
        counts = np.zeros((len(sets), self.dataset.classes), np.int64)
        if sets.shape[1] == 1:
            query = sql(
                "SELECT item AS id, class, CAST(sum(weight) AS BIGINT) AS count FROM $lines GROUP BY item, class",
                lines=self._lines,
            )
            singles = np.zeros((len(self.order), self.dataset.classes), np.int64)
            self._fill(singles, "counting single items", query)
            return singles[sets[:, 0]]
        blocks = self._n_rows / 64 / len(self._lanes) + self._planes
        rarest = np.minimum(self.item_counts.sum(axis=1)[sets[:, 0]], blocks)
        self._spend(rarest.sum() * _PER_JOINED_ROW * (1 + len(self._lanes) / 4) + len(sets) * _PER_SET)
        for start in range(0, len(sets), SETS_PER_QUERY):
            self._count_batch(sets[start : start + SETS_PER_QUERY], counts[start : start + SETS_PER_QUERY])
        return counts

    def _count_batch(self, sets: Ints, counts: Ints) -> None:
        length = sets.shape[1]
        is_new = run_starts(sets[:, :-1])
        names = [f"item{position}" for position in range(length - 1)]
        prefixes = _table(
            {"prefix": np.arange(is_new.sum()), **dict(zip(names, sets[is_new, :-1].T, strict=True))}
        )
        candidates = _table(
            {"id": np.arange(len(sets)), "prefix": np.cumsum(is_new) - 1, "item": sets[:, -1]}
        )
        with (
            self.engine.sharing("prefixes", prefixes) as shared,
            self.engine.sharing("sets", candidates) as last,
        ):
            covers = sql(
                "SELECT p.*, b.block, $lanes FROM $prefixes AS p JOIN $bitmaps AS b ON b.item = p.item0",
                lanes=[column(lane, "b") for lane in self._lanes],
                prefixes=shared,
                bitmaps=self._bitmaps,
            )
            for name in names[1:]:
                covers = sql(
                    """SELECT c.prefix, $items, c.block, $both FROM $covers AS c
                       JOIN $bitmaps AS b ON b.cell = c.block + $item""",
                    items=[column(each, "c") for each in names],
                    both=[named(bits, lane) for bits, lane in zip(self._both(), self._lanes, strict=True)],
                    covers=covers,
                    bitmaps=self._bitmaps,
                    item=column(name, "c"),
                )
            query = sql(
                """WITH covers AS MATERIALIZED (SELECT * FROM $covers WHERE $has_rows <> 0)
                   SELECT s.id, b.class, CAST(sum($bits * b.weight) AS BIGINT) AS count
                   FROM covers AS c JOIN $sets AS s ON s.prefix = c.prefix
                   JOIN $bitmaps AS b ON b.cell = c.block + s.item GROUP BY s.id, b.class""",
                covers=covers,
                has_rows=_fold("$left | $right", [column(lane) for lane in self._lanes]),
                bits=_fold(
                    "$left + $right", [sql("CAST(bit_count($x) AS INTEGER)", x=x) for x in self._both()]
                ),
                sets=last,
                bitmaps=self._bitmaps,
            )
            self._fill(counts, f"counting {len(sets):,} sets of {length}", query)

    def _both(self) -> list[Tree]:
        return [
            sql("$left & $right", left=column(lane, "c"), right=column(lane, "b")) for lane in self._lanes
        ]

    def _fill(self, counts: Ints, step: str, query: Tree) -> None:
        found = self.engine.table(step, query)
        counts[to_numpy(found["id"]), to_numpy(found["class"])] = to_numpy(found["count"])

    @cached_property
    def _lines(self) -> Tree:
        query = sql("SELECT id, unnest(items) AS item, weight, class FROM $rows", rows=self._rows)
        return self.engine.store("indexing the lines", "lines", query)[0]

    @cached_property
    def _bitmaps(self) -> Tree:
        """A block holds rows of one class and one power of two. A row is in each power of its weight.

        `cell` is the block and the item as one number. Joining on it fixes the order of the joins: the
        planner would else pair each candidate with all the blocks of its last item.
        """
        lanes = [
            named(
                sql(
                    """bit_or(CASE WHEN (p.place >> 6) % $lanes = $lane
                              THEN CAST(1 AS UBIGINT) << CAST(p.place & 63 AS UBIGINT) ELSE 0 END)""",
                    lanes=len(self._lanes),
                    lane=lane,
                ),
                name,
            )
            for lane, name in enumerate(self._lanes)
        ]
        query = sql(
            """WITH places AS (
                   SELECT id, class, plane, row_number() OVER (PARTITION BY class, plane) - 1 AS place
                   FROM $rows, range($planes) AS planes(plane) WHERE ((weight >> plane) & 1) = 1)
               SELECT l.item,
                      (((p.place // $block_rows) * $planes + p.plane) * $classes + p.class) * $items AS block,
                      block + l.item AS cell, min(p.class) AS class, CAST(1 AS BIGINT) << min(p.plane) AS weight, $lanes
               FROM $lines AS l JOIN places AS p ON p.id = l.id GROUP BY 1, 2""",
            rows=self._rows,
            planes=self._planes,
            block_rows=64 * len(self._lanes),
            classes=self.dataset.classes,
            lanes=lanes,
            items=len(self.order),
            lines=self._lines,
        )
        return self.engine.store("building the bitmaps", "bitmaps", query)[0]

    def _spend(self, seconds: float) -> None:
        self._budget -= seconds
        if self._budget < 0:
            raise OverBudget


def _lines_and_baskets(engine: Engine, coded: CodedLines | CodedRows) -> tuple[Tree, Tree]:
    """Queries for each line's `basket`, `code`, `weight` and `class`, and for each basket's last two."""
    if isinstance(coded, CodedRows):
        query = sql(
            """SELECT row_number() OVER () AS basket, codes, class, CAST(sum(weight) AS BIGINT) AS weight
               FROM $rows GROUP BY codes, class""",
            rows=coded.rows,
        )
        rows, _ = engine.store("coding the rows", "coded", query)
        return sql("SELECT basket, unnest(codes) AS code, weight, class FROM $rows", rows=rows), rows
    if coded.baskets:
        template = "SELECT l.*, b.weight, b.class FROM $lines AS l JOIN $baskets AS b ON b.basket = l.basket"
        return sql(template, lines=coded.lines, baskets=coded.baskets), coded.baskets
    return (
        sql("SELECT *, 1 AS weight, 0 AS class FROM $lines", lines=coded.lines),
        sql("SELECT 1 AS weight, 0 AS class FROM $lines GROUP BY basket", lines=coded.lines),
    )


def _table(columns: dict[str, Ints]) -> pa.Table:
    return pa.Table.from_arrays([to_arrow(each.astype(np.int32)) for each in columns.values()], list(columns))


def _fold(template: str, operands: list[Tree]) -> Tree:
    folded = operands[0]
    for operand in operands[1:]:
        folded = sql(template, left=folded, right=operand)
    return folded
