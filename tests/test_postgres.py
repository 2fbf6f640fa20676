"""What is particular to PostgreSQL: roles, transactions, snapshots, lost connections and passwords."""

import subprocess
import sys

import pytest
import servers
from helpers import example_for, spelled

import sqlmine
from sqlmine.support.progress import Progress

psycopg = pytest.importorskip("psycopg", reason="the extra `postgres` is not installed")
LONG = {"basket": "id", "item": "item"}
EXPECTED = {"a": 2, "b": 1, "ab": 1}


@pytest.fixture
def url(postgres_url):
    """A database of its own, with a table `t`."""
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute("CREATE DATABASE own")
        with psycopg.connect(own := postgres_url.rpartition("/")[0] + "/own") as con:
            con.execute(
                "CREATE TABLE t AS SELECT * FROM (VALUES (1, 'a'), (1, 'b'), (2, 'a')) AS v(id, item)"
            )
        yield own
        admin.execute("DROP DATABASE own WITH (FORCE)")
        admin.execute("DROP ROLE IF EXISTS analyst")


def during(monkeypatch, step, work):
    """Do something once, when a call reaches a step."""
    show, pending = Progress.show, [work]
    monkeypatch.setattr(
        Progress,
        "show",
        lambda own, status: (status == step and pending and pending.pop()(), show(own, status)),
    )
    return pending


def command(folder, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "sqlmine", *arguments], capture_output=True, text=True, cwd=folder
    )


def test_select_and_temp_are_enough(url):
    with psycopg.connect(url, autocommit=True) as owner:
        owner.execute(
            """CREATE ROLE analyst LOGIN PASSWORD 'x'; REVOKE ALL ON DATABASE own FROM PUBLIC;
               GRANT CONNECT ON DATABASE own TO analyst"""
        )
        with psycopg.connect(url, user="analyst", password="x") as con:
            for missing, grant in [
                ("for table t", "SELECT ON t"),
                ("to create temporary tables", "TEMP ON DATABASE own"),
            ]:
                with pytest.raises(
                    sqlmine.Error, match=f"permission denied {missing}.*SELECT on the source, and TEMP"
                ):
                    sqlmine.itemsets("t", con=con, **LONG)
                owner.execute(f"GRANT {grant} TO analyst")
            found = sqlmine.itemsets("T", con=con, **LONG)
            assert (spelled(found), found.info.counting) == (EXPECTED, "sql")


def test_the_users_transaction_and_settings_are_kept(url):
    with psycopg.connect(url, row_factory=psycopg.rows.dict_row) as con:
        con.execute("SET LOCAL jit = on; SET LOCAL DateStyle = German; INSERT INTO t VALUES (3, 'c')")
        with pytest.raises(sqlmine.Error, match="division by zero"):
            sqlmine.itemsets("SELECT id / 0 AS x FROM t", con=con)
        found = sqlmine.itemsets("t", con=con, **LONG)
        found.to_table("saved")
        assert spelled(found) == EXPECTED | {"c": 1}
        assert con.execute(
            "SELECT current_setting('jit') AS jit, current_setting('DateStyle') AS style"
        ).fetchone() == {"jit": "on", "style": "German, DMY"}
        con.rollback()
        assert spelled(sqlmine.itemsets("t", con=con, **LONG)) == EXPECTED
        assert con.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
        assert con.execute("SELECT to_regclass('saved') AS saved").fetchone() == {"saved": None}


@pytest.mark.parametrize("in_transaction", [False, True])
def test_one_snapshot(url, monkeypatch, in_transaction):
    with psycopg.connect(url) as con, psycopg.connect(url, autocommit=True) as other:
        if in_transaction:
            con.execute("SELECT 1")
        pending = during(
            monkeypatch, "counting the transactions", lambda: other.execute("DELETE FROM t WHERE id = 1")
        )
        assert (spelled(sqlmine.itemsets("t", con=con, **LONG)), pending) == (EXPECTED, [])


def test_a_connection_lost_midway(url, monkeypatch):
    with psycopg.connect(url) as con, psycopg.connect(url, autocommit=True) as other:
        during(
            monkeypatch,
            "counting the transactions",
            lambda: other.execute("SELECT pg_terminate_backend(%s, 5000)", [con.info.backend_pid]),
        )
        with pytest.raises(sqlmine.Error, match="connection to PostgreSQL is closed or was lost"):
            sqlmine.itemsets("t", con=con, **LONG)


def test_its_own_types(url):
    with psycopg.connect(url) as con:
        con.execute("""CREATE TYPE mood AS ENUM ('sad', 'Glad'); CREATE TABLE kinds AS
            SELECT (ARRAY['sad', 'Glad'])[n % 2 + 1]::mood AS "Mood", 'a'::char(3) AS padded, md5((n % 2)::text)::uuid AS u,
                   CASE WHEN n % 5 = 0 THEN 'NaN' ELSE n / 3.0 END AS amount, '{}'::jsonb AS j, n % 2 = 0 AS y,
                   timestamptz '2024-03-31' + n * interval '1 hour' AS at FROM generate_series(1, 40) AS n""")
        found = sqlmine.subgroups("kinds", target="y", keep="all", diverse=False, k=200, max_len=1, con=con)
        for predicate, count in found.relation().project("predicate, count").fetchall():
            assert con.execute(f"SELECT count(*) FROM kinds WHERE {predicate}").fetchone() == (count,)
        assert {each.split()[0] for [each] in found.df()["conditions"]} == {
            '"Mood"',
            "padded",
            "u",
            "amount",
            "at",
        }
        assert (
            found.evaluate("kinds").project("count").fetchall()
            == found.relation().project("count").fetchall()
        )


def test_the_command_never_shows_the_password(url, tmp_path):
    shape = ["--basket", "id", "--item", "item"]
    for out in ("r.parquet", "r.html"):
        assert (
            command(
                tmp_path, "rules", "t", "--db", url, *shape, "--out", out, "--into", "found", "--replace"
            ).returncode
            == 0
        )
        assert servers.PASSWORD.encode() not in (tmp_path / out).read_bytes()
    assert command(tmp_path, "recommend", "found", "t", "--db", url, "--into", "offers").returncode == 0
    assert (
        command(tmp_path, "recommend", "r.parquet", "t", "--db", url)
        .stdout.splitlines()[1]
        .startswith("2,b,0.5")
    )
    with psycopg.connect(url) as con:
        assert con.execute("SELECT id, item FROM offers").fetchall() == [(2, "b")]
        assert servers.PASSWORD not in repr(sqlmine.itemsets("t", con=con, **LONG).info) + repr(
            sqlmine.load("found", con).info
        )
    closed = f"127.0.0.1:{servers.free_port()}"
    for arguments, message in [
        (["--db", f"postgresql://owner:{servers.PASSWORD}@{closed}/own"], "Cannot reach PostgreSQL"),
        (["--db", url.replace("owner", "nobody")], "authentication failed"),
        (["--db", f"postgresql://owner:{servers.PASSWORD}%zz@{closed}/own"], "Cannot reach PostgreSQL"),
        (["--db", url.replace("postgresql", "mysql")], "--db takes"),
        ([url], "unexpected extra argument"),
    ]:
        done = command(tmp_path, "rules", "t", *arguments)
        assert (done.returncode, message in done.stderr, servers.PASSWORD in done.stderr) == (
            2,
            True,
            False,
        ), done.stderr


def test_the_manuals_example(url):
    with psycopg.connect(url) as con:
        con.execute("CREATE TABLE order_lines AS SELECT id AS order_id, item AS product FROM t")
    exec(
        example_for("PostgreSQL").replace("postgresql://analyst@localhost/shop", url),
        names := {"sqlmine": sqlmine},
    )
    with names["con"] as con:
        assert con.execute("SELECT order_id, item FROM offers").fetchall() == [(2, "b")]
