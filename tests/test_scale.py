"""DuckDB beyond its memory limit, and sources that are spread over files and databases."""

import subprocess
import sys

import duckdb
import pytest
from helpers import catalog, counts, rows

import sqlmine
from sqlmine.counting.disk_blocks import DiskBlocks

LINES = """SELECT hash(range) % 400000 AS id, CAST(pow(hash(range + 7) % 1000, 2) // 20000 AS INTEGER) AS item,
                  range % 2 AS part FROM range(3000000)"""


def test_a_partitioned_folder_under_a_small_limit(con, tmp_path, monkeypatch):
    con.execute(f"COPY ({LINES}) TO '{tmp_path}/lines' (FORMAT parquet, PARTITION_BY part)")
    expected, made = sqlmine.itemsets(LINES, basket="id", item="item", counting="kernel", con=con), []
    make = DiskBlocks.__init__
    monkeypatch.setattr(
        DiskBlocks, "__init__", lambda own, *arguments: (make(own, *arguments), made.append(len(own)))[0]
    )
    with duckdb.connect(config={"memory_limit": "100MB", "temp_directory": str(tmp_path / "spill")}) as small:
        found = sqlmine.itemsets(tmp_path / "lines", basket="id", item="item", con=small)
        assert counts(found) == counts(expected) and made[0] > 3
        assert (
            rows(sqlmine.itemsets(f"{tmp_path}/lines/", columns="part", one_hot=False, con=small))[0]["count"]
            == 1_500_000
        )
        assert catalog(small) == []
    assert [each.name for each in tmp_path.iterdir()] == ["lines"]


def test_an_attached_database(con, tmp_path):
    sqlmine.example_shop(duckdb.connect(tmp_path / "other.duckdb"), orders=200).close()
    con.execute(f"ATTACH '{tmp_path}/other.duckdb' AS other (READ_ONLY)")
    found = sqlmine.rules("other.order_lines", basket="order_id", item="product", con=con)
    assert len(found) and "reading the source" not in [query.step for query in found.info.queries]
    with pytest.raises(sqlmine.Error, match="read-only"):
        found.to_table("other.saved")


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [("psycopg", ["--db", "postgresql:///shop"], "postgres"), ("vl_convert", ["--out", "r.html"], "plot")],
)
def test_a_missing_extra(tmp_path, module, arguments, extra):
    script = f"import sys; sys.modules[{module!r}] = None; from sqlmine.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "rules", "t", *arguments], capture_output=True, text=True, cwd=tmp_path
    )
    assert (done.returncode, f"needs the extra `{extra}`" in done.stderr) == (2, True)
