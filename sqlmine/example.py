"""A generated shop to try sqlmine on. The same call always makes the same rows."""

import numpy as np
import pyarrow as pa

from sqlmine.engines.connections import duckdb_connection
from sqlmine.engines.duck.errors import as_refusals
from sqlmine.engines.engine import Connection
from sqlmine.support.arrays import Array, texts_to_arrow, to_arrow

# Each product with its price, and its share of the orders before any habit.
_PRODUCTS = {
    "apples": (2.4, 0.16), "bananas": (1.6, 0.2), "basil": (1.2, 0.01), "beer": (7.5, 0.07),
    "bread": (2.2, 0.25), "butter": (2.9, 0.07), "cereal": (3.4, 0.07), "cheese": (4.8, 0.12),
    "chips": (2.1, 0.08), "coffee": (6.2, 0.12), "diapers": (11.0, 0.02), "eggs": (3.1, 0.18),
    "jam": (2.8, 0.03), "milk": (1.3, 0.3), "parmesan": (5.4, 0.02), "pasta": (1.5, 0.06),
    "rice": (1.9, 0.08), "salsa": (2.6, 0.01), "tea": (3.0, 0.1), "tomato sauce": (2.0, 0.03),
    "wine": (9.0, 0.07), "wipes": (3.3, 0.01),
}  # fmt: skip

# The share of orders with each habit, and how likely it makes its products.
_HABITS = [
    (0.10, {"pasta": 0.9, "tomato sauce": 0.8, "parmesan": 0.45, "basil": 0.25}),
    (0.08, {"chips": 0.85, "salsa": 0.6, "beer": 0.7}),
    (0.12, {"bread": 0.9, "butter": 0.7, "jam": 0.5}),
    (0.05, {"diapers": 0.9, "wipes": 0.75}),
]


def example_shop(con: Connection | None = None, orders: int = 5000) -> Connection:
    """Create the tables `order_lines` and `customers` on a connection, and return it.

    A few habits make products sell together, and tea drinkers buy no coffee. Customers in their first
    year on a monthly plan churn most, and spending in the north halves in 2026.
    """
    con = duckdb_connection(con)
    random = np.random.default_rng(0)
    with as_refusals(con):
        for name, columns in {
            "order_lines": _lines(random, orders),
            "customers": _customers(random, orders),
        }.items():
            arrays = [
                texts_to_arrow(each.tolist()) if each.dtype.kind == "U" else to_arrow(each)
                for each in columns.values()
            ]
            con.from_arrow(pa.Table.from_arrays(arrays, list(columns))).create(name)
    return con


def _lines(random: np.random.Generator, orders: int) -> dict[str, Array]:
    names = list(_PRODUCTS)
    prices, shares = np.array(list(_PRODUCTS.values())).T
    is_weekend = random.random(orders) < 0.3
    bought = random.random((orders, len(names))) < shares
    for share, products in _HABITS:
        has_habit = random.random(orders) < share * np.where(is_weekend & ("beer" in products), 2.5, 1)
        for product, chance in products.items():
            bought[:, names.index(product)] |= has_habit & (random.random(orders) < chance)
    bought[:, names.index("coffee")] &= ~bought[:, names.index("tea")]
    order, product_number = np.nonzero(bought)
    return {
        "order_id": order + 1,
        "day": np.where(is_weekend, "weekend", "weekday")[order],
        "product": np.array(names)[product_number],
        "amount": prices[product_number],
    }


def _customers(random: np.random.Generator, count: int) -> dict[str, Array]:
    region = random.choice(["north", "south", "east", "west"], count)
    plan = random.choice(["monthly", "yearly"], count, p=[0.6, 0.4])
    months, age = random.integers(1, 61, count), random.integers(18, 81, count)
    year = random.choice([2025, 2026], count)
    spend = random.lognormal(4, 0.5, count) * np.where(plan == "yearly", 1.5, 1)
    return {
        "customer_id": np.arange(1, count + 1),
        "year": year,
        "region": region,
        "plan": plan,
        "channel": np.where(random.random(count) < np.where(age < 35, 0.8, 0.3), "app", "store"),
        "age": age,
        "months": months,
        "spend": np.round(spend * np.where((region == "north") & (year == 2026), 0.5, 1), 2),
        "churned": random.random(count) < np.where((plan == "monthly") & (months <= 12), 0.5, 0.08),
    }
