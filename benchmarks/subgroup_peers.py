"""Runs pysubgroup and SubDisc on the table `t` of a DuckDB file. Prints their times, and pysubgroup's qualities."""

import gc
import json
import sys
import time

import duckdb
import pysubdisc
import pysubgroup as ps

path, target, value, measure, depth = json.loads(sys.argv[1])
con = duckdb.connect(path, read_only=True)
# On larger tables only pysubgroup's DFS runs. Its Apriori gave no answer on 2 million rows, and SubDisc is slower.
SMALL_ROWS = 200_000


def exported():
    return con.table("t").df()


def with_pysubgroup(algorithm):
    frame = exported()
    # Comparing categories is several times quicker for it than comparing strings.
    frame = frame.astype({name: "category" for name in frame.columns if name != target or value is not None})
    selectors = [
        ps.EqualitySelector(name, each)
        for name in frame.columns.drop(target)
        for each in frame[name].cat.categories
    ]
    if value is None:
        goal, quality = ps.NumericTarget(target), ps.StandardQFNumeric(0.5)
    else:
        goal, quality = ps.BinaryTarget(target, value), ps.StandardQF(1 if measure == "wracc" else 0.5)
    task = ps.SubgroupDiscoveryTask(frame, goal, selectors, result_set_size=100, depth=depth, qf=quality)
    return sorted((float(each[0]) for each in algorithm().execute(task).results), reverse=True)


def with_subdisc():
    frame = exported()
    frame = frame.astype({name: object for name in frame.columns if name != target or value is not None})
    search = (
        pysubdisc.singleNumericTarget(frame, target)
        if value is None
        else pysubdisc.singleNominalTarget(frame, target, value)
    )
    search.qualityMeasure = {"wracc": "WRACC", "binomial": "BINOMIAL", "z": "Z_SCORE"}[measure]
    search.searchDepth, search.maximumSubgroups, search.qualityMeasureMinimum = depth, 100, 0.0
    search.filterSubgroups = False
    search.run(verbose=False)


def timed(work, *arguments):
    best, spent = float("inf"), 0.0
    for _ in range(3):
        started = time.perf_counter()
        result = work(*arguments)
        took = time.perf_counter() - started
        best, spent = min(best, took), spent + took
        if spent > 2:
            break
    return best, result


gc.disable()
algorithms = [ps.Apriori, lambda: ps.DFS(ps.BitSetRepresentation)]
is_small = con.sql("SELECT count(*) FROM t").fetchall()[0][0] <= SMALL_ROWS
runs = [timed(with_pysubgroup, algorithm) for algorithm in (algorithms if is_small else algorithms[1:])]
times = {"pysubgroup": min(seconds for seconds, _ in runs)} | (
    {"SubDisc": timed(with_subdisc)[0]} if is_small else {}
)
print(json.dumps([times, runs[0][1]]))
