"""`tree` and `class_rules` beside Weka's J48 and PART, and `boxes` beside EMA Workbench."""

import os
import statistics
import subprocess
import warnings
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

import sqlmine
from benchmarks.harness import Comparison, data_folder, print_row, scratch_file, timed

J48, PART = "weka.classifiers.trees.J48", "weka.classifiers.rules.PART"
TARGETS = {"adult": "income", "vote": "Class", "hypothyroid": "Class", "credit-g": "class"}
MOST_SECONDS = int(os.environ.get("WEKA_SECONDS", 300))
ADULT_TRAINING_ROWS = 32_561


def public_table(name):
    frame = pd.read_csv(data_folder() / "tables" / f"{name}.csv.gz", na_values=["?"]).dropna(
        axis=1, how="all"
    )
    return frame[[*frame.columns.drop(TARGETS[name]), TARGETS[name]]]


def splits(name):
    """Adult's own split, or ten folds."""
    frame = public_table(name)
    if name == "adult":
        return [(frame[:ADULT_TRAINING_ROWS], frame[ADULT_TRAINING_ROWS:])]
    folds = np.random.default_rng(0).permutation(len(frame)) % 10
    return [(frame[folds != fold], frame[folds == fold]) for fold in range(10)]


def arff_files(*frames):
    """Files with one header, in which each text value is a number."""
    whole, paths = pd.concat(frames), []
    values = {
        name: sorted(whole[name].dropna().unique()) for name in whole if whole[name].dtype.kind not in "if"
    }
    kinds = [
        f"{{{','.join(map(str, range(len(values[name]))))}}}" if name in values else "numeric"
        for name in whole
    ]
    header = (
        "@relation r\n" + "".join(f"@attribute a{at} {kind}\n" for at, kind in enumerate(kinds)) + "@data\n"
    )
    for frame in frames:
        codes = {
            name: frame[name].map({each: str(at) for at, each in enumerate(own)})
            for name, own in values.items()
        }
        paths.append(scratch_file("rows.arff"))
        Path(paths[-1]).write_text(
            header + frame.assign(**codes).to_csv(index=False, header=False, na_rep="?")
        )
    return paths


def weka(classifier, pairs, seconds=0):
    """For each split, the best time to train on rows that are already loaded, the test accuracy, and the rules."""
    jar = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
    command = [
        "java",
        "-Xmx12g",
        "-cp",
        jar,
        Path(__file__).with_name("WekaPeer.java"),
        classifier,
        str(seconds),
    ]
    files = [path for pair in pairs for path in arff_files(*pair)]
    done = subprocess.run(
        [*command, *files], capture_output=True, text=True, check=True, timeout=MOST_SECONDS
    )
    lines = done.stdout.splitlines()
    return [tuple(map(float, line.split())) for line in lines]


def stored(frame):
    con = duckdb.connect(scratch_file("t.duckdb"))
    con.from_df(frame).create("t")
    con.execute("CHECKPOINT")
    return con


def accuracy_of(model, test, target):
    [(share,)] = (
        model.predict(test).aggregate(f'avg((CAST(prediction AS VARCHAR) = "{target}")::INTEGER)').fetchall()
    )
    return share


def accuracy():
    print("\n### Test accuracy\n")
    print_row("Table", "J48", "`tree`", "`class_rules`", "Rules", "Leaves before pruning")
    print_row(*["---"] * 6)
    table = []
    for name, target in TARGETS.items():
        pairs, own = splits(name), []
        for training, test in pairs:
            tree, rules = (verb(training, target=target) for verb in (sqlmine.tree, sqlmine.class_rules))
            shares = [accuracy_of(model, test, target) for model in (tree, rules)]
            own.append([*shares, len(rules) - 1, rules.info.details["tree_leaves"]])
        table.append([statistics.mean(share for _, share, _ in weka(J48, pairs)), *np.mean(own, axis=0)])
        print_row(
            name, *(f"{share:.2%}" for share in table[-1][:3]), *(f"{size:,.0f}" for size in table[-1][3:])
        )
    print_row("Mean", *(f"{share:.2%}" for share in np.mean(table, axis=0)[:3]), "", "")


def generated_rows(rows, seed):
    """Five continuous columns, one with missing values, three of whole numbers, four of text, and a noisy class."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({f"x{at}": random.normal(size=rows) for at in range(5)})
    frame = frame.assign(**{f"n{size}": random.integers(0, size, rows) for size in (10, 100, 1000)})
    frame = frame.assign(
        **{f"c{size}": random.choice([f"v{at}" for at in range(size)], rows) for size in (2, 4, 8, 16)}
    )
    score = (
        frame.x0
        + frame.x1 * frame.x2
        + (frame.n100 > 70)
        + 1.5 * (frame.c4 == "v1")
        - (frame.c8 < "v3") * frame.x3
    )
    frame.loc[random.random(rows) < 0.02, "x1"] = np.nan
    return frame.assign(y=np.where(score + random.normal(size=rows) > 1, "yes", "no"))


def _beside(table, workload, verb, classifier, training, test):
    target = training.columns[-1]
    with stored(training) as con:
        work = partial(verb, "t", target=target, counting="kernel", con=con)
        verb("FROM t LIMIT 2000", target=target, counting="kernel", con=con)
        seconds, model = timed(work, seconds=8)
        own_share = accuracy_of(model, test, target)
    try:
        [(their_seconds, their_share, their_size)] = weka(classifier, [(training, test)], seconds=12)
        sizes = f"{own_share:.2%} right, against {their_share:.2%} with {their_size:,.0f}"
    except subprocess.TimeoutExpired:
        their_seconds, sizes = MOST_SECONDS, f"{own_share:.2%} right; the peer was stopped"
    table.add(f"{workload}: {sizes}", len(model), seconds, {classifier.rpartition(".")[2]: their_seconds})


def trees():
    table = Comparison("`tree`")
    _beside(table, "adult", sqlmine.tree, J48, *splits("adult")[0])
    _beside(
        table,
        "a million generated rows",
        sqlmine.tree,
        J48,
        generated_rows(1_000_000, 0),
        generated_rows(50_000, 1),
    )


def class_rules():
    _beside(Comparison("`class_rules`"), "adult", sqlmine.class_rules, PART, *splits("adult")[0])


def boxes():
    with warnings.catch_warnings(action="ignore"):
        from ema_workbench.analysis import prim
    columns = ["month", "day", "sched_dep_time", "distance", "carrier", "origin"]
    flights = pd.read_csv(data_folder() / "tables" / "flights.csv.gz").dropna()[[*columns, "arr_delay"]]

    def first_box():
        frame = con.sql("SELECT * EXCLUDE (arr_delay), (arr_delay > 30)::INTEGER AS y FROM t").df()
        inputs = frame[columns].astype({"carrier": "category", "origin": "category"})
        return prim.Prim(inputs, frame["y"].to_numpy(), threshold=0).find_box().peeling_trajectory.iloc[-1]

    with stored(flights) as con:
        their_seconds, theirs = timed(first_box, seconds=12)
        work = partial(
            sqlmine.boxes,
            "t",
            target="arr_delay > 30",
            k=1,
            min_count=int(theirs["n"]),
            counting="kernel",
            con=con,
        )
        work()
        seconds, found = timed(work)
    [own] = found.arrow().to_pylist()
    means = f"{own['mean']:.4f} on {own['count']:,} rows, against {theirs['mean']:.4f} on {theirs['n']:,.0f}"
    Comparison("`boxes`").add(f"flights: {means}", len(found), seconds, {"EMA Workbench": their_seconds})
