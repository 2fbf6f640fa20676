import importlib.metadata
import os
import subprocess
import sys

import duckdb
import pytest

import sqlmine

FILES = {
    "dbt_project.yml": "name: shop\nprofile: shop\nmodels:\n  +materialized: table\n",
    "profiles.yml": """
shop:
  target: dev
  outputs:
    dev: {type: duckdb, path: shop.duckdb, threads: 2, plugins: [{module: sqlmine.dbt}]}
""",
    "models/lines.sql": "SELECT * FROM order_lines WHERE day = 'weekend'",
    "models/rules.sql": "SELECT * FROM mine_rules('{{ ref('lines') }}', basket := 'order_id', item := 'product')",
    "models/offers.sql": """SELECT * FROM recommend_items('{{ ref('rules') }}', '{{ ref('lines') }}',
                                                         basket := 'order_id', item := 'product')""",
}


@pytest.mark.skipif(
    not any(importlib.metadata.distributions(name="dbt-duckdb")), reason="dbt-duckdb is not installed"
)
def test_a_dbt_run(tmp_path):
    (tmp_path / "models").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    sqlmine.example_shop(duckdb.connect(tmp_path / "shop.duckdb"), orders=500).close()
    done = subprocess.run(
        [sys.executable, "-c", "from dbt.cli.main import cli; cli()", "run", "--profiles-dir", "."],
        cwd=tmp_path,
        env=os.environ | {"DO_NOT_TRACK": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    with duckdb.connect(tmp_path / "shop.duckdb") as con:
        found = sqlmine.rules("lines", basket="order_id", item="product", con=con)
        assert con.table("rules").fetchall() == found.relation().fetchall()
        assert con.table("offers").fetchall() == found.recommend("lines").fetchall() != []
