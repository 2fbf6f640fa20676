"""Finds the rows that a `source` argument stands for."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import duckdb
import pyarrow as pa
from sqlglot import exp

from sqlmine.data.collation import collated_columns, without_collations
from sqlmine.data.files.baskets import baskets_query, check_separator
from sqlmine.data.files.paths import FileOptions, is_typed, looks_like_file
from sqlmine.data.files.tables import file_table
from sqlmine.engines.connections import connection_of, database_for, is_spark_frame
from sqlmine.engines.duck.database import DuckDatabase, is_pandas
from sqlmine.engines.duck.engine import DuckEngine
from sqlmine.engines.duck.errors import as_refusals
from sqlmine.engines.engine import Column, Connection, Database, Engine, LazyQuery
from sqlmine.engines.trees import Tree, cast, column, named, sql, table_named, verbatim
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
    collated: frozenset[Column] = frozenset()
    """The columns whose collation `query` sets aside."""

    @property
    def has_outcome(self) -> bool:
        """Whether the verb has a target or groups."""
        return self.labelling is not None and self.labelling.has_outcome

    def labels(self) -> list[Tree]:
        """The columns `class` and `value`, to select from `query`."""
        no_value = cast(None, "DOUBLE")
        if self.labelling is None:
            return [named(0, "class"), named(no_value, "value")]
        return [
            named(self.labelling.label.copy(), "class"),
            named(self.labelling.value.copy() if self.labelling.value else no_value, "value"),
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
        table = engine.store("reading the source", "source", query)
        return replace(self, query=sql("SELECT * FROM $table", table=table), is_stable=True)

    def lazy(self, database: Database) -> LazyQuery:
        """A query over the original rows, for use after the call has ended."""
        return database.lazy((self.original or self.query).copy(), self.python_table)


def is_file(source: object) -> bool:
    """Whether the source is a file, which no transaction affects."""
    if isinstance(source, str):
        return looks_like_file(source) and not _QUERY.match(source) and not _TABLE_FUNCTION.fullmatch(source)
    return isinstance(source, os.PathLike | BasketFile)


def has_text_cells(source: object) -> bool:
    """Whether the source is a delimited file or a workbook, whose types follow from its cells."""
    return isinstance(source, str | os.PathLike) and is_file(source) and not is_typed(os.fspath(source))


def is_local(source: object) -> bool:
    """Whether the source is in this process or its files, and so only DuckDB can read it."""
    return is_file(source) or not (isinstance(source, str) or is_spark_frame(source))


def database_for_source(source: object, con: object, usual: Database) -> Database:
    """Where to apply a result. Unless told otherwise, a local source is read locally, wherever the result was mined."""
    return database_for(source, con, DuckDatabase(usual.local) if is_local(source) else usual)


def open_source(engine: Engine, source: object, options: FileOptions | None = None) -> Source:
    """Resolve a `source` argument."""
    try:
        with as_refusals():
            opened = _opened(engine, source, options := options or FileOptions())
            return _by_spelling(engine, opened, options) if isinstance(engine, DuckEngine) else opened
    except Error as error:
        raise Error(f"source: {str(error).removeprefix('source: ')}{_odd_dtypes(source)}") from error


def _opened(engine: Engine, source: object, options: FileOptions) -> Source:
    python_table, is_stable = None, False
    if is_local(source) if not isinstance(engine, DuckEngine) else is_spark_frame(source):
        raise Error(
            f"{engine.dialect.name} cannot read {source_name(source)!r}. Leave out `con`, or give a table that it has."
        )
    if isinstance(source, BasketFile):
        query = baskets_query(engine, source.path, source.sep)
    elif isinstance(source, str | os.PathLike) and is_file(source):
        file = file_table(engine, os.fspath(source), options)
        return Source(file.query, file.columns, file.is_quick, original=file.query.copy(), notes=file.notes)
    elif isinstance(source, str) and is_query(source):
        query = (
            text_query(engine.con, source)
            if isinstance(engine, DuckEngine)
            else _as_subquery(_full_query(source))
        )
    elif isinstance(source, str):
        table = table_named(source, engine.dialect.name, engine.dialect.folded)
        query, is_stable = sql("SELECT * FROM $table", table=table), engine.is_stable(table)
    else:
        python_table = _python_table(source, engine.con) if isinstance(engine, DuckEngine) else source
        query = sql("SELECT * FROM $table", table=engine.share("frame", python_table))
    query = engine.readable(query)
    return Source(query, engine.describe(query), is_stable, python_table, original=query.copy())


def _by_spelling(engine: Engine, source: Source, options: FileOptions) -> Source:
    """The source without the collations of the columns that may be used."""
    used = source.columns if options.needed is None else set(filter(None, map(source.lookup, options.needed)))
    if not (collated := collated_columns(engine, source.query, list(used))):
        return source
    query, names = without_collations(source.query, collated), listing(sorted(name for name, _ in collated))
    note = f"Mined by exact spelling, whatever the collation: {names}. To merge spellings, mine a query with lower()."
    return replace(source, query=query, original=query.copy(), notes=(*source.notes, note), collated=collated)


def source_name(source: object) -> str:
    """A source in a few words. A folder, a URL or a query might give away more than its owner means to."""
    if isinstance(source, str | os.PathLike | BasketFile) and is_file(source):
        return (
            os.fspath(source.path if isinstance(source, BasketFile) else source)
            .partition("?")[0]
            .replace("\\", "/")
            .rpartition("/")[2]
        )
    if isinstance(source, str):
        return "a query" if is_query(source) else source
    return f"a {type(source).__name__}"


def is_query(source: str) -> bool:
    """Whether a source is a query or a call of a table function, and not a name."""
    return bool(_QUERY.match(source) or _TABLE_FUNCTION.fullmatch(source))


def text_query(con: Connection, source: str) -> Tree:
    """A query for a source that is a table's name, a table function or a query."""
    if not is_query(source):
        return sql("SELECT * FROM $table", table=table_named(source))
    statements = con.extract_statements(_full_query(source))
    if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
        raise Error("source: a query must be a single SELECT statement.")
    return _as_subquery(statements[0].query)


def _full_query(source: str) -> str:
    return source if _QUERY.match(source) else f"SELECT * FROM {source}"


def _as_subquery(text: str) -> Tree:
    # The line break ends any comment on the query's last line.
    return sql("SELECT * FROM $query", query=exp.Subquery(this=verbatim(re.sub(r"[;\s]+$", "", text) + "\n")))


def _odd_dtypes(source: Any) -> str:
    """Names the columns of a pandas frame that DuckDB cannot read."""
    if not is_pandas(source):
        return ""
    is_odd = re.compile("sparse|period|interval|complex", re.IGNORECASE).search
    names = [name for name, dtype in source.dtypes.items() if is_odd(repr(dtype))]
    return f". Convert {listing(names)} with astype(str), or with sparse.to_dense()." if names else ""


def _python_table(source: object, con: Connection) -> object:
    if isinstance(source, duckdb.DuckDBPyRelation):
        return source if connection_of(source) is con else source.to_arrow_table()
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
