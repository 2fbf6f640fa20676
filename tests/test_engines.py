"""One suite for DuckDB beyond its memory, PostgreSQL and Spark. Each must give what DuckDB gives in memory."""

import math
from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import servers
from helpers import rows

import sqlmine
from sqlmine.engines.duck.engine import DuckEngine

WORDS = ["O'Neil", "back\\slash", "${env:HOME} {0} 100%s", "Zoë, `b`", "a"]
TEXTS = ["conditions", "predicate"]
SIDES = ["antecedent", "consequent", "itemset"]


def people(size, seed=0):
    draw = np.random.default_rng(seed)
    word, fine, day = draw.integers(0, 5, size), draw.integers(0, 8, size), draw.integers(0, 400, size)
    y = (word < 2) & (fine > 2) | (draw.random(size) < 0.05) | (day > 360)

    def with_gaps(values, *gaps):
        return [gaps[draw.integers(len(gaps))] if draw.random() < 0.06 else each for each in values]

    return pa.table(
        {
            'Odd "name" {x}': with_gaps([WORDS[each] for each in word], None),
            "order": with_gaps((0.1 + fine * 2.0**-56).tolist(), None, math.nan),
            "single": pa.array((fine + draw.integers(0, 3, size)) / 10, pa.float32()),
            "day": [date(2024, 1, 1) + timedelta(int(each)) for each in day],
            "at": [datetime(2024, 1, 1) + timedelta(microseconds=int(each)) for each in day // 50],
            "price": pa.array(
                [Decimal(int(each)) / 100 for each in draw.integers(0, 50, size) + 30 * y],
                pa.decimal128(9, 2),
            ),
            "typed": with_gaps([str(each) for each in word * 3 + draw.integers(0, 4, size)], "NA"),
            "y": with_gaps(y.tolist(), None),
            "amount": np.round(5 * y + draw.normal(size=size), 3),
            "n": draw.integers(0, 4, size),
        }
    )


def lines(size, seed=0):
    draw = np.random.default_rng(seed)
    bought = draw.random((size, 5)) < 0.3
    bought[:, 1] |= bought[:, 0] & (draw.random(size) < 0.9)
    y = bought[:, 2] & ~bought[:, 3] | (draw.random(size) < 0.05)
    basket, item = np.nonzero(bought)
    columns = {
        "id": basket,
        "key": [f"k{each}" for each in basket],
        "item": [WORDS[each] for each in item],
        "code": item,
    }
    return pa.table(
        columns
        | {"name": [f"Item {each}" for each in item], "y": y[basket], "amount": item + 0.5, "n": basket % 3}
    )


TABLES = {
    "people": people(400),
    "lines": lines(400),
    "lists": pa.table(
        {
            "items": [WORDS[:2], WORDS[1:4], None, [], [None, WORDS[0], WORDS[0]]] * 9,
            "y": ["p", "q", "p", "q", "q"] * 9,
        }
    ),
    "flags": pa.table({"a": [True, True, None, False] * 5, "b": [1, 1, 0, 1] * 5}),
}
LONG, FEW = {"basket": "key", "item": "item"}, {"columns": ['Odd "name" {x}', "order", "day"]}
CALLS = [
    ("itemsets", "lines", {"basket": "id", "item": "code"}),
    ("itemsets", "lines", LONG | {"kind": "closed", "weight": "n", "label": "name"}),
    ("itemsets", "lists", {"item": "items", "kind": "generator"}),
    ("itemsets", "flags", {}),
    (
        "rules",
        "people",
        {"min_support": 0.1, "max_len": 2, "binning": "width", "bins": {"price": [0.3]}, "weight": "n"},
    ),
    ("top_rules", "lines", LONG | {"negation": True, "k": 8, "max_len": 3}),
    ("contrasts", "people", {"group_by": "y", "max_len": 2, "min_difference": 0.1}),
    ("subgroups", "people", {"target": "amount > 2", "exclude": ["y"], "k": 3, "max_len": 2}),
    ("subgroups", "people", FEW | {"target": "amount", "k": 5, "max_len": 2, "diverse": False}),
    ("drivers", "lines", LONG | {"metric": "amount", "group_by": "y", "k": 2, "max_len": 1}),
    ("tree", "people", {"target": "y", "exclude": ["amount", "price"], "max_depth": 2}),
    (
        "tree",
        "people",
        {
            "target": "amount",
            "columns": ["single", "at", "typed"],
            "method": "cart",
            "prune": False,
            "max_depth": 2,
        },
    ),
    ("class_rules", "lines", LONG | {"target": "y", "max_depth": 2}),
    ("boxes", "people", FEW | {"target": "y", "k": 1, "peel": 0.5, "min_support": 0.3}),
    (
        "generalized_rules",
        "people",
        {
            "columns": ["order", "single"],
            "reference": "uniform",
            "bins": 3,
            "k": 1,
            "min_support": 0.2,
            "min_confidence": 0,
        },
    ),
]
each_call = pytest.mark.parametrize(
    ("verb", "source", "options"), CALLS, ids=[f"{verb}-{source}" for verb, source, _ in CALLS]
)
ENGINES = ["disk", "postgres", pytest.param("spark", marks=pytest.mark.xdist_group("spark"))]


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    if request.param == "spark":
        on = servers.OnSpark(request.getfixturevalue("spark"))
    elif request.param == "postgres":
        url = request.getfixturevalue("postgres_url")
        on = servers.OnPostgres(__import__("psycopg").connect(url, autocommit=True))
    else:
        on = servers.OnDuckDB(duckdb.connect())
    on.name = request.param
    for name, table in TABLES.items():
        on.load(name, table)
    yield on
    if request.param != "spark":
        on.con.close()


@pytest.fixture
def on(engine, monkeypatch):
    """The engine, with blocks so small that there are several. A test must leave nothing on it."""
    if engine.name == "disk":
        monkeypatch.setattr(
            DuckEngine, "memory", property(lambda own: 0 if own.con is engine.con else 1 << 30)
        )
        monkeypatch.setattr("sqlmine.counting.disk_blocks.MIN_BLOCK_CODES", 300)
        monkeypatch.setattr("sqlmine.engines.duck.relations.BATCH_ROWS", 128)
    if engine.name == "spark":
        monkeypatch.setattr("sqlmine.counting.spark_blocks.CODES_PER_BLOCK", 600)
    monkeypatch.setattr("sqlmine.counting.block_counter.FEWEST_IN_BLOCK", 1)
    before = engine.tables()
    yield engine
    assert engine.tables() == before


def in_memory(verb, source, options):
    found = getattr(sqlmine, verb)(TABLES[source], counting="kernel", con=duckdb.connect(), **options)
    assert len(found)
    return found


def figures(frame, is_table):
    """What does not depend on the dialect, in a fixed order."""
    frame = frame.drop(columns=TEXTS + SIDES * is_table, errors="ignore")
    if "rank" not in frame:
        frame = frame.loc[frame.astype(str).apply(" ".join, axis=1).sort_values().index]
    return frame.reset_index(drop=True)


def check_same(on, verb, source, options, counting):
    expected = in_memory(verb, source, options)
    found, is_table = (
        getattr(sqlmine, verb)(source, counting=counting, con=on.con, **options),
        source == "people",
    )
    assert (found.info.n, found.info.notes) == (expected.info.n, expected.info.notes)
    pd.testing.assert_frame_equal(figures(found.df(), is_table), figures(expected.df(), is_table))
    # Read back on DuckDB, the conditions select the same rows.
    matched = [
        each.match(TABLES[source], counting="kernel").project(
            "COLUMNS(lambda name: name IN ('rank', 'n', 'id', 'key', 'amount', 'y', 'b'))"
        )
        for each in (found, expected)
    ]
    assert sorted(matched[0].fetchall(), key=repr) == sorted(matched[1].fetchall(), key=repr)
    if "predicate" in found.arrow().column_names:
        assert on.counts(found.transactions(), [row["predicate"] for row in rows(found)]) == [
            row["count"] for row in rows(found)
        ]
    return found, expected


@each_call
def test_every_verb(on, verb, source, options):
    found, expected = check_same(on, verb, source, options, "kernel" if on.name == "disk" else "auto")
    if verb in ("tree", "class_rules", "boxes", "subgroups"):
        predicted = [
            sorted(row[-2:] for row in each)
            for each in (on.rows(found.predict(source)), expected.predict(TABLES[source]).fetchall())
        ]
        assert np.allclose(*(np.array(each, float) for each in predicted), equal_nan=True)


@pytest.mark.parametrize("number", [1, 5, 8])
def test_the_other_spelling(on, number):
    check_same(on, *CALLS[number], "kernel" if on.name == "postgres" else "sql")


def test_a_learner_on_a_copy_and_random_splits(on):
    if on.name == "postgres":
        check_same(on, *CALLS[10], "kernel")
    found = sqlmine.subgroups(
        "lines", target="y", holdout=0.5, k=1, max_len=1, diverse=False, con=on.con, **LONG
    )
    assert rows(found)[0]["itemset"] == [WORDS[2]]


def test_saving_and_applying(on):
    found, expected = sqlmine.rules("lines", con=on.con, **LONG), in_memory("rules", "lines", LONG)
    found.to_table("saved")
    with pytest.raises(sqlmine.Error, match="exists"):
        found.to_table("saved")
    found.to_table("saved", replace=True)
    again = sqlmine.load("saved", on.con)
    assert rows(again) == rows(expected) and again.info.options["item"] == "item"
    assert sorted(on.rows(again.recommend("lines", 2))) == sorted(
        expected.recommend(TABLES["lines"], 2).fetchall()
    )
    assert len(on.rows(again.match("lines"))) == sum(row["count"] for row in rows(found))
    assert again.evaluate("lines").fetchall() == expected.relation().fetchall()
    assert again.recommend([[WORDS[0]]], 1).project("item").fetchall() == [(WORDS[1],)]

    tree = in_memory(*CALLS[10])
    tree.to_table("saved", replace=True, con=on.con)
    again, dialect = sqlmine.load("saved", on.con), "duckdb" if on.name == "disk" else on.name
    assert rows(again) == rows(tree)
    predicted = sorted(tree.predict(TABLES["people"]).project("prediction").fetchall())
    assert sorted(on.run(f"SELECT {again.as_sql(dialect)} FROM people")) == predicted
    assert again.evaluate("people").project("count").fetchall() == tree.relation().project("count").fetchall()
    found.to_view("seen")
    assert on.run("SELECT count(*) FROM seen") == [(len(found),)]
    for statement in ("DROP TABLE saved", "DROP VIEW seen"):
        (on.con.sql if on.name == "spark" else on.con.execute)(statement)


def test_applying_to_other_types(on):
    source = """SELECT DATE '2024-01-01' + (range % 2)::INT AS d, range % 3 = 0 AS flag, ['1.50', 'x'][range % 5 // 4 + 1] AS code,
                       d > '2024-01-01' AND flag AND code = '1.50' AS y FROM range(600)"""
    found = sqlmine.tree(source, target="y", con=duckdb.connect())
    others = "SELECT '{}' AS d, 1 AS flag, 1.5 AS code, 'yes' AS y"
    for day, score in (("2024-01-01", 0), ("2024-01-02", 1)):
        assert on.rows(found.predict(others.format(day), con=on.con))[0][-1] == score
        figures = found.evaluate(others.format(day), con=on.con)
        assert figures.aggregate("sum(count), sum(errors)").fetchall() == [(1, 1 - score)]
    with pytest.raises(sqlmine.Error, match="must first be made a DATE"):
        found.evaluate(others.format("02/01/24"), con=on.con)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("nowhere", {}, "source: .*nowhere"),
        ("SELECT id, item, 1 / (id - 7) AS n FROM lines; DROP TABLE lines", {}, "source: "),
        (
            "SELECT id, CAST(item AS INTEGER) AS item FROM lines",
            {"basket": "id", "item": "item"},
            "Neil|slash|HOME|Zo|'a'|\"a\"",
        ),
        ("lines", LONG | {"max_results": 3}, "max_results=3"),
    ],
)
def test_a_failure_is_clear_and_leaves_nothing(on, source, options, message):
    with pytest.raises(sqlmine.Error, match=message):
        sqlmine.itemsets(source, con=on.con, **options)


@pytest.mark.parametrize(
    ("verb", "options"),
    [
        ("itemsets", {"max_len": 2}),
        ("subgroups", {"target": "y", "max_len": 1, "k": 2, "diverse": False}),
        ("tree", {"target": "y", "max_depth": 1}),
        ("boxes", {"target": "y", "k": 1, "peel": 0.5, "min_support": 0.4, "step": 1}),
    ],
)
def test_what_is_fetched_follows_the_patterns_and_not_the_rows(on, monkeypatch, verb, options):
    if on.name == "disk":
        pytest.skip("DuckDB is in this process")
    monkeypatch.undo()
    series = "generate_series(1, {}) AS r(id)" if on.name == "postgres" else "range({})"
    fetched = []
    for size in (2000, 20000):
        source = (
            f"SELECT sin(id) AS x, cos(id * 7) AS z, id % 3 AS c, sin(id) > 0 AS y FROM {series.format(size)}"
        )
        fetched.append(
            sum(query.fetched for query in getattr(sqlmine, verb)(source, con=on.con, **options).info.queries)
        )
    assert 0 < fetched[1] < 1.3 * fetched[0]
