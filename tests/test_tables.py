"""Tables: binning, conditions, and which columns are mined."""

import datetime
import math

import oracle
import pyarrow as pa
import pytest
from helpers import SHARED, counts, rows, spellings
from hypothesis import given
from hypothesis import strategies as st

import sqlmine

AWKWARD = ["a,a", "", "O'Neil", "x=1", "\\", "<b>", "[red]", "$x", "a\0b", "é\n"]
VALUES = [
    (pa.string(), st.sampled_from(AWKWARD)),
    (pa.int64(), st.integers(-5, 20) | st.integers(-(2**63), 2**63 - 1)),
    (pa.float64(), st.floats() | st.sampled_from([0.1, 0.1 + 0.2, 1e-6, 2e-6, -0.0])),
    (pa.float32(), st.floats(width=32)),
    (pa.decimal128(20, 4), st.decimals(-1000, 1000, places=4)),
    (pa.date32(), st.dates()),
    (pa.timestamp("us"), st.datetimes()),
    (pa.timestamp("us", "UTC"), st.datetimes(datetime.datetime(1990, 1, 1), datetime.datetime(2090, 1, 1))),
    (pa.time64("us"), st.times()),
    (pa.bool_(), st.booleans()),
]


@st.composite
def tables(draw):
    size = draw(st.integers(1, 15))
    columns = {}
    for name in ["order", "a b", 'x"y']:
        kind, values = draw(st.sampled_from(VALUES))
        pool = draw(st.lists(values, min_size=1, max_size=8))
        columns[name] = pa.array(
            draw(st.lists(st.sampled_from([*pool, None]), min_size=size, max_size=size)), kind
        )
    return pa.table(columns)


def singles(source, con, **options):
    return {
        itemset[0]: count
        for itemset, count in counts(sqlmine.itemsets(source, max_len=1, con=con, **options)).items()
    }


@pytest.mark.parametrize("binning", ["quantile", "width"])
@given(table=tables(), bins=st.integers(2, 4), spelling=spellings)
def test_conditions_run_as_sql_and_partition_the_known_rows(binning, table, bins, spelling):
    SHARED.register("given", table)
    SHARED.execute("CREATE OR REPLACE TABLE t AS FROM given")
    found = sqlmine.itemsets(
        "t", min_count=1, bins=bins, binning=binning, one_hot=False, counting=spelling, con=SHARED
    )
    # Conditions carry no guard against NaN, so they are run on a copy that has NULL there.
    clean = ", ".join(
        f"nullif(#{place}, 'nan')" if pa.types.is_floating(kind) else f"#{place}"
        for place, kind in enumerate(table.schema.types, 1)
    )
    source = f'(SELECT row_number() OVER (), {clean} FROM t) AS t(place, "order", "a b", "x""y")'
    held = [[] for _ in range(len(table))]
    for (condition,) in (itemset for itemset in counts(found) if len(itemset) == 1):
        for (place,) in SHARED.sql(f"SELECT place FROM {source} WHERE {condition}").fetchall():
            held[place - 1].append(condition)
    known = [sum(value is not None and value == value for value in row.values()) for row in table.to_pylist()]
    assert list(map(len, held)) == known
    assert counts(found) == {
        each: oracle.count(held, each) for row in held for each in oracle.subsets(row, 1)
    }
    assert sorted(items for (items,) in found.transactions().project("items").fetchall()) == sorted(
        map(sorted, held)
    )


def test_ties_and_null_in_bins(con):
    assert singles(pa.table({"x": [1, 1, 1, 1, 2, None]}), con, bins=3) == {"x = 1": 4, "x = 2": 1}


@pytest.mark.parametrize("size", [100, 5000])
def test_quantiles_are_exact(con, size):
    found = singles(f"SELECT sqrt(range) AS x FROM range({size}) ORDER BY hash(range)", con, bins=4)
    assert list(found.values()) == [size // 4] * 4


@pytest.mark.parametrize("binning", ["quantile", "width"])
@pytest.mark.parametrize("size", [3000, 20_001])
def test_many_values_are_cut_as_sorting_them_would(con, binning, size):
    """With weights, the values are grouped and sorted."""
    con.execute(
        f"""CREATE TABLE t AS SELECT 1 AS w, u AS plain, round(u, 3) * 7 + (n % 3) / 1e4 AS tied, greatest(u, 0.45) AS low,
                   least(u, 0.55)::FLOAT AS high, nullif(n % 2000, 7) AS whole, u::DECIMAL(9, 6) AS exact,
                   DATE '2000-01-01' + (u * 9000)::INTEGER AS day, CASE WHEN n < 9 THEN 'inf'::DOUBLE ELSE u END AS endless
            FROM (SELECT n, hash(n) / 2 ^ 64 AS u FROM range({size}) AS r(n))"""
    )
    for bins in (2, 5, 20):
        options = {"bins": bins, "binning": binning}
        assert singles("t", con, exclude="w", **options) == singles("t", con, weight="w", **options)


@pytest.mark.parametrize("others", [10, 2000])
def test_a_column_that_is_mostly_zero_is_still_cut(con, others):
    source = f"SELECT CASE WHEN range < {others} THEN 114 + range ELSE 0 END AS x FROM range({others * 20})"
    assert singles(source, con) == {"x < 100": others * 19, "x >= 100": others}


def test_width_and_given_cuts(con):
    table = pa.table(
        {
            "x": [0, 1, 2, 3, 9, 10.0, math.nan, math.inf],
            "d": [datetime.date(2020, 1, 1 + i) for i in range(8)],
        }
    )
    assert singles(table, con, columns="x", bins=2, binning="width") == {"x < 5": 4, "x >= 5": 3}
    assert singles(table, con, bins={"x": [9, 1.5], "d": ["2020-01-03"]}) == {
        "x < 1.5": 2,
        "x >= 1.5 AND x < 9": 2,
        "x >= 9": 3,
        "d < '2020-01-03'": 2,
        "d >= '2020-01-03'": 6,
    }


def test_text_that_holds_numbers(con):
    table = pa.table({"n": ["1", "2", "?", "NA", "", "2.0"], "code": ["007", "7"] * 3})
    assert singles(table, con) == {"n = 1": 1, "n = 2": 2, "code = '007'": 3, "code = '7'": 3}
    assert "'n'" in sqlmine.itemsets(table, con=con).info.notes[0]
    assert singles(table, con, categorical="n")["n = '?'"] == 1


def test_one_word_among_many_numbers_keeps_a_column_as_text(con):
    source = "SELECT CASE WHEN range = 5999 THEN 'x' ELSE (range % 3000)::VARCHAR END AS n FROM range(6000)"
    assert singles(source, con, min_count=2)["n = '17'"] == 2


def test_identifiers_are_left_out_unless_named(con):
    con.execute(
        "CREATE TABLE t AS SELECT range AS place, md5(range::VARCHAR) AS hash, range % 3 AS x FROM range(60)"
    )
    found = sqlmine.itemsets("t", con=con)
    assert set(counts(found)) == {("x = 0",), ("x = 1",), ("x = 2",)}
    assert "'place', 'hash'" in found.info.notes[0]
    assert singles("t", con, columns="place", bins=2) == {"place < 30": 30, "place >= 30": 30}


def test_one_hot_is_recognised_and_can_be_overridden(con):
    table = pa.table({"a": [1, 1, 0], "b": [True, None, False]})
    found = sqlmine.itemsets(table, con=con)
    assert counts(found) == {("a",): 2, ("b",): 1, ("a", "b"): 1}
    assert "one_hot" in found.info.notes[0]
    assert found.transactions().fetchall() == [(["a", "b"],), (["a"],), ([],)]
    assert singles(table, con, one_hot=False) == {"a = 0": 1, "a = 1": 2, "b = false": 1, "b = true": 1}
    assert singles(pa.table({"a": [3, 0, 10]}), con, one_hot=True) == {"a": 2}


def test_many_values_are_coded_by_a_join(con, counting):
    con.execute("CREATE TABLE t AS SELECT 'v' || range % 2000 AS v, range % 100 AS n FROM range(6000)")
    found = counts(sqlmine.itemsets("t", categorical="n", min_count=3, counting=counting, con=con))
    assert len(found) == 2000 + 100 + 2000
    assert found["n = 34", "v = 'v1234'"] == 3


def test_sides_take_columns_and_conditions(shop):
    found = rows(
        sqlmine.rules(
            "customers",
            consequent="Churned=true",
            antecedent=["plan", "months"],
            min_confidence=0.2,
            con=shop,
        )
    )
    assert {rule["consequent"][0] for rule in found} == {"churned = true"}
    assert {each.split()[0] for rule in found for each in rule["antecedent"]} == {"plan", "months"}
    for itemset in counts(sqlmine.itemsets("customers", containing=["plan", "region = 'east'"], con=shop)):
        assert "region = 'east'" in itemset
        assert any(each.startswith("plan") for each in itemset)
