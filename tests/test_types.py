"""Every DuckDB type is mined or left out with a note, and tables of any extent work or are refused."""

import pytest
from helpers import rows, selected, spelled

import sqlmine
from sqlmine.verbs import VERBS

# Each gives three values, for n from 0 to 2.
MINED = {
    **{
        name: f"n::{name}"
        for name in (
            "TINYINT",
            "SMALLINT",
            "INTEGER",
            "BIGINT",
            "UTINYINT",
            "USMALLINT",
            "UINTEGER",
            "BIGNUM",
        )
    },
    "UBIGINT": "18446744073709551613::UBIGINT + n::UBIGINT",
    "HUGEINT": "170141183460469231731687303715884105725::HUGEINT + n",
    "UHUGEINT": "340282366920938463463374607431768211453::UHUGEINT + n::UHUGEINT",
    "DECIMAL": "(1234567890123456789.0123456789012345::DECIMAL(38, 18) + n * 0.000000000000000001)::DECIMAL(38, 18)",
    "FLOAT": "(0.1 * n)::FLOAT",
    "DOUBLE": "['-inf', '0.1', 'inf'][n + 1]::DOUBLE",
    "BOOLEAN": "[true, false, NULL][n + 1]",
    "VARCHAR": "['a', 'A', 'a '][n + 1]",
    "NOCASE": "['a', 'A', 'b'][n + 1] COLLATE NOCASE",
    "NOACCENT": "['e', 'é', 'b'][n + 1] COLLATE NOACCENT",
    "ENUM": "['c', 'b', 'a'][n + 1]::ENUM('c', 'b', 'a')",
    "UUID": "md5(n::VARCHAR)::UUID",
    "DATE": "['-infinity', '2020-01-01', 'infinity'][n + 1]::DATE",
    "TIME": "TIME '01:00' + INTERVAL (n) MICROSECOND",
    "TIME_NS": "('01:00:00.00000000' || n)::TIME_NS",
    "TIME WITH TIME ZONE": "('01:00:00+0' || n)::TIMETZ",
    **{name: f"('2020-01-01 00:00:0' || n)::{name}" for name in ("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS")},
    "TIMESTAMP_NS": "('2020-01-01 00:00:00.00000000' || n)::TIMESTAMP_NS",
    "TIMESTAMP WITH TIME ZONE": "['2020-10-25 00:30:00+00', '2020-10-25 01:30:00+00', 'infinity'][n + 1]::TIMESTAMPTZ",
    "INTERVAL": "INTERVAL (n) DAY",
}
LEFT_OUT = [
    "[n]",
    "[n]::BIGINT[1]",
    "{'a': n}",
    "MAP {'a': n}",
    "union_value(a := n)",
    "n::VARCHAR::BLOB",
    "n::BIT",
    "n::VARIANT",
    "to_json(n)",
]


def fill(con, value, table="TABLE t"):
    con.execute("SET TimeZone = 'Europe/Berlin'")
    con.execute(
        f"CREATE {table} AS SELECT {value} AS x, n = 1 AS y, m % 2 AS z FROM range(3) AS a(n), range(20) AS b(m)"
    )


@pytest.mark.parametrize("value", MINED.values(), ids=MINED)
def test_each_value_gets_its_own_condition(con, value):
    fill(con, value)
    found = sqlmine.subgroups("t", target="y", keep="all", diverse=False, max_len=1, columns="x", con=con)
    assert sorted((row["count"], row["positives"]) for row in rows(found)) == [(20, 0), (20, 0), (20, 20)]
    assert selected(found, con.table("t")) == [20] * 3
    assert found.evaluate("t").to_arrow_table()["positives"] == found.arrow()["positives"]


@pytest.mark.parametrize("value", LEFT_OUT)
def test_other_types_are_left_out_with_a_note(con, value):
    fill(con, value)
    found = sqlmine.itemsets("t", one_hot=False, con=con)
    assert "Left out for their nested or binary types: 'x'" in " ".join(found.info.notes)
    assert len(found) == 8


@pytest.mark.parametrize("table", ["TABLE t", "TEMP TABLE t"])
def test_a_collation_changes_nothing(con, table):
    fill(sqlmine.register(con), MINED["NOCASE"], table)
    model = sqlmine.tree("t", target="y", con=con)
    assert "whatever the collation: 'x'" in " ".join(model.info.notes)
    assert con.sql(f"SELECT count(*) FROM t WHERE {model.as_sql()} = y").fetchall() == [(60,)]
    assert model.predict("t").filter("prediction = y").count("*").fetchall() == [(60,)]
    for predicate, count in con.sql("SELECT predicate, count FROM mine_tree('t', target := 'y')").fetchall():
        assert con.table("t").filter(predicate).count("*").fetchall() == [(count,)] == [(20,)]
    for source, options in [("t", {"basket": "z"}), ("SELECT list(x) AS x FROM t GROUP BY z", {})]:
        found = sqlmine.itemsets(source, item="x", max_len=1, con=con, **options)
        assert spelled(found) == {"A": 2, "a": 2, "b": 2}


def test_a_default_collation_changes_nothing(con):
    fill(con, MINED["VARCHAR"])
    con.execute("SET default_collation = 'nocase'")
    found = sqlmine.contrasts("t", group_by="y", columns="x", surprising=False, con=con)
    assert selected(found, con.table("t")) == [20] * 3


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize("size", [0, 1])
def test_no_row_and_one_row(con, verb, size):
    con.execute(f"CREATE TABLE t AS SELECT 'a' AS x, 2 AS m, 'yes' AS y FROM range({size})")
    options = {
        name: "m" if name == "metric" else "y"
        for name in ("target", "group_by", "metric")
        if name in VERBS[verb].parameters
    }
    if options or (verb, size) == ("generalized_rules", 0):
        with pytest.raises(sqlmine.Error, match=r"no values|gives none|'yes'|no transaction"):
            getattr(sqlmine, verb)("t", con=con, **options)
    else:
        found = getattr(sqlmine, verb)("t", con=con)
        assert len(found) == {"itemsets": 7, "rules": 9}.get(verb, 0) * size


def test_a_million_distinct_texts(con):
    con.execute(
        """CREATE TABLE t AS SELECT CASE WHEN n % 11 = 0 THEN 'common' ELSE 'v' || n END AS x, n % 11 = 0 AS y
           FROM range(1_100_000) AS r(n)"""
    )
    assert [
        (row["predicate"], row["count"]) for row in rows(sqlmine.subgroups("t", target="y", con=con))
    ] == [("x = 'common'", 100_000)]


def test_too_many_columns(con):
    with pytest.raises(sqlmine.Error, match="20,001 columns to mine, and the limit is 20,000"):
        sqlmine.itemsets("SELECT " + ", ".join(f"true AS c{place}" for place in range(20_001)), con=con)


def test_five_thousand_columns(con):
    columns = ", ".join(f"hash(n * 5000 + {place}) % 3 AS c{place}" for place in range(5000))
    con.execute(f"CREATE TABLE t AS SELECT {columns} FROM range(100) AS r(n)")
    found = sqlmine.subgroups("t", target="c0 = 1", max_len=1, keep="all", k=1, diverse=False, con=con)
    assert selected(found, con.table("t")) == [rows(found)[0]["count"]]
