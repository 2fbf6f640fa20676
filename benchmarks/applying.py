"""Recommending from many rules, beside the time that it took to mine them."""

from functools import partial

import duckdb

import sqlmine
from benchmarks.harness import data_folder, print_row, scratch_file, timed

SOURCES = {
    "adult_transactions": (
        "FROM read_csv('{}/baskets/adult_transactions.csv.gz')",
        {"min_support": 0.01, "min_confidence": 0.53},
    ),
    "retail": (
        "SELECT row_number() OVER () AS basket_id, unnest(items) AS item FROM read_baskets('{}/baskets/retail.dat.gz', sep := ' ')",
        {"min_count": 9, "min_confidence": 0.4},
    ),
}


def recommend():
    print("\n### `recommend`, five items a basket\n")
    print_row(
        "Baskets of", "Rules", "Mining", "20,000 baskets", "Ratio", "From SQL", "200,000 baskets", "2 million"
    )
    print_row(*["---"] * 8)
    for name, (query, options) in SOURCES.items():
        with sqlmine.register(duckdb.connect(scratch_file("t.duckdb"))) as con:
            con.execute(f"CREATE TABLE lines AS {query.format(data_folder())}")
            mine = partial(
                sqlmine.rules, "lines", basket="basket_id", item="item", counting="kernel", con=con, **options
            )
            mine().to_table("found")
            mining, rules = timed(mine)
            times = []
            for copies in (100, 10, 1):
                con.execute(f"""CREATE OR REPLACE TABLE others AS SELECT basket_id + range * 1000000 AS basket_id, item
                                FROM lines, range({copies}) WHERE basket_id <= 20000 ORDER BY 1; CHECKPOINT""")
                times.insert(0, timed(lambda: rules.recommend("others").to_arrow_table())[0])  # noqa: B023
            call = "FROM recommend_items('found', 'others', basket := 'basket_id', item := 'item')"
            in_sql, _ = timed(lambda: con.sql(call).to_arrow_table())  # noqa: B023
        seconds = [f"{each:.2f} s" for each in (mining, times[0], in_sql, *times[1:])]
        print_row(name, f"{len(rules):,}", *seconds[:2], f"{times[0] / mining:.1f}×", *seconds[2:])
