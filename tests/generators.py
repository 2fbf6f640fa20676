"""Seeded tables and baskets in which some columns depend on others."""

import math

import pyarrow as pa
from condition_oracle import basket_conditions, table_conditions

CUTS = {"x": [2, 4]}


def random_table(random, rows):
    table = {"a": [], "b": [], "c": [], "x": []}
    for _ in range(rows):
        a = random.choice("pq")
        b = {"p": "r", "q": "s"}[a] if random.random() < 0.6 else random.choice(["r", "s", "t", None])
        x = random.choice([1.0, 2.0, 3.0, 4.0, 5.0, None, math.nan] if b != "r" else [1.0, 1.0, 2.0])
        c = "u" if (a == "p") == (x == 1.0) and random.random() < 0.8 else random.choice("uv")
        for name, value in zip("abcx", (a, b, c, x), strict=True):
            table[name].append(value)
    return table


def random_item_lists(random, rows):
    baskets = []
    for _ in range(rows):
        basket = {
            item
            for item, share in zip("abcde", (0.5, 0.4, 0.15, 0.8, 0.04), strict=True)
            if random.random() < share
        }
        if {"a", "b"} <= basket and random.random() < 0.8:
            basket.add("c")
        if "a" in basket and random.random() < 0.6:
            basket.discard("d")
        baskets.append(sorted(basket))
    return baskets


def random_source(random, shape, rows, extra=None, **conditions):
    """An Arrow table, the options that read it, and its conditions. `extra` makes further columns of those."""
    if shape == "table":
        table = random_table(random, rows)
        found = table_conditions(table, CUTS, **conditions)
        columns = {
            name: pa.array(values, pa.float64() if name == "x" else pa.string())
            for name, values in table.items()
        }
        options = {"bins": CUTS}
    else:
        baskets = random_item_lists(random, rows)
        found = basket_conditions(baskets, bool(conditions.get("negation_from")))
        columns, options = {"items": pa.array(baskets, pa.list_(pa.string()))}, {"item": "items"}
    return pa.table(columns | (extra(found) if extra else {})), options, found
