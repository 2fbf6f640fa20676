from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from condition_oracle import conjunctions, cover, proper_subsets
from generators import random_source
from helpers import SHARED, rows
from hypothesis import given
from hypothesis import strategies as st

import sqlmine


@given(
    random=st.randoms(use_true_random=True),
    shape=st.sampled_from(["table", "baskets"]),
    measure=st.sampled_from(["unexpected_change", "change"]),
    direction=st.sampled_from([None, "high", "low", "both"]),
    counting=st.sampled_from(["kernel", "sql"]),
)
def test_equals_brute_force(random, shape, measure, direction, counting):
    def amounts(conditions):
        return {
            "g": [row % 2 for row in range(80)],
            "m": [random.choice([None, -3, 0, 2, 5, 40]) for _ in range(80)],
        }

    source, options, conditions = random_source(random, shape, 80, amounts, missing=True)
    values = [each or 0 for each in source["m"].to_pylist()]
    before, after = sum(values[::2]), sum(values[1::2])
    # Scaled by the control total, the derived values are whole numbers.
    factors = (-after, before) if measure == "unexpected_change" else (-1, 1)

    def moved(chosen):
        return sum(values[row] * factors[row % 2] for row in cover(chosen, 80))

    def effect(chosen):
        return abs(Fraction(moved(chosen), len(cover(chosen, 80))) - Fraction(moved(()), 80))

    pool = []
    for chosen in conjunctions(conditions, 3):
        is_low = {None: after < before, "high": False, "low": True, "both": moved(chosen) < 0}[direction]
        sign = -1 if is_low else 1
        wider = [each for each in proper_subsets(chosen) if each]
        if len(cover(chosen, 80)) < 80 and all(
            sign * moved(chosen) > each for each in [0, *(sign * moved(each) for each in wider)]
        ):
            pool.append((sign * moved(chosen), chosen))
    expected = []
    for _, chosen in sorted(pool, key=lambda each: -each[0]):
        own = cover(chosen, 80)
        earlier = [condition for each in expected for condition in each]
        if any(
            new != old and new.group == old.group and new.rows & old.rows for new in chosen for old in earlier
        ):
            continue
        groups = {each.group for each in chosen}
        covers = [
            (cover(each, 80), effect(each) * any(old.group in groups for old in each)) for each in expected
        ]
        is_slice = any(
            3 * len(own & old) >= 2 * len(own) and 2 * effect(chosen) < 3 * size for old, size in covers
        )
        if not is_slice and all(3 * len(own & old) < 2 * len(own | old) for old, _ in covers):
            expected.append(chosen)
    found = rows(
        sqlmine.drivers(
            source,
            metric="m",
            group_by="g",
            k=6,
            measure=measure,
            direction=direction,
            counting=counting,
            con=SHARED,
            **options,
        )
    )
    assert [row["conditions"] for row in found] == [[each.text for each in chosen] for chosen in expected[:6]]
    assert [row[measure] * factors[1] for row in found] == pytest.approx(
        [moved(chosen) for chosen in expected[:6]]
    )


def test_the_region_that_halves_is_the_driver(con, counting):
    table = pa.table({"year": [1, 1, 2, 2], "region": ["north", "south"] * 2, "sales": [100, 100, 50, 100]})
    [row] = rows(sqlmine.drivers(table, metric="sales", group_by="year", counting=counting, con=con))
    assert (row["conditions"], row["control"], row["test"], row["change"]) == (
        ["region = 'north'"],
        100,
        50,
        -50,
    )
    assert (row["share_of_change"], row["unexpected_change"]) == (1, -25)


def test_an_even_change_is_reported_as_that(shop):
    doubled = """SELECT * REPLACE (1 AS year) FROM customers
                 UNION ALL SELECT * REPLACE (2 AS year, spend * 1.1 AS spend) FROM customers"""
    found = sqlmine.drivers(doubled, metric="spend", group_by="year", con=shop)
    assert (len(found), found.info.notes[-1]) == (0, "Nothing found: the change is even across all segments.")
    random = np.random.default_rng(0)
    noisy = {"year": np.arange(4000) % 2, "a": random.choice(list("pqr"), 4000), "x": random.random(4000)}
    noisy["m"] = random.lognormal(size=4000) * (1 + noisy["year"])
    assert (
        "looks even" in sqlmine.drivers(pa.table(noisy), metric="m", group_by="year", con=shop).info.notes[-1]
    )


def test_a_column_that_gives_the_group_away_is_dropped(con):
    sqlmine.example_shop(con)
    source = "SELECT *, make_date(year, 1, 1) + (customer_id % 300)::INTEGER AS day, 'FY' || year AS fiscal FROM customers"
    found = sqlmine.drivers(source, metric="spend", group_by="year", con=con)
    assert "Left out because they give the group away: 'day', 'fiscal'." in found.info.notes
    assert "stand out from chance: 1." in found.info.notes[-1]
    assert rows(found)[0]["conditions"] == ["region = 'north'"]
    for row in rows(found):
        query = f"SELECT count(*), sum(spend) FILTER (year = 2026) FROM customers WHERE {row['predicate']}"
        assert con.execute(query).fetchall()[0] == pytest.approx((row["count"], row["test"]))


def test_the_metric_is_summed_per_basket(shop):
    options = {
        "basket": "order_id",
        "item": "product",
        "metric": "amount",
        "group_by": "day",
        "direction": "high",
    }
    best = rows(sqlmine.drivers("order_lines", con=shop, **options))[0]
    query = """SELECT sum(amount) FROM (SELECT list(product) AS items, sum(amount) AS amount FROM order_lines
               WHERE day = 'weekend' GROUP BY order_id)"""
    assert best["itemset"][0] in ("beer", "chips", "salsa")
    assert shop.execute(f"{query} WHERE {best['predicate']}").fetchall()[0][0] == pytest.approx(best["test"])
    arguments = ", ".join(f"{name} := '{value}'" for name, value in options.items())
    assert shop.sql(f"SELECT itemset FROM mine_drivers('order_lines', {arguments})").fetchall()[0] == (
        best["itemset"],
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "plan", "group_by": "year"}, "must be a number"),
        ({"metric": "spend", "group_by": "region"}, "Name two different ones"),
        ({"metric": "spend", "group_by": "year", "control": 2025, "test": 2025}, "must be different"),
        ({"metric": "spend", "group_by": "year", "control": 2020}, "is never '2020'"),
        ({"metric": "year - 2025", "group_by": "year"}, "total is 0"),
    ],
)
def test_refusals(shop, options, message):
    with pytest.raises(sqlmine.Error, match=message):
        sqlmine.drivers("customers", con=shop, **options)
