"""A measure is one function, and a verb needs no edit to the command or the SQL functions."""

import shutil
import subprocess
import sys
from pathlib import Path

import sqlmine

SCRIPT = '''
import importlib, sys
import duckdb, numpy as np
import sqlmine
from sqlmine.jobs import options as o
from sqlmine.jobs.columns import ColumnType
from sqlmine.data.dataset import Threshold
from sqlmine.verbs.verb import verb

@verb(lambda options: {"count": ColumnType.WHOLE})
def commonest(job, *, k: o.K = 1, **common):
    """The counts of the commonest items."""
    codes = np.arange(len(job.read(Threshold()).vocabulary))
    return {"count": job.search([codes], lambda counter: counter.item_counts[:k, 0])}

SOURCE = "SELECT [1, range] AS items FROM range(5)"
assert commonest(SOURCE).relation().fetchall() == [(5,)]
con = sqlmine.register(duckdb.connect())
assert con.execute("FROM mine_commonest(?, k := 2)", [SOURCE]).fetchall() == [(5,), (1,)]
sys.argv = ["sqlmine", "commonest", SOURCE, "--k", "2"]
importlib.import_module("sqlmine.cli").main()
'''

NEW_MEASURE = """
@measure
def misses(c: RuleCounts) -> Floats:
    return c.antecedent - c.both
"""


def run(*arguments, cwd=None):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_new_verb_reaches_every_front_end():
    assert run("-c", SCRIPT) == ["count", "5", "1"]


def test_a_new_measure_touches_one_file(tmp_path):
    shutil.copytree(Path(sqlmine.__file__).parent, tmp_path / "sqlmine")
    with (tmp_path / "sqlmine" / "measures" / "interest.py").open("a") as file:
        file.write(NEW_MEASURE)
    query = "SELECT max(misses) AS most FROM mine_rules('SELECT [1, range % 2] AS items FROM range(6)', measures := 'misses')"
    assert run("-m", "sqlmine", "sql", "-c", query, cwd=tmp_path) == ["most", "3.0"]
