import gc
import subprocess
import sys

import duckdb
import pandas as pd
import pytest
from helpers import catalog

import sqlmine

SHAPE = "basket := 'order_id', item := 'product'"


def in_python(con, source="order_lines", **options):
    return sqlmine.rules(source, basket="order_id", item="product", con=con, **options).relation().fetchall()


def test_same_rows_as_python(shop):
    options = (
        "min_support := 0.02, max_consequent := NULL, measures := ['phi'], consequent := ['beer', 'chips']"
    )
    found = shop.sql(f"FROM mine_rules('order_lines', {SHAPE}, {options})")
    expected = in_python(
        shop, min_support=0.02, max_consequent=None, measures="phi", consequent=["beer", "chips"]
    )
    assert found.fetchall() == expected != []
    assert found.columns[-2:] == ["phi", "rank"]


def test_table_options(shop):
    found = shop.sql("FROM mine_itemsets('customers', columns := ['age', 'plan'], bins := {age: [30, 50]})")
    expected = sqlmine.itemsets("customers", columns=["age", "plan"], bins={"age": [30, 50]}, con=shop)
    assert sorted(found.fetchall()) == sorted(expected.relation().fetchall())


def test_inside_other_statements(shop):
    call = f"mine_rules('order_lines', {SHAPE})"
    shop.execute(f"CREATE TEMP VIEW v AS FROM {call}; CREATE TABLE t AS FROM {call}")
    size = len(in_python(shop))
    for query in [
        "FROM v",
        "FROM t",
        f"WITH c AS (FROM {call}) FROM c",
        f"FROM {call} a JOIN {call} b USING (rank)",
        f"FROM t WHERE rank IN (SELECT rank FROM {call})",
    ]:
        assert len(shop.sql(query).fetchall()) == size
    assert shop.execute(
        f"SELECT count(*) FROM mine_rules(?, {SHAPE}, min_support := ?)", ["order_lines", 0.01]
    ).fetchall() == [(size,)]


def test_a_view_and_a_prepared_statement_follow_the_data(shop):
    shop.execute(f"CREATE TEMP VIEW v AS FROM mine_rules('order_lines', {SHAPE}); PREPARE p AS FROM v")
    before = shop.execute("EXECUTE p").fetchall()
    shop.execute("DELETE FROM order_lines WHERE order_id > 500")
    assert (
        shop.execute("FROM v").fetchall() == shop.execute("EXECUTE p").fetchall() == in_python(shop) != before
    )


HALF = "FROM memory.order_lines WHERE order_id <= 500"


@pytest.mark.parametrize(
    ("setup", "prefix", "source"),
    [
        (f"CREATE TEMP TABLE half AS {HALF}", "", "half"),
        (f"CREATE TEMP TABLE order_lines AS {HALF}", "", "order_lines"),
        ("SELECT 1", f"WITH order_lines AS ({HALF})", "order_lines"),
        ("SELECT 1", f"WITH half AS ({HALF})", "SELECT * FROM half"),
        ("SELECT 1", "", HALF),
        ("BEGIN; DELETE FROM order_lines WHERE order_id > 500", "", "order_lines"),
        (f"CREATE SCHEMA s; CREATE TABLE s.order_lines AS {HALF}; USE s", "", "order_lines"),
        ("SELECT 1", "", "frame"),
    ],
)
@pytest.mark.parametrize("threads", [1, 2])
def test_sees_the_rows_that_the_statement_sees(shop, setup, prefix, source, threads):
    expected = in_python(shop, HALF)
    shop.register("frame", shop.sql(HALF).df())
    shop.execute(f"SET threads = {threads}; {setup}").fetchall()
    before = catalog(shop)
    assert shop.execute(f"{prefix} FROM mine_rules('{source}', {SHAPE})").fetchall() == expected
    assert catalog(shop) == before


def test_an_uncommitted_update_that_keeps_the_row_count(shop):
    shop.execute("BEGIN; UPDATE order_lines SET product = 'ale' WHERE product = 'beer'")
    assert shop.sql(f"FROM mine_rules('order_lines', {SHAPE})").fetchall() == in_python(shop)


def test_a_transaction_does_not_see_later_commits(shop):
    shop.begin()
    expected = in_python(shop)
    shop.cursor().execute("DELETE FROM order_lines WHERE order_id > 500")
    assert shop.sql(f"FROM mine_rules('order_lines', {SHAPE})").fetchall() == expected


def test_many_sent_rows(con):
    sqlmine.register(con).execute(
        "CREATE TEMP TABLE t AS SELECT range // 3 AS k, range % 3 AS i FROM range(1200000)"
    )
    assert con.sql(
        "SELECT DISTINCT count FROM mine_itemsets('t', basket := 'k', item := 'i')"
    ).fetchall() == [(400000,)]


def test_read_only_file_and_two_connections(tmp_path):
    path = str(tmp_path / "shop.duckdb")
    sqlmine.example_shop(duckdb.connect(path), orders=500).close()
    saved = (tmp_path / "shop.duckdb").read_bytes()
    first, second = (sqlmine.register(duckdb.connect(path, read_only=True)) for _ in range(2))
    query = f"FROM mine_rules('order_lines', {SHAPE})"
    expected = first.sql(query).fetchall()
    first.close()
    del first
    gc.collect()
    assert sqlmine.register(second).sql(query).fetchall() == expected != []
    second.close()
    assert (tmp_path / "shop.duckdb").read_bytes() == saved
    subprocess.run([sys.executable, "-c", f"import duckdb; duckdb.connect({path!r})"], check=True)


def test_register_again_after_a_rollback(con):
    sqlmine.register(con.begin()).rollback()
    assert sqlmine.register(con).sql("SELECT count FROM mine_itemsets('SELECT true AS a')").fetchall() == [
        (1,)
    ]


def test_files_and_basket_files(shop, tmp_path):
    pd.DataFrame({"k": [1, 1], "i": [7, 8]}).to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "b.txt").write_text("a b\nb\n")
    query = f"SELECT itemset FROM mine_itemsets('{tmp_path}/a.csv', basket := 'k', item := 'i', min_len := 2)"
    assert shop.sql(query).fetchall() == [([7, 8],)]
    query = f"WITH b AS (FROM read_baskets('{tmp_path}/b.txt', sep := ' ')) FROM mine_itemsets('b', item := 'items')"
    assert sorted(shop.sql(query).fetchall()) == [(["a"], 1, 0.5), (["a", "b"], 1, 0.5), (["b"], 2, 1.0)]


def test_notes(shop):
    shop.execute("FROM mine_itemsets('customers')").fetchall()
    assert "customer_id" in shop.sql("FROM sqlmine_notes()").fetchall()[0][0]


@pytest.mark.parametrize("source", ["order_lines", "copy"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("basket := 'order', item := 'prodct'", "Did you mean 'product'"),
        (f"{SHAPE}, min_support := 10", "use min_count"),
        (f"{SHAPE}, max_results := 2", "To fit"),
    ],
)
def test_refusals_carry_the_same_message(shop, source, options, message):
    shop.execute("CREATE TEMP TABLE copy AS FROM order_lines")
    with pytest.raises(duckdb.Error, match=message):
        shop.execute(f"FROM mine_rules('{source}', {options})").fetchall()


def test_nothing_found_has_all_columns(shop):
    found = shop.sql(f"FROM mine_rules('order_lines', {SHAPE}, min_support := 0.99, label := 'day')")
    assert (found.fetchall(), len(found.columns)) == ([], 13)


def test_a_target_follows_the_callers_time_zone(con):
    sqlmine.register(con).execute("SET SESSION TimeZone = 'Asia/Tokyo'")
    con.execute("CREATE TABLE t AS SELECT to_timestamp(3600 * range) AS at_, range AS x FROM range(4)")
    query = "SELECT conditions FROM mine_subgroups('t', target := 'hour(at_) = 10', keep := 'all', k := 1)"
    assert con.sql(query).fetchall() == [(["x = 1"],)]


@pytest.mark.parametrize("target", ["age > (SELECT 30)", "age > getvariable(''cut'')"])
def test_a_target_that_a_cursor_might_read_differently_is_refused(shop, target):
    with pytest.raises(duckdb.Error, match="make it a column of the source"):
        shop.sql(f"FROM mine_subgroups('customers', target := '{target}')")
