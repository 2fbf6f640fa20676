"""Runs one call's queries on a DuckDB connection."""

import re
import threading
import weakref
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from typing import Any

import duckdb
import pyarrow as pa
from sqlglot import exp

from sqlmine.engines.dialect import DUCKDB
from sqlmine.engines.duck.calls import python_call
from sqlmine.engines.duck.errors import as_refusals, brief
from sqlmine.engines.duck.relations import columns_of, read_all, streaming
from sqlmine.engines.engine import Caller, Column, Connection, Engine, scratch_name
from sqlmine.engines.trees import Tree, quoted, sql, text_of
from sqlmine.support.errors import Error
from sqlmine.support.interrupts import on_ctrl_c
from sqlmine.support.progress import Progress

# An index in this process may take this much beside DuckDB's own memory_limit.
INDEX_SHARE = 0.4

# A connection runs one statement at a time, so calls that share one take turns.
_turns: weakref.WeakKeyDictionary[Connection, threading.RLock] = weakref.WeakKeyDictionary()
_keywords: set[str] = set()


class DuckEngine(Engine):
    dialect = DUCKDB

    def __init__(self, con: Connection, progress: Progress, cleanup: ExitStack) -> None:
        super().__init__(progress, cleanup)
        self.con = con
        self._sizes: dict[str, int] = {}
        self._is_running = False
        transaction = "SELECT txid_current()"
        settings = ", current_setting('threads'), current_setting('memory_limit')"
        [(first, self.threads, self._memory_limit)] = con.execute(transaction + settings).fetchall()
        self.in_user_transaction = con.execute(transaction).fetchall()[0][0] == first

    def describe(self, query: Tree) -> list[Column]:
        try:
            text = text_of(query)
            # A parser error in `sql` would abort the transaction. The rest is only binding.
            self.con.extract_statements(text)
            return columns_of(self.con.sql(text))
        except duckdb.Error as error:
            raise Error(brief(error)) from error

    def is_stable(self, table: exp.Table) -> bool:
        """A view has no `rowid`."""
        with suppress(duckdb.Error):
            return bool(self.con.sql(text_of(sql("SELECT rowid FROM $table", table=table))).columns)
        return False

    def rows(self, step: str, query: Tree) -> list[tuple[Any, ...]]:
        with self._interruptible(step, query) as text:
            self.count_fetched(rows := self.con.execute(text).fetchall())
        return rows

    def table(self, step: str, query: Tree) -> pa.Table:
        with self._interruptible(step, query) as text:
            self.count_fetched(table := read_all(self.con.sql(text)))
        return table

    def batches(self, step: str, query: Tree) -> Iterator[pa.RecordBatch]:
        with self._interruptible(step, query) as text, streaming(self.con.sql(text)) as reader:
            self.cleanup.callback(reader.close)
            for batch in reader:
                self.progress.show(step)
                self.count_fetched(batch)
                yield batch

    def store(self, step: str, name: str, query: Tree) -> Tree:
        table = _temporary(scratch_name(name))
        if not self._sizes:
            self.cleanup.callback(self._drop_all)
        self._sizes[table.name] = 0
        temporary = exp.Properties(expressions=[exp.TemporaryProperty()])
        create = exp.Create(this=table.copy(), kind="TABLE", expression=query, properties=temporary)
        with self._interruptible(step, create) as text:
            [(self._sizes[table.name],)] = self.con.execute(text).fetchall()
        return table

    def size(self, table: Tree) -> int:
        return self._sizes[table.name]

    def drop(self, table: Tree) -> None:
        # After an engine error the transaction is aborted, and its rollback drops what it made.
        with suppress(duckdb.Error):
            self.con.execute(f"DROP TABLE IF EXISTS {text_of(table)}")
        del self._sizes[table.name]

    def append(self, step: str, table: Tree, query: Tree) -> None:
        with self._interruptible(step, exp.Insert(this=table.copy(), expression=query)) as text:
            self.con.execute(text).fetchall()

    @contextmanager
    def sharing(self, name: str, data: Any) -> Iterator[Tree]:
        table = _temporary(scratch_name(name))
        try:
            self.con.register(table.name, data)
            yield table
        finally:
            with suppress(duckdb.Error):
                self.con.unregister(table.name)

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
        return duckdb_keywords(self.con)

    @cached_property
    def memory(self) -> int:
        number, unit = re.findall(r"([\d.]+) ?(\w?)", self._memory_limit + " 1 P")[0]
        return int(INDEX_SHARE * float(number) * 1024 ** max(0, " KMGTP".find(unit)))

    @property
    def caller(self) -> Caller:
        return partial(python_call, self.con, self)

    @property
    def spill_folder(self) -> str | None:
        """Where DuckDB itself spills to."""
        return self.con.execute("SELECT current_setting('temp_directory')").fetchall()[0][0] or None

    @contextmanager
    def _interruptible(self, step: str, query: Tree) -> Iterator[str]:
        with self.running(step, query) as text:
            self._is_running = True
            try:
                yield text
            finally:
                self._is_running = False

    def _drop_all(self) -> None:
        for name in list(self._sizes):
            self.drop(_temporary(name))


@contextmanager
def open_engine(con: Connection, *, reads_file: bool = False) -> Iterator[DuckEngine]:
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
        engine = DuckEngine(con, progress, cleanup)
        if engine.in_user_transaction and reads_file:
            engine = DuckEngine(cleanup.enter_context(con.cursor()), progress, cleanup)
            prepare_cursor(engine.con, con.execute("SELECT current_setting('TimeZone')").fetchall()[0][0])
        if not engine.in_user_transaction:
            cleanup.push(partial(_end_transaction, engine.con))
            engine.con.begin()
        with on_ctrl_c(engine.cancel):
            yield engine


def duckdb_keywords(con: Connection | None = None) -> Collection[str]:
    if not _keywords:
        query = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
        _keywords.update({word for (word,) in (con or duckdb.connect()).execute(query).fetchall()})
    return _keywords


def prepare_cursor(cursor: Connection, zone: str) -> None:
    """Give a cursor the time zone of the connection that it works for, and no progress bar of its own."""
    cursor.execute(f"SET SESSION TimeZone = {quoted(zone)}; SET SESSION enable_progress_bar = false")


def _temporary(name: str) -> exp.Table:
    return exp.table_(name, "main", "temp")


def _end_transaction(con: Connection, failure: type[BaseException] | None, *_: object) -> None:
    if failure is None:
        con.commit()
    else:
        with suppress(duckdb.Error):
            con.rollback()
