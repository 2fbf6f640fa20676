"""Odd names, types, values and options give a result or a `sqlmine.Error`, and the same in each spelling."""

import duckdb
import pytest
from helpers import catalog
from hypothesis import given, settings
from hypothesis import strategies as st

import sqlmine
from sqlmine.verbs import VERBS

NAMES = [
    "a",
    "order",
    "a b",
    'x"y',
    "value",
    "class",
    "weight",
    "item",
    "items",
    "code0",
    "É",
    "$1",
    "count",
    "s.t",
]
COLUMNS = [
    "n % 2 = 0",
    "n % 2",
    "n % 3",
    "n",
    "1",
    "NULL::INTEGER",
    "NULL::VARCHAR",
    "nullif(n % 4, 1) / 3",
    "['nan', 'inf', '-inf', '1e300', '-0.0', '0', '2', '3'][n % 8 + 1]::DOUBLE",
    "(n / 7)::FLOAT",
    "(n / 7)::DECIMAL(9, 3)",
    "n::HUGEINT * 100000000000000000000",
    "(n % 3)::UTINYINT",
    "['', 'O''Neil', 'a,a', '\\', NULL][n % 5 + 1]",
    "['1', '?', '2.5', 'NA', ' 3'][n % 5 + 1]",
    "['p', 'q'][n % 2 + 1]::ENUM('q', 'p')",
    "md5((n % 3)::VARCHAR)::UUID",
    "CASE WHEN n = 3 THEN 'infinity'::DATE ELSE DATE '2020-01-01' + n::INTEGER END",
    "TIMESTAMPTZ '2020-01-01' + INTERVAL (n) HOUR",
    "(TIMESTAMP '2020-01-01' + INTERVAL (n) SECOND)::TIMESTAMP_NS",
    "TIME '01:00' + INTERVAL (n) MINUTE",
    "INTERVAL (n % 3) DAY",
    "[n % 2, n % 3 + 2]",
    "{'k': n % 2}",
    "'x'::BLOB",
    "['a', 'A', 'é', 'e'][n % 4 + 1] COLLATE NOCASE.NOACCENT",
    "['=1+1', '</script>', chr(27) || '[2J', 'a' || chr(10) || 'b', chr(0), ' '][n % 6 + 1]",
    "(n % 3)::UHUGEINT * 170141183460469231731687303715884105727::UHUGEINT",
    "(n % 3)::BIGNUM",
    "(n % 2)::BIT",
    "TIMETZ '01:00:00+02' + INTERVAL (n % 3) HOUR",
    "MAP {'k': n % 2}",
]
OPTIONS = {
    "min_count": [1, 2],
    "max_len": [1, 2, 3],
    "bins": [2, 3],
    "binning": ["width"],
    "one_hot": [True, False],
    "keep": ["all", "productive", "significant"],
    "negation": [True],
    "holdout": [0.5],
    "direction": ["low", "both"],
    "kind": ["closed", "maximal", "generator"],
    "diverse": [False],
    "search": ["beam"],
    "surprising": [False],
    "measures": [["improvement", "hyper_lift"]],
}
BY_COLUMN = ["weight", "exclude", "categorical", "containing", "consequent"]


def check_uses(found):
    counts = found.arrow()["count"].to_pylist()
    assert found.evaluate("t").to_arrow_table()["count"].to_pylist() == counts
    for use in (found.match, found.recommend, found.predict):
        try:
            use("t").to_arrow_table()
        except sqlmine.Error as error:
            assert found.info.verb in str(error)


def outcome(verb, options, counting, con):
    try:
        found = getattr(sqlmine, verb)("t", counting=counting, con=con, **options)
    except sqlmine.Error as error:
        assert "Binder Error" not in str(error)
        assert "Parser Error" not in str(error)
        # How far the advice on an explosion gets depends on the clock.
        return str(error).partition("To fit")[0]
    assert len(found.df()) == len(found)
    assert repr(found) and found._repr_html_()
    assert "items" in found.transactions().columns
    rows = found.relation()
    if "predicate" in rows.columns and "weight" not in options:
        source = con.table("t") if found.info.shape == "table" else found.transactions()
        for predicate, count in rows.select("predicate, count").fetchall()[:5]:
            assert source.filter(predicate).count("*").fetchall() == [(count,)]
    if counting == "kernel":
        check_uses(found)
    exact = [name for name, kind in zip(rows.columns, rows.types, strict=True) if "DOUBLE" not in str(kind)]
    return sorted(rows.select(", ".join(f'"{name}"::VARCHAR' for name in exact)).fetchall(), key=repr)


@pytest.mark.parametrize("verb", VERBS)
@settings(max_examples=2 * settings().max_examples)
@given(random=st.randoms(use_true_random=True))
def test_a_result_or_a_refusal(verb, random):
    names, parameters = random.sample(NAMES, 4), VERBS[verb].parameters
    quoted = ['"' + name.replace('"', '""') + '"' for name in names]
    columns = ", ".join(f"{random.choice(COLUMNS)} AS {name}" for name in quoted)
    options = {
        name: random.choice(values)
        for name, values in OPTIONS.items()
        if name in parameters and random.random() < 0.25
    }
    options |= {
        name: random.choice(names) for name in BY_COLUMN if name in parameters and random.random() < 0.1
    }
    options |= {
        name: random.choice(names[2:]) for name in ("target", "group_by", "metric") if name in parameters
    }
    if random.random() < 0.3:
        options = {
            name: value for name, value in options.items() if name not in ("bins", "binning", "one_hot")
        }
        options |= {"item": names[0]} | ({"basket": names[1]} if random.random() < 0.8 else {})
    with duckdb.connect() as con:
        con.execute(
            f"CREATE TABLE t AS SELECT {columns} FROM range({random.choice([0, 1, 2, 9, 60, 60])}) AS r(n)"
        )
        assert outcome(verb, options, "sql", con) == outcome(verb, options, "kernel", con)
        assert catalog(con) == [("memory", "t")]
