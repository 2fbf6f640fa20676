"""A Spark session, and its catalogue."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Literal

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from sqlglot import exp

from sqlmine.engines.engine import Catalog, Database, Engine, LazyQuery, Types, scratch_name, would_hide
from sqlmine.engines.spark.dialect import SPARK
from sqlmine.engines.spark.engine import ERRORS, Frames, SparkEngine, as_refusals, frame_of
from sqlmine.engines.trees import Tree, sql
from sqlmine.support.progress import Progress


class SparkDatabase(Database):
    dialect = SPARK
    con: SparkSession

    @contextmanager
    def open(self, *, reads_file: bool = False, writes: bool = False) -> Iterator[Engine]:
        with as_refusals(), Progress() as progress, ExitStack() as cleanup:
            engine = SparkEngine(self.con, progress, cleanup)
            self.con.addTag(tag := scratch_name("call"))
            cleanup.callback(self.con.removeTag, tag)
            try:
                yield engine
            except KeyboardInterrupt:
                with suppress(*ERRORS):
                    self.con.interruptTag(tag)
                raise

    def catalog(self, engine: Engine) -> Catalog:
        return SparkCatalog(self.con)

    def lazy(self, query: Tree, frame: Any) -> LazyQuery:
        return _Lazy(Frames(self.con), query, frame)


class SparkCatalog(Catalog):
    def __init__(self, session: SparkSession) -> None:
        self._session = session

    def kind_of(self, table: exp.Table) -> Literal["table", "other"] | None:
        found = self._entry(table)
        return found and ("table" if found.tableType in ("MANAGED", "EXTERNAL") else "other")

    def comment_on(self, table: exp.Table) -> str | None:
        found = self._entry(table)
        return str(found.description) if found else None

    def save(self, table: exp.Table, rows: pa.Table, types: Types, comment: str) -> None:
        """Spark has no transactions. So the table is made under another name, and then renamed."""
        name, draft = (
            SPARK.text(table.copy()),
            SPARK.text(exp.table_(scratch_name("draft"), table.db or None, table.catalog or None)),
        )
        try:
            frame_of(self._session, rows).write.saveAsTable(draft)
            self._session.sql(f"COMMENT ON TABLE {draft} IS {SPARK.string(comment)}")
            self._session.sql(f"DROP TABLE IF EXISTS {name}")
            self._session.sql(f"ALTER TABLE {draft} RENAME TO {name}")
        finally:
            self._session.sql(f"DROP TABLE IF EXISTS {draft}")

    def make_view(self, name: str, rows: pa.Table, types: Types) -> None:
        if (found := self._entry(view := exp.table_(name, quoted=True))) and not found.isTemporary:
            raise would_hide(name)
        frame_of(self._session, rows).createOrReplaceTempView(SPARK.text(view))

    def _entry(self, table: exp.Table) -> Any:
        name = SPARK.text(table.copy())
        return self._session.catalog.getTable(name) if self._session.catalog.tableExists(name) else None


class _Lazy(LazyQuery):
    def __init__(self, frames: Frames, query: Tree, frame: DataFrame | None) -> None:
        self._frames = frames
        self.source = (
            query if frame is None else sql("SELECT * FROM $frame", frame=frames.add("frame", frame))
        )

    def share(self, rows: pa.Table, types: Types | None = None) -> Tree:
        return self._frames.add("rows", rows)

    def finished(self, query: Tree) -> DataFrame:
        with as_refusals():
            return self._frames.query(SPARK.text(query))
