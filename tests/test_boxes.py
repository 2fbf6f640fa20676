import math

import duckdb
import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, rows, selected
from hypothesis import given
from hypothesis import strategies as st
from test_trees import as_table, mostly_kernels, random_rows

import sqlmine


def planted(seed, size=6000):
    draw = np.random.default_rng(seed)
    frame = pd.DataFrame(draw.random((size, 8)), columns=[f"x{at}" for at in range(8)])
    frame = frame.assign(c=draw.choice(list("abcd"), size), d=draw.choice(list("abcde"), size))
    is_inside = frame.x0.between(0.2, 0.7) & (frame.x1 > 0.5) & frame.c.isin(["a", "b"])
    return frame.assign(y=2.0 * is_inside + draw.normal(size=size)), is_inside


@pytest.mark.parametrize("seed", range(5))
def test_a_planted_box_among_noise(seed):
    frame, is_inside = planted(seed)
    box = rows(sqlmine.boxes(frame, target="y", counting="kernel"))[0]
    assert {each.split()[0] for each in box["conditions"]} == {"x0", "x1", "c"}
    is_found = duckdb.from_df(frame).project(box["predicate"]).df().iloc[:, 0]
    assert (is_found & is_inside).sum() / (is_found | is_inside).sum() > 0.85


def test_low_means_mirror_high_ones():
    frame, _ = planted(0, 1500)
    [high], [low] = (
        rows(
            sqlmine.boxes(
                frame.assign(y=sign * frame.y), target="y", k=1, direction=direction, counting="kernel"
            )
        )
        for sign, direction in ((1, "high"), (-1, "low"))
    )
    assert (low["conditions"], low["mean"]) == (high["conditions"], pytest.approx(-high["mean"]))


@given(st.integers(0, 10**9), mostly_kernels)
def test_counts_and_trajectory_are_those_of_the_predicates(seed, counting):
    relation = SHARED.from_arrow(table := as_table(random_rows(seed)))
    found = sqlmine.boxes(
        table, target="y", value="p", weight="w", min_support=0.1, peel=0.2, counting=counting, con=SHARED
    )

    def counted(*tests):
        return (
            relation.filter(" AND ".join(["true", *tests]))
            .aggregate("sum(w), sum(w * (y = 'p')::INT) / sum(w)")
            .fetchall()[0]
        )

    earlier = []
    for box in rows(found):
        assert counted(box["predicate"]) == pytest.approx((box["count"], box["mean"]))
        assert counted(box["predicate"], *earlier) == pytest.approx((box["new_count"], box["new_mean"]))
        assert box["new_count"] >= 0.1 * found.info.n
        for point in found.info.details["trajectory"]:
            if point["box"] == box["rank"]:
                assert counted(*point["conditions"], *earlier) == pytest.approx(
                    (point["count"], point["mean"])
                )
        earlier.append(f"({box['predicate']}) IS NOT TRUE")


def test_both_spellings_agree():
    frame, _ = planted(1, 400)
    by_sql, by_kernel = (
        sqlmine.boxes(frame, target="y", peel=0.2, holdout=0.3, counting=each).df()
        for each in ("sql", "kernel")
    )
    pd.testing.assert_frame_equal(by_sql, by_kernel)


def test_another_point_of_the_trajectory(shop):
    options = {"target": "churned", "counting": "kernel", "con": shop}
    point = sqlmine.boxes("customers", **options).info.details["trajectory"][3]
    box = rows(sqlmine.boxes("customers", step=3, **options))[0]
    assert (box["conditions"], box["count"]) == (point["conditions"], point["count"])
    with pytest.raises(sqlmine.Error, match="step: the trajectory of box 1 ends at step"):
        sqlmine.boxes("customers", step=999, **options)


def test_the_holdout_chooses_the_point():
    found = sqlmine.boxes(planted(2)[0], target="y", holdout=0.5, k=1, counting="kernel")
    path = found.info.details["trajectory"]
    assert next(each for each in path if each["chosen"]) == max(path, key=lambda each: each["holdout_mean"])
    assert rows(found)[0]["holdout_mean"] == pytest.approx(2, abs=0.25)


def test_null_while_peeling(con, counting):
    con.execute("CREATE TABLE t AS FROM (VALUES (1, 0), (2, 0), (NULL, 1), (4, 1)) v(x, y)")
    found = sqlmine.boxes("t", target="y", counting=counting, con=con)
    assert [(row["predicate"], row["count"], row["mean"]) for row in rows(found)] == [
        ("(x >= 4 OR x IS NULL)", 2, 1)
    ]


def test_boxes_of_baskets(con, counting):
    con.execute("""CREATE TABLE t AS SELECT list_filter(['tea', 'milk', 'jam'], lambda item, i: range % [2, 3, 5][i] = 0) AS items,
                   (range % 2 = 0 AND range % 3 <> 0)::INT * 10 + range % 7 AS y FROM range(420)""")
    found = sqlmine.boxes("t", item="items", target="y", counting=counting, con=con)
    assert [row["conditions"] for row in rows(found)] == [["'milk' NOT IN items", "'tea' IN items"]]
    assert selected(found, found.transactions()) == [140]


def test_classes_need_a_value(shop):
    with pytest.raises(sqlmine.Error, match="Name one in `value`"):
        sqlmine.boxes("customers", target="region", con=shop)


def test_flights(con, public_data):
    """EMA Workbench's first box has a mean of 0.3537 on 16,778 of the complete rows."""
    frame = pd.read_csv(public_data / "tables" / "flights.csv.gz").dropna()
    columns = "month,day,sched_dep_time,distance,carrier,origin"
    found = sqlmine.boxes(
        frame, target="arr_delay > 30", columns=columns, k=1, min_count=16_778, counting="kernel", con=con
    )
    assert rows(found)[0]["mean"] >= 0.3537


def dependent_table(seed, size=1500):
    draw = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"x": draw.integers(0, 100, size), "z": draw.normal(size=size), "n": draw.integers(0, 6, size)}
    )
    frame["c"] = np.where(
        (frame.x < 30) & (draw.random(size) < 0.95),
        draw.choice(["p", "q"], size),
        draw.choice(list("pqrstu"), size),
    )
    frame["z"] += 3 * (frame.n > 3)
    return frame.assign(c=frame.c.where(draw.random(size) > 0.03), z=frame.z.where(draw.random(size) > 0.1))


@pytest.mark.parametrize("method", ["prim", "cart"])
@pytest.mark.parametrize("seed", range(3))
def test_generalized_rules_count_as_they_read(con, method, seed):
    relation = con.from_df(frame := dependent_table(seed))
    found = rows(
        sqlmine.generalized_rules(
            frame, method=method, min_support=0.1, min_confidence=0.5, counting="kernel", con=con
        )
    )

    def count(*conditions):
        return len(relation.filter(" AND ".join(conditions)).fetchall())

    used = [{each.strip("(")[0] for each in row["antecedent"] + row["consequent"]} for row in found]
    assert all(any(set(pair) <= each for each in used) for pair in ("xc", "zn"))
    for row in found:
        left, right = row["antecedent"], row["consequent"]
        assert [row[name] for name in ("count", "antecedent_count", "consequent_count")] == [
            count(*left, *right),
            count(*left),
            count(*right),
        ]
        assert row["reference_support"] == pytest.approx(
            math.prod(count(each) / len(frame) for each in left + right)
        )
        assert row["density_ratio"] == pytest.approx(row["support"] / row["reference_support"])
        assert row["support"] >= 0.1 and row["confidence"] >= 0.5


@pytest.mark.parametrize("method", ["prim", "cart"])
@pytest.mark.parametrize("reference", ["independence", "uniform"])
def test_generalized_rules_in_both_spellings(method, reference):
    options = {"method": method, "reference": reference, "bins": 5, "k": 3, "min_confidence": 0.5}
    by_sql, by_kernel = (
        sqlmine.generalized_rules(dependent_table(0, 400), counting=each, **options).df()
        for each in ("sql", "kernel")
    )
    pd.testing.assert_frame_equal(by_sql, by_kernel)
    assert len(by_sql)


def test_the_uniform_mass_is_a_share_of_the_range(con):
    con.execute("""CREATE TABLE t AS SELECT range % 100 AS x, chr(97 + (range % 4)::INT) AS c FROM range(400)
                   UNION ALL SELECT range % 10, 'a' FROM range(1000)""")
    row = rows(sqlmine.generalized_rules("t", reference="uniform", bins={"x": [10, 50]}, con=con))[0]
    assert (sorted(row["antecedent"] + row["consequent"]), row["reference_support"]) == (
        ["c = 'a'", "x < 10"],
        pytest.approx(0.1 / 4),
    )


@pytest.mark.parametrize("method", ["prim", "cart"])
def test_only_independence_finds_a_rare_pair(method):
    draw = np.random.default_rng(0)
    bought = draw.random((5000, 12)) < [*np.linspace(0.1, 0.9, 10), 0.002, 0.002]
    bought[draw.random(5000) < 0.02, 10:] = True
    baskets = [np.flatnonzero(each).tolist() for each in bought]

    def has_pair(reference):
        found = sqlmine.generalized_rules(
            baskets, reference=reference, method=method, min_support=0.01, counting="kernel"
        )
        assert len(found)
        return any({10, 11} <= {*row["antecedent"], *row["consequent"]} for row in rows(found))

    assert has_pair("independence") and not has_pair("uniform")


def test_independent_columns_give_no_region():
    frame = pd.DataFrame(np.random.default_rng(0).random((3000, 5)), columns=list("abcde"))
    found = sqlmine.generalized_rules(frame, min_confidence=0, counting="kernel")
    assert len(found) == 0 and "beyond chance" in found.info.notes[-1]


@pytest.mark.parametrize("method", ["prim", "cart"])
def test_married_owners(con, public_data, method):
    """Married owners who do not live in an apartment are 24% of the rows, and 2.5 times as dense as the reference."""
    found = sqlmine.generalized_rules(
        public_data / "tables" / "income_esl.csv.gz", method=method, min_support=0.24, con=con
    )
    best = rows(found)[0]
    assert best["density_ratio"] > 2.6
    assert all(
        value in " ".join(best["antecedent"] + best["consequent"]) for value in ("= 'married'", "= 'own'")
    )
