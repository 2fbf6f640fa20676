"""Runs one call's queries on a Spark session."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from sqlglot import exp

from sqlmine.engines.engine import Column, Engine, scratch_name
from sqlmine.engines.spark.dialect import SPARK
from sqlmine.engines.trees import Tree, sql, table_named, verbatim
from sqlmine.support.errors import Error
from sqlmine.support.progress import Progress

ERRORS = (PySparkException, Py4JError, ConnectionError)
SCRATCH_SETTING = "spark.sqlmine.scratchSchema"

_TYPES = {
    "int": "INTEGER",
    "string": "VARCHAR",
    "timestamp": "TIMESTAMP WITH TIME ZONE",
    "timestamp_ntz": "TIMESTAMP",
    "void": "INTEGER",
}

# Spark reserves few words unless it is told to, but these would read as something else.
_KEYWORDS = {
    *(
        "all",
        "and",
        "case",
        "current_date",
        "current_time",
        "current_timestamp",
        "current_user",
        "distinct",
        "end",
    ),
    *(
        "false",
        "from",
        "in",
        "interval",
        "is",
        "not",
        "null",
        "or",
        "order",
        "select",
        "session_user",
        "table",
    ),
    *("true", "user", "when", "where"),
}

Mapper = Callable[[Iterator[pa.RecordBatch]], Iterator[pa.RecordBatch]]


def frame_of(session: SparkSession, rows: pa.Table) -> DataFrame:
    """Over Spark Connect, a table that has no rows needs its schema said."""
    return session.createDataFrame(rows, from_arrow_schema(rows.schema, prefer_timestamp_ntz=True))


class Frames:
    """Data frames that queries can name. They enter a query as its arguments, so no view is left to drop."""

    def __init__(self, session: SparkSession) -> None:
        self.session = session
        self._by_name: dict[str, DataFrame] = {}

    def add(self, name: str, data: DataFrame | pa.Table) -> exp.Table:
        # Spark makes a view of each argument, and dropping a view of the user's own frame would uncache it.
        frame = frame_of(self.session, data) if isinstance(data, pa.Table) else data.where("true")
        self._by_name[own := scratch_name(name)] = frame
        return exp.Table(this=verbatim(own))

    def remove(self, table: exp.Table) -> None:
        del self._by_name[table.name]

    def query(self, text: str) -> DataFrame:
        used = {name: frame for name, frame in self._by_name.items() if name in text}
        if used:
            text = re.sub("|".join(used), r"{\g<0>}", text.replace("{", "{{").replace("}", "}}"))
        return self.session.sql(text, None, **used)


class SparkEngine(Engine):
    """Scratch tables are Parquet tables. Unlike a cache, those cut the lineage and are never worked out again."""

    dialect = SPARK
    usual_counting = "kernel"
    threads = os.cpu_count() or 1
    memory = 0

    def __init__(self, session: SparkSession, progress: Progress, cleanup: ExitStack) -> None:
        super().__init__(progress, cleanup)
        self.session, self._frames = session, Frames(session)
        self._tables: dict[str, Tree] = {}
        cleanup.callback(self._drop_all)

    def describe(self, query: Tree) -> list[Column]:
        with as_refusals():
            return [
                Column(name, _type_name(kind))
                for name, kind in self._frames.query(SPARK.text(query.copy())).dtypes
            ]

    def is_stable(self, table: exp.Table) -> bool:
        with suppress(*ERRORS):
            return self.session.catalog.getTable(SPARK.text(table.copy())).tableType in (
                "MANAGED",
                "EXTERNAL",
            )
        return False

    def rows(self, step: str, query: Tree) -> list[tuple[Any, ...]]:
        with self.running(step, query) as text:
            self.count_fetched(rows := [tuple(row) for row in self._frames.query(text).collect()])
        return rows

    def table(self, step: str, query: Tree) -> pa.Table:
        with self.running(step, query) as text:
            self.count_fetched(table := self._frames.query(text).toArrow())
        return table

    def store(self, step: str, name: str, query: Tree) -> Tree:
        table = table_named(f"{self._schema}.{scratch_name(name)}".lstrip("."), SPARK.name)
        self._tables[table.name] = table
        with self.running(step, query) as text:
            self._frames.query(text).write.format("parquet").saveAsTable(SPARK.text(table.copy()))
        return table

    def size(self, table: Tree) -> int:
        return int(self.rows("counting the rows", sql("SELECT count(*) FROM $table", table=table))[0][0])

    def append(self, step: str, table: Tree, query: Tree) -> None:
        with self.running(step, query) as text:
            self._frames.query(text).write.insertInto(SPARK.text(table.copy()))

    def drop(self, table: Tree) -> None:
        with suppress(*ERRORS):
            self.session.sql(f"DROP TABLE IF EXISTS {SPARK.text(self._tables.pop(table.name).copy())} PURGE")

    @contextmanager
    def sharing(self, name: str, data: Any) -> Iterator[Tree]:
        yield (table := self._frames.add(name, data))
        self._frames.remove(table)

    def mapping(
        self,
        query: Tree,
        mapper: Mapper,
        columns: Mapping[str, str],
        parts: int | None = None,
        by: str | None = None,
    ) -> Any:
        """Let queries read what a function makes of each partition of a query, in the executors, until the block ends."""
        frame = self._frames.query(SPARK.text(query))
        if parts is not None:
            frame = frame.repartition(parts, by) if by else frame.repartition(parts)
        return self.sharing(
            "mapped", frame.mapInArrow(mapper, ", ".join(f"{name} {kind}" for name, kind in columns.items()))
        )

    @property
    def keywords(self) -> Collection[str]:
        return _KEYWORDS

    @cached_property
    def _schema(self) -> str:
        return str(self.session.conf.get(SCRATCH_SETTING, ""))

    def _drop_all(self) -> None:
        for table in list(self._tables.values()):
            self.drop(table)


def _type_name(kind: str) -> str:
    if kind.startswith("array<"):
        return _type_name(kind[6:-1]) + "[]"
    return "VARCHAR" if kind.startswith(("char", "varchar")) else _TYPES.get(kind, kind.upper())


@contextmanager
def as_refusals() -> Iterator[None]:
    """Raise Spark's errors as `Error`, without their plans and stack traces."""
    try:
        yield
    except ERRORS as error:
        text = str(error)
        if re.search(r"No module named '(sqlmine|numba|duckdb|sqlglot)", text):
            raise Error(
                "Spark's executors cannot import sqlmine. Install it there, or use counting='sql'."
            ) from error
        lines = [line.strip() for line in text.splitlines() if line.strip()] or [type(error).__name__]
        cause = next(
            (line for line in lines if re.search(r"\[[A-Z_.]{8,}\]|^\w*(Error|Exception):", line)), lines[0]
        )
        raise Error(f"Spark: {cause[:600]}") from error
