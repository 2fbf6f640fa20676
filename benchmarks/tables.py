"""`subgroups` beside pysubgroup and SubDisc, which run in an environment of their own."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import duckdb
import pandas as pd

import sqlmine
from benchmarks.harness import Comparison, check_equal, data_folder, in_own_process, scratch_file, timed

WORKLOADS = [
    ("adult", "income", ">50K", "wracc", 4),
    ("bank_full", "y", "yes", "wracc", 4),
    ("bank_full", "y", "yes", "binomial", 4),
    ("credit-g", "class", "bad", "wracc", 4),
    ("diamonds", "price", None, "z", 3),
]


def generated_table(con, name, rows):
    """13 text columns of 2 to 26 skewed values, some of which follow the one before, and a target `y`."""
    con.execute("SET enable_progress_bar = false; SELECT setseed(0.5)").fetchall()
    draws = ", ".join(f"random() AS u{place}" for place in range(14))
    mixed = [
        f"(0.6 * u{place} + 0.4 * u{place - 1})" if place % 3 == 2 else f"u{place}" for place in range(13)
    ]
    columns = ", ".join(
        f"'value ' || floor(pow({u}, 2) * {2 + 2 * place})::INTEGER AS c{place}"
        for place, u in enumerate(mixed)
    )
    chance = "0.1 + 0.3 * (u0 < 0.7 AND u3 < 0.5)::INTEGER + 0.2 * u5 + 0.1 * (u9 < 0.3)::INTEGER"
    con.execute(
        f"""CREATE TABLE {name} AS SELECT {columns}, CASE WHEN u13 < {chance} THEN 'yes' ELSE 'no' END AS y
            FROM (SELECT {draws} FROM range({rows}))"""
    ).fetchall()
    con.execute("CHECKPOINT")


def peers_python():
    """pysubgroup pins an old NumPy."""
    folder = Path(os.environ.get("SQLMINE_PEERS", Path(__file__).parents[1] / ".venv-peers"))
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run(
            [folder / "bin" / "pip", "install", "-q", "pysubgroup", "pysubdisc", "duckdb"], check=True
        )
    return folder / "bin" / "python"


def top_100(con, target, value, measure, depth):
    options = {"k": 100, "keep": "all", "diverse": False, "counting": "kernel"}
    return sqlmine.subgroups(
        "t", target=target, value=value, measure=measure, max_len=depth, con=con, **options
    )


def compare(table, name, path, target, value, measure, depth):
    with duckdb.connect(path, read_only=True) as con:
        top_100(con, target, value, measure, depth)
        seconds, found = timed(partial(top_100, con, target, value, measure, depth))
        scale = con.execute(f'SELECT stddev_pop("{target}") FROM t').fetchall()[0][0] if value is None else 1
    script = Path(__file__).with_name("subgroup_peers.py")
    done = subprocess.run(
        [peers_python(), script, json.dumps([path, target, value, measure, depth])],
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    times, qualities = json.loads(done.stdout.splitlines()[-1])
    own = found.arrow()["quality"].to_pylist()
    check_equal(
        name,
        [f"{own[place] * scale:.6g}" for place in (0, -1)],
        [f"{qualities[place]:.6g}" for place in (0, -1)],
    )
    table.add(f"{name}, {measure}, depth {depth}", len(found), seconds, times)


def subgroups():
    table = Comparison("The top 100 subgroups")
    for name, target, value, measure, depth in WORKLOADS:
        frame = pd.read_csv(data_folder() / "tables" / f"{name}.csv.gz")
        for column in frame.columns.drop(target):
            is_binned = frame[column].dtype.kind in "if" and frame[column].nunique() > 5
            frame[column] = "v" + (
                pd.qcut(frame[column], 5, duplicates="drop") if is_binned else frame[column]
            ).astype(str)
        with duckdb.connect(path := scratch_file("t.duckdb")) as con:
            con.from_df(frame).create("t")
        compare(table, name, path, target, value, measure, depth)
    table.summarise()

    with duckdb.connect(path := scratch_file("t.duckdb")) as con:
        generated_table(con, "t", 2_000_000)
    compare(
        Comparison("The same on generated rows"),
        "2 million rows",
        path,
        "y",
        "yes",
        "wracc",
        4,
    )


def timed_on_file(path):
    sqlmine.subgroups("SELECT range % 2 AS y, range % 3 AS x FROM range(9)", target="y", counting="kernel")
    with duckdb.connect(path, read_only=True) as con:
        return timed(partial(top_100, con, "y", "yes", "wracc", 4), 2, 20)[0]


def growth():
    measured = []
    for rows in (2_000_000, 20_000_000):
        with duckdb.connect(path := scratch_file("t.duckdb")) as con:
            generated_table(con, "t", rows)
        measured.append(in_own_process(timed_on_file, path))
    (seconds, memory), (more_seconds, more_memory) = measured
    print("\n### `subgroups` on ten times the rows\n")
    print(
        f"2 million: {seconds:.2f} s, {memory:.2f} GB. 20 million: {more_seconds:.2f} s, {more_memory:.2f} GB."
    )
    print(
        f"That is {more_seconds / seconds:.1f} times the time and {more_memory / memory:.1f} times the memory."
    )
