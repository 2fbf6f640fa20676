"""A psycopg connection: its transactions, its catalogue, and rows that stay on the server."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Literal

import psycopg
import pyarrow as pa
from psycopg.pq import TransactionStatus
from sqlglot import exp

from sqlmine.engines.engine import Catalog, Database, Engine, LazyQuery, Types, would_hide
from sqlmine.engines.postgres.dialect import POSTGRES
from sqlmine.engines.postgres.engine import Connection, PostgresEngine, as_refusals
from sqlmine.engines.postgres.values import inlined
from sqlmine.engines.trees import Tree, sql, table_named, verbatim
from sqlmine.support.errors import Error, without_passwords
from sqlmine.support.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

# Values must read the same way on any server. The planner cannot judge our scratch queries: it would compile
# them, and join by nested loops.
_SETTINGS = {
    "extra_float_digits": "3",
    "DateStyle": "ISO",
    "standard_conforming_strings": "on",
    "jit": "off",
    "enable_nestloop": "off",
    "cursor_tuple_fraction": "1",
}

_turns: weakref.WeakKeyDictionary[Connection, threading.RLock] = weakref.WeakKeyDictionary()


def connect(url: str) -> Connection:
    try:
        return psycopg.connect(url, autocommit=True)
    except psycopg.Error as error:
        raise Error(
            f"Cannot reach PostgreSQL: {without_passwords(' '.join(str(error).split()), url)}"
        ) from None


class PostgresDatabase(Database):
    dialect = POSTGRES
    con: Connection

    @contextmanager
    def open(self, *, reads_file: bool = False, writes: bool = False) -> Iterator[PostgresEngine]:
        """Inside the user's transaction this is a savepoint, and the source is copied unless that has one snapshot."""
        con = self.con
        with _turns.setdefault(con, threading.RLock()), as_refusals(con), Progress() as progress:
            if con.info.transaction_status == TransactionStatus.INERROR:
                raise Error("PostgreSQL has aborted your transaction: roll it back.")
            is_own = con.info.transaction_status == TransactionStatus.IDLE
            with con.transaction(force_rollback=not writes), ExitStack() as cleanup:
                if is_own:
                    con.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                has_snapshot = is_own or "committed" not in str(
                    con.execute("SHOW transaction_isolation").fetchone()
                )
                engine = PostgresEngine(con, has_snapshot, progress, cleanup)
                # A savepoint that is released keeps its settings.
                if is_own or not writes:
                    engine.execute(
                        "SELECT "
                        + ", ".join(
                            f"set_config('{name}', '{value}', true)" for name, value in _SETTINGS.items()
                        )
                    )
                yield engine

    def catalog(self, engine: Engine) -> Catalog:
        assert isinstance(engine, PostgresEngine)
        return PostgresCatalog(engine)

    def lazy(self, query: Tree, frame: Any) -> LazyQuery:
        return _Lazy(self, query)


class PostgresCatalog(Catalog):
    def __init__(self, engine: PostgresEngine) -> None:
        self._engine = engine

    def kind_of(self, table: exp.Table) -> Literal["table", "other"] | None:
        kind, persistence, _ = self._engine.catalogued(table)
        return None if kind is None else "table" if kind == "r" and persistence != "t" else "other"

    def comment_on(self, table: exp.Table) -> str | None:
        comment: str | None = self._engine.catalogued(table)[2]
        return comment

    def save(self, table: exp.Table, rows: pa.Table, types: Types, comment: str) -> None:
        self.create(table, sql("SELECT * FROM $rows", rows=inlined(rows, types)))
        self._engine.execute(
            f"COMMENT ON TABLE {POSTGRES.text(table.copy())} IS {psycopg.sql.quote(comment)}"
        )

    def create(self, table: exp.Table, query: Tree) -> None:
        self._engine.execute(f"DROP TABLE IF EXISTS {POSTGRES.text(table.copy())}")
        self._engine.execute(POSTGRES.text(exp.Create(this=table.copy(), kind="TABLE", expression=query)))

    def make_view(self, name: str, rows: pa.Table, types: Types) -> None:
        view = table_named(name, POSTGRES.name, POSTGRES.folded)
        if self._engine.catalogued(view)[:2] not in ((None, None), ("v", "t")):
            raise would_hide(name)
        own = POSTGRES.text(exp.table_(view.name, "pg_temp"))
        self._engine.execute(f"DROP VIEW IF EXISTS {own}")
        self._engine.execute(f"CREATE VIEW {own} AS {POSTGRES.text(inlined(rows, types))}")


class _Lazy(LazyQuery):
    def __init__(self, database: PostgresDatabase, source: Tree) -> None:
        self._database, self.source = database, source

    def share(self, rows: pa.Table, types: Types | None = None) -> Tree:
        return inlined(rows, types or {})

    def finished(self, query: Tree) -> "ServerRows":
        return ServerRows(self._database, POSTGRES.text(query))


class ServerRows:
    """A query that has not run. `sql` is its text, which needs nothing but the source."""

    def __init__(self, database: PostgresDatabase, text: str) -> None:
        self._database, self.sql = database, text

    def arrow(self) -> pa.Table:
        with self._database.open() as engine:
            return engine.table("fetching the rows", self.sql)

    def fetchall(self) -> list[tuple[Any, ...]]:
        with self._database.open() as engine:
            return engine.execute(self.sql).fetchall()

    def df(self) -> "pd.DataFrame":
        return self.arrow().to_pandas()

    def to_table(self, name: str, replace: bool = False) -> None:
        """Make a table of the rows, which never leave the server."""
        table = table_named(name, POSTGRES.name, POSTGRES.folded)
        with self._database.open(writes=True) as engine:
            (catalog := PostgresCatalog(engine)).check_free(table, replace)
            catalog.create(table, verbatim(self.sql))

    def __repr__(self) -> str:
        return "<rows on PostgreSQL: use fetchall(), df(), arrow(), to_table(name) or sql>"
