import datetime
import math
import statistics
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from condition_oracle import chi2, conjunctions, cover, layered_factor, proper_subsets, worst_p_value
from generators import random_source
from helpers import SHARED, rows
from hypothesis import given, settings
from hypothesis import strategies as st

import sqlmine
from sqlmine.measures.qualities import BINARY_MEASURES, CLASS_MEASURES, NUMERIC_MEASURES, RULE_MEASURES
from sqlmine.measures.roc import upper_hull
from sqlmine.measures.targets import NumericTarget
from sqlmine.miners import opus

randoms = st.randoms(use_true_random=True)
few = settings(max_examples=settings().max_examples // 4)


def entropy(*counts):
    return -sum(each * math.log2(each / sum(counts)) for each in counts if each)


def gain(counts, sizes):
    rest = [size - x for x, size in zip(counts, sizes, strict=True)]
    return (entropy(*sizes) - entropy(*counts) - entropy(*rest)) / sum(sizes)


def binary_quality(measure, p, f, positives, negatives):
    n, total = p + f, positives + negatives
    excess, rate = p * negatives - f * positives, positives / total
    statistic = math.copysign(chi2([p, f], [positives, negatives]), excess)
    return {
        "wracc": excess / total**2,
        "binomial": math.sqrt(n / total) * (p / n - rate),
        "chi2": statistic,
        "information_gain": math.copysign(gain([p, f], [positives, negatives]), excess),
        "gini": 2 * rate * (1 - rate) * statistic / total,
        "correlation": math.copysign(math.sqrt(abs(statistic) / total), excess),
        "precision": p / n,
        "lift": p / n / rate,
        "laplace": (p + 1) / (n + 2),
        "jaccard": p / (positives + f),
        "specificity": 1 - f / negatives,
        "foil_gain": p * math.log2(p / n / rate) if p else 0,
    }[measure]


def quality(kind, measure, sign, own, y):
    inside = [y[row] for row in own]
    if kind == "binary":
        wanted = sign > 0
        return binary_quality(
            measure, inside.count(wanted), inside.count(not wanted), y.count(wanted), y.count(not wanted)
        )
    if kind == "classes":
        counts, sizes = ([each.count(name) for name in sorted(set(y))] for each in (inside, y))
        wracc = max(
            Fraction(x * len(y) - len(own) * size, len(y) ** 2) for x, size in zip(counts, sizes, strict=True)
        )
        return float(
            {"chi2": chi2(counts, sizes), "information_gain": gain(counts, sizes), "wracc": wracc}[measure]
        )
    shift = sign * float(mean(own, y) - mean(range(len(y)), y))
    deviation = {"z": statistics.pstdev(y), "t": statistics.stdev(inside) if len(own) > 1 else 0}.get(measure)
    return (
        len(own) * shift
        if measure == "impact"
        else math.sqrt(len(own)) * shift / deviation
        if deviation
        else 0
    )


def mean(own, y):
    return Fraction(sum(y[row] for row in own), len(own))


def splits(kind, sign, y):
    """The sets of rows that the tests count."""
    everything = frozenset(range(len(y)))
    if kind == "classes":
        return [frozenset(row for row in everything if y[row] == name) for name in set(y)]
    high = [frozenset(row for row in everything if y[row])]
    return high if sign > 0 else [everything - each for each in high]


def best_subgroups(conditions, kind, y, measure, direction, keep, min_count, max_support):
    total, found = len(y), []
    possible = conjunctions(conditions, 3)
    lengths = list(map(len, possible))
    for chosen in possible:
        own = cover(chosen, total)
        if not min_count <= len(own) <= max_support * total:
            continue
        is_low = direction == "low" or (
            direction == "both" and kind != "classes" and mean(own, y) < mean(range(total), y)
        )
        sign = -1 if is_low else 1
        score = round(quality(kind, measure, sign, own, y), 9)
        general = [cover(each, total) for each in proper_subsets(chosen)]
        if kind == "classes":
            is_productive = all(round(quality(kind, measure, 1, each, y), 9) < score for each in general)
        else:
            is_productive = all(sign * mean(each, y) < sign * mean(own, y) for each in general)
        if keep != "all" and not is_productive:
            continue
        if keep == "significant":
            tests = splits(kind, sign, y)
            sides = 2 if direction == "both" and kind != "classes" else 1
            if (
                worst_p_value(chosen, total, tests)
                * len(tests)
                * sides
                * layered_factor(lengths, len(chosen))
                > 0.05
            ):
                continue
        found.append(([each.text for each in chosen], len(own), score))
    return sorted(found, key=lambda each: -each[2])


KINDS = {"binary": BINARY_MEASURES, "classes": CLASS_MEASURES, "numeric": NUMERIC_MEASURES}


@pytest.mark.parametrize(
    ("kind", "measure"), [(kind, name) for kind, table in KINDS.items() for name in table]
)
@few
@given(
    random=randoms,
    shape=st.sampled_from(["table", "baskets"]),
    direction=st.sampled_from(["high", "low", "both"]),
    keep=st.sampled_from(["all", "productive", "significant"]),
    counting=st.sampled_from(["kernel", "kernel", "sql"]),
    k=st.sampled_from([1, 6, 500]),
    min_count=st.sampled_from([1, 8]),
    max_support=st.sampled_from([1, 0.3]),
)
def test_equals_brute_force(
    kind, measure, random, shape, direction, keep, counting, k, min_count, max_support
):
    def target(conditions):
        causes = random.sample(conditions, 2)
        level = [
            sum(row in each.rows for each in causes) if random.random() < 0.8 else random.randrange(3)
            for row in range(total)
        ]
        level[:3] = 0, 1, 2
        values = {
            "binary": lambda x: x == 1,
            "classes": "lmh".__getitem__,
            "numeric": lambda x: x * x * random.randint(1, 5) - 3,
        }
        return {"y": list(map(values[kind], level))}

    total = random.choice([25, 150])
    direction = "high" if kind == "classes" and direction == "low" else direction
    keep = "productive" if kind == "numeric" and keep == "significant" else keep
    negation = keep == "all" and random.random() < 0.3
    source, options, conditions = random_source(
        random, shape, total, target, missing=True, negation_from=2 * negation
    )
    shared = {
        "measure": measure,
        "direction": direction,
        "keep": keep,
        "min_count": min_count,
        "max_support": max_support,
    }
    expected = best_subgroups(conditions, kind, source["y"].to_pylist(), **shared)[:k]
    found = rows(
        sqlmine.subgroups(
            source,
            target="y",
            k=k,
            diverse=False,
            negation=negation,
            counting=counting,
            con=SHARED,
            **options,
            **shared,
        )
    )
    assert [(row["conditions"], row["count"]) for row in found] == [each[:2] for each in expected]
    assert [row["quality"] for row in found] == pytest.approx([each[2] for each in expected], abs=1e-8)


@pytest.mark.parametrize("direction", ["high", "low", "both"])
@given(random=randoms, min_cover=st.integers(1, 6), n_classes=st.sampled_from([3, 8]))
def test_no_refinement_beats_its_bound(direction, random, min_cover, n_classes):
    numbers = np.random.default_rng(random.getrandbits(32))
    values, labels = numbers.lognormal(0, 1, 40) - 1.5, np.arange(40) % n_classes
    most = numbers.random(40) < 0.7
    least = most & (numbers.random(40) < random.choice([0, 0.5]))
    between = least | (most & (numbers.random((300, 40)) < numbers.random((300, 1))))
    covers = np.vstack([np.ones(40, bool), most, least, between[between.sum(axis=1) >= min_cover]]).T.astype(
        np.int64
    )
    signs = np.array([values < 0, values >= 0])
    numeric = NumericTarget(np.array([-1.0, 1.0]), direction)
    cases = [(each.quality(direction, min_cover), signs) for each in BINARY_MEASURES.values()]
    cases += [(each.quality("high", min_cover), signs) for each in RULE_MEASURES.values()]
    cases += [(each, labels == np.arange(n_classes)[:, None]) for each in CLASS_MEASURES.values()]
    sums = np.vstack([signs, signs * np.abs(values), signs * values**2])
    cases += [(each.quality(numeric, min_cover), sums) for each in NUMERIC_MEASURES.values()]
    for measure, per_row in cases:
        totals, upper, lower, refinements = np.split(per_row @ covers, [1, 2, 3], axis=1)
        assert (measure.score(refinements, totals) <= measure.bound(upper, lower, totals)).all()


@given(
    random=randoms,
    call=st.sampled_from(["y", "n", "drivers"]),
    shape=st.sampled_from([{"item": "items"}, {"exclude": "items"}]),
    keep=st.sampled_from(["all", "productive", "significant"]),
    counting=st.sampled_from(["kernel", "kernel", "sql"]),
)
def test_shortcuts_among_many_conditions_lose_nothing(random, call, shape, keep, counting):
    people = []
    for row in range(400):
        items = list({int(30 * random.random() ** 3) for _ in range(5)})
        a, b, x = items[0], random.choice([None, *"pqrstu"]), random.random()
        is_hit = ({1, 4} <= set(items) or (x > 0.5 and b in ("p", None))) and random.random() < 0.9
        people.append(
            {
                "items": items,
                "a": str(a) + "a",
                "b": b,
                "x": x,
                "y": is_hit,
                "n": 9 * is_hit + random.randrange(9),
                "g": row % 2,
            }
        )
    if call == "drivers":
        options, verb = {"metric": "n", "group_by": "g"}, sqlmine.drivers
    else:
        options, verb = (
            {"target": call, "keep": keep, "diverse": False, "negation": random.random() < 0.3},
            sqlmine.subgroups,
        )

    def mine(patched, name, value):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(patched, name, value)
            found = verb(pa.Table.from_pylist(people), counting=counting, con=SHARED, **shape, **options)
        return [(row["predicate"], row["count"]) for row in rows(found)]

    assert mine(opus, "FEW_CONDITIONS", 0) == mine(opus.Search, "uses_bounds", False) != []


def test_predicates_select_the_rows_counted(con, counting):
    random = np.random.default_rng(1)
    days = [datetime.date(2024, 1, 1), datetime.date(2024, 2, 29), datetime.date(2025, 1, 1), None]
    table = pa.table({
        "x": random.choice([0.1, 0.1 + 0.2, 0.3, 1e-6, 2e-6, math.nan, math.inf, None], 500).tolist(),
        "small": pa.array(random.choice([0.1, 16777217.0, 1 / 3, math.nan], 500), pa.float32()),
        "order": random.choice(days, 500).tolist(),
        "a b": random.choice(["1", "2.5", "3", "4", "NA", "?"], 500),
        'x"y': random.choice(["O'Neil", "", "\\", None], 500).tolist(),
        "y": random.choice([1.0, 2.0, 7.0, math.nan, None], 500).tolist(),
    })  # fmt: skip
    con.from_arrow(table).create("t")
    found = sqlmine.subgroups(
        "t",
        target="y",
        k=400,
        max_len=2,
        bins=3,
        keep="all",
        diverse=False,
        negation=True,
        counting=counting,
        con=con,
    )
    assert len(found) == 400
    for row in rows(found):
        [counted] = con.execute(
            f"SELECT count(*), avg(y), stddev_samp(y) FROM t WHERE {row['predicate']}"
        ).fetchall()
        assert counted == pytest.approx((row["count"], row["mean"], row["std"]))


def test_small_cases(con, counting):
    def mine(table, **options):
        return rows(
            sqlmine.subgroups(
                pa.table(table), target="y", diverse=False, counting=counting, con=con, **options
            )
        )

    assert mine({"x": [0.000001, 0.000002], "y": [0, 1]}, keep="all")[0]["conditions"] == ["x = 0.000002"]
    thrice = dict.fromkeys("aby", (1, 1, 0, 0))
    assert [row["conditions"] for row in mine(thrice, keep="productive")] == [["a = 1"], ["b = 1"]]
    assert len(mine({"x": list("abc"), "y": [0, 1, 1]}, k=40, keep="all")) == 3


def noise(seed, kind, size=500):
    random = np.random.default_rng(seed)
    table = {name: random.choice(list("pqrs")[: 2 + place], size) for place, name in enumerate("abc")}
    targets = {
        "binary": random.random(size) < 0.2,
        "classes": random.choice(list("lmh"), size, p=[0.8, 0.15, 0.05]),
        "skewed": random.lognormal(0, 2.5, size),
        "mostly zero": random.lognormal(0, 1, size) * (random.random(size) < 0.05),
    }
    return table | {"x": random.normal(size=size), "y": targets[kind]}


@pytest.mark.parametrize("kind", ["binary", "classes", "skewed", "mostly zero"])
def test_noise_rarely_gives_a_subgroup(con, kind):
    assert (
        sum(
            bool(len(sqlmine.subgroups(pa.table(noise(seed, kind)), target="y", counting="kernel", con=con)))
            for seed in range(200)
        )
        <= 18
    )


@pytest.mark.parametrize("options", [{}, {"search": "beam"}, {"holdout": 0.5}])
@pytest.mark.parametrize(
    ("kind", "planted"), [("binary", True), ("classes", "h"), ("skewed", 500.0), ("mostly zero", 9.0)]
)
def test_a_planted_subgroup_comes_first_and_is_not_refined(con, kind, planted, options):
    table = noise(0, kind, 4000)
    table["y"][(table["a"] == "p") & (table["c"] == "r") & (np.arange(4000) % 10 < 7)] = planted
    found = [
        row["conditions"] for row in rows(sqlmine.subgroups(pa.table(table), target="y", con=con, **options))
    ]
    assert found[0] == ["a = 'p'", "c = 'r'"]
    assert {condition[0] for conditions in found for condition in conditions} == {"a", "c"}


def test_an_xor_target_is_found_at_length_two(con):
    table = noise(0, "binary", 2000)
    table["y"] = (table["a"] == "p") ^ (table["c"] == "p") ^ (table["c"] == "q")
    found = rows(sqlmine.subgroups(pa.table(table), target="y", con=con))
    assert [(len(row["conditions"]), row["mean"]) for row in found] == [(2, 1)] * 4


def test_the_rank_test_ignores_one_huge_value(con):
    table = noise(0, "skewed")
    table["y"][0] = 1e12
    assert len(sqlmine.subgroups(pa.table(table), target="y", con=con)) == 0


def test_diverse_subgroups_follow_weighted_covering(shop, counting):
    options = {"target": "spend", "keep": "productive", "max_len": 2, "counting": counting, "con": shop}
    options["columns"] = ["year", "region", "plan", "channel", "churned"]
    pool = rows(sqlmine.subgroups("customers", k=5000, diverse=False, **options))
    covers = [
        {
            key
            for (key,) in shop.execute(
                f"SELECT customer_id FROM customers WHERE {row['predicate']}"
            ).fetchall()
        }
        for row in pool
    ]
    times, chosen = dict.fromkeys(range(1, 1001), 0), []
    effects = [abs(row["mean"] - row["mean"] / row["lift"]) for row in pool]

    def varies(new, old):
        shared = 3 * len(covers[new] & covers[old])
        is_weak_slice = shared >= 2 * len(covers[new]) and effects[new] < 1.5 * effects[old]
        columns = [{each.split()[0] for each in pool[place]["conditions"]} for place in (new, old)]
        return (is_weak_slice and columns[0] & columns[1]) or shared >= 2 * len(covers[new] | covers[old])

    for _ in range(5):
        allowed = [new for new in range(len(pool)) if not any(varies(new, old) for old in chosen)]
        chosen.append(
            max(
                allowed,
                key=lambda i: (
                    pool[i]["quality"] * statistics.fmean(0.25 ** min(times[key], 3) for key in covers[i])
                ),
            )
        )
        times |= {key: times[key] + 1 for key in covers[chosen[-1]]}
    assert [row["predicate"] for row in rows(sqlmine.subgroups("customers", k=5, **options))] == [
        pool[i]["predicate"] for i in sorted(chosen)
    ]


def test_diverse_subgroups_cut_a_column_in_one_place(shop):
    def cuts(**options):
        found = rows(
            sqlmine.subgroups("customers", target="churned", keep="productive", k=8, con=shop, **options)
        )
        return {each for row in found for each in row["conditions"] if each.startswith("months <")}

    assert len(cuts(diverse=False)) > len(cuts()) == 1


def test_weights_stand_for_repeated_rows(shop, counting):
    shop.execute(
        "CREATE TABLE t AS SELECT region, plan, age // 20 AS age, round(spend, -1) AS y FROM customers"
    )
    options = {"target": "y", "keep": "productive", "counting": counting, "con": shop}
    plain, weighted = (
        sqlmine.subgroups("t", **options),
        sqlmine.subgroups("SELECT *, count(*) AS w FROM t GROUP BY ALL", weight="w", **options),
    )
    assert plain.arrow()["conditions"] == weighted.arrow()["conditions"]
    for name in ("quality", "count", "std", "p_value"):
        assert plain.arrow()[name].to_pylist() == pytest.approx(weighted.arrow()[name].to_pylist())


@pytest.mark.parametrize("with_bound", [False, True])
def test_a_measure_of_ones_own(shop, with_bound):
    def wracc(cover, whole):
        return cover.count / whole.count * (cover.mean - whole.mean)

    measure = (
        sqlmine.Measure(wracc, lambda cover, whole: cover.positives / whole.count * (1 - whole.mean))
        if with_bound
        else wracc
    )
    own, named = (
        sqlmine.subgroups("customers", target="churned", k=5, diverse=False, measure=each, con=shop)
        for each in (measure, "wracc")
    )
    assert own.arrow()["conditions"] == named.arrow()["conditions"]


def test_roc_hull():
    on_hull, area = upper_hull(np.array([0, 2, 5, 1, 5]), np.array([4, 8, 8, 6, 2]), 10, 10)
    assert (on_hull.tolist(), area) == ([True, True, False, True, False], 0.84)


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"target": "churned"}, "binary: whether churned is 'true'"),
        ({"target": "plan"}, "binary: whether plan is 'yearly'"),
        ({"target": "region", "value": "east"}, "binary: whether region is 'east'"),
        ({"target": "months > 12"}, "binary: whether months > 12 is 'true'"),
        ({"target": "region"}, "4 classes"),
        ({"target": "spend"}, "numeric"),
    ],
)
def test_the_kind_of_target_is_noted_and_sql_agrees(shop, options, note):
    found = sqlmine.subgroups("customers", keep="productive", k=3, counting="kernel", con=shop, **options)
    assert note in found.info.notes[0]
    arguments = ", ".join(f"{name} := '{value}'" for name, value in options.items())
    in_sql = shop.sql(
        f"FROM mine_subgroups('customers', keep := 'productive', k := 3, counting := 'kernel', {arguments})"
    )
    assert (
        in_sql.select("* EXCLUDE (mean, lift, std)").fetchall()
        == found.relation().select("* EXCLUDE (mean, lift, std)").fetchall()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "age > 0"}, "is always 'true'"),
        ({"target": "spend", "measure": "wracc"}, "does not suit this target.*'z'"),
        ({"target": "region", "direction": "low"}, "no low end"),
        ({"target": "region", "value": "nrth"}, "Did you mean 'north'"),
        ({"target": "customer_id::VARCHAR || 'x'"}, "more than 100 classes"),
        ({"target": "spend / (age - 50)"}, "cannot be added up"),
        ({"target": "churned", "holdout": 0.5, "weight": "age"}, "holdout cannot go with weight"),
        ({"target": "churned", "measure": lambda cover, whole: 1}, "one number for each subgroup"),
    ],
)
def test_refusals(shop, options, message):
    with pytest.raises(sqlmine.Error, match=message):
        sqlmine.subgroups("customers", con=shop, **options)


@pytest.mark.parametrize(
    ("target", "n"), [("m > 1", 50), ("t.m > 1", 50), ("isnan(m)", 100), ("text > 1", 50)]
)
def test_nan_and_marks_are_missing_inside_an_expression(con, target, n):
    con.execute(
        """CREATE TABLE t AS SELECT range % 2 AS x, CASE WHEN x = 1 THEN 'nan'::DOUBLE ELSE range % 4 END AS m,
           coalesce(nullif(m, 'nan')::VARCHAR, 'NA') AS text FROM range(100)"""
    )
    assert sqlmine.subgroups("t", target=target, columns="x", con=con).info.n == n


@given(
    random=randoms, direction=st.sampled_from(["high", "low"]), counting=st.sampled_from(["kernel", "sql"])
)
def test_the_numeric_test_equals_brute_force(random, direction, counting):
    def target(conditions):
        causes = random.sample(conditions, 2)
        return {
            "y": [
                random.lognormvariate(2 * sum(row in each.rows for each in causes), 1) for row in range(200)
            ]
        }

    source, options, conditions = random_source(random, "table", 200, target, missing=True)
    y, sign = source["y"].to_pylist(), 1 if direction == "high" else -1
    cuts = [*sorted(y)[50::50], statistics.fmean(y)]
    tests = [frozenset(row for row in range(200) if (y[row] >= cut) == (sign > 0)) for cut in cuts]
    possible, expected = conjunctions(conditions, 2), {}
    lengths = list(map(len, possible))
    for chosen in possible:
        means = [
            statistics.fmean(y[row] for row in cover(each, 200))
            for each in [chosen, *proper_subsets(chosen)]
            if cover(chosen, 200)
        ]
        if means and all(sign * means[0] > sign * each for each in means[1:]):
            adjusted = 4 * worst_p_value(chosen, 200, tests) * layered_factor(lengths, len(chosen))
            expected |= {tuple(each.text for each in chosen): float(adjusted)} if adjusted <= 0.05 else {}
    found = sqlmine.subgroups(
        source,
        target="y",
        k=500,
        max_len=2,
        direction=direction,
        diverse=False,
        counting=counting,
        con=SHARED,
        **options,
    )
    assert {tuple(row["conditions"]): row["p_adjusted"] for row in rows(found)} == pytest.approx(
        expected, rel=1e-6, abs=0
    )
