"""evaluate, match, recommend and predict, from Python and from SQL."""

import gc
import math
import random
import sqlite3

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
from helpers import SHARED, baskets, catalog, random_baskets, rows, spellings
from hypothesis import given
from hypothesis import strategies as st
from test_engines import people
from test_trees import as_table, random_rows

import sqlmine

LONG = {"basket": "order_id", "item": "product"}
CALLS = [
    ("itemsets", "order_lines", LONG),
    ("itemsets", "customers", {"max_len": 2}),
    ("itemsets", "flags", {}),
    ("rules", "order_lines", LONG | {"max_consequent": 2, "measures": ["phi", "fisher"]}),
    ("rules", "customers", {"min_support": 0.1, "weight": "months"}),
    ("top_rules", "order_lines", LONG | {"negation": True, "k": 30}),
    ("top_rules", "customers", {"negation": True, "k": 10}),
    ("contrasts", "order_lines", LONG | {"group_by": "day"}),
    ("contrasts", "customers", {"group_by": "region", "groups": ["north", "south"]}),
    ("subgroups", "customers", {"target": "churned"}),
    ("subgroups", "customers", {"target": "spend", "k": 4}),
    ("subgroups", "customers", {"target": "region", "k": 4}),
    ("subgroups", "order_lines", LONG | {"target": "day", "negation": True, "k": 4}),
    ("drivers", "customers", {"metric": "spend", "group_by": "year", "k": 3}),
    ("drivers", "order_lines", LONG | {"metric": "amount", "group_by": "day", "k": 3}),
    ("tree", "customers", {"target": "channel", "min_leaf": 20}),
    ("tree", "customers", {"target": "spend", "method": "cart"}),
    ("tree", "order_lines", LONG | {"target": "day", "min_leaf": 10}),
    ("class_rules", "customers", {"target": "plan", "min_leaf": 10}),
    ("class_rules", "order_lines", LONG | {"target": "day", "min_leaf": 10}),
    ("boxes", "customers", {"target": "churned"}),
    ("boxes", "customers", {"target": "spend"}),
    ("generalized_rules", "customers", {"k": 4}),
    ("generalized_rules", "order_lines", LONG | {"min_confidence": 0.5}),
]
OF_THE_SEARCH = {
    "quality",
    "p_value",
    "p_adjusted",
    "alpha",
    "on_hull",
    "pessimistic_confidence",
    "reference_support",
    "density_ratio",
}
each_call = pytest.mark.parametrize(
    ("verb", "source", "options"), CALLS, ids=[f"{verb}-{source}" for verb, source, _ in CALLS]
)


@pytest.fixture(scope="module")
def store():
    with sqlmine.register(sqlmine.example_shop(duckdb.connect(), orders=1000)) as con:
        con.execute(
            "CREATE TABLE flags AS SELECT churned, plan = 'yearly' AS yearly, (age > 40)::INT AS older FROM customers"
        )
        yield con


def mined(con, verb, source, options):
    found = getattr(sqlmine, verb)(source, counting="kernel", con=con, **options)
    assert len(found)
    return found


def arguments(options, use):
    return "".join(
        f", {name} := {value!r}"
        for name, value in options.items()
        if name in sqlmine.applying.uses.USES[use].parameters
    )


def same(one, other):
    assert (one.columns, one.types) == (other.columns, other.types)
    pd.testing.assert_frame_equal(one.df(), other.df())


@each_call
def test_evaluate_gives_the_mined_figures(store, counting, verb, source, options):
    found = mined(store, verb, source, options)
    evaluated = found.evaluate(source, counting=counting)
    kept = ", ".join(f'"{name}"' for name in evaluated.columns if name not in OF_THE_SEARCH)
    same(evaluated.project(kept), found.relation().project(kept))


@each_call
def test_the_sql_forms_give_the_same_rows(store, verb, source, options):
    found = mined(store, verb, source, options)
    found.to_view("found")
    same(
        store.sql(f"FROM evaluate_patterns('found', '{source}'{arguments(options, 'evaluate')})"),
        found.evaluate(source),
    )
    matches = found.match(source, counting="sql")
    same(store.sql(f"FROM match_patterns('found', '{source}'{arguments(options, 'match')})"), matches)
    if not {"weight", "groups"} & options.keys():
        assert len(matches) == sum(row["count"] for row in rows(found))
    if "antecedent" in found.arrow().column_names:
        same(
            store.sql(f"FROM recommend_items('found', '{source}', n := 2{arguments(options, 'match')})"),
            found.recommend(source, 2),
        )
    if verb in ("tree", "class_rules", "boxes", "subgroups") and options["target"] != "region":
        found.to_table("model", replace=True)
        same(
            *(
                each.order("ALL")
                for each in (
                    store.sql(f"FROM predict_rows('model', '{source}'{arguments(options, 'predict')})"),
                    found.predict(source),
                )
            )
        )


def test_evaluate_counts_other_rows(store):
    found = mined(
        store, "subgroups", "FROM customers WHERE year = 2025", {"target": "churned", "keep": "productive"}
    )
    later = store.sql("FROM customers WHERE year = 2026")
    for predicate, count, mean in found.evaluate(later).project("predicate, count, mean").fetchall():
        assert later.filter(predicate).aggregate("count(*), avg(churned::INT)").fetchall() == [
            (count, pytest.approx(mean))
        ]
    nobody = found.evaluate("FROM customers WHERE false").project("count, mean").fetchall()
    assert set(nobody) == {(0, None)}


@given(random_baskets(), random_baskets(), st.integers(1, 3), spellings, st.booleans())
def test_recommend_and_match_against_brute_force(training, others, n, counting, negation):
    if negation:
        found = sqlmine.top_rules(
            training, negation=True, keep="all", k=60, max_len=3, counting="kernel", con=SHARED
        )
    else:
        found = sqlmine.rules(
            training,
            min_count=1,
            max_len=3,
            max_consequent=2,
            min_confidence=0.3,
            counting="kernel",
            con=SHARED,
        )

    def holds(row, side, basket):
        return set(row[side]) <= set(basket) and not set(row.get(f"{side}_absent", [])) & set(basket)

    offers, matches = [], []
    for number, basket in enumerate(others, 1):
        fitting = [row for row in rows(found) if holds(row, "antecedent", basket)]
        matches += [(number, row["rank"]) for row in fitting if holds(row, "consequent", basket)]
        best = {}
        for *key, item in sorted(
            (-row["confidence"], -row["lift"], item) for row in fitting for item in row["consequent"]
        ):
            best.setdefault(item, (number, item, -key[0], -key[1]))
        offers += [
            (*offer, rank)
            for rank, offer in enumerate([each for item, each in best.items() if item not in basket][:n], 1)
        ]
    assert (
        found.recommend(others, n, counting=counting)
        .project("basket, item, confidence, lift, rank")
        .fetchall()
        == offers
    )
    assert found.match(others, counting=counting).project("basket, rank").fetchall() == matches


def test_a_relation_outlives_its_result_and_leaves_nothing(shop):
    before = catalog(shop)
    offers = sqlmine.rules("order_lines", con=shop, **LONG).recommend(
        pd.DataFrame({"basket": [["chips", "salsa"]], "who": [7]}), counting="kernel"
    )
    gc.collect()
    assert offers.project("who, item").fetchall() == [(7, "beer")]
    assert catalog(shop) == before


@pytest.mark.parametrize(
    "cast",
    [
        "hash(product)::HUGEINT * 3",
        "md5(product)::UUID",
        "len(product) / 4",
        "DATE '2024-01-01' + len(product)::INT",
        "product::kind",
    ],
)
def test_items_keep_their_type(shop, counting, cast):
    shop.execute(
        f"""CREATE TYPE kind AS ENUM (SELECT DISTINCT product FROM order_lines);
            CREATE TABLE t AS SELECT order_id, {cast} AS product FROM order_lines"""
    )
    found = sqlmine.rules("t", min_confidence=0.3, con=shop, **LONG)
    found.to_table("saved")
    offers = found.recommend("t", counting=counting)
    assert offers.types[1] == shop.table("t").types[1] and len(offers)
    same(shop.sql(f"FROM recommend_items('saved', 't'{arguments(LONG, 'match')})"), offers)
    assert (
        found.evaluate("t", counting=counting).project("count").fetchall()
        == found.relation().project("count").fetchall()
    )


def spread_over_leaves(leaves, values):
    """The class shares of a row, from the table of leaves alone."""

    def holds(condition):
        name, operator, bound = condition.split(" ", 2)
        return (
            None
            if values[name] is None
            else eval(f"{values[name]!r} {'==' if operator == '=' else operator} {bound}")
        )

    def below(own, depth):
        weight, branches = sum(leaf["weight"] for leaf in own), {}
        for leaf in own:
            branches.setdefault(tuple(leaf["conditions"][depth : depth + 1]), []).append(leaf)
        verdicts = {key: holds(*key) if key else False for key in branches}
        if True in verdicts.values():
            return below(branches[next(key for key in branches if verdicts[key])], depth + 1)
        if None in verdicts.values():
            return sum(
                below(part, depth + 1) * sum(leaf["weight"] for leaf in part) / weight
                for part in branches.values()
            )
        return sum(pd.Series(dict(leaf["probabilities"])) * leaf["weight"] / weight for leaf in own)

    return below(leaves, 0)


def new_rows(seed):
    draw = random.Random(seed)
    found = [values for values, _, _ in random_rows(seed + 1, 25)]
    return [
        {
            name: draw.choice([each] * 4 + [None, "unseen" if name in "abc" else 1e9])
            for name, each in values.items()
        }
        for values in found
    ]


@given(st.integers(0, 10**9))
def test_a_tree_spreads_a_row_with_missing_values_over_its_branches(seed):
    found = sqlmine.tree(
        as_table(random_rows(seed)),
        target="y",
        exclude="w",
        prune=seed % 2 == 0,
        counting="kernel",
        con=SHARED,
    )
    others = new_rows(seed)
    for values, (prediction, score) in zip(
        others,
        found.predict(pa.Table.from_pylist(others), value="q").project("prediction, score").fetchall(),
        strict=True,
    ):
        shares = spread_over_leaves(rows(found), values)
        assert (score, shares[prediction]) == pytest.approx((shares["q"], shares.max()))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("verb", "options"),
    [
        ("tree", {"target": "y", "prune": False}),
        ("tree", {"target": "z", "method": "cart", "prune": False}),
        ("class_rules", {"target": "y"}),
        ("boxes", {"target": "y", "value": "q"}),
        ("subgroups", {"target": "z", "keep": "productive"}),
    ],
)
def test_predict_as_sql_and_the_function_agree(con, verb, options, seed):
    found = getattr(sqlmine, verb)(
        as_table(random_rows(seed, 200)), columns=list("abcxz"), counting="kernel", con=con, **options
    )
    others = [
        values | {"x": math.nan} if number % 5 == 0 else values
        for number, values in enumerate(new_rows(seed))
    ]
    con.from_arrow(pa.Table.from_pylist(others)).create("t")
    expected = found.predict("t").project("prediction, score").fetchall()
    by_expression = con.sql(f"SELECT {found.as_sql()}, {found.as_sql(score=True)} FROM t").fetchall()
    pd.testing.assert_frame_equal(pd.DataFrame(by_expression), pd.DataFrame(expected), rtol=1e-12)
    assert None not in [prediction for prediction, _ in expected]

    with sqlite3.connect(":memory:") as lite:
        con.table("t").df().to_sql("t", lite)
        assert [each for (each,) in lite.execute(f"SELECT {found.as_sql('sqlite')} FROM t")] == pytest.approx(
            [each for each, _ in expected]
        )

    found.to_function("model")
    answers = [each for (each,) in con.sql("SELECT model(t) FROM t").fetchall()]
    if verb in ("boxes", "subgroups"):
        answers = [
            rows(found)[ranks[0] - 1]["mean"] if ranks else found.info.details["overall_mean"]
            for ranks in answers
        ]
    assert answers == [prediction for prediction, _ in expected]


@pytest.mark.parametrize("method", ["c45", "cart"])
@pytest.mark.parametrize("target", ["y", "n"])
def test_a_large_tree_is_walked_to_the_same_leaves(con, method, target):
    con.from_arrow(people(1200)).create("t")
    con.from_arrow(people(300, seed=1)).create("others")
    found = sqlmine.tree(
        "t",
        target=target,
        categorical="n",
        exclude="amount,price",
        method=method,
        prune=False,
        max_depth=14 if target == "y" else 5,
        con=sqlmine.register(con),
    )
    assert len(found) * (len(found.arrow()["counts"][0]) - 1) > 32
    found.to_table("model")
    found.to_function("f")
    expected = con.sql(f"SELECT {found.as_sql()} FROM others").fetchall()
    for rows_of in (
        found.predict("others"),
        con.sql("FROM predict_rows('model', 'others')"),
        con.sql("SELECT f(others) AS prediction FROM others"),
    ):
        assert rows_of.project("prediction").fetchall() == expected
    for some in (found, found.filter("rank % 3 > 0")):
        assert some.evaluate("t").project("count").fetchall() == some.relation().project("count").fetchall()
        scores = con.sql(f"SELECT {some.as_sql(score=True)} AS score FROM others").df()
        pd.testing.assert_frame_equal(some.predict("others").project("score").df(), scores)


def test_predictions_have_the_type_of_the_target(shop):
    found = sqlmine.tree("customers", target="churned", con=shop)
    predicted = found.predict("SELECT *, 1 AS score FROM customers")
    assert dict(zip(predicted.columns[-3:], map(str, predicted.types[-3:]), strict=True)) == {
        "source_score": "INTEGER",
        "prediction": "BOOLEAN",
        "score": "DOUBLE",
    }
    assert predicted.filter("prediction <> (score > 0.5)").fetchall() == []


def test_numbers_may_arrive_as_text(con):
    found = sqlmine.tree("SELECT range AS x, range > 5 AS y FROM range(12)", target="y", con=con)
    texts = "FROM (VALUES ('2'), ('10'), ('NA')) t(x)"
    assert found.predict(texts).project("score").fetchall() == [(0,), (1,), (0.5,)]


SPELLINGS = [
    ["007", "7"],
    ["TRUE", "FALSE", "unknown"],
    ["1.50", "2.50", "none given"],
    ["21/07/2015", "soon"],
]


@pytest.mark.parametrize("codes", [*SPELLINGS, ["1.5", "1.50", "x"]])
def test_a_file_is_read_as_the_mined_one_was(con, tmp_path, codes):
    mined_file, new = tmp_path / "mined.csv", tmp_path / "new.csv"
    mined_file.write_text("code,y\n" + "".join(f"{code},{code}\n" for code in codes) * 20)
    found = sqlmine.tree(mined_file, target="y", con=sqlmine.register(con))
    con.execute(f"CREATE TABLE made AS FROM mine_tree('{mined_file}', target := 'y')")
    for code in codes:
        new.write_text(f"code,y\n{code},{code}\n")
        for predicted in (found.predict(new), con.sql(f"FROM predict_rows('made', '{new}')")):
            assert predicted.project("prediction").fetchall() == [(code,)]
        assert found.match(new).project("prediction").fetchall() == [(code,)]
        for figures in (found.evaluate(new), con.sql(f"FROM evaluate_patterns('made', '{new}')")):
            assert figures.filter("count > 0").project("prediction").fetchall() == [(code,)]
        assert found.evaluate(new).sum("errors").fetchall() == [(0,)]


@pytest.mark.parametrize(
    ("codes", "value", "expected"),
    [(SPELLINGS[0], "7", "7"), (SPELLINGS[1], "true", "TRUE"), (SPELLINGS[2], "2.5::DOUBLE", "2.50")],
)
def test_text_may_arrive_as_numbers_or_flags(con, codes, value, expected):
    source = f"SELECT code, code AS y FROM unnest({codes}) AS t(code), range(20)"
    found = sqlmine.tree(source, target="y", con=con)
    assert found.predict(f"SELECT {value} AS code").project("prediction").fetchall() == [(expected,)]


def test_items_in_a_file_stay_text(con, tmp_path):
    found = sqlmine.rules([["007", "a"], ["7", "b"]], min_count=1, con=con)
    (new := tmp_path / "new.csv").write_text("id,item\n1,7\n")
    assert found.recommend(new, basket="id", item="item").project("item").fetchall() == [("b",)]


def test_whole_items_may_be_written_with_a_point(con, tmp_path):
    found = sqlmine.rules([[1, 2], [1, 2]], con=con)
    (new := tmp_path / "new.csv").write_text("id,item\n1,1.0\n")
    assert found.recommend(new, basket="id", item="item").project("item").fetchall() == [(2,)]


@pytest.mark.parametrize(("verb", "period"), [("subgroups", 200), ("tree", 200), ("tree", 10)])
def test_dates_may_arrive_as_iso_text_only(con, verb, period):
    con.execute(
        f"CREATE TABLE t AS SELECT DATE '2024-01-01' + range::INT AS d, range // {period} % 2 = 1 AS y FROM range(400)"
    )
    options = {"method": "cart", "prune": False} if verb == "tree" else {}
    found = mined(sqlmine.register(con), verb, "t", {"target": "y", **options})
    found.to_view("patterns")
    iso = "SELECT d::VARCHAR AS d, y FROM t"
    expected = found.predict("t").project("score").fetchall()
    assert found.predict(iso).project("score").fetchall() == expected
    assert con.sql(f"SELECT score FROM predict_rows('patterns', '{iso}')").fetchall() == expected
    assert found.predict("SELECT 'NA' AS d").project("score").fetchall() == [(pytest.approx(0.5),)]
    with pytest.raises(sqlmine.Error, match="column d must first be made a DATE"):
        found.evaluate("SELECT strftime(d, '%d/%m/%y') AS d, y FROM t")


@pytest.mark.parametrize("spelled", ["if($, 'True', 'False')", "if($, 'yes', 'no')", "$::INT", "$::DOUBLE"])
@pytest.mark.parametrize(
    ("verb", "option"), [("subgroups", "target"), ("tree", "target"), ("contrasts", "group_by")]
)
def test_flags_may_be_spelled_another_way(con, verb, option, spelled):
    con.execute("CREATE TABLE t AS SELECT range < 50 AS x, range < 45 AS y FROM range(100)")
    found = mined(con, verb, "t", {option: "y"})
    others = f"SELECT {spelled.replace('$', 'x')} AS x, {spelled.replace('$', 'y')} AS y FROM t"
    assert found.evaluate(others).fetchall() == found.evaluate("t").fetchall() != []
    with pytest.raises(sqlmine.Error, match=r"is never 'true'|none of the mined"):
        found.evaluate("SELECT x, if(y, 'left', 'stayed') AS y FROM t")


def test_one_hot_columns_may_be_text(con):
    found = sqlmine.itemsets("SELECT true AS a, true AS b", con=con)
    counted = found.evaluate("FROM (VALUES ('yes', 'no'), ('2', '1'), ('NA', '0')) t(a, b)")
    assert sorted(counted.project("itemset, count").fetchall()) == [(["a"], 2), (["a", "b"], 1), (["b"], 1)]


def test_a_cut_in_quotes_is_a_number(con):
    source = "SELECT 1 / 7 + range AS x, range > 8 AS y FROM range(20)"
    found = sqlmine.tree(source, target="y", con=con)
    assert found.predict("FROM (VALUES ('2'), ('10')) t(x)").project("score").fetchall() == [(0,), (1,)]


@pytest.mark.parametrize("size", [30, 1200])
def test_a_filtered_tree_predicts_only_for_the_leaves_that_are_left(con, size):
    sqlmine.register(con).from_arrow(people(size)).filter("y IS NOT NULL").create("t")
    whole = sqlmine.tree("t", target="y", prune=False, con=con)
    for some in (whole.filter("rank % 2 = 0"), whole.filter(f"rank < {len(whole)}")):
        some.to_view("kept")
        expected = con.sql(
            "SELECT CASE {} END FROM t".format(
                " ".join(f"WHEN {row['predicate']} THEN '{row['prediction']}'" for row in rows(some))
            )
        ).fetchall()
        assert (None,) in expected
        for predicted in (
            some.predict("t"),
            con.sql("FROM predict_rows('kept', 't')"),
            con.sql(f"SELECT {some.as_sql()} AS prediction FROM t"),
        ):
            assert predicted.project("prediction::VARCHAR").fetchall() == expected


def test_sqlite_takes_a_deep_tree_and_numbers_as_text(con, caplog):
    con.execute(
        """CREATE TABLE t AS SELECT CASE WHEN range % 11 = 0 THEN '?' ELSE range::VARCHAR END AS x,
                                    range // 10 % 2 AS y FROM range(400)"""
    )
    found = sqlmine.tree("t", target="y", method="cart", prune=False, con=con)
    assert found.info.details["depth"] > 20
    with sqlite3.connect(":memory:") as lite:
        con.table("t").df().to_sql("t", lite)
        answers = [each for (each,) in lite.execute(f"SELECT {found.as_sql('sqlite', score=True)} FROM t")]
    assert answers == pytest.approx([each for (each,) in found.predict("t").project("score").fetchall()])
    assert not caplog.records


def test_a_function_recommends(shop):
    sqlmine.rules("order_lines", con=shop, **LONG).to_function("next best", n=1)
    query = (
        """SELECT "next best"(['chips', 'salsa']), "next best"(['tea']), "next best"(NULL), "next best"([])"""
    )
    assert shop.sql(query).fetchall() == [(["beer"], [], [], [])]
    sqlmine.rules([[1, 2], [1, 2], [3]], con=shop).to_function("next best")
    assert shop.sql("""SELECT "next best"([1])""").fetchall() == [([2],)]
    with pytest.raises(sqlmine.Error, match="would hide the function"):
        sqlmine.rules(baskets("ab"), con=shop).to_function("lower")


def test_a_table_made_in_sql_and_a_filtered_view_of_it(shop):
    shape = arguments(LONG, "match")
    shop.execute(
        f"BEGIN; CREATE TABLE r AS FROM mine_rules('order_lines'{shape}); CREATE TEMP VIEW v AS FROM r WHERE lift > 5"
    )
    expected = sqlmine.rules("order_lines", con=shop, **LONG).filter("lift > 5").recommend("order_lines")
    same(shop.sql(f"WITH lines AS (FROM order_lines) FROM recommend_items('v', 'lines'{shape})"), expected)
    same(sqlmine.load("v", shop).recommend("order_lines", **LONG), expected)
    predicted = shop.sql(
        "WITH m AS (FROM mine_boxes('customers', target := 'churned')) FROM predict_rows('m', 'customers')"
    )
    same(predicted, sqlmine.boxes("customers", target="churned", con=shop).predict("customers"))


def test_nothing_found_applies_too(shop):
    none = sqlmine.rules("order_lines", min_support=0.9, con=shop, **LONG)
    none.to_view("none")
    for use, name in [
        ("evaluate", "evaluate_patterns"),
        ("match", "match_patterns"),
        ("recommend", "recommend_items"),
    ]:
        assert (
            getattr(none, use)("order_lines").fetchall()
            == shop.sql(f"FROM {name}('none', 'order_lines'{arguments(LONG, use)})").fetchall()
            == []
        )
    boxes = sqlmine.boxes("customers", target="churned", con=shop).filter("false")
    assert boxes.predict("customers").unique("prediction").fetchall() == [
        (boxes.info.details["overall_mean"],)
    ]


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda rules, tree: rules.predict("order_lines"), "predict needs a result of tree"),
        (lambda rules, tree: tree.recommend("customers"), "recommend needs a result of rules"),
        (lambda rules, tree: tree.predict("SELECT 1 AS other"), "the source has no column"),
        (lambda rules, tree: tree.predict("customers", value="maybe"), "no class 'maybe'"),
        (lambda rules, tree: tree.match("order_lines", **LONG), "conditions on columns"),
        (lambda rules, tree: rules.recommend("order_lines", n=0), "n must be a whole number"),
        (lambda rules, tree: rules.match("order_lines", target="x"), "match has no option 'target'"),
        (lambda rules, tree: rules.filter("nothing > 1"), "filter: .*nothing"),
        (lambda rules, tree: tree.as_sql("postgress"), "Did you mean 'postgres'"),
        (lambda rules, tree: tree.to_table("nowhere.t"), "no such schema"),
    ],
)
def test_refusals_leave_the_transaction_usable(shop, work, message):
    shop.execute("BEGIN; CREATE TABLE mine AS SELECT 1")
    with pytest.raises(sqlmine.Error, match=message):
        work(
            sqlmine.rules("order_lines", con=shop, **LONG),
            sqlmine.tree("customers", target="channel", con=shop),
        )
    assert shop.sql("FROM mine").fetchall() == [(1,)]


@pytest.mark.parametrize(
    "condition", ["age > (SELECT 1)", "age > len(getenv('HOME'))", "age > months", "1; DROP TABLE customers"]
)
def test_a_table_of_patterns_cannot_run_other_sql(shop, condition):
    with pytest.raises(sqlmine.Error, match="is not a condition"):
        sqlmine.load(pa.table({"conditions": [[condition]]}), shop).match("customers")
