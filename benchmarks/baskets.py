"""Itemsets and rules on the public basket sets, from a DuckDB table to the whole result in memory."""

from functools import cache, partial

import duckdb
import pyarrow.compute as pc

import sqlmine
from benchmarks import peers
from benchmarks.harness import Comparison, check_equal, data_folder, scratch_file, timed

MIN_COUNTS = {
    "chess": 1598,
    "mushroom": 407,
    "connect": 54_046,
    "retail": 9,
    "T10I4D100K": 10,
    "BMS-WebView-1": 36,
    "covtype_itemized": 581,
}


@cache
def database():
    """A table for each set, and a copy of it with its lines shuffled and text for items."""
    con = sqlmine.register(duckdb.connect(scratch_file("baskets.duckdb")))
    for name in MIN_COUNTS:
        con.execute(
            f"""CREATE TABLE "{name}" AS SELECT basket::INTEGER AS basket,
                unnest(list_sort(list_distinct(items::INTEGER[]))) AS item
                FROM (SELECT row_number() OVER () AS basket, items FROM read_baskets($path, sep := ' ')) ORDER BY basket""",
            {"path": str(data_folder() / "baskets" / f"{name}.dat.gz")},
        ).fetchall()
        con.execute(
            f"""CREATE TABLE "{name} shuffled" AS SELECT basket, 'item-' || item AS item FROM "{name}"
                ORDER BY hash(hash(basket) + item::HUGEINT)"""
        )
    con.execute("CHECKPOINT")
    for table in ("chess", '"connect shuffled"'):
        ours(table, con=con, min_support=0.9, counting="kernel")
    return con


def ours(table, verb=sqlmine.itemsets, con=None, **options):
    return verb(table, basket="basket", item="item", con=con or database(), **options).arrow()


def digest(rows):
    """The number of sets, and the sums of their counts and of their lengths."""
    return len(rows), pc.sum(rows["count"]).as_py(), pc.sum(pc.list_value_length(rows["itemset"])).as_py()


def pyfim_time(table, min_count, expected, target="s"):
    times = []
    for method in ("fpgrowth", "eclat"):
        seconds, found = timed(partial(peers.pyfim, database(), table, min_count, target, method), 3)
        check_equal(table, expected, (len(found), sum(n for _, n in found), sum(len(s) for s, _ in found)))
        times.append(seconds)
    return min(times)


def frequent(suffix="", title="Frequent itemsets"):
    database()
    table = Comparison(title)
    for name, min_count in MIN_COUNTS.items():
        source = f'"{name}{suffix}"'
        seconds, found = timed(partial(ours, source, min_count=min_count))
        rusket, frame = timed(partial(peers.rusket, database(), source, min_count))
        check_equal(name, digest(found)[::2], (len(frame), frame["itemsets"].list.len().sum()))
        table.add(
            name,
            len(found),
            seconds,
            {"PyFIM": pyfim_time(source, min_count, digest(found)), "rusket": rusket},
        )
    table.summarise()


def shuffled():
    frequent(" shuffled", "Frequent itemsets, lines shuffled and text items")


def condensed():
    database()
    for kind in ("closed", "maximal"):
        table = Comparison(f"{kind.capitalize()} itemsets")
        for name, min_count in MIN_COUNTS.items():
            seconds, found = timed(partial(ours, f'"{name}"', min_count=min_count, kind=kind))
            table.add(
                name,
                len(found),
                seconds,
                {"PyFIM": pyfim_time(f'"{name}"', min_count, digest(found), kind[0])},
            )
        table.summarise()


def rules():
    con = database()
    path = str(data_folder() / "baskets" / "adult_transactions.csv.gz")
    con.execute(
        "CREATE TABLE adult AS SELECT basket_id::INTEGER AS basket, item FROM read_csv($path)", {"path": path}
    ).fetchall()
    con.execute("CHECKPOINT")
    seconds, found = timed(partial(ours, "adult", sqlmine.rules, min_support=0.01, min_confidence=0.6))
    pyfim, theirs = timed(
        partial(peers.pyfim, con, "adult", 489, "r", conf=60, zmin=2, mode="o", report="abcl")
    )
    check_equal(
        "adult", (len(found), pc.sum(found["count"]).as_py()), (len(theirs), sum(rule[2] for rule in theirs))
    )
    Comparison("Rules").add("adult_transactions", len(found), seconds, {"PyFIM": pyfim})


def sql():
    database()
    table = Comparison('Frequent itemsets with counting="sql"')
    for name, share in {"retail": 0.001, "T10I4D100K": 0.0010005, "BMS-WebView-1": 0.001}.items():
        seconds, found = timed(partial(ours, f'"{name}"', min_support=share, counting="sql"), 3)
        mlxtend, theirs = timed(partial(peers.mlxtend, database(), f'"{name}"', share), 2)
        check_equal(name, len(found), len(theirs))
        table.add(f"{name} at {share:.3f}", len(found), seconds, {"mlxtend": mlxtend})
