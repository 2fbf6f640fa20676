"""What sqlmine needs of a database. Queries and types are written as DuckDB's, and each engine respells them."""

import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import duckdb
import pyarrow as pa
from sqlglot import exp

from sqlmine.engines.dialect import Dialect
from sqlmine.engines.trees import Tree
from sqlmine.support.errors import Error
from sqlmine.support.progress import Progress

Connection = duckdb.DuckDBPyConnection
Types = Mapping[str, str]
"""For some columns of an Arrow table, the SQL type that they stand for."""
BatchFunction = Callable[[pa.Array], pa.Array]
Caller = Callable[[BatchFunction, Tree, str], Tree]
"""Makes a call of a Python function, on an argument, with a result of a SQL type."""

# A query may hold a batch of candidates, which the log does without.
MAX_LOGGED_SQL = 20_000


@dataclass(frozen=True)
class Query:
    """A query that ran: what it was for, its text, its time, and the bytes that it brought back."""

    step: str
    sql: str
    seconds: float
    fetched: int = 0


class Column(NamedTuple):
    """A column's name, and its type as DuckDB spells it."""

    name: str
    type: str


class Engine(ABC):
    """Runs the queries of one call, logs them, and owns its scratch tables. Get one from `Database.open`."""

    dialect: Dialect
    threads: int
    usual_counting: Literal["auto", "sql", "kernel"] = "auto"

    def __init__(self, progress: Progress, cleanup: ExitStack) -> None:
        self.progress, self.cleanup = progress, cleanup
        self.queries: list[Query] = []
        self._fetched = 0

    @abstractmethod
    def describe(self, query: Tree) -> list[Column]:
        """The columns of a query. A failure is an `Error`, and leaves the transaction usable."""

    @abstractmethod
    def is_stable(self, table: exp.Table) -> bool:
        """Whether a name is that of a stored table, which will give each query of this call the same rows."""

    @abstractmethod
    def rows(self, step: str, query: Tree) -> list[tuple[Any, ...]]:
        """Run a query that has a small result."""

    @abstractmethod
    def table(self, step: str, query: Tree) -> pa.Table:
        """Run a query, and return its rows as Arrow."""

    @abstractmethod
    def store(self, step: str, name: str, query: Tree) -> Tree:
        """Keep a query's rows in a scratch table."""

    @abstractmethod
    def size(self, table: Tree) -> int:
        """The number of rows that a scratch table was made with."""

    @abstractmethod
    def append(self, step: str, table: Tree, query: Tree) -> None:
        """Add a query's rows to a scratch table."""

    @abstractmethod
    def drop(self, table: Tree) -> None:
        """Give up a scratch table before the call ends."""

    @abstractmethod
    def sharing(self, name: str, data: Any) -> AbstractContextManager[Tree]:
        """Let queries read an Arrow table, or one of the engine's own frames, until the block ends."""

    @property
    @abstractmethod
    def keywords(self) -> Collection[str]:
        """The words that need quotes to be a column's name."""

    @property
    @abstractmethod
    def memory(self) -> int:
        """How many bytes an index in this process may take."""

    @property
    def spill_folder(self) -> str | None:
        """Where an index that is too large for that goes. None is the system's folder for temporary files."""
        return None

    @property
    def caller(self) -> Caller | None:
        """A way for queries to call Python while this object lives, if the engine has one."""
        return None

    def readable(self, query: Tree) -> Tree:
        """A source's rows, with whatever its columns need to behave as their types say."""
        return query

    def batches(self, step: str, query: Tree) -> Iterator[pa.RecordBatch]:
        """Run a query, and stream its rows. No other query may run until the stream ends."""
        yield from self.table(step, query).to_batches()

    def share(self, name: str, data: Any) -> Tree:
        """The same as `sharing`, until the call ends."""
        return self.cleanup.enter_context(self.sharing(name, data))

    @contextmanager
    def running(self, step: str, query: Tree | str) -> Iterator[str]:
        """Time and log a query. It gives the text, after which the tree is of no more use."""
        self.progress.show(step)
        started, self._fetched = time.perf_counter(), 0
        text = query if isinstance(query, str) else self.dialect.text(query)
        yield text
        self.progress.show(step)
        logged = text if len(text) <= MAX_LOGGED_SQL else text[:MAX_LOGGED_SQL] + " ..."
        self.queries.append(Query(step, logged, time.perf_counter() - started, self._fetched))

    def count_fetched(self, rows: pa.Table | pa.RecordBatch | list[tuple[Any, ...]]) -> None:
        """Add to what the running query has brought back. A Python value counts as eight bytes."""
        self._fetched += 8 * sum(map(len, rows)) if isinstance(rows, list) else rows.nbytes


class Catalog(ABC):
    """The user's own tables, during a call."""

    @abstractmethod
    def kind_of(self, table: exp.Table) -> Literal["table", "other"] | None:
        """What a name stands for: a lasting table, something else such as a view, or nothing."""

    @abstractmethod
    def comment_on(self, table: exp.Table) -> str | None: ...

    @abstractmethod
    def save(self, table: exp.Table, rows: pa.Table, types: Types, comment: str) -> None:
        """Make a lasting table, in place of any of that name."""

    @abstractmethod
    def make_view(self, name: str, rows: pa.Table, types: Types) -> None:
        """Make a temporary view, in place of any of that name. It must hide nothing else."""

    def check_free(self, table: exp.Table, replace: bool) -> None:
        """Refuse a name under which a table cannot be saved."""
        name, kind = ".".join(part.name for part in table.parts), self.kind_of(table)
        if kind == "other":
            raise Error(f"{name!r} is a view or a temporary table. Choose another name.")
        if kind and not replace:
            raise Error(f"{name!r} exists. Give `replace` to overwrite it.")
        self.check_writable(table)

    def check_writable(self, table: exp.Table) -> None:  # noqa: B027
        """Refuse a table that cannot be made, where trying would do harm."""


class LazyQuery(ABC):
    """Builds a query that outlives its call, over a source and some Arrow tables. It leaves nothing behind."""

    source: Tree

    @abstractmethod
    def share(self, rows: pa.Table, types: Types | None = None) -> Tree: ...

    @abstractmethod
    def finished(self, query: Tree) -> Any:
        """The query as the engine's own kind of relation."""

    @property
    def caller(self) -> Caller | None:
        """A way for the query to call Python, if the engine has one."""
        return None


class Database(ABC):
    """A user's connection."""

    dialect: Dialect

    def __init__(self, con: Any) -> None:
        self.con = con

    @abstractmethod
    def open(self, *, reads_file: bool = False, writes: bool = False) -> AbstractContextManager[Engine]:
        """An engine for one call, whose failures are `Error`s. Only if it `writes` does anything last."""

    @abstractmethod
    def catalog(self, engine: Engine) -> Catalog: ...

    @abstractmethod
    def lazy(self, query: Tree, frame: Any) -> LazyQuery:
        """A lazy query whose source is a Python frame, or else the query."""

    @property
    def local(self) -> Connection:
        """The DuckDB connection for rows that are in this process."""
        return duckdb.default_connection()


def scratch_name(name: str) -> str:
    return f"sqlmine_{name}_{secrets.token_hex(6)}"


def would_hide(name: str) -> Error:
    return Error(f"to_view: a view {name!r} would hide the table or view of that name. Choose another.")
