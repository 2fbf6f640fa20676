"""Serves the SQL calls of one connection, on cursors of its database."""

import itertools
import json
import threading
import weakref
from contextlib import suppress

import duckdb
import numpy as np
import pyarrow as pa

from sqlmine.applying.patterns import Patterns
from sqlmine.applying.reading import open_for
from sqlmine.applying.uses import Use, bind, evaluated
from sqlmine.data.files.baskets import baskets_query, check_separator
from sqlmine.data.sources import text_query
from sqlmine.engines.duck.engine import open_engine, prepare_cursor
from sqlmine.engines.duck.errors import as_refusals
from sqlmine.engines.engine import Connection
from sqlmine.engines.trees import cast, column, named, sql, text_of
from sqlmine.extension.batches import BatchFunction, batch_function
from sqlmine.extension.packing import packed
from sqlmine.extension.request import Request
from sqlmine.extension.statement import Helpers, fingerprint, verb_statement
from sqlmine.extension.use_statement import NUMBERED_FIGURES, use_statement
from sqlmine.jobs.columns import arrow_columns
from sqlmine.support.errors import Error
from sqlmine.support.interrupts import on_ctrl_c, relay_ctrl_c

ROWS_PER_INSERT = 1 << 19


class _Call:
    """One execution of a macro."""

    def __init__(self, cursor: Connection, call: str, query_id: int) -> None:
        self.cursor, self.query_id = cursor, query_id
        self.request = Request.of(call)
        self.source, self.options = self.request.source, self.request.options
        self.patterns: Patterns | None = None
        self._apply: BatchFunction | None = None
        self._waiting: list[pa.Array] = []
        self._lock = threading.Lock()

    def sees(self, expected: str) -> bool:
        """Whether the cursor sees the statement's rows. If so, it keeps that snapshot for the mining."""
        self.cursor.begin()
        with suppress(duckdb.Error):
            query = fingerprint(text_query(self.cursor, self.source), self.options)
            if self.cursor.execute(text_of(query)).fetchall() == [(expected,)]:
                return True
        self.cursor.rollback()
        return False

    def expect_rows(self, columns: list[list[str]], collated: list[bool] | None) -> None:
        """Mine a scratch table, which the statement will fill, in place of the source."""
        self.source = "temp.main.sqlmine_sent"
        self._names = {name for name, _ in columns}
        # Any collation will do. It is set aside, and only shows which columns the predicates must guard.
        values = [
            named(sql("'' COLLATE NOCASE") if is_collated and kind == "VARCHAR" else cast(None, kind), name)
            for (name, kind), is_collated in itertools.zip_longest(columns, collated or [])
        ]
        empty = sql("SELECT $values LIMIT 0", values=values)
        self.cursor.execute(
            text_of(sql("CREATE TEMP TABLE sqlmine_sent AS SELECT * FROM $empty", empty=empty))
        )

    def receive(self, rows: pa.ChunkedArray) -> None:
        with self._lock:
            self._waiting += rows.chunks
            if len(self._waiting) * len(rows) >= ROWS_PER_INSERT:
                self.flush()

    def apply(self, rows: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        """The predictions or matches of a batch of rows."""
        batch, use = pa.Table.from_struct_array(rows), self.request.operation
        with self._lock:
            assert self.patterns is not None and isinstance(use, Use)
            self._apply = self._apply or batch_function(self.cursor, use, self.patterns, self.options, batch)
        return self._apply(batch)

    def evaluate(self, patterns: Patterns) -> pa.Table:
        with open_engine(self.cursor) as engine:
            source = open_for(engine, self.source, patterns, self.options)
            figures = evaluated(engine, bind(source, patterns, self.options), self.options)
        columns = arrow_columns(
            figures | {"sqlmine_number": np.arange(len(patterns))}, NUMBERED_FIGURES, len(patterns)
        )
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def flush(self) -> None:
        if self._waiting:
            rows = pa.Table.from_struct_array(pa.chunked_array(self._waiting))
            self._waiting = []
            known = [column(name) for name in rows.column_names if name in self._names]
            if known:
                self.cursor.register("sqlmine_batch", rows)
                insert = sql("INSERT INTO sqlmine_sent BY NAME SELECT $known FROM sqlmine_batch", known=known)
                self.cursor.execute(text_of(insert))


class Calls:
    """The Python functions behind one connection's macros."""

    def __init__(self, con: Connection, suffix: str) -> None:
        # The connection owns these functions, so a strong reference back would keep it open for ever.
        self._con = weakref.ref(con)
        self.suffix = suffix
        self.notes: list[str] = []
        self._running: dict[int, _Call] = {}
        self._tickets = itertools.count(1)

    def plan(self, call: str) -> str:
        """The query for a call, once its options have been checked."""
        # Binding is the one part of a statement that is sure to be on the caller's thread.
        relay_ctrl_c()
        request, helpers = Request.of(call), Helpers(self.suffix)
        with self._cursor() as cursor:
            if isinstance(request.operation, Use):
                return text_of(use_statement(cursor, request, helpers))
            return text_of(verb_statement(cursor, request, request.operation, helpers))

    def start(self, call: str, expected: str | None, query_id: int, zone: str) -> int:
        """Begin a call. Its ticket is negative if the statement has to send its rows."""
        # A statement that failed, or was stopped, never finished its calls.
        for ticket, abandoned in list(self._running.items()):
            if abandoned.query_id != query_id:
                self._running.pop(ticket, None)
                abandoned.cursor.close()
        running, ticket = _Call(self._cursor(), call, query_id), next(self._tickets)
        prepare_cursor(running.cursor, zone)
        if expected is not None and not running.sees(expected):
            seen = json.loads(expected)
            running.expect_rows(seen["columns"], seen["collated"])
            ticket = -ticket
        self._running[ticket] = running
        return ticket

    def receive(self, tickets: pa.ChunkedArray, rows: pa.ChunkedArray) -> pa.ChunkedArray:
        """Take a batch of the statement's rows."""
        with as_refusals():
            self._running[tickets[0].as_py()].receive(rows)
        return tickets

    def take_patterns(self, tickets: pa.ChunkedArray, lists: pa.ChunkedArray) -> pa.ChunkedArray:
        """Take the statement's table of patterns, as one list."""
        running = self._running[tickets[0].as_py()]
        running.patterns = Patterns.of(pa.Table.from_struct_array(lists.combine_chunks().flatten()))
        assert isinstance(running.request.operation, Use)
        running.request.operation.check_fits(running.patterns)
        return tickets

    def predictions(self, tickets: pa.ChunkedArray, rows: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        with as_refusals():
            return self._running[tickets[0].as_py()].apply(rows)

    def matches(self, tickets: pa.ChunkedArray, rows: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        """The same, with another SQL type."""
        return self.predictions(tickets, rows)

    def finish(self, tickets: pa.ChunkedArray, sent: pa.ChunkedArray) -> pa.Array:
        """Mine or evaluate, and return the packed result."""
        running = self._running.pop(tickets[0].as_py())
        with running.cursor as cursor, as_refusals(), on_ctrl_c(cursor.interrupt):
            running.flush()
            verb = running.request.operation
            if isinstance(verb, Use):
                assert running.patterns is not None
                return packed(cursor, running.evaluate(running.patterns), NUMBERED_FIGURES)
            result = verb.run(running.source, cursor, running.options)
            self.notes = result.info.notes
            return packed(cursor, result.arrow(), verb.schema(running.options))

    def last_notes(self) -> list[str]:
        return self.notes

    def baskets(self, path: str, sep: str) -> str:
        """The query behind `read_baskets`."""
        with self._cursor() as cursor, open_engine(cursor) as engine:
            return text_of(baskets_query(engine, path, check_separator(sep)))

    def _cursor(self) -> Connection:
        con = self._con()
        if con is None:
            raise Error(
                "The connection that registered these functions is closed. Call sqlmine.register again."
            )
        return con.cursor()
