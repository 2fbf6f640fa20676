"""`top_rules` and `contrasts`: against kingfisher-bnb, and against the cost of simpler work on the same rows."""

from functools import partial

import duckdb
import numpy as np
import pyarrow as pa

import sqlmine
from benchmarks import peers
from benchmarks.baskets import MIN_COUNTS, database, ours
from benchmarks.harness import Comparison, check_equal, data_folder, print_row, scratch_file, timed
from benchmarks.tables import generated_table, top_100


def kingfisher(table, measure):
    import kingfisher_bnb

    rows = peers.exported_lists(database(), table)[:-1]
    kind, cutoff = {"leverage": (5, 0.0), "fisher": (1, 1.0)}[measure]
    top = max(map(max, rows))
    return kingfisher_bnb.find_rules_from_data(
        rows, top, q=100, l_max=4, t_type=3, m_threshold=cutoff, measure_type=kind
    )


def top_rules():
    ours("retail", sqlmine.top_rules)
    table = Comparison("The top 100 positive and negative rules of at most 4 items")
    for name in ("mushroom", "chess"):
        for measure in ("leverage", "fisher"):
            options = {"measure": measure, "max_len": 4, "negation": True, "keep": "productive"}
            seconds, found = timed(partial(ours, name, sqlmine.top_rules, **options))
            peer, theirs = timed(partial(kingfisher, name, measure))
            check_equal(name, len(found), len(theirs))
            table.add(f"{name} by {measure}", len(found), seconds, {"kingfisher-bnb": peer})
    table.summarise()

    print("\n### `top_rules` with default options, beside `itemsets`\n")
    print_row("Baskets", "top_rules", "itemsets", "Times as long")
    print_row(*["---"] * 4)
    for name, min_count in MIN_COUNTS.items():
        best, frequent = (
            timed(partial(ours, f'"{name}"', *verb, **o))[0]
            for verb, o in [([sqlmine.top_rules], {}), ([], {"min_count": min_count})]
        )
        print_row(name, f"{best:.3f} s", f"{frequent:.3f} s", f"{best / frequent:.1f}")


def grouping():
    print("\n### Verbs on 10 million rows of 14 text columns, beside a GROUP BY for each column\n")
    con = duckdb.connect(scratch_file("big.duckdb"))
    generated_table(con, "t", 10_000_000)
    queries = [f"SELECT {name}, count(*) FROM t GROUP BY 1" for name in con.table("t").columns]
    floor, _ = timed(lambda: [con.execute(each).fetchall() for each in queries], 3)
    print_row("Work", "Time", "Times as long")
    print_row(*["---"] * 3)
    print_row("The GROUP BYs", f"{floor:.2f} s", "1")
    for name, work in {
        "`itemsets`": partial(sqlmine.itemsets, "t", con=con),
        "`contrasts`": partial(sqlmine.contrasts, "t", group_by="y", con=con),
        "`subgroups`, the plain top 100": partial(top_100, con, "y", "yes", "wracc", 4),
        "`subgroups`": partial(sqlmine.subgroups, "t", target="y", con=con),
    }.items():
        seconds, _ = timed(work, 3, 8)
        print_row(name, f"{seconds:.2f} s", f"{seconds / floor:.1f}")


def spellings():
    con = duckdb.connect()
    con.execute(
        "CREATE TABLE adult AS FROM read_csv($path)", {"path": str(data_folder() / "tables" / "adult.csv.gz")}
    ).fetchall()
    print("\n### The two spellings, on adult at length 3\n")
    print_row("Verb", "sql", "kernel")
    print_row(*["---"] * 3)
    for verb, options in {"top_rules": {}, "contrasts": {"group_by": "income"}}.items():
        call = partial(getattr(sqlmine, verb), "adult", max_len=3, con=con, **options)
        print_row(verb, *(f"{timed(partial(call, counting=each), 3)[0]:.2f} s" for each in ("sql", "kernel")))


def noise():
    def table(seed, target):
        random = np.random.default_rng(seed)
        columns = {
            name: random.choice(list("pqrs")[: 2 + place % 3], 1000) for place, name in enumerate("abcde")
        }
        return pa.table(columns | {"x": random.normal(size=1000), "y": target(random)})

    def flag(random):
        return random.random(1000) < 0.3

    subgroups = partial(sqlmine.subgroups, target="y")
    print("\n### Tables of noise, out of 200, in which anything is reported\n")
    print_row("Call", "Tables")
    print_row("---", "---")
    for name, verb, target in [
        ("top_rules", sqlmine.top_rules, flag),
        ("contrasts", partial(sqlmine.contrasts, group_by="y"), flag),
        ("subgroups, binary", subgroups, flag),
        (
            "subgroups, three classes",
            subgroups,
            lambda random: random.choice(list("lmh"), 1000, p=[0.8, 0.15, 0.05]),
        ),
        ("subgroups, skewed", subgroups, lambda random: random.lognormal(0, 2.5, 1000)),
        (
            "subgroups, mostly zero",
            subgroups,
            lambda random: random.lognormal(size=1000) * (random.random(1000) < 0.05),
        ),
    ]:
        print_row(
            name, str(sum(bool(len(verb(table(seed, target), counting="kernel"))) for seed in range(200)))
        )
