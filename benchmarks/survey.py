"""Every verb and result method at its defaults, on generated shapes that nothing was tuned on."""

import os
import signal
import subprocess
import sys
import threading
import time
from functools import cache, partial

import duckdb

import sqlmine
from benchmarks.harness import in_own_process, print_row, scratch_file, timed

MOST_SECONDS = 40

# Each query is given `r(n)`, and `u(k)`: a number from 0 to 1 that is random for each n and k.
SHAPES = {
    "baskets": (
        200_000,
        """SELECT md5(b::VARCHAR)::UUID AS basket, 'sku-' || item AS item,
                  b % 2 = 0 AS y, b % 7 < 3 AS period, 1 + 9 * u(2) AS amount
           FROM (SELECT n, n // 25 AS b,
                        CASE WHEN u(0) < 0.2 THEN 20 * (hash(b) % 40) + n % 4 + 4 * (b % 2)
                             ELSE floor(pow(u(1), 3) * 30000) END::INTEGER AS item FROM r)
           ORDER BY hash(n)""",
    ),
    "mixed": (
        100_000,
        """SELECT 'city ' || floor(pow(u(0), 3) * 5000) AS city, 'kind ' || floor(u(1) * 12) AS kind, u(2) < 0.3 AS flag,
                  CASE WHEN u(3) > 0.1 THEN u(4) * 100 END AS x1, CASE WHEN u(5) > 0.2 THEN ln(u(6) + 1e-9) END AS x2,
                  u(7) + u(4) AS x3, floor(u(8) * 60)::INTEGER AS age, DATE '2025-01-01' + floor(u(9) * 700)::INTEGER AS day,
                  u(10) < 0.5 AS period, u(11) * (10 + 30 * (u(1) < 0.25 AND u(10) < 0.5)::INTEGER) AS amount,
                  u(12) < 0.1 + 0.6 * (u(4) > 0.7 AND u(2) < 0.3)::INTEGER + 0.2 * u(8) AS y FROM r""",
    ),
    "wide": (
        2_000,
        """SELECT {}, u(300) < 0.5 AS period, u(301) AS amount,
                  u(302) < 0.2 + 0.5 * (u(0) < 0.4 AND u(1) < 0.5)::INTEGER AS y FROM r""".format(
            ", ".join(f"u({k}) AS c{k}" if k % 2 else f"'v' || floor(u({k}) * 5) AS c{k}" for k in range(200))
        ),
    ),
    "classes": (
        50_000,
        """SELECT 'a' || floor(u(0) * 10) AS a, 'b' || floor(u(1) * 8) AS b, u(2) AS x, u(3) AS z, 'c' || floor(u(4) * 30) AS c,
                  u(5) < 0.5 AS period, u(6) AS amount,
                  'class ' || CASE WHEN u(7) < 0.8 THEN floor(u(0) * 10) * 4 + floor(u(2) * 4)
                                   ELSE floor(u(8) * 40) END AS y FROM r""",
    ),
}
CALLS = {
    "itemsets": {},
    "rules": {},
    "top_rules": {},
    "contrasts": {"group_by": "y"},
    "subgroups": {"target": "y"},
    "subgroups, numeric": {"target": "amount"},
    "drivers": {"metric": "amount", "group_by": "period"},
    "tree": {"target": "y"},
    "class_rules": {"target": "y"},
    "boxes": {"target": "y"},
    "generalized_rules": {},
}


@cache
def database_file():
    with duckdb.connect(path := scratch_file("survey.duckdb")) as con:
        con.execute(
            "SET enable_progress_bar = false; CREATE TEMP MACRO u(n, k) AS hash(hash(n) + k::HUGEINT) / 2 ^ 64"
        )
        for shape, (rows, query) in SHAPES.items():
            for size, times in (("small", 1), ("large", 10)):
                con.execute(
                    f"CREATE TABLE {shape}_{size} AS WITH r(n) AS (FROM range({rows * times})) "
                    + query.replace("u(", "u(n, ")
                )
    return path


def options_for(shape, call):
    """None where the call makes no sense on the shape."""
    if (shape, call) == ("baskets", "subgroups, numeric"):
        return None
    own = {"basket": "basket", "item": "item"} if shape == "baskets" else {}
    return CALLS[call] | own | ({"value": "class 0.0"} if (shape, call) == ("classes", "boxes") else {})


def connect(path):
    con = sqlmine.register(duckdb.connect(path, read_only=True))
    con.execute("SET enable_progress_bar = false")
    return con


def in_sql(con, function, *tables, **options):
    arguments = [*map(repr, tables), *(f"{name} := {value!r}" for name, value in options.items())]
    return con.sql(f"FROM {function}({', '.join(arguments)})").to_arrow_table()


def as_command(path, *words, **options):
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    out = ["--out", scratch_file("out.parquet")]
    subprocess.run(
        [sys.executable, "-m", "sqlmine", *words, "--db", path, *flags, *out], check=True, capture_output=True
    )


def seconds_of(work):
    return timed(work, 3, 1.0)[0]


def verbs():
    """The command's start-up is its time on two rows, with the kernels loaded."""
    path = database_file()
    start = partial(as_command, path, "itemsets", "FROM range(2)", counting="kernel")
    start()  # The first run may compile.
    con, start_up = connect(path), seconds_of(start)
    print(f"\n### Every verb at its defaults. The command starts in {start_up:.2f} s\n")
    print_row("Shape", "Call", "Small", "Ten times the rows", "Growth", "SQL", "Command")
    print_row(*["---"] * 7)
    for shape in SHAPES:
        for call in CALLS:
            if (options := options_for(shape, call)) is None:
                continue
            verb, table = call.partition(",")[0], f"{shape}_large"
            mine = partial(getattr(sqlmine, verb), con=con, **options)
            if problem := trouble_with(partial(mine, f"{shape}_small", counting="kernel")):
                print_row(shape, call, problem, *[""] * 4)
                continue
            small, started = seconds_of(partial(mine, f"{shape}_small")), time.perf_counter()
            if problem := trouble_with(partial(mine, table)):
                print_row(shape, call, f"{small:.2f} s", problem, *[""] * 3)
                continue
            large, front_ends = time.perf_counter() - started, ["", ""]
            # A front end's own cost is lost in a long call, so that is not run again.
            if large < 3:
                large = min(large, seconds_of(partial(mine, table)))
                sql = seconds_of(partial(in_sql, con, f"mine_{verb}", table, **options))
                command = timed(partial(as_command, path, verb.replace("_", "-"), table, **options), 1)[0]
                front_ends = [f"{sql / large:.1f}×", f"{command / (large + start_up):.1f}×"]
            print_row(shape, call, f"{small:.2f} s", f"{large:.2f} s", f"{large / small:.1f}×", *front_ends)


def trouble_with(work):
    """Runs it, and says if it was refused or had to be stopped."""
    timer, started = threading.Timer(MOST_SECONDS, os.kill, [os.getpid(), signal.SIGINT]), time.perf_counter()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    timer.start()
    try:
        work()
    except KeyboardInterrupt:
        return f"over {MOST_SECONDS} s"
    except sqlmine.Error:
        return f"refused in {time.perf_counter() - started:.0f} s"
    finally:
        timer.cancel()
    return None


def _first_call(path, verb, table, options):
    con, started = connect(path), time.perf_counter()
    getattr(sqlmine, verb)(table, con=con, **options)
    return time.perf_counter() - started


def auto():
    print('\n### `counting="auto"` in a fresh process, over the better fixed choice\n')
    print_row("Call", "1,000 rows", "10,000 rows", "100,000 rows")
    print_row(*["---"] * 4)
    for call, options in CALLS.items():
        # With few rows to prune by, `top_rules` takes SQL half a minute.
        cells, hopeless = [], call == "top_rules"
        for rows in (1_000, 10_000, 100_000):
            source = f"FROM mixed_small LIMIT {rows}"
            times = {
                each: in_own_process(
                    _first_call, database_file(), call.partition(",")[0], source, options | {"counting": each}
                )[0]
                for each in ("kernel", "auto", *["sql"] * (not hopeless))
            }
            # More rows only widen the gap.
            hopeless = hopeless or times["sql"] > times["kernel"]
            cells.append(f"{times.pop('auto') / min(times.values()):.2f}×")
        print_row(call, *cells)


def methods():
    con = connect(database_file())
    long = {"basket": "basket", "item": "item"}
    rules = sqlmine.rules("baskets_small", min_support=0.002, con=con, **long)
    tree, groups = (verb("mixed_small", target="y", con=con) for verb in (sqlmine.tree, sqlmine.subgroups))
    print("\n### Every result method\n")
    print_row("Result", "Method", "Small", "Ten times the rows", "Growth", "SQL")
    print_row(*["---"] * 6)
    for found, shape, options, uses in [
        (
            rules,
            "baskets",
            long,
            {"evaluate": "evaluate_patterns", "match": "match_patterns", "recommend": "recommend_items"},
        ),
        (groups, "mixed", {"target": "y"}, {"evaluate": "evaluate_patterns", "predict": "predict_rows"}),
        (tree, "mixed", {"target": "y"}, {"evaluate": "evaluate_patterns", "predict": "predict_rows"}),
    ]:
        found.to_parquet(saved := scratch_file("saved.parquet"))
        name = f"{found.info.verb}, {len(found):,} rows"
        for method, function in uses.items():
            small, large = (
                seconds_of(lambda: getattr(found, method)(f"{shape}_{size}").to_arrow_table())  # noqa: B023
                for size in ("small", "large")
            )
            sql = seconds_of(partial(in_sql, con, function, saved, f"{shape}_large", **options))
            print_row(
                name,
                method,
                f"{small:.2f} s",
                f"{large:.2f} s",
                f"{large / small:.1f}×",
                f"{sql / large:.2f}×",
            )
        for method, work in {
            "df": found.df,
            "to_parquet": partial(found.to_parquet, saved, replace=True),
            "load": partial(sqlmine.load, saved, con=con),
            "plot": found.plot,
            "report": partial(found.report, scratch_file("report.html"), replace=True),
        }.items():
            print_row(name, method, f"{seconds_of(work):.2f} s", "", "", "")
