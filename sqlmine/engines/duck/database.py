"""A DuckDB connection, and its catalogue."""

import sys
from contextlib import AbstractContextManager
from typing import Any, Literal

import duckdb
import pyarrow as pa
from sqlglot import exp

from sqlmine.engines.dialect import DUCKDB
from sqlmine.engines.duck.engine import DuckEngine, open_engine
from sqlmine.engines.duck.errors import as_refusals
from sqlmine.engines.duck.lazy import DuckLazyQuery
from sqlmine.engines.duck.relations import typed_relation
from sqlmine.engines.engine import Catalog, Connection, Database, Engine, LazyQuery, Types, would_hide
from sqlmine.engines.trees import Tree, literal, sql, text_of
from sqlmine.support.errors import Error


class DuckDatabase(Database):
    dialect = DUCKDB
    con: Connection

    def open(self, *, reads_file: bool = False, writes: bool = False) -> AbstractContextManager[Engine]:
        return open_engine(self.con, reads_file=reads_file)

    def catalog(self, engine: Engine) -> Catalog:
        assert isinstance(engine, DuckEngine)
        return DuckCatalog(engine)

    def lazy(self, query: Tree, frame: Any) -> LazyQuery:
        with as_refusals():
            if frame is None:
                frame = self.con.sql(text_of(query))
            elif not isinstance(frame, duckdb.DuckDBPyRelation):
                frame = self.con.from_df(frame) if is_pandas(frame) else self.con.from_arrow(frame)
        return DuckLazyQuery(self.con, frame)

    @property
    def local(self) -> Connection:
        return self.con


def is_pandas(source: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(source, pandas.DataFrame)


class DuckCatalog(Catalog):
    def __init__(self, engine: DuckEngine) -> None:
        self._engine = engine

    def kind_of(self, table: exp.Table) -> Literal["table", "other"] | None:
        found = self._entries(table)
        return None if not found else "table" if found[0][:2] == (True, False) else "other"

    def comment_on(self, table: exp.Table) -> str | None:
        return next((comment for _, _, comment in self._entries(table)), None)

    def check_writable(self, table: exp.Table) -> None:
        """A CREATE that fails would abort the user's transaction."""
        query = sql(
            """SELECT readonly FROM duckdb_schemas() JOIN duckdb_databases() USING (database_name)
               WHERE $is_named AND ($schema <> '' OR database_name = current_database())""",
            is_named=_is_in_schema_of(table),
            schema=table.db,
        )
        found = self._engine.rows("looking for the schema", query)
        if not found or found[0][0]:
            raise Error(
                f"Cannot create {text_of(table)}: "
                + ("the database is read-only." if found else "there is no such schema.")
            )

    def save(self, table: exp.Table, rows: pa.Table, types: Types, comment: str) -> None:
        shared = self._engine.share("rows", typed_relation(self._engine.con, rows, types))
        create = exp.Create(
            this=table.copy(), kind="TABLE", expression=sql("SELECT * FROM $rows", rows=shared), replace=True
        )
        for statement in (create, exp.Comment(this=table.copy(), kind="TABLE", expression=literal(comment))):
            self._engine.rows("saving the table", statement)

    def make_view(self, name: str, rows: pa.Table, types: Types) -> None:
        if any(
            is_table or not is_temporary
            for is_table, is_temporary, _ in self._entries(exp.table_(name, quoted=True))
        ):
            raise would_hide(name)
        self._engine.con.register(name, typed_relation(self._engine.con, rows, types))

    def _entries(self, table: exp.Table) -> list[tuple[Any, ...]]:
        query = sql(
            """SELECT is_table, temporary, comment FROM (
                   SELECT true AS is_table, temporary, database_name, schema_name, table_name, comment FROM duckdb_tables()
                   UNION ALL SELECT false, temporary, database_name, schema_name, view_name, comment FROM duckdb_views())
               WHERE lower(table_name) = lower($name) AND $is_named ORDER BY temporary DESC""",
            name=table.name,
            is_named=_is_in_schema_of(table),
        )
        return self._engine.rows("looking for the table", query)


def _is_in_schema_of(table: exp.Table) -> Tree:
    """A test of `database_name` and `schema_name`. A name of two parts may start with either."""
    template = """CASE WHEN $schema = '' THEN in_search_path(database_name, schema_name)
                       WHEN $catalog <> '' THEN lower(database_name) = $catalog AND lower(schema_name) = $schema
                       ELSE lower(schema_name) = $schema AND database_name IN ('temp', current_database())
                            OR lower(database_name) = $schema AND schema_name = 'main' END"""
    return sql(template, schema=table.db.lower(), catalog=table.catalog.lower())
