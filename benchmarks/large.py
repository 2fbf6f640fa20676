"""49 million basket lines in Parquet: 60 copies of retail, each with a random tenth of its lines dropped."""

import tempfile
from functools import partial

import duckdb

from benchmarks import peers
from benchmarks.harness import Comparison, check_equal, in_own_process, timed

MIN_COUNT = 2600


def write_copies(path, copies):
    from benchmarks.baskets import database

    database().execute(
        f"""COPY (SELECT (basket + copy * 100000)::INTEGER AS basket, item FROM range({copies}) AS copies(copy), retail
                  WHERE hash(hash(basket + copy * 100000) + item::HUGEINT) % 10 > 0 ORDER BY 1, 2) TO '{path}'"""
    ).fetchall()


def with_sqlmine(path):
    import sqlmine

    sqlmine.itemsets([[1]], counting="kernel")
    seconds, found = timed(
        partial(sqlmine.itemsets, path, basket="basket", item="item", min_count=MIN_COUNT), 2, 20
    )
    return seconds, len(found)


def with_rusket(path):
    seconds, found = timed(partial(peers.rusket, duckdb.connect(), f"'{path}'", MIN_COUNT), 2, 20)
    return seconds, len(found)


def with_pyfim(path):
    seconds, found = timed(partial(peers.pyfim, duckdb.connect(), f"'{path}'", MIN_COUNT), 1)
    return seconds, len(found)


def large():
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/lines.parquet"
        write_copies(path, 60)
        (seconds, size), memory = in_own_process(with_sqlmine, path)
        theirs = {"PyFIM": in_own_process(with_pyfim, path), "rusket": in_own_process(with_rusket, path)}
    for (_, their_size), _ in theirs.values():
        check_equal("large", size, their_size)
    times = {peer: measured[0][0] for peer, measured in theirs.items()}
    Comparison("49 million lines in Parquet").add("60 × retail", size, seconds, times)
    peaks = ", ".join(f"{peer} {measured[1]:.2f} GB" for peer, measured in theirs.items())
    print(f"\nPeak memory: sqlmine {memory:.2f} GB, {peaks}.")
