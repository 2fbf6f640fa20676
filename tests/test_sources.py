"""Every kind of source gives the same patterns."""

import gzip

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import catalog, counts, rows, spelled

import sqlmine

LINES = {"k": [1, 1, 2, 3, 3], "i": ["a", "b", "a", "a", "b"]}
EXPECTED = {"a": 3, "b": 2, "ab": 2}


def mine(source, con=None, **options):
    return sqlmine.itemsets(source, basket="k", item="i", con=con, **options)


@pytest.fixture
def lines(con):
    con.from_arrow(pa.table(LINES)).create("lines")
    return con


@pytest.mark.parametrize(
    "source",
    [
        "lines",
        "memory.main.LINES",
        '"order lines"',
        "order lines",
        "a_view",
        "select",
        "FROM lines;",
        "-- why\nSELECT * FROM lines -- because",
        "(SELECT * FROM lines)",
        "WITH c AS (FROM lines) FROM c",
        "query_table('lines')",
    ],
)
def test_names_and_queries(lines, source):
    lines.execute('CREATE VIEW a_view AS FROM lines; CREATE TABLE "order lines" AS FROM lines')
    lines.execute('CREATE TABLE "select" AS FROM lines')
    assert spelled(mine(source, lines)) == EXPECTED


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_frames(con, frame):
    found = mine(frame(LINES), con)
    assert spelled(found) == EXPECTED
    assert sorted(found.transactions().fetchall()) == [(1, ["a", "b"]), (2, ["a"]), (3, ["a", "b"])]
    assert catalog(con) == []


def test_a_stream_is_read_once(con):
    assert spelled(mine(pa.table(LINES).to_reader(), con)) == EXPECTED


def test_relations_of_any_connection(lines):
    found = mine(lines.table("lines"))
    found.to_view("found")
    assert lines.sql("SELECT count(*) FROM found").fetchall() == [(3,)]
    assert spelled(mine(lines.table("lines"), duckdb.connect())) == EXPECTED


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "it's.parquet", "a.json"])
def test_files(lines, tmp_path, name):
    lines.execute("COPY lines TO $path", {"path": str(tmp_path / name)})
    assert spelled(mine(tmp_path / name, lines)) == EXPECTED
    assert spelled(mine(str(tmp_path / f"*.{name.partition('.')[2]}"), lines)) == EXPECTED


@pytest.mark.parametrize("items", [["007", "7"], ["1.10", "1.1"], ["T", "true"], ["2020-01-01", "2020-1-1"]])
def test_items_in_a_csv_file_are_never_reinterpreted(con, tmp_path, items):
    (tmp_path / "a.csv").write_text(f"k,i\n1,{items[0]}\n2,{items[1]}\n")
    assert counts(mine(tmp_path / "a.csv", con)) == {(item,): 1 for item in items}


def test_digits_that_turn_to_letters_far_down(con, tmp_path):
    (tmp_path / "a.csv").write_text("k,i\n" + "1,7\n" * 120_000 + "2,007\n3,x\n")
    assert counts(mine(tmp_path / "a.csv", con)) == {("7",): 1, ("007",): 1, ("x",): 1}


def test_basket_file(con, tmp_path):
    (tmp_path / "b.txt.gz").write_bytes(
        gzip.compress(b'\xef\xbb\xbfa, b,b,,\r\n\r\n"a,a", "5"" nail" ,a\r\n,,\r\n')
    )
    found = sqlmine.itemsets(sqlmine.read_baskets(tmp_path / "b.txt.gz"), max_len=1, con=con)
    assert counts(found) == {("a",): 2, ("b",): 1, ("a,a",): 1, ('5" nail',): 1}
    assert found.info.n == 2


def test_null_keys_and_items(con, counting):
    found = mine(pa.table({"k": [1, None, None, 2], "i": ["a", "b", "c", None]}), con, counting=counting)
    assert (spelled(found), found.info.n) == ({"a": 1}, 2)
    assert found.info.notes == ["2 lines with a NULL key left out."]
    assert sorted(found.transactions().fetchall()) == [(1, ["a"]), (2, [])]
    assert sqlmine.itemsets([["a", None], [], None], counting=counting, con=con).info.n == 3


@pytest.mark.parametrize(
    "item",
    [
        "n::TINYINT",
        "n::HUGEINT",
        "n::DECIMAL(6,2)",
        "n / 3",
        "md5(n::VARCHAR)::UUID",
        "DATE '2020-01-01' + n::INTEGER",
        "n::VARCHAR::ENUM('0', '1', '2')",
        "n > 0",
    ],
)
def test_items_keep_their_type(con, item):
    con.execute(
        f"CREATE TABLE t AS SELECT range // 2 AS k, {item} AS i FROM (SELECT range, range % 3 AS n FROM range(6))"
    )
    mine("t", con).to_view("from_python")
    sqlmine.register(con).execute("CREATE TEMP TABLE copy AS FROM t")
    [(expected,)] = con.sql("SELECT DISTINCT typeof([i]) FROM t").fetchall()
    for found in [
        "from_python",
        *(f"mine_itemsets('{name}', basket := 'k', item := 'i')" for name in ("t", "copy")),
    ]:
        joined = f"SELECT typeof(itemset), count(DISTINCT i) FROM {found} JOIN t ON itemset = [i] GROUP BY 1"
        assert con.sql(joined).fetchall() == [(expected, len(set(con.sql("SELECT i FROM t").fetchall())))]


def test_labels_are_the_commonest_name(con):
    table = pa.table({**LINES, "name": ["Apple", None, "apple?", "Apple", None]})
    found = sqlmine.rules(table, basket="k", item="i", label="name", consequent="b", con=con)
    assert [(row["antecedent_labels"], row["consequent_labels"]) for row in rows(found)] == [
        (["Apple"], ["b"])
    ]
    assert "Apple" in repr(found)


def test_spaces_and_empty_rows_in_a_csv_file(con, tmp_path):
    (tmp_path / "a.csv").write_text("x, y\np, q\n,\n p ,q\n")
    found = sqlmine.itemsets(tmp_path / "a.csv", min_len=2, con=con)
    assert (counts(found), found.info.n) == ({("x = 'p'", "y = 'q'"): 2}, 2)
