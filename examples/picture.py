"""Draws the README's picture into the current folder. Run it with `python examples/picture.py`."""

import duckdb

import sqlmine

con = sqlmine.example_shop(duckdb.connect())
pairs = sqlmine.rules(
    "order_lines", basket="order_id", item="product", max_len=2, min_confidence=0.25, min_lift=2, con=con
)
pairs.plot("network").properties(width=320, height=320).save("rules.svg")
print("Wrote rules.svg.")
