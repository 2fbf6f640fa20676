"""Regions in scratch tables, on which the engine's own GROUP BY and window functions answer."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from sqlmine.counting.index import Budget
from sqlmine.counting.regions import (
    Cells,
    Covers,
    Criterion,
    Cuts,
    Mover,
    Regions,
    RowIndex,
    SideRule,
    Tests,
)
from sqlmine.counting.sql_bitmaps import Layout, SqlBitmaps
from sqlmine.counting.sql_counter import lines_and_baskets
from sqlmine.counting.sql_cuts import WINDOWS, best_cuts
from sqlmine.data.dataset import CodedRows, Dataset
from sqlmine.engines.engine import Engine
from sqlmine.engines.trees import Tree, column, named, sql
from sqlmine.support.arrays import Flags, Floats, Ints, number_table, to_numpy

# Rough costs in seconds, used only to choose between the spellings.
_PER_QUERY, _PER_CELL, _LEARNING_PER_CELL = 4e-3, 1e-7, 5e-4


class SqlRows(RowIndex):
    """A table of the rows, and one of their cells: each known value or present item as `id`, `variable` and `x`."""

    name = "sql"

    def __init__(self, engine: Engine, dataset: Dataset, budget: Budget) -> None:
        super().__init__(engine, dataset)
        self._budget, self._unused = budget, list[Tree]()
        budget.check(dataset.size * _LEARNING_PER_CELL)
        rows, cells = self._basket_cells() if self.variables.are_items else self._table_cells()
        query = sql(
            """SELECT id, weight, class // $classes AS part, class % $classes AS class, CAST(value AS DOUBLE) AS value
               FROM $rows WHERE weight > 0""",
            classes=self.classes,
            rows=rows,
        )
        self.rows = engine.store("indexing the rows", "rows", query)
        self._n_rows = engine.size(self.rows)
        self.cells = engine.store("indexing the values", "cells", cells)
        query = sql(
            "SELECT part, class, sum(weight), max(weight) FROM $rows GROUP BY part, class", rows=self.rows
        )
        self.totals, self._heaviest = np.zeros(dataset.classes, np.int64), 1
        for part, label, total, heaviest in engine.rows("counting the transactions", query):
            self.totals[part * self.classes + label], self._heaviest = total, max(self._heaviest, heaviest)

    def start(self, has_part: Flags) -> Regions:
        region, part = np.nonzero(has_part)
        with self.engine.sharing("parts", number_table({"region": region, "part": part})) as parts:
            query = sql(
                """SELECT p.region, r.id, CAST(r.weight AS DOUBLE) AS weight, r.class, r.value
                   FROM $rows AS r JOIN $parts AS p ON p.part = r.part""",
                rows=self.rows,
                parts=parts,
            )
            return self.regions(len(has_part), self.store("starting the regions", query))

    def covers(self, tests: Tests) -> Covers:
        self._budget.check(len(tests.rows) * self._n_rows * _PER_CELL)
        with self.testing(tests, np.zeros(len(tests.rows), np.int64)) as outcomes:
            everyone = sql("SELECT 0 AS region, * FROM $rows", rows=self.rows)
            lines = sql(
                "SELECT id, test AS item FROM $outcomes WHERE branch = 0", outcomes=outcomes(everyone)
            )
            layout = Layout(
                len(tests.rows), self._n_rows, self._heaviest.bit_length(), self.classes, self._n_rows > 256
            )
            bitmaps = SqlBitmaps(self.engine, self.rows, lines, layout)

        def count(sets: Ints) -> Ints:
            size, length = sets.shape
            self._budget.check(_PER_QUERY + sets.size * length * bitmaps.blocks * _PER_CELL)
            others = np.nonzero(~np.eye(length, dtype=bool))[1]
            wider = sets[:, others].reshape(sets.size, length - 1)
            counts = bitmaps.count(wider) if length > 1 else np.tile(self.totals, (size, 1))
            return np.concatenate([counts.reshape(size, length, -1), bitmaps.count(sets)[:, None]], axis=1)

        return count

    def regions(self, size: int, pieces: "Scratch") -> Regions:
        query = sql(
            "SELECT region, $sums FROM $pieces GROUP BY region", sums=self.sums(), pieces=pieces.table
        )
        found, tallies = self.fetch("counting the regions", query), np.zeros((size, self.width))
        tallies[to_numpy(found["region"])] = self.tallies_in(found)
        return SqlRegions(self, tallies, lambda: pieces)

    def store(self, step: str, query: Tree) -> "Scratch":
        """Keep some rows for as long as something refers to them."""
        self._budget.check(_PER_QUERY + self._n_rows * _PER_CELL)
        while self._unused:
            self.engine.drop(self._unused.pop())
        scratch = Scratch(self.engine.store(step, "pieces", query))
        weakref.finalize(scratch, self._unused.append, scratch.table)
        return scratch

    def fetch(self, step: str, query: Tree, cells: int = 0) -> pa.Table:
        self._budget.check(_PER_QUERY + cells * _PER_CELL)
        return self.engine.table(step, query)

    def sums(self) -> list[Tree]:
        """The aggregates that make a tally, as `t0`, `t1` and so on."""
        if self.dataset.has_values:
            terms = [sql("weight * value"), sql("weight * value * value")]
        else:
            terms = [
                sql("CASE WHEN class = $label THEN weight ELSE 0 END", label=each)
                for each in range(self.classes)
            ]
        return [
            named(sql("sum($term)", term=term), f"t{at}")
            for at, term in enumerate([column("weight"), *terms])
        ]

    def tallies_in(self, found: pa.Table, prefix: str = "t") -> Floats:
        return np.column_stack([to_numpy(found[f"{prefix}{at}"]) for at in range(self.width)])

    @contextmanager
    def testing(self, tests: Tests, asked: Ints) -> Iterator[Callable[[Tree], Tree]]:
        """Gives a function from pieces to a query that adds each `test` of their region, and its `branch` or -1."""
        fields = {name: tests.rows[name] for name in ("variable", "low", "high", "takes_missing", "by_value")}
        excluding, excluded = tests.exclusions()
        with (
            self.engine.sharing(
                "tests", number_table({"test": np.arange(len(asked)), "region": asked} | fields)
            ) as shared,
            self.engine.sharing(
                "excluded", number_table({"test": excluding, "x": excluded.astype(float)})
            ) as listed,
        ):
            template = """
                SELECT v.test, v.id, v.weight, v.class, v.value,
                       CASE WHEN v.x IS NULL THEN CASE WHEN v.takes_missing THEN 0 ELSE -1 END
                            WHEN v.by_value THEN CAST(v.x AS INTEGER)
                            WHEN v.x >= v.low AND v.x <= v.high AND e.test IS NULL THEN 0 ELSE 1 END AS branch
                FROM (SELECT t.test, t.low, t.high, t.takes_missing, t.by_value, p.id, p.weight, p.class, p.value,
                             coalesce(c.x, $absent) AS x
                      FROM $pieces AS p JOIN $tests AS t ON t.region = p.region
                      LEFT JOIN $cells AS c ON c.id = p.id AND c.variable = t.variable) AS v
                LEFT JOIN $listed AS e ON e.test = v.test AND e.x = v.x"""
            absent = 0 if self.variables.are_items else None
            yield lambda pieces: sql(
                template, absent=absent, pieces=pieces, tests=shared, cells=self.cells, listed=listed
            )

    def _basket_cells(self) -> tuple[Tree, Tree]:
        lines, _ = lines_and_baskets(self.engine, self.dataset.coded)
        rows = "SELECT basket AS id, min(weight) AS weight, min(class) AS class, min(value) AS value FROM $lines GROUP BY basket"
        cells = "SELECT DISTINCT basket AS id, code AS variable, CAST(1 AS DOUBLE) AS x FROM $lines WHERE code >= 0"
        return sql(rows, lines=lines), sql(cells, lines=lines)

    def _table_cells(self) -> tuple[Tree, Tree]:
        coded = self.dataset.coded
        assert isinstance(coded, CodedRows)
        query = sql("SELECT row_number() OVER () AS id, * FROM $rows", rows=coded.rows)
        rows = self.engine.store("coding the rows", "coded", query)
        values = [
            sql("CAST($place AS DOUBLE) - $first", place=column(each.name), first=min(size, 1))
            for each, size in zip(coded.columns, self.variables.sizes.tolist(), strict=True)
        ]
        cells = sql(
            """SELECT * FROM (SELECT id, unnest(CAST([$numbers] AS INTEGER[])) AS variable,
                                     unnest(CAST([$values] AS DOUBLE[])) AS x FROM $rows) WHERE x IS NOT NULL""",
            numbers=list(range(len(values))),
            values=values,
            rows=rows,
        )
        return rows, cells


class Scratch:
    """A scratch table that is dropped once this object is gone."""

    def __init__(self, table: Tree) -> None:
        self.table = table


class SqlRegions(Regions):
    """A table of pieces: `region`, `id`, `weight`, `class` and `value`."""

    index: SqlRows
    _listed: Scratch

    @property
    def pieces(self) -> Tree:
        return self._listed.table

    def without(self, others: Regions) -> Regions:
        assert isinstance(others, SqlRegions)
        query = sql(
            "SELECT * FROM $pieces AS p WHERE NOT EXISTS (SELECT 1 FROM $others AS o WHERE o.id = p.id)",
            pieces=self.pieces,
            others=others.pieces,
        )
        return self.index.regions(len(self), self.index.store("removing the covered rows", query))

    def overlaps(self) -> tuple[Ints, Ints, Floats]:
        query = sql(
            """SELECT members, $sums FROM (
                   SELECT list_sort(list(region)) AS members, min(weight) AS weight, min(class) AS class
                   FROM $pieces GROUP BY id) GROUP BY members""",
            sums=self.index.sums(),
            pieces=self.pieces,
        )
        found = self.index.fetch("grouping the rows by the rules that cover them", query)
        members = found["members"].combine_chunks()
        offsets = to_numpy(members.offsets) if len(members) else np.zeros(1, np.int64)
        return offsets, to_numpy(members.values), self.index.tallies_in(found)

    def _histogram(self, asked: Ints) -> Cells:
        index = self.index
        categories = number_table({"variable": np.flatnonzero(index.variables.sizes)})
        with (
            index.engine.sharing(
                "asked", number_table({"asked": np.arange(len(asked)), "region": asked})
            ) as shared,
            index.engine.sharing("categories", categories) as wanted,
        ):
            query = sql(
                """SELECT a.asked, CAST(c.variable AS BIGINT) AS variable, CAST(c.x AS BIGINT) AS x, $sums
                   FROM $pieces AS p JOIN $asked AS a ON a.region = p.region JOIN $cells AS c ON c.id = p.id
                   JOIN $wanted AS w ON w.variable = c.variable GROUP BY a.asked, c.variable, c.x ORDER BY 1, 2, 3""",
                sums=index.sums(),
                pieces=self.pieces,
                asked=shared,
                cells=index.cells,
                wanted=wanted,
            )
            found = index.fetch("counting the values in each region", query, index.dataset.size)
        return Cells(
            to_numpy(found["asked"]),
            to_numpy(found["variable"]),
            to_numpy(found["x"]),
            index.tallies_in(found),
        )

    def _cuts(
        self, asked: Ints, variables: Ints, criterion: Criterion, amounts: Floats, sides: SideRule
    ) -> Cuts:
        index = self.index
        columns = {"asked": np.arange(len(asked)), "region": asked, "variable": variables, "amount": amounts}
        with index.engine.sharing("asked", number_table(columns)) as shared:
            cells = sql(
                """SELECT a.asked, a.amount, c.x, $sums FROM $pieces AS p JOIN $asked AS a ON a.region = p.region
                   JOIN $cells AS c ON c.id = p.id AND c.variable = a.variable GROUP BY a.asked, a.amount, c.x""",
                sums=index.sums(),
                pieces=self.pieces,
                asked=shared,
                cells=index.cells,
            )
            query = best_cuts(cells, index.width, index.dataset.has_values, criterion, sides)
            found = index.fetch("choosing the cuts", query, 2 * index.dataset.size)
        answers = [to_numpy(found[name]) for name in ("tried", "x", "above")]
        answers += [index.tallies_in(found, prefix) for prefix in WINDOWS]
        cuts = Cuts(*(np.zeros((len(asked), *each.shape[1:]), each.dtype) for each in answers))
        for whole, answer in zip(cuts, answers, strict=True):
            whole[to_numpy(found["asked"])] = answer
        return cuts

    def _branches(self, asked: Ints, tests: Tests) -> tuple[Cells, Mover]:
        index = self.index
        with index.testing(tests, asked) as outcomes:
            branched = index.store("applying the tests", outcomes(self.pieces))
        query = sql(
            "SELECT test, CAST(branch AS BIGINT) AS branch, $sums FROM $branched GROUP BY test, branch ORDER BY 1, 2",
            sums=index.sums(),
            branched=branched.table,
        )
        found = index.fetch("counting the branches", query)
        test, branch = to_numpy(found["test"]), to_numpy(found["branch"])

        def pieces(shares: Floats) -> Scratch:
            known, spread = np.flatnonzero(branch >= 0), np.flatnonzero(shares)
            moves = {
                "region": np.concatenate([np.arange(len(known)), spread]),
                "test": np.concatenate([test[known], test[known[spread]]]),
                "branch": np.concatenate([branch[known], np.full(len(spread), -1)]),
                "share": np.concatenate([np.ones(len(known)), shares[spread]]),
            }
            with index.engine.sharing("moves", number_table(moves)) as shared:
                query = sql(
                    """SELECT m.region, b.id, b.weight * m.share AS weight, b.class, b.value
                       FROM $branched AS b JOIN $moves AS m ON m.test = b.test AND m.branch = b.branch""",
                    branched=branched.table,
                    moves=shared,
                )
                return index.store("dividing the regions", query)

        cells = Cells(test, test[:0], branch, index.tallies_in(found))
        return cells, lambda shares, tallies: SqlRegions(index, tallies, lambda: pieces(shares))

    def _select(self, asked: Ints, offsets: Ints, tests: Tests) -> Regions:
        index, lengths, current = self.index, np.diff(offsets), self._listed
        # A conjunction that has run out of tests gets one that every row passes.
        passing = Tests.on(np.zeros(1, np.int64)).rows
        passing["takes_missing"] = True
        rows = np.concatenate([tests.rows, passing])
        for position in range(int(lengths.max(initial=1))):
            chosen = np.where(position < lengths, offsets[:-1] + position, -1)
            with index.testing(Tests(rows[chosen], tests.excluded), asked) as outcomes:
                query = sql(
                    "SELECT test AS region, id, weight, class, value FROM $outcomes WHERE branch = 0",
                    outcomes=outcomes(current.table),
                )
                current, asked = index.store("selecting rows", query), np.arange(len(asked))
        return index.regions(len(asked), current)
