"""A scratch table of bitmaps, and the queries that count conjunctions on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sqlmine.engines.engine import Engine
from sqlmine.engines.trees import Tree, column, fold, named, sql
from sqlmine.support.arrays import Floats, Ints, int_table, run_starts, to_numpy

# A row of the table holds this many words of one item, where the data is dense enough.
DENSE_LANES = 8
SETS_PER_QUERY = 1 << 18
# The item that every transaction has.
EVERY_ROW = -1


@dataclass(frozen=True)
class Layout:
    """The sizes of an index."""

    items: int
    rows: int
    planes: int
    """The number of bits in the heaviest weight."""
    classes: int
    is_dense: bool


class SqlBitmaps:
    """A row of the table is some words of one item in one block of transactions.

    A block holds transactions of one class and one power of two. A transaction is in each power that
    its weight has. `cell` is the block and the item as one number. Joining on it fixes the order of the
    joins: the planner would else pair each candidate with all the blocks of its last item.
    """

    def __init__(self, engine: Engine, rows: Tree, lines: Tree, layout: Layout) -> None:
        self._engine, self._classes, self._n_items = engine, layout.classes, layout.items
        self.lanes = DENSE_LANES if layout.is_dense else 1
        self.blocks = layout.rows // (64 * self.lanes) + layout.planes * layout.classes
        self._names = [f"bits{lane}" for lane in range(self.lanes)]
        query = sql(
            """SELECT id, class, value, CAST(1 AS BIGINT) << plane AS weight, (place >> 6) % $lanes AS lane,
                      CAST(1 AS UBIGINT) << CAST(place & 63 AS UBIGINT) AS mask,
                      (((place // (64 * $lanes)) * $planes + plane) * $classes + class) * 4294967296 AS block
               FROM (SELECT id, class, value, plane, row_number() OVER (PARTITION BY class, plane) - 1 AS place
                     FROM $rows AS r CROSS JOIN (SELECT unnest([$each_plane]) AS plane) AS planes
                     WHERE ((weight >> plane) & 1) = 1)""",
            rows=rows,
            lanes=self.lanes,
            planes=layout.planes,
            each_plane=list(range(layout.planes)),
            classes=layout.classes,
        )
        self._places = engine.store("giving each transaction its bits", "places", query)
        query = sql(
            """SELECT l.item, p.block, p.block + l.item AS cell, min(p.class) AS class, min(p.weight) AS weight, $lanes
               FROM (SELECT id, item FROM $lines UNION ALL SELECT id, $every AS item FROM $rows) AS l
               JOIN $places AS p ON p.id = l.id GROUP BY l.item, p.block""",
            lanes=[
                named(sql("bit_or(CASE WHEN p.lane = $lane THEN p.mask ELSE 0 END)", lane=lane), name)
                for lane, name in enumerate(self._names)
            ],
            lines=lines,
            every=EVERY_ROW,
            rows=rows,
            places=self._places,
        )
        self._table = engine.store("building the bitmaps", "bitmaps", query)

    def count(self, sets: Ints) -> Ints:
        """The count of each set in each class."""
        counts = np.zeros((len(sets), self._classes), np.int64)
        bits = [sql("CAST(bit_count($word) AS INTEGER)", word=column(name)) for name in self._names]
        template = (
            "SELECT id, class, CAST(sum($bits * weight) AS BIGINT) AS count FROM $covers GROUP BY id, class"
        )
        for place, found in self._ask(
            sets, lambda covers: sql(template, bits=fold("$a + $b", bits), covers=covers)
        ):
            counts[place] = to_numpy(found["count"])
        return counts

    def sums(self, sets: Ints) -> Floats:
        """The sums of each set's values, and of their squares, in each class."""
        sums = np.zeros((len(sets), 2, self._classes))

        def query(covers: Tree) -> Tree:
            return sql(
                """WITH words AS MATERIALIZED (
                       SELECT id, block + lane AS cell, word
                       FROM (SELECT id, block, unnest([$lanes]) AS lane, unnest([$words]) AS word FROM $covers) WHERE word <> 0)
                   SELECT w.id, p.class, fsum(CASE WHEN (w.word & p.mask) <> 0 THEN p.value * p.weight ELSE 0 END) AS total,
                          fsum(CASE WHEN (w.word & p.mask) <> 0 THEN p.value * p.value * p.weight ELSE 0 END) AS squares
                   FROM words AS w JOIN $places AS p ON w.cell = p.block + p.lane GROUP BY w.id, p.class""",
                lanes=list(range(self.lanes)),
                words=[column(name) for name in self._names],
                covers=covers,
                places=self._places,
            )

        for (rows, classes), found in self._ask(sets, query):
            sums[rows, 0, classes], sums[rows, 1, classes] = (
                to_numpy(found["total"]),
                to_numpy(found["squares"]),
            )
        return sums

    def define(self, owners: Ints, terms: Ints) -> Ints:
        """Add a bitmap for each owner: the OR of its terms, each the AND of some items or their absence."""
        first, self._n_items = self._n_items, self._n_items + int(owners[-1]) + 1
        names = [f"item{position}" for position in range(terms.shape[1])]
        with self._engine.sharing(
            "terms", int_table({"owner": owners + first} | dict(zip(names, terms.T, strict=True)))
        ) as shared:
            covers = sql(
                "SELECT t.*, b.block, b.class, b.weight, $lanes FROM $terms AS t CROSS JOIN $table AS b WHERE b.item = $every",
                lanes=[column(name, "b") for name in self._names],
                terms=shared,
                table=self._table,
                every=EVERY_ROW,
            )
            for name in names:
                template = "$own & CASE WHEN $item < 0 THEN ~coalesce($other, 0) ELSE coalesce($other, 0) END"
                covers = sql(
                    """SELECT c.owner, $items, c.block, c.class, c.weight, $lanes FROM $covers AS c
                       LEFT JOIN $table AS b ON b.cell = c.block + greatest($item, -1 - $item)""",
                    items=[column(each, "c") for each in names],
                    lanes=self._combined(template, item=column(name, "c")),
                    covers=covers,
                    table=self._table,
                    item=column(name, "c"),
                )
            query = sql(
                "SELECT owner, block, block + owner, min(class), min(weight), $lanes FROM $covers GROUP BY owner, block",
                lanes=[sql("bit_or($word)", word=column(name)) for name in self._names],
                covers=covers,
            )
            self._engine.append("combining bitmaps", self._table, query)
        return np.arange(first, self._n_items)

    def _ask(
        self, sets: Ints, question: Callable[[Tree], Tree]
    ) -> Iterator[tuple[tuple[Ints, Ints], pa.Table]]:
        """Run a query on the covers of each batch of sets. Yields the set and class of each row, and the rows."""
        step = f"counting {len(sets):,} sets of {sets.shape[1]}"
        if sets.shape[1] == 1:
            sets = np.column_stack([np.full(len(sets), EVERY_ROW), sets])
        names = [f"item{position}" for position in range(sets.shape[1] - 1)]
        for start in range(0, len(sets), SETS_PER_QUERY):
            batch = sets[start : start + SETS_PER_QUERY]
            is_new = run_starts(batch[:, :-1])
            prefixes = {"prefix": np.arange(is_new.sum())} | dict(
                zip(names, batch[is_new, :-1].T, strict=True)
            )
            lasts = {"id": np.arange(len(batch)), "prefix": np.cumsum(is_new) - 1, "item": batch[:, -1]}
            with (
                self._engine.sharing("prefixes", int_table(prefixes)) as shared_prefixes,
                self._engine.sharing("sets", int_table(lasts)) as shared_lasts,
            ):
                found = self._engine.table(step, question(self._covers(shared_prefixes, names, shared_lasts)))
            yield (to_numpy(found["id"]) + start, to_numpy(found["class"])), found

    def _covers(self, prefixes: Tree, names: list[str], lasts: Tree) -> Tree:
        """A query for the words of each set. The cover of a shared prefix is worked out once."""
        covers = sql(
            "SELECT p.*, b.block, $lanes FROM $prefixes AS p JOIN $table AS b ON b.item = p.item0",
            lanes=[column(name, "b") for name in self._names],
            prefixes=prefixes,
            table=self._table,
        )
        for name in names[1:]:
            covers = sql(
                "SELECT c.prefix, $items, c.block, $lanes FROM $covers AS c JOIN $table AS b ON b.cell = c.block + $item",
                items=[column(each, "c") for each in names],
                lanes=self._combined("$own & $other"),
                covers=covers,
                table=self._table,
                item=column(name, "c"),
            )
        return sql(
            """WITH prefixes AS MATERIALIZED (SELECT * FROM $covers WHERE $any_bits <> 0)
               SELECT s.id, b.block, b.class, b.weight, $lanes FROM prefixes AS c
               JOIN $lasts AS s ON s.prefix = c.prefix JOIN $table AS b ON b.cell = c.block + s.item""",
            covers=covers,
            any_bits=fold("$a | $b", [column(name) for name in self._names]),
            lanes=self._combined("$own & $other"),
            lasts=lasts,
            table=self._table,
        )

    def _combined(self, template: str, **parts: Tree) -> list[Tree]:
        """Each word of a cover `c`, combined with that of a bitmap `b`."""
        return [
            named(sql(template, own=column(name, "c"), other=column(name, "b"), **parts), name)
            for name in self._names
        ]
