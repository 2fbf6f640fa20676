"""Threads, forks and other connections."""

import gc
import multiprocessing
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest
from helpers import catalog, counts

import sqlmine
from sqlmine.engines.duck.engine import DuckEngine
from sqlmine.engines.engine import Engine

LONG = {"basket": "order_id", "item": "product"}


def mine_a_new_shop():
    return len(
        sqlmine.itemsets("order_lines", **LONG, counting="kernel", con=sqlmine.example_shop(duckdb.connect()))
    )


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_use_the_kernels():
    expected = mine_a_new_shop()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(mine_a_new_shop).get(60) == expected


@pytest.mark.parametrize("shares_connection", [True, False])
def test_threads_mine_at_once(shop, counting, shares_connection):
    def mine(min_count):
        con = shop if shares_connection else shop.cursor()
        return counts(
            sqlmine.itemsets("order_lines", **LONG, min_count=min_count, counting=counting, con=con)
        )

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(mine, range(10, 18))) == list(map(mine, range(10, 18)))


def test_a_call_sees_one_snapshot(shop, counting, monkeypatch):
    expected, store, other = (
        counts(sqlmine.itemsets("order_lines", **LONG, con=shop)),
        DuckEngine.store,
        shop.cursor(),
    )

    def store_then_delete(*arguments):
        stored = store(*arguments)
        other.execute("DELETE FROM order_lines WHERE order_id % 2 = 0").fetchall()
        return stored

    monkeypatch.setattr(DuckEngine, "store", store_then_delete)
    assert counts(sqlmine.itemsets("order_lines", **LONG, counting=counting, con=shop)) == expected


@pytest.mark.parametrize("failure", ["engine", "memory", "Ctrl-C"])
@pytest.mark.parametrize(
    ("verb", "options"),
    [
        ("subgroups", {"target": "spend", "k": 1, "max_len": 1, "holdout": 0.5}),
        ("tree", {"target": "plan", "max_depth": 1}),
    ],
)
def test_a_failure_at_any_query_leaves_nothing_behind(shop, counting, monkeypatch, verb, options, failure):
    def mine():
        return getattr(sqlmine, verb)(
            "FROM customers", columns="age,region", counting=counting, con=shop, **options
        )

    def state():
        return catalog(shop), shop.sql("SELECT name, value FROM duckdb_settings()").fetchall()

    before, running = state(), Engine.running
    for failing in range(len(mine().info.queries)):

        def run_or_fail(engine, step, query, failing=failing):
            if len(engine.queries) == failing:
                if failure == "engine":
                    engine.con.execute("SELECT error('injected')").fetchall()
                raise (MemoryError if failure == "memory" else KeyboardInterrupt)("injected")
            return running(engine, step, query)

        with (
            monkeypatch.context() as patch,
            pytest.raises(KeyboardInterrupt if failure == "Ctrl-C" else sqlmine.Error, match="injected"),
        ):
            patch.setattr(Engine, "running", run_or_fail)
            mine()
        assert state() == before


@pytest.mark.parametrize(
    "limit", [{"temp_directory": ""}, {"max_temp_directory_size": "1MB"}], ids=["memory", "disk"]
)
def test_the_engine_runs_out(tmp_path, limit):
    with duckdb.connect(config={"memory_limit": "40MB", "temp_directory": str(tmp_path)} | limit) as con:
        with pytest.raises(sqlmine.Error, match="Out of Memory"):
            sqlmine.itemsets(
                "SELECT md5(range::TEXT) AS k, range % 9 AS i FROM range(5000000)",
                basket="k",
                item="i",
                con=con,
            )
        assert (catalog(con), len(sqlmine.itemsets([["a"]], con=con))) == ([], 1)


def test_the_disk_fills_while_the_index_spills(shop, monkeypatch):
    monkeypatch.setattr(DuckEngine, "memory", 0)
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: Path("/dev/full").open("r+b", buffering=0))  # noqa: SIM115
    with pytest.raises(sqlmine.Error, match=r"No space left.*temp_directory"):
        sqlmine.itemsets("order_lines", **LONG, counting="kernel", con=shop)
    assert len(catalog(shop)) == 2


def test_a_read_only_install(tmp_path):
    """Files named like the cache folders stand in for permissions, which root would ignore."""
    shutil.copytree(
        Path(sqlmine.__file__).parent, tmp_path / "sqlmine", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [each.parent for each in tmp_path.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    blocked = str(tmp_path / "sqlmine" / "__pycache__")
    script = """import duckdb, sqlmine; assert sqlmine.__file__.startswith(sys.argv[1])
duckdb.execute('SET enable_progress_bar = false')
print(sqlmine.rules([['a', 'b']], counting='sql').recommend([['a']], counting='kernel').fetchall()[0][2])"""
    done = subprocess.run(
        [sys.executable, "-c", "import sys\n" + script, tmp_path],
        cwd=tmp_path,
        env={"HOME": blocked, "XDG_CACHE_HOME": blocked},
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr, list(tmp_path.rglob("*.nbi"))) == ("b\n", "", [])


def test_calls_keep_no_objects_alive(shop):
    def work():
        found = sqlmine.rules("order_lines", **LONG, counting="kernel", con=shop)
        found.recommend("order_lines", counting="kernel").fetchall()
        shop.sql(
            "FROM mine_tree('customers', target := 'plan', max_depth := 2, counting := 'kernel')"
        ).fetchall()

    def alive(times):
        for _ in range(times):
            work()
        gc.collect()
        return len(gc.get_objects())

    before = alive(3)
    assert alive(10) - before < 100


def test_external_access_stays_off(shop, tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,0\n")
    assert len(sqlmine.itemsets(tmp_path / "a.csv", con=shop)) == 1
    shop.execute("SET enable_external_access = false")
    assert shop.sql("FROM mine_itemsets('customers')").fetchall()
    shop.execute(
        "CREATE TABLE found AS FROM mine_rules('order_lines', basket := 'order_id', item := 'product')"
    )
    for call in [
        "mine_itemsets('{}/a.csv')",
        "mine_itemsets('{}/a.xlsx')",
        "read_baskets('{}/a.csv')",
        "match_patterns('found', '{}/a.csv')",
    ]:
        with pytest.raises(duckdb.Error, match="disabled by configuration"):
            shop.sql(f"FROM {call.format(tmp_path)}").fetchall()
