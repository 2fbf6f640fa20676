import math
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tree_oracle as oracle
from helpers import SHARED, rows, selected
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import sqlmine
from sqlmine.measures.pessimism import pessimistic_errors

GOLF = """SELECT * FROM (VALUES
    ('sunny', 85, 85, false, 'no'), ('sunny', 80, 90, true, 'no'), ('overcast', 83, 78, false, 'yes'),
    ('rain', 70, 96, false, 'yes'), ('rain', 68, 80, false, 'yes'), ('rain', 65, 70, true, 'no'),
    ('overcast', 64, 65, true, 'yes'), ('sunny', 72, 95, false, 'no'), ('sunny', 69, 70, false, 'yes'),
    ('rain', 75, 80, false, 'yes'), ('sunny', 75, 70, true, 'yes'), ('overcast', 72, 90, true, 'yes'),
    ('overcast', 81, 75, false, 'yes'), ('rain', 71, 80, true, 'no')) golf(outlook, temperature, humidity, windy, play)"""
# Most cases run on the kernels, since a query per step is slow.
mostly_kernels = st.sampled_from(["kernel"] * 5 + ["sql"])


def random_rows(seed, size=None):
    draw = random.Random(seed)
    missing, noise, classes = draw.choice([0, 0.1]), draw.choice([0.1, 0.4]), draw.choice(["pq", "pqr"])
    found = []
    for _ in range(size or draw.randint(20, 150)):
        values = {"a": draw.choice("uvw"), "b": draw.choice("klmno"), "c": draw.choice("st")}
        values |= {"x": float(draw.randint(0, 9)), "z": draw.randint(0, 400) / 8}
        signal = (values["a"] == "u") + (values["x"] > 4) + (values["z"] > 20 and values["b"] in "kl")
        label = draw.choice(classes) if draw.random() < noise else classes[signal % len(classes)]
        found.append(
            (
                {name: None if draw.random() < missing else each for name, each in values.items()},
                label,
                draw.choice([1, 1, 2]),
            )
        )
    return found


def as_table(found):
    return pa.Table.from_pylist([values | {"y": label, "w": weight} for values, label, weight in found])


def spelled(path):
    return [
        f"{column} {operator} {f'{bound:g}' if column in 'xz' else repr(bound)}"
        for column, operator, bound in path
    ]


def heaviest(leaf, everyone):
    commonest = sorted(oracle.by_class(everyone).items(), key=lambda each: (-each[1], each[0]))
    return max(
        (label for label, _ in commonest), key=lambda label: round(oracle.by_class(leaf.rows)[label], 8)
    )


def test_golf_tree(counting):
    assert str(sqlmine.tree(GOLF, target="play", counting=counting)).splitlines() == [
        "tree: 5 leaves from 14 transactions",
        "outlook = 'overcast': yes (4)",
        "outlook = 'rain'",
        "|  windy = false: yes (3)",
        "|  windy = true: no (2)",
        "outlook = 'sunny'",
        "|  humidity <= 75: yes (2)",
        "|  humidity > 75: no (3)",
    ]


def test_golf_rules(counting):
    found = sqlmine.class_rules(GOLF, target="play", counting=counting)
    assert [
        (row["predicate"], row["prediction"], round(row["pessimistic_confidence"] or 0, 3))
        for row in rows(found)
    ] == [
        ("outlook = 'overcast'", "yes", 0.707),
        ("outlook = 'rain' AND windy = false", "yes", 0.63),
        ("outlook = 'sunny' AND humidity > 75", "no", 0.63),
        ("outlook = 'rain' AND windy = true", "no", 0.5),
        ("true", "yes", 0),
    ]
    assert found.info.details["bits"] == pytest.approx({"yes": 14.9, "no": 10.5}, abs=0.05)


def test_pessimistic_rates():
    sizes, wrong = np.array([[1.0, 6, 9, 5, 14, 16], [0, 0, 0, 1, 5, 1]])
    assert pessimistic_errors(sizes, wrong) / sizes == pytest.approx(
        [0.75, 0.2063, 0.1428, 0.4542, 0.4854, 0.1567], abs=6e-5
    )


@given(st.integers(0, 10**9), st.integers(1, 3), st.booleans(), mostly_kernels)
def test_c45_against_the_plain_version(seed, min_leaf, prune, counting):
    everyone = random_rows(seed)
    root = oracle.c45(everyone, {"x", "z"}, min_leaf)
    expected = [
        (spelled(path), heaviest(leaf, everyone), pytest.approx(oracle.weight(leaf.rows)))
        for leaf, path in oracle.paths(oracle.pruned(root) if prune else root, everyone)
    ]
    table = as_table(everyone)
    found = sqlmine.tree(
        table, target="y", weight="w", min_leaf=min_leaf, prune=prune, counting=counting, con=SHARED
    )
    assert [(row["conditions"], row["prediction"], row["weight"]) for row in rows(found)] == expected
    assert selected(found, SHARED.from_arrow(table), "w") == [row["count"] for row in rows(found)]


@given(st.integers(0, 10**9), mostly_kernels)
def test_class_rules_are_generalised_paths_and_fire_in_order(seed, counting):
    everyone = random_rows(seed)
    candidates = {}
    for leaf, path in oracle.paths(oracle.c45(everyone, {"x", "z"}, 2), everyone):
        tests, rate = oracle.generalised(path, label := heaviest(leaf, everyone), everyone)
        candidates[frozenset(spelled(tests)), label] = tests, rate
    *found, default = rows(
        sqlmine.class_rules(as_table(everyone), target="y", weight="w", counting=counting, con=SHARED)
    )
    left = everyone
    for row in found:
        tests, rate = candidates[frozenset(row["conditions"]), row["prediction"]]
        covered, fired = (
            [each for each in some if all(oracle.meets(each[0], test) for test in tests)]
            for some in (everyone, left)
        )
        assert row["pessimistic_confidence"] == pytest.approx(1 - rate)
        assert (row["count"], row["fired"]) == (oracle.weight(covered), oracle.weight(fired))
        assert row["errors"] == row["fired"] - oracle.by_class(fired)[row["prediction"]]
        left = [each for each in left if not all(oracle.meets(each[0], test) for test in tests)]
    assert (default["conditions"], default["fired"]) == ([], oracle.weight(left))


def test_the_climb_ends_where_no_single_change_helps():
    from sqlmine.miners.rule_lists.choosing import ClassRules
    from sqlmine.miners.rule_lists.overlaps import Overlaps

    draw = np.random.default_rng(0)
    covers = draw.random((400, 25)) < 0.05
    labels = draw.random(400) < np.where(covers[:, :8].any(axis=1), 0.9, 0.05)
    tallies = np.column_stack([np.ones(400), labels, ~labels])
    overlaps = Overlaps(np.cumsum([0, *covers.sum(axis=1)]), np.nonzero(covers)[1], tallies, 25)
    rules = ClassRules(overlaps, 0, np.full(25, 12.0), tallies.sum(axis=0))

    def cost(subset):
        covered = covers[:, subset].any(axis=1)
        return rules.cost(subset.sum(), 12.0 * subset.sum(), covered.sum(), (covered & labels).sum())

    chosen, bits = rules.choose(draw)
    assert bits == pytest.approx(cost(chosen))
    assert all(cost(chosen ^ flip) >= bits for flip in np.eye(25, dtype=bool))
    assert np.flatnonzero(chosen).tolist() == list(range(8))


def test_rules_recover_a_concept_that_the_tree_blurs():
    """The first of the MONK's problems: a5 = 1 or a1 = a2."""
    source = """SELECT a1::TEXT a1, a2::TEXT a2, a3::TEXT a3, a4::TEXT a4, a5::TEXT a5, a5 = 1 OR a1 = a2 AS y
                FROM range(3) p(a1), range(3) q(a2), range(2) r(a3), range(3) s(a4), range(4) t(a5), range(2)"""
    found = rows(sqlmine.class_rules(source, target="y", categorical="a1,a2,a3,a4,a5", con=SHARED))
    assert sum(row["errors"] for row in found) == 0
    assert {row["predicate"] for row in found if row["prediction"] == "true" and row["conditions"]} == {
        "a5 = '1'",
        *(f"a1 = '{value}' AND a2 = '{value}'" for value in range(3)),
    }


@pytest.mark.parametrize("classes", [2, 4, None])
def test_cart_makes_the_splits_of_scikit_learn(classes, counting):
    draw = np.random.default_rng(7)
    frame = pd.DataFrame(draw.normal(size=(600, 4)).astype(np.float32).astype(float), columns=list("abcd"))
    score = frame.a + frame.b * frame.c + draw.normal(size=600) / 2
    y = pd.qcut(score, classes, labels=False).astype(str) if classes else score
    model = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(
        max_depth=3, min_samples_leaf=20
    ).fit(frame, y)
    found = sqlmine.tree(
        frame.assign(y=y), target="y", categorical="y" if classes else None, method="cart",
        max_depth=3, min_leaf=20, prune=False, counting=counting,
    )  # fmt: skip
    own, nodes = rows(found), model.tree_
    assert [row["count"] for row in own] == nodes.n_node_samples[nodes.children_left < 0].tolist()
    cuts = dict.fromkeys(
        (tuple(row["conditions"][:at]), *each.split()[::2])
        for row in own
        for at, each in enumerate(row["conditions"])
    )
    assert [(name, float(cut)) for _, name, cut in cuts] == [
        (frame.columns[feature], pytest.approx(cut))
        for feature, cut in zip(nodes.feature, nodes.threshold, strict=True)
        if feature >= 0
    ]
    if not classes:
        assert [row["mean"] for row in own] == pytest.approx(nodes.value[nodes.children_left < 0].ravel())


def test_cost_complexity_pruning_gives_the_subtree_of_scikit_learn():
    draw = np.random.default_rng(1)
    frame = pd.DataFrame(draw.normal(size=(2000, 3)).astype(np.float32).astype(float), columns=list("abc"))
    y = np.sin(2 * frame.a) + (frame.b > 0) + draw.normal(size=2000) / 2
    found = sqlmine.tree(frame.assign(y=y), target="y", method="cart", counting="kernel")
    nodes = (
        DecisionTreeRegressor(min_samples_leaf=5, ccp_alpha=found.info.details["penalty"] * 1.00001)
        .fit(frame, y)
        .tree_
    )
    assert found.df()["count"].tolist() == nodes.n_node_samples[nodes.children_left < 0].tolist()
    assert 6 < len(found) < 40


def test_cart_finds_the_best_set_of_values_and_prunes_noise(con, counting):
    con.execute("""CREATE TABLE t AS SELECT chr(97 + (range % 6)::INT) AS c, hash(range) % 7 AS noise,
                   (range % 6 IN (1, 4)) <> (hash(range + 9999) % 10 = 0) AS y FROM range(600)""")
    found = sqlmine.tree("t", target="y", method="cart", counting=counting, con=con)
    assert [(row["predicate"], row["prediction"]) for row in rows(found)] == [
        ("c NOT IN ('b', 'e')", "false"),
        ("c IN ('b', 'e')", "true"),
    ]


@pytest.mark.parametrize(
    ("verb", "options"), [("tree", {"method": "cart"}), ("tree", {}), ("class_rules", {})]
)
def test_both_spellings_agree(verb, options):
    table = as_table(random_rows(5, 300))
    by_sql, by_kernel = (
        getattr(sqlmine, verb)(table, target="y", counting=each, con=SHARED, **options).df()
        for each in ("sql", "kernel")
    )
    pd.testing.assert_frame_equal(
        by_sql.drop(columns="probabilities"), by_kernel.drop(columns="probabilities")
    )


@pytest.mark.parametrize(
    ("verb", "options"), [("tree", {"method": "cart"}), ("tree", {}), ("class_rules", {})]
)
def test_baskets_where_an_absent_item_matters(con, counting, verb, options):
    con.execute("""CREATE TABLE lines AS SELECT id, item, id % 2 = 0 AND id % 3 <> 0 AS y FROM range(120) r(id),
                   (VALUES ('tea', 2), ('milk', 3), ('jam', 5), ('bag', 1)) v(item, step) WHERE id % step = 0""")
    found = getattr(sqlmine, verb)(
        "lines", basket="id", item="item", target="y", counting=counting, con=con, **options
    )
    [wanted] = [row for row in rows(found) if row["prediction"] == "true" and row["conditions"]]
    assert (set(wanted["conditions"]), wanted["count"]) == ({"'tea' IN items", "'milk' NOT IN items"}, 40)
    assert selected(found, found.transactions()) == [row["count"] for row in rows(found)]


@pytest.mark.parametrize(
    "value",
    [
        "range * 1e-6",
        "(range / 7)::FLOAT",
        "0.1::DOUBLE + range * 1.3877787807814457e-17",
        "(range / 8)::DECIMAL(9, 3)",
        "9007199254740992 + range * 4",
        "DATE '2024-02-20' + range::INT",
        "TIMESTAMP '2024-01-01' + to_microseconds(range)",
        "TIMESTAMPTZ '2024-01-01 00:00:00+02' + to_hours(range)",
        "CASE WHEN range < 10 THEN '-inf'::DOUBLE ELSE range END",
        "CASE WHEN range >= 10 THEN 'inf'::DOUBLE ELSE range END",
        "range::TEXT",
    ],
)
@pytest.mark.parametrize(
    ("verb", "options"), [("tree", {"method": "cart", "prune": False}), ("tree", {}), ("boxes", {"k": 1})]
)
def test_cuts_lose_no_digit(con, value, verb, options):
    con.execute(f"CREATE TABLE t AS SELECT {value} AS x, range >= 10 AS y FROM range(20), range(3) r(copy)")
    found = getattr(sqlmine, verb)("t", target="y", counting="kernel", con=con, **options)
    assert selected(found, con.table("t")) == [row["count"] for row in rows(found)] == [30] * len(found) != []


def test_nan_is_missing(con, counting):
    table = pa.table({"x": [1.0, 2, 3, 4, 5, 6, math.nan, None], "y": list("aaabbbab")})
    found = sqlmine.tree(table, target="y", prune=False, counting=counting, con=con)
    assert [(row["predicate"], row["count"], row["weight"]) for row in rows(found)] == [
        ("x <= 3", 3, 4),
        ("x > 3 AND NOT isnan(x)", 3, 4),
    ]


LEARNERS = [("tree", {}), ("tree", {"method": "cart"}), ("class_rules", {}), ("boxes", {})]


@pytest.mark.parametrize(("verb", "options"), LEARNERS)
def test_degenerate_columns(con, counting, verb, options):
    con.execute("""CREATE TABLE t AS SELECT 'name ' || range AS name, NULL::DOUBLE AS nothing, range % 2 AS x,
                   range % 2 AS y, 1 AS one FROM range(40)""")

    def learn(**more):
        return getattr(sqlmine, verb)("t", counting=counting, con=con, **options, **more)

    with pytest.raises(sqlmine.Error, match="'one' is always '1'"):
        learn(target="one")
    found = learn(target="y")
    assert {each.split()[0] for row in rows(found) for each in row["conditions"]} == {"x"}
    assert "no values: 'nothing'" in str(found.info.notes) and "identifiers: 'name'" in str(found.info.notes)
    assert [row["conditions"] for row in rows(learn(target="y", exclude="x,one"))] == (
        [] if verb == "boxes" else [[]]
    )
    named = learn(target="y", columns="name")
    assert selected(named, con.table("t")) == [row["count"] for row in rows(named)]


def test_refusals(shop):
    with pytest.raises(sqlmine.Error, match=r"more than 100 classes.*method='cart'"):
        sqlmine.tree("customers", target="spend", con=shop)
    with pytest.raises(sqlmine.Error, match="tree has no option 'bins'"):
        sqlmine.tree("customers", target="churned", bins=3, con=shop)
    with pytest.raises(sqlmine.Error, match="max_results=1"):
        sqlmine.tree(GOLF, target="play", max_results=1)


def test_a_large_tree_prints_its_top_levels(shop):
    text = str(
        sqlmine.tree("customers", target="spend", method="cart", prune=False, counting="kernel", con=shop)
    )
    assert "leaves]" in text and len(text.splitlines()) < 45


def test_a_row_of_no_weight_gives_no_cut(con):
    source = "FROM (VALUES (1, 'a', 5), (4, 'a', 0), (9, 'b', 5)) t(x, y, w)"
    found = sqlmine.tree(source, target="y", weight="w", con=con)
    assert [row["conditions"] for row in rows(found)] == [["x <= 1"], ["x > 1"]]
