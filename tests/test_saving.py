import json
import subprocess
import sys
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest
from helpers import baskets, catalog, rows

import sqlmine

SAMPLES = Path(__file__).with_name("samples")
LONG = {"basket": "order_id", "item": "product"}


@pytest.mark.parametrize("name", ["saved", "saved.parquet"])
def test_saved_and_read_back_in_a_new_process(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with sqlmine.example_shop(duckdb.connect("shop.duckdb"), orders=500) as con:
        found = sqlmine.rules("order_lines", con=con, **LONG)
        (found.to_parquet if "." in name else found.to_table)(name)
        expected = [rows(found), found.recommend("order_lines").fetchall(), found.info.n, found.info.options]
    script = f"""import duckdb, sqlmine
found = sqlmine.load({name!r}, duckdb.connect("shop.duckdb"))
print([found.arrow().to_pylist(), found.recommend("order_lines").fetchall(), found.info.n, found.info.options])"""
    assert subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True
    ).stdout.strip() == repr(expected)
    with duckdb.connect("shop.duckdb") as plain:
        assert plain.sql(f"FROM '{name}'").to_arrow_table().to_pylist() == expected[0]


@pytest.mark.parametrize(
    "item",
    ["170141183460469231731687303715884105::HUGEINT", "uuid()", "'a'::ENUM('a', 'b')", "now()", "1.50"],
)
def test_items_keep_their_type(con, tmp_path, item):
    found = sqlmine.itemsets(f"SELECT [{item}] AS items", con=con)
    found.to_parquet(tmp_path / "f.parquet")
    found.to_table("f")
    for saved in (tmp_path / "f.parquet", "f"):
        again = sqlmine.load(saved, con).relation()
        assert (again.types, again.project("itemset::VARCHAR").fetchall()) == (
            found.relation().types,
            found.relation().project("itemset::VARCHAR").fetchall(),
        )


def test_nothing_is_replaced_unless_asked(con, tmp_path):
    one, three = (sqlmine.itemsets(baskets(text), con=con) for text in ("a", "ab"))
    con.execute("CREATE VIEW v AS SELECT 1")
    for save, name in [("to_table", "t"), ("to_parquet", tmp_path / "t.parquet")]:
        getattr(one, save)(name)
        with pytest.raises(sqlmine.Error, match="exists"):
            getattr(three, save)(name)
        assert len(sqlmine.load(name, con)) == 1
        getattr(three, save)(name, replace=True)
        assert len(sqlmine.load(name, con)) == 3
    with pytest.raises(sqlmine.Error, match="is a view"):
        one.to_table("v", replace=True)


def test_a_failed_save_keeps_what_was_there(con, tmp_path, monkeypatch):
    one, three = (sqlmine.itemsets(baskets(text), con=con) for text in ("a", "ab"))
    one.to_parquet(path := tmp_path / "t.parquet")
    one.to_table("t")

    def half_written(table, where, **options):
        where.write_bytes(b"PAR1")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pq, "write_table", half_written)
    with pytest.raises(sqlmine.Error, match="No space left"):
        three.to_parquet(path, replace=True)
    # A comment cannot hold this, so the second of the two statements fails.
    monkeypatch.setattr("sqlmine.results.saving.record_of", lambda *_: "\0")
    with pytest.raises(sqlmine.Error):
        three.to_table("t", replace=True)
    assert (len(sqlmine.load(path, con)), len(sqlmine.load("t", con))) == (1, 1)
    assert (list(tmp_path.iterdir()), catalog(con)) == ([path], [("memory", "t")])


def test_saving_is_part_of_the_users_transaction(con):
    con.execute("BEGIN")
    sqlmine.itemsets(baskets("a"), con=con).to_table("t")
    con.execute("ROLLBACK")
    assert catalog(con) == []


def test_a_newer_format_is_refused(con):
    con.execute(
        f"CREATE TABLE t AS SELECT 1 AS unheard_of; COMMENT ON TABLE t IS '{json.dumps({'sqlmine': 2})}'"
    )
    with pytest.raises(sqlmine.Error, match=r"format 2.*Upgrade"):
        sqlmine.load("t", con)
    with pytest.raises(sqlmine.Error, match="no table of patterns"):
        sqlmine.load("SELECT 1 AS x", con)


def test_version_1_opens(con):
    con.execute((SAMPLES / "v1_tree.sql").read_text())
    tree, rules = sqlmine.load("v1_tree", con), sqlmine.load(SAMPLES / "v1_rules.parquet", con)
    assert (tree.info.n, tree.info.options["target"], rules.info.n) == (12, "y", 3)
    assert tree.predict("FROM (VALUES (1), (9)) t(x)").project("prediction").fetchall() == [(False,), (True,)]
    assert rules.recommend("SELECT 7 AS id, 'a' AS item").project("id, item").fetchall() == [(7, "b")]


def test_mlxtend_and_polars_layouts(con):
    source = baskets("ab ab a c")
    assert sqlmine.itemsets(source, min_count=2, min_len=2, con=con).to_mlxtend().to_dict("records") == [
        {"support": 0.5, "itemsets": frozenset("ab")}
    ]
    rules = sqlmine.rules(source, consequent="b", con=con)
    # As mlxtend 0.25 gives them.
    assert rules.to_mlxtend().to_dict("records") == [
        {"antecedents": frozenset("a"), "consequents": frozenset("b")}
        | {name: pytest.approx(value) for name, value in {
            "antecedent support": 0.75, "consequent support": 0.5, "support": 0.5, "confidence": 2 / 3, "lift": 4 / 3,
            "representativity": 1, "leverage": 0.125, "conviction": 1.5, "zhangs_metric": 1, "jaccard": 2 / 3,
            "certainty": 1 / 3, "kulczynski": 5 / 6}.items()}
    ]  # fmt: skip
    assert rules.pl().to_dicts() == rows(rules)
