"""Finds the rows that a `source` argument stands for."""

import os
import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import duckdb
import pyarrow as pa
import sqlglot
from sqlglot import exp

from sqlmine.data.files import (
    Codes,
    baskets_query,
    check_separator,
    file_query,
    header_doubts,
    is_parquet,
    looks_like_file,
)
from sqlmine.engines.duck import Column, Connection, Engine, brief
from sqlmine.engines.trees import Tree, column, named, sql, text_of, verbatim
from sqlmine.support.errors import Error, listing, suggestion

_COMMENTS = r"(?:\s|--[^\n]*\n|/\*.*?\*/)*"
_QUERY = re.compile(_COMMENTS + r"(\(|(select|from|with|values|pivot|unpivot)(?![\w.]).*\S)", re.I | re.S)
_TABLE_FUNCTION = re.compile(r"\s*[\w.]+\(.*\)\s*", re.DOTALL)


@dataclass(frozen=True)
class BasketFile:
    """A file with one basket a line, as `read_baskets` returns it."""

    path: str
    sep: str


def read_baskets(path: str | os.PathLike[str], sep: str = ",") -> BasketFile:
    """A source for a file that has one basket a line. It has one list column, `items`.

    Spaces around an item and empty cells are dropped, a line with no item is skipped, and an item in
    double quotes may hold the separator.
    """
    return BasketFile(os.fspath(path), check_separator(sep))


@dataclass(frozen=True)
class Labelling:
    """Each row's class, and perhaps a value to add up."""

    label: Tree
    classes: int
    value: Tree | None
    has_outcome: bool
    uses: frozenset[Column]
    """The columns that they come from, which are not mined."""


@dataclass(frozen=True)
class Source:
    """The rows to mine."""

    query: Tree
    """Selects the rows, during this call."""
    columns: list[Column]
    is_stable: bool
    """Whether it is cheap to scan again, and gives the same rows each time."""
    python_table: Any = None
    original: Tree | None = None
    """The query as it was before the call copied or labelled its rows."""
    filters: tuple[Tree, ...] = ()
    """The tests that `query` adds to the original rows."""
    is_held: Tree | None = None
    parts: int = 1
    """With more than one, `query` has a row's part in the column `sqlmine_part`."""
    labelling: Labelling | None = None
    notes: tuple[str, ...] = ()

    @property
    def has_outcome(self) -> bool:
        """Whether the verb has a target or groups."""
        return self.labelling is not None and self.labelling.has_outcome

    def labels(self) -> list[Tree]:
        """The columns `class` and `value`, to select from `query`."""
        if self.labelling is None:
            return [named(0, "class"), named(None, "value")]
        return [
            named(self.labelling.label.copy(), "class"),
            named(self.labelling.value and self.labelling.value.copy(), "value"),
        ]

    def find(self, name: str, option: str) -> Column:
        """The column that an option names, in any letter case, as SQL would find it."""
        found = self.lookup(name)
        if found is None:
            known = [each.name for each in self.columns]
            raise Error(
                f"{option}: the source has no column {name!r}. {' '.join([suggestion(name, known), *self.notes])}"
            )
        return found

    def find_all(self, names: Sequence[str], option: str) -> list[Column]:
        """The columns that an option names. A name may also be several, joined by commas."""
        parts = [part for name in names for part in ([name] if self.lookup(name) else name.split(","))]
        return list(dict.fromkeys(self.find(part, option) for part in parts))

    def lookup(self, name: str) -> Column | None:
        """The column of that name, if there is one."""
        matches = self._by_folded_name.get(name.strip().casefold(), [])
        return next((each for each in matches if each.name == name), matches[0] if matches else None)

    @cached_property
    def _by_folded_name(self) -> dict[str, list[Column]]:
        found: dict[str, list[Column]] = {}
        for each in self.columns:
            found.setdefault(each.name.strip().casefold(), []).append(each)
        return found

    def staged(self, engine: Engine, names: Collection[str] | None) -> "Source":
        """A source to scan many times: this one, or a copy of the named columns. None names them all."""
        wanted = set(self.columns if names is None else map(self.lookup, names))
        needed = [each for each in self.columns if each in wanted]
        if self.is_stable or not needed:
            return self
        query = sql(
            "SELECT $needed FROM $source", needed=[column(each.name) for each in needed], source=self.query
        )
        table, _ = engine.store("reading the source", "source", query)
        return replace(self, query=sql("SELECT * FROM $table", table=table), is_stable=True)

    def relation(self, con: Connection) -> duckdb.DuckDBPyRelation:
        """The rows as a relation, for use after the call has ended."""
        data = self.python_table
        if data is None:
            return con.sql(text_of(self.original or self.query))
        if isinstance(data, duckdb.DuckDBPyRelation):
            return data
        return con.from_df(data) if _is_pandas(data) else con.from_arrow(data)


def connection_for(source: object, con: object, usual: Connection | None = None) -> Connection:
    """The connection to work on: the one given, or a relation's own, or the usual one, or DuckDB's default one."""
    if con is None:
        return _connection_of(source) or usual or duckdb.default_connection()
    if not isinstance(con, Connection):
        raise Error(f"con must be a DuckDB connection, not a {type(con).__name__}.")
    return con


def is_file(source: object) -> bool:
    """Whether the source is a file, which no transaction affects."""
    if isinstance(source, str):
        return looks_like_file(source) and not _QUERY.match(source) and not _TABLE_FUNCTION.fullmatch(source)
    return isinstance(source, os.PathLike | BasketFile)


def open_source(engine: Engine, source: object, codes: Codes | None = None) -> Source:
    """Resolve a `source` argument."""
    python_table = None
    try:
        if isinstance(source, BasketFile):
            query = baskets_query(source.path, source.sep)
        elif isinstance(source, str | os.PathLike) and is_file(source):
            query, columns = file_query(engine, path := os.fspath(source), codes or {})
            return Source(
                query, columns, is_parquet(path), original=query.copy(), notes=header_doubts(columns)
            )
        elif isinstance(source, str):
            query = text_query(engine.con, source)
            if not is_query(source) and (stored := _columns_of_base_table(engine, source)):
                return Source(query, stored, is_stable=True, original=query.copy())
        else:
            python_table = _python_table(source, engine.con)
            query = sql("SELECT * FROM $table", table=engine.share("frame", python_table))
        return Source(query, engine.describe(query), False, python_table, original=query.copy())
    except duckdb.Error as error:
        raise Error(f"source: {brief(error)}{_odd_dtypes(source)}") from error


def is_query(source: str) -> bool:
    """Whether a source is a query or a call of a table function, and not a name."""
    return bool(_QUERY.match(source) or _TABLE_FUNCTION.fullmatch(source))


def text_query(con: Connection, source: str) -> Tree:
    """A query for a source that is a table's name, a table function or a query."""
    if not is_query(source):
        return sql("SELECT * FROM $table", table=table_named(source))
    text = source if _QUERY.match(source) else f"FROM {source}"
    statements = con.extract_statements(text)
    if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
        raise Error("source: a query must be a single SELECT statement.")
    # The line break ends any comment on the query's last line.
    query = verbatim(re.sub(r"[;\s]+$", "", statements[0].query) + "\n")
    return sql("SELECT * FROM $query", query=exp.Subquery(this=query))


def table_named(name: str) -> exp.Table:
    """A table's name, which may be qualified, quoted or neither."""
    try:
        table = sqlglot.parse_one(name, into=exp.Table, read="duckdb")
        parts = table.parts
        if table.alias or not parts or not all(isinstance(part, exp.Identifier) for part in parts):
            return exp.table_(name, quoted=True)
        catalog, schema, last = [None, None, *(part.name for part in parts)][-3:]
        return exp.table_(last or name, schema, catalog, quoted=True)
    except sqlglot.errors.SqlglotError:
        return exp.table_(name, quoted=True)


def _columns_of_base_table(engine: Engine, name: str) -> list[Column] | None:
    """None for a view, which has no `rowid`."""
    try:
        return engine.describe(sql("SELECT *, rowid AS sqlmine_row FROM $table", table=table_named(name)))[
            :-1
        ]
    except duckdb.BinderException:
        return None


def _connection_of(source: object) -> Connection | None:
    # DuckDB has no public way to ask a relation for its connection.
    con = getattr(source, "_con", None) if isinstance(source, duckdb.DuckDBPyRelation) else None
    return con if isinstance(con, Connection) else None


def _is_pandas(source: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(source, pandas.DataFrame)


def _odd_dtypes(source: Any) -> str:
    """Names the columns of a pandas frame that DuckDB cannot read."""
    if not _is_pandas(source):
        return ""
    is_odd = re.compile("sparse|period|interval|complex", re.IGNORECASE).search
    names = [name for name, dtype in source.dtypes.items() if is_odd(repr(dtype))]
    return f". Convert {listing(names)} with astype(str), or with sparse.to_dense()." if names else ""


def _python_table(source: object, con: Connection) -> object:
    if isinstance(source, duckdb.DuckDBPyRelation):
        return source if _connection_of(source) is con else source.to_arrow_table()
    if isinstance(source, list | tuple):
        return _table_of_baskets(source)
    if hasattr(source, "__arrow_c_stream__") or type(source).__module__.startswith(("polars", "pyarrow")):
        return source
    raise Error(
        "source must be a table's name, a query, a file, a relation, a data frame or a list of baskets, "
        f"not a {type(source).__name__}."
    )


def _table_of_baskets(baskets: Sequence[Any]) -> pa.Table:
    advice = "source: a list of baskets holds lists of items, all of one type, such as [['a', 'b'], ['a']]"
    try:
        items = pa.array(
            [list(each) if isinstance(each, frozenset) else each for each in baskets], from_pandas=True
        )
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise Error(f"{advice}. {error}") from error
    if pa.types.is_null(items.type) or items.type == pa.list_(pa.null()):
        items = items.cast(pa.list_(pa.string()))
    if not pa.types.is_list(items.type):
        raise Error(f"{advice}.")
    return pa.table({"items": items})
