"""Threads, forks and other connections."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest
from helpers import catalog, counts

import sqlmine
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
        Engine.store,
        shop.cursor(),
    )

    def store_then_delete(*arguments):
        stored = store(*arguments)
        other.execute("DELETE FROM order_lines WHERE order_id % 2 = 0").fetchall()
        return stored

    monkeypatch.setattr(Engine, "store", store_then_delete)
    assert counts(sqlmine.itemsets("order_lines", **LONG, counting=counting, con=shop)) == expected


def test_a_failure_at_any_query_leaves_nothing_behind(shop, counting, monkeypatch):
    def mine():
        return sqlmine.subgroups(
            "FROM customers", target="spend", k=2, holdout=0.5, counting=counting, con=shop
        )

    before, running = catalog(shop), Engine._running
    for failing in range(len(mine().info.queries)):

        def run_or_fail(engine, step, query, failing=failing):
            if len(engine.queries) == failing:
                engine.con.execute("SELECT error('injected')").fetchall()
            return running(engine, step, query)

        with monkeypatch.context() as patch, pytest.raises(sqlmine.Error, match="injected"):
            patch.setattr(Engine, "_running", run_or_fail)
            mine()
        assert catalog(shop) == before


def test_external_access_stays_off(shop, tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,0\n")
    shop.execute("SET enable_external_access = false")
    assert shop.sql("FROM mine_itemsets('customers')").fetchall()
    with pytest.raises(duckdb.Error, match="disabled by configuration"):
        shop.sql(f"FROM mine_itemsets('{tmp_path}/a.csv')").fetchall()
