"""A PostgreSQL server and a Spark session of the tests' own, and one way to use each of the three engines."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest

PASSWORD = "s3cr3t-w0rd"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def postgres_server():
    """The URL of a new server on loopback, for its owner."""
    programs = [
        *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")),
        *map(Path, filter(None, [shutil.which("initdb")])),
    ]
    if not programs:
        pytest.skip("PostgreSQL's server is not installed")
    # The server refuses to run as root.
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            subprocess.run(
                [programs[0].with_name(program), "-D", "data", *arguments],
                cwd=folder,
                user=user,
                check=True,
                stdout=subprocess.DEVNULL,
            )

        # In this locale, text does not sort by its bytes.
        run(
            "initdb",
            "-U",
            "owner",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "--no-sync",
            "--locale-provider=icu",
            "--icu-locale=en",
            "--locale=C",
        )
        run("pg_ctl", "start", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -F")
        try:
            yield f"postgresql://owner:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def spark_session(folder, master="local[2]", is_remote=False, **more):
    from pyspark.sql import SparkSession

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings = {
        "spark.sql.warehouse.dir": str(Path(folder, "warehouse")),
        "spark.sql.shuffle.partitions": 2,
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
    }
    builder = SparkSession.builder.remote(master) if is_remote else SparkSession.builder.master(master)
    return builder.config(map=settings | more).getOrCreate()


class OnDuckDB:
    def __init__(self, con):
        self.con = con

    def load(self, name, table):
        self.con.from_arrow(table).create(name)

    def run(self, text):
        return self.con.execute(text).fetchall()

    def rows(self, lazy):
        return lazy.fetchall()

    def counts(self, lazy, predicates):
        return [len(lazy.filter(each)) for each in predicates]

    def tables(self):
        return self.run("SELECT table_name FROM information_schema.tables ORDER BY 1")


class OnPostgres(OnDuckDB):
    def load(self, name, table):
        spellings = {"VARCHAR": "TEXT", "VARCHAR[]": "TEXT[]", "DOUBLE": "FLOAT8", "FLOAT": "FLOAT4"}
        columns = [
            (column.replace('"', '""'), str(kind))
            for column, kind in zip(table.column_names, duckdb.from_arrow(table).types, strict=True)
        ]
        self.con.execute(
            f"CREATE TABLE {name} ("
            + ", ".join(f'"{column}" {spellings.get(kind, kind)}' for column, kind in columns)
            + ")"
        )
        with self.con.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in table.to_pylist():
                copy.write_row(list(row.values()))

    def counts(self, lazy, predicates):
        return [self.run(f"SELECT count(*) FROM ({lazy.sql}) AS t WHERE {each}")[0][0] for each in predicates]

    def tables(self):
        return self.run(
            "SELECT relname FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'v') ORDER BY 1"
        )


class OnSpark(OnDuckDB):
    def load(self, name, table):
        self.con.createDataFrame(table).write.saveAsTable(name)

    def run(self, text):
        return self.rows(self.con.sql(text))

    def rows(self, lazy):
        return [tuple(row) for row in lazy.collect()]

    def counts(self, lazy, predicates):
        return list(lazy.selectExpr(*(f"count_if({each})" for each in predicates)).first())

    def tables(self):
        return self.run("SHOW TABLES"), self.con.sparkContext._jsc.getPersistentRDDs().size()
