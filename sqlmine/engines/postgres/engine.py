"""Runs one call's queries on a PostgreSQL connection."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cached_property
from typing import Any

import duckdb
import psycopg
import pyarrow as pa
from psycopg.rows import tuple_row
from sqlglot import exp

from sqlmine.engines.duck.engine import open_engine
from sqlmine.engines.engine import Column, Engine, scratch_name
from sqlmine.engines.postgres.dialect import POSTGRES
from sqlmine.engines.postgres.values import TYPES, arrow_table, inlined, plain
from sqlmine.engines.trees import Tree, cast, column, named, sql
from sqlmine.support.errors import Error
from sqlmine.support.progress import Progress

Connection = psycopg.Connection[Any]

BATCH_ROWS = 1 << 16


class PostgresEngine(Engine):
    """Everything that it makes is undone when its transaction or savepoint is rolled back."""

    dialect = POSTGRES
    usual_counting = "sql"
    threads = os.cpu_count() or 1

    def __init__(self, con: Connection, has_snapshot: bool, progress: Progress, cleanup: ExitStack) -> None:
        super().__init__(progress, cleanup)
        self.con, self._has_snapshot = con, has_snapshot
        self._cursor = cleanup.enter_context(psycopg.Cursor(con, row_factory=tuple_row))
        self._made: dict[str, tuple[str, int]] = {}
        self._spare: dict[str, list[Tree]] = {}

    def execute(self, text: str) -> psycopg.Cursor[tuple[Any, ...]]:
        """Run one statement, unlogged. With binary results, PostgreSQL refuses a text that holds more."""
        return self._cursor.execute(text.encode(self.con.info.encoding), prepare=False, binary=True)

    def describe(self, query: Tree) -> list[Column]:
        try:
            with self.con.transaction():
                return self._columns(
                    self.execute(self.dialect.text(sql("SELECT * FROM $query LIMIT 0", query=query.copy())))
                )
        except psycopg.DatabaseError as error:
            raise refusal(error, self.con) from None

    def readable(self, query: Tree) -> Tree:
        """Text sorts by its bytes, as on the other engines, and whatever is like text is text."""
        columns = [
            named(
                exp.Collate(this=cast(column(name), kind), expression=exp.to_identifier("C", quoted=True)),
                name,
            )
            if kind in ("VARCHAR", "VARCHAR[]")
            else column(name)
            for name, kind in self.describe(query)
        ]
        return sql("SELECT $columns FROM $query", columns=columns, query=query)

    def is_stable(self, table: exp.Table) -> bool:
        return self._has_snapshot and self.catalogued(table)[0] in ("r", "p", "m")

    def catalogued(self, table: exp.Table) -> tuple[Any, ...]:
        """A relation's kind, its persistence and its comment."""
        query = sql(
            """SELECT CAST(relkind AS VARCHAR), CAST(relpersistence AS VARCHAR), obj_description(oid, 'pg_class')
               FROM pg_catalog.pg_class WHERE oid = to_regclass($name)""",
            name=self.dialect.text(table.copy()),
        )
        return next(iter(self.rows("looking for the table", query)), (None, None, None))

    def rows(self, step: str, query: Tree) -> list[tuple[Any, ...]]:
        with self.running(step, query) as text:
            self.count_fetched(rows := [tuple(map(plain, row)) for row in self.execute(text)])
        return rows

    def table(self, step: str, query: Tree | str) -> pa.Table:
        with self.running(step, query) as text:
            rows = self.execute(text).fetchall()
            self.count_fetched(table := arrow_table(self._columns(self._cursor), rows))
        return table

    def batches(self, step: str, query: Tree) -> Iterator[pa.RecordBatch]:
        with self.running(step, query) as text:
            self.execute(f"DECLARE {(name := scratch_name('stream'))} NO SCROLL CURSOR FOR {text}")
            while rows := self.execute(f"FETCH {BATCH_ROWS} FROM {name}").fetchall():
                self.progress.show(step)
                self.count_fetched(table := arrow_table(self._columns(self._cursor), rows))
                yield from table.to_batches()
            self.execute(f"CLOSE {name}")

    def store(self, step: str, name: str, query: Tree) -> Tree:
        """A table holds its lock until the transaction ends, so one that a step has given up is used again."""
        spare = self._spare.get(step)
        table = spare.pop() if spare else exp.table_(scratch_name(name), "pg_temp")
        statement = (
            exp.Insert(this=table.copy(), expression=query)
            if table.name in self._made
            else _create(table, query)
        )
        with self.running(step, statement) as text:
            self._made[table.name] = step, self.execute(text).rowcount
            self.execute(f"ANALYZE pg_temp.{table.name}")
        return table

    def size(self, table: Tree) -> int:
        return self._made[table.name][1]

    def append(self, step: str, table: Tree, query: Tree) -> None:
        with self.running(step, exp.Insert(this=table.copy(), expression=query)) as text:
            self.execute(text)

    def drop(self, table: Tree) -> None:
        self.execute(f"TRUNCATE pg_temp.{table.name}")
        self._spare.setdefault(self._made[table.name][0], []).append(table)

    def sharing(self, name: str, data: pa.Table) -> nullcontext[Tree]:
        return nullcontext(inlined(data, {}))

    @cached_property
    def keywords(self) -> Collection[str]:
        return {word for (word,) in self.execute("SELECT word FROM pg_get_keywords() WHERE catcode <> 'U'")}

    @cached_property
    def memory(self) -> int:
        with duckdb.connect() as local, open_engine(local) as engine:
            return engine.memory

    def _columns(self, cursor: psycopg.Cursor[Any]) -> list[Column]:
        described = [(each.name, each.type_code) for each in cursor.description or []]
        if unknown := sorted({oid for _, oid in described} - self._types.keys()):
            query = f"""SELECT t.oid, coalesce(b.typname, e.typname), e.typcategory::text, t.typcategory = 'A' FROM pg_type AS t
                        JOIN pg_type AS e ON e.oid = CASE WHEN t.typcategory = 'A' THEN t.typelem ELSE t.oid END
                        LEFT JOIN pg_type AS b ON b.oid = e.typbasetype WHERE t.oid = ANY(ARRAY{unknown})"""
            for oid, name, category, is_list in self.execute(query).fetchall():
                is_like_text = category in "SEI"
                self._types[oid] = (
                    TYPES[name][0] if name in TYPES else "VARCHAR" if is_like_text else name.upper()
                ) + "[]" * is_list
        return [Column(name, self._types[oid]) for name, oid in described]

    @cached_property
    def _types(self) -> dict[int, str]:
        return {}


def _create(table: Tree, query: Tree) -> Tree:
    return exp.Create(this=table.copy(), kind="TABLE", expression=query)


def refusal(error: psycopg.Error, con: Connection) -> Error:
    """The server's message, without its quote of the query."""
    message = " ".join(filter(None, [error.diag.message_primary or str(error), error.diag.message_hint]))
    if con.closed:
        return Error(f"The connection to PostgreSQL is closed or was lost: {' '.join(message.split())}")
    needs = " A role needs SELECT on the source, and TEMP on the database." * isinstance(
        error, psycopg.errors.InsufficientPrivilege
    )
    return Error(f"PostgreSQL: {re.sub(r'[.]?$', '.', ' '.join(message.split()), count=1)}{needs}")


@contextmanager
def as_refusals(con: Connection) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise refusal(error, con) from None
