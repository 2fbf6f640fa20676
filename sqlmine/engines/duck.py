"""Runs one call's queries on a DuckDB connection, logs them, and cleans up after it."""

import secrets
import threading
import time
import weakref
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
from sqlglot import exp

from sqlmine.engines.dialects import DUCKDB
from sqlmine.engines.trees import Tree, cast, column, literal, named, quoted, sql, text_of
from sqlmine.support.errors import Error
from sqlmine.support.interrupts import on_ctrl_c
from sqlmine.support.progress import Progress

Connection = duckdb.DuckDBPyConnection

BATCH_ROWS = 1 << 17

# A connection runs one statement at a time, so calls that share one take turns.
_turns: weakref.WeakKeyDictionary[Connection, threading.RLock] = weakref.WeakKeyDictionary()
_keywords: set[str] = set()


@dataclass(frozen=True)
class Query:
    """A query that ran: what it was for, its text and its time."""

    step: str
    sql: str
    seconds: float


class Column(NamedTuple):
    """A column's name, and its type as the engine spells it."""

    name: str
    type: str


class Engine:
    """The one place where queries run. Get one from `open_engine`."""

    dialect = DUCKDB

    def __init__(self, con: Connection, progress: Progress, cleanup: ExitStack) -> None:
        self.con = con
        self.progress = progress
        self.queries: list[Query] = []
        self._cleanup = cleanup
        self._tables: dict[str, Tree] = {}
        self._is_running = False
        transaction = "SELECT txid_current()"
        first, self.threads = con.execute(transaction + ", current_setting('threads')").fetchall()[0]
        self.in_user_transaction = con.execute(transaction).fetchall()[0][0] == first

    def describe(self, query: Tree) -> list[Column]:
        """The columns of a query. It is only bound, so a failure leaves a transaction usable."""
        return columns_of(self.con.sql(text_of(query)))

    def rows(self, step: str, query: Tree) -> list[tuple[Any, ...]]:
        """Run a query that has a small result."""
        with self._running(step, query) as text:
            return self.con.execute(text).fetchall()

    def table(self, step: str, query: Tree) -> pa.Table:
        """Run a query, and return its rows as Arrow."""
        with self._running(step, query) as text:
            return read_all(self.con.sql(text))

    def batches(self, step: str, query: Tree) -> Iterator[pa.RecordBatch]:
        """Run a query, and stream its rows. No other query may run until the stream ends."""
        with self._running(step, query) as text, _streaming(self.con.sql(text)) as reader:
            self._cleanup.callback(reader.close)
            for batch in reader:
                self.progress.show(step)
                yield batch

    def store(self, step: str, name: str, query: Tree) -> tuple[Tree, int]:
        """Keep a query's rows in a scratch table. Returns the table and its number of rows."""
        table = self._scratch(name)
        if not self._tables:
            self._cleanup.callback(self._drop_all)
        self._tables[table.name] = table
        temporary = exp.Properties(expressions=[exp.TemporaryProperty()])
        create = exp.Create(this=table.copy(), kind="TABLE", expression=query, properties=temporary)
        with self._running(step, create) as text:
            return table, self.con.execute(text).fetchall()[0][0]

    def drop(self, table: Tree) -> None:
        """Drop a scratch table before the call ends."""
        self._quietly(f"DROP TABLE IF EXISTS {text_of(table)}")
        del self._tables[table.name]

    def append(self, step: str, table: Tree, query: Tree) -> None:
        """Add a query's rows to a scratch table."""
        with self._running(step, exp.Insert(this=table.copy(), expression=query)) as text:
            self.con.execute(text).fetchall()

    def share(self, name: str, data: object) -> Tree:
        """Let queries read a Python table or a relation, until the call ends."""
        table = self._scratch(name)
        self._cleanup.callback(self._unregister, table.name)
        self.con.register(table.name, data)
        return table

    @contextmanager
    def sharing(self, name: str, data: object) -> Iterator[Tree]:
        """Let queries read a Python table, until the block ends."""
        table = self._scratch(name)
        try:
            self.con.register(table.name, data)
            yield table
        finally:
            self._unregister(table.name)

    def kind_of_table(self, table: exp.Table) -> str | None:
        """What a name stands for: a stored "table", some "other" thing, or nothing."""
        found = self._catalogued(table)
        return None if found is None else "table" if found[0] else "other"

    def check_writable(self, table: exp.Table) -> None:
        """A CREATE that fails would abort the user's transaction."""
        query = sql(
            """SELECT readonly FROM duckdb_schemas() JOIN duckdb_databases() USING (database_name)
               WHERE $is_named AND ($schema <> '' OR database_name = current_database())""",
            is_named=_is_in_schema_of(table),
            schema=table.db,
        )
        found = self.rows("looking for the schema", query)
        if not found or found[0][0]:
            raise Error(
                f"Cannot create {text_of(table)}: "
                + ("the database is read-only." if found else "there is no such schema.")
            )

    def comment_on(self, table: exp.Table) -> str | None:
        found = self._catalogued(table)
        return found[1] if found else None

    def save(
        self, table: exp.Table, rows: pa.Table, types: Mapping[str, str], comment: str, replace: bool
    ) -> None:
        """Make a lasting table, with these types for some columns. It is part of the call's transaction."""
        columns = [
            named(cast(column(name), types[name]), name) if name in types else column(name)
            for name in rows.column_names
        ]
        query = sql("SELECT $columns FROM $rows", columns=columns, rows=self.share("rows", rows))
        create = exp.Create(this=table.copy(), kind="TABLE", expression=query, replace=replace)
        remark = exp.Comment(this=table.copy(), kind="TABLE", expression=literal(comment))
        for statement in (create, remark):
            self.rows("saving the table", statement)

    def _catalogued(self, table: exp.Table) -> tuple[bool, str | None] | None:
        query = sql(
            """SELECT is_table AND NOT temporary, comment FROM (
                   SELECT true AS is_table, temporary, database_name, schema_name, table_name, comment FROM duckdb_tables()
                   UNION ALL SELECT false, temporary, database_name, schema_name, view_name, comment FROM duckdb_views())
               WHERE lower(table_name) = lower($name) AND $is_named ORDER BY temporary DESC LIMIT 1""",
            name=table.name,
            is_named=_is_in_schema_of(table),
        )
        return next(
            ((is_table, comment) for is_table, comment in self.rows("looking for the table", query)), None
        )

    def cancel(self) -> bool:
        """Stop the call. Returns whether it will stop by itself, at the end of the running query.

        Stopping a query aborts its transaction. If that is the user's, it takes a second request.
        """
        waits = self._is_running and self.in_user_transaction and not self.progress.is_cancelled
        if waits:
            self.progress.show(
                "stopping after this query. Another Ctrl-C stops now, and aborts your transaction"
            )
        elif self._is_running:
            self.con.interrupt()
        self.progress.is_cancelled = True
        return waits

    @property
    def keywords(self) -> Collection[str]:
        """The words that need quotes to be a column's name."""
        if not _keywords:
            query = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
            _keywords.update({word for (word,) in self.con.execute(query).fetchall()})
        return _keywords

    @contextmanager
    def _running(self, step: str, query: Tree) -> Iterator[str]:
        self.progress.show(step)
        started = time.perf_counter()
        text = text_of(query, is_last_use=True)
        self._is_running = True
        try:
            yield text
        finally:
            self._is_running = False
        self.progress.show(step)
        self.queries.append(Query(step, text, time.perf_counter() - started))

    def _scratch(self, name: str) -> exp.Table:
        return exp.table_(f"sqlmine_{name}_{secrets.token_hex(6)}", "main", "temp")

    def _drop_all(self) -> None:
        for table in list(self._tables.values()):
            self.drop(table)

    # After an engine error the transaction is aborted, and its rollback drops what it made.
    def _quietly(self, statement: str) -> None:
        with suppress(duckdb.Error):
            self.con.execute(statement)

    def _unregister(self, name: str) -> None:
        with suppress(duckdb.Error):
            self.con.unregister(name)


@contextmanager
def open_engine(con: Connection, *, reads_file: bool = False) -> Iterator[Engine]:
    """An engine for one call. All its queries see one snapshot, and its failures are `Error`s.

    A bad line in a file would abort the user's transaction. A file is no part of that transaction,
    so with `reads_file` the work moves to a cursor.
    """
    with (
        _turns.setdefault(con, threading.RLock()),
        as_refusals(con),
        Progress() as progress,
        ExitStack() as cleanup,
    ):
        engine = Engine(con, progress, cleanup)
        if engine.in_user_transaction and reads_file:
            engine = Engine(cleanup.enter_context(con.cursor()), progress, cleanup)
            prepare_cursor(engine.con, con.execute("SELECT current_setting('TimeZone')").fetchall()[0][0])
        if not engine.in_user_transaction:
            cleanup.push(partial(_end_transaction, engine.con))
            engine.con.begin()
        with on_ctrl_c(engine.cancel):
            yield engine


@contextmanager
def as_refusals(con: Connection | None = None) -> Iterator[None]:
    """Raise DuckDB's errors as `Error`, saying so if one has aborted the user's transaction on `con`."""
    try:
        yield
    except duckdb.Error as error:
        if "executing the UDF: KeyboardInterrupt" in str(error):
            raise KeyboardInterrupt(_abort_notice(con)) from None
        raise Error(f"{brief(error)} {_abort_notice(con)}".strip()) from error
    except RuntimeError as error:
        # This is how DuckDB reports Ctrl-C during a query.
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt(_abort_notice(con)) from None
        raise


def prepare_cursor(cursor: Connection, zone: str) -> None:
    """Give a cursor the time zone of the connection that it works for, and no progress bar of its own."""
    cursor.execute(f"SET SESSION TimeZone = {quoted(zone)}; SET SESSION enable_progress_bar = false")


def read_all(relation: duckdb.DuckDBPyRelation) -> pa.Table:
    """A relation's rows. Unlike `to_arrow_table`, a reader stops at Ctrl-C."""
    with _streaming(relation) as reader:
        return pa.Table.from_batches(list(reader), reader.schema)


def first_rows(relation: duckdb.DuckDBPyRelation, most: int) -> tuple[pa.Table, int]:
    """Some of a relation's rows, and how many it has. The others are not kept."""
    kept, size = [], 0
    with _streaming(relation) as reader:
        for batch in reader:
            kept += [batch.slice(0, most - size)] if size < most else []
            size += len(batch)
        return pa.Table.from_batches(kept, reader.schema), size


@contextmanager
def _streaming(relation: duckdb.DuckDBPyRelation) -> Iterator[pa.RecordBatchReader]:
    try:
        with relation.to_arrow_reader(BATCH_ROWS) as reader:
            yield reader
    except (OSError, pa.ArrowException) as error:
        # An engine error in mid-stream arrives as Arrow's.
        raise duckdb.Error(str(error)) from error


def columns_of(relation: duckdb.DuckDBPyRelation) -> list[Column]:
    """The names and types of a relation's columns."""
    return [Column(name, str(kind)) for name, kind in zip(relation.columns, relation.types, strict=True)]


def brief(error: Exception) -> str:
    """An engine's message on one line, without its quote of the query or its list of settings."""
    message = str(error).rpartition("executing the UDF: Error: ")[2]
    for marker in (
        "\nLINE ",
        "\nPossible fixes",
        "\nPossible solution",
        "\nThe search space",
        "\n\n  file =",
    ):
        message = message.partition(marker)[0]
    return " ".join(message.split())


def _is_in_schema_of(table: exp.Table) -> Tree:
    """A test of `database_name` and `schema_name`. A name of two parts may start with either."""
    template = """CASE WHEN $schema = '' THEN in_search_path(database_name, schema_name)
                       WHEN $catalog <> '' THEN lower(database_name) = $catalog AND lower(schema_name) = $schema
                       ELSE lower(schema_name) = $schema AND database_name IN ('temp', current_database())
                            OR lower(database_name) = $schema AND schema_name = 'main' END"""
    return sql(template, schema=table.db.lower(), catalog=table.catalog.lower())


def _end_transaction(con: Connection, failure: type[BaseException] | None, *_: object) -> None:
    if failure is None:
        con.commit()
    else:
        with suppress(duckdb.Error):
            con.rollback()


def _abort_notice(con: Connection | None) -> str:
    try:
        if con:
            con.execute("SELECT 1").fetchall()
    except duckdb.Error as error:
        if "aborted" in str(error):
            return "DuckDB has aborted your transaction: roll it back."
    return ""
