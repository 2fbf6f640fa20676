"""Finds the database that a `con` argument stands for."""

import duckdb
import sqlglot

from sqlmine.engines.dialect import DUCKDB, Dialect
from sqlmine.engines.duck.database import DuckDatabase
from sqlmine.engines.engine import Connection, Database
from sqlmine.engines.postgres.dialect import POSTGRES
from sqlmine.engines.spark.dialect import SPARK
from sqlmine.support.errors import Error, suggestion


def database_for(source: object, con: object, usual: Database | None = None) -> Database:
    """That of the connection given, or the source's own, or the usual one, or DuckDB's default one."""
    if con is None:
        con = connection_of(source)
    if con is None:
        return usual or DuckDatabase(duckdb.default_connection())
    if isinstance(con, Connection):
        return DuckDatabase(con)
    if _is_a(con, "psycopg", "Connection"):
        from sqlmine.engines.postgres.database import PostgresDatabase

        return PostgresDatabase(con)
    if _is_a(con, "pyspark", "SparkSession"):
        from sqlmine.engines.spark.database import SparkDatabase

        return SparkDatabase(con)
    raise Error(
        f"con must be a DuckDB connection, a psycopg 3 connection or a SparkSession, not a {type(con).__name__}."
    )


def duckdb_connection(con: object) -> Connection:
    if con is not None and not isinstance(con, Connection):
        raise Error(f"con must be a DuckDB connection, not a {type(con).__name__}.")
    return con or duckdb.default_connection()


def connection_of(source: object) -> object:
    """The connection that a DuckDB relation or a Spark frame belongs to."""
    if isinstance(source, duckdb.DuckDBPyRelation):
        # DuckDB has no public way to ask a relation for its connection.
        return getattr(source, "_con", None)
    return getattr(source, "sparkSession", None) if is_spark_frame(source) else None


def is_spark_frame(source: object) -> bool:
    return _is_a(source, "pyspark.sql", "DataFrame")


def dialect_named(name: str) -> Dialect:
    own = {"duckdb": DUCKDB, "postgres": POSTGRES, "postgresql": POSTGRES, "spark": SPARK}
    known = [each.value for each in sqlglot.Dialects if each.value]
    if not isinstance(name, str) or name not in (*own, *known):
        raise Error(f"dialect: there is no {name!r}. {suggestion(str(name), known)}")
    return own.get(name) or Dialect(name)


def _is_a(value: object, package: str, name: str) -> bool:
    """Asks without importing the package, which is an extra."""
    return any(kind.__module__.startswith(package) and kind.__name__ == name for kind in type(value).__mro__)
