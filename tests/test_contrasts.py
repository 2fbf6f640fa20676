from fractions import Fraction
from itertools import product

import numpy as np
import pyarrow as pa
import pytest
from condition_oracle import chi2, conjunctions, cover
from generators import random_source
from helpers import SHARED, rows
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import sqlmine


def fitted(chosen, members):
    """The count that iterative proportional fitting to all the lower margins predicts."""
    seen = np.zeros([2] * len(chosen))
    for row in members:
        seen[tuple(int(row in each.rows) for each in chosen)] += 1
    fit = np.ones_like(seen)
    for _, axis in product(range(200), range(len(chosen))):
        margin = fit.sum(axis, keepdims=True)
        fit *= seen.sum(axis, keepdims=True) / np.where(margin > 0, margin, 1)
    return fit.flat[-1]


def stucco(conditions, groups, min_difference, surprising):
    """The reported sets with their counts, and each level's candidates and alpha."""
    sizes, total = [len(each) for each in groups], sum(map(len, groups))
    alive, reported, levels, alpha = {(): total}, {}, [], 0.05
    for length in range(1, 4):
        candidates = [
            each for each in conjunctions(conditions, length)
            if len(each) == length and all(each[:i] + each[i + 1 :] in alive for i in range(length))
        ]  # fmt: skip
        if not candidates:
            break
        alpha = min(alpha, 0.05 / 2**length / len(candidates))
        levels.append((len(candidates), alpha))
        for chosen in candidates:
            counts = [len(cover(chosen, total) & each) for each in groups]
            supports, covered = (
                [Fraction(x, size) for x, size in zip(counts, sizes, strict=True)],
                sum(counts),
            )
            best = max(chi2(corner, sizes) for corner in product(*[(0, x) for x in counts]))
            if (
                max(supports) < min_difference
                or covered * min(sizes) < 3 * total
                or any(alive[chosen[:i] + chosen[i + 1 :]] == covered for i in range(length))
                or stats.chi2.sf(float(best), len(groups) - 1) > alpha
            ):
                continue
            alive[chosen] = covered
            is_significant = stats.chi2.sf(float(chi2(counts, sizes)), len(groups) - 1) <= alpha
            if not (
                is_significant
                and max(supports) - min(supports) >= min_difference
                and (total - covered) * min(sizes) >= 3 * total
            ):
                continue
            if surprising and length > 1:
                cells = [(x, fitted(chosen, each), len(each)) for x, each in zip(counts, groups, strict=True)]
                statistic = sum((x - e) ** 2 / (e * (1 - e / n)) for x, e, n in cells if 0 < e < n)
                if (
                    max(abs(x - e) / n for x, e, n in cells) < min_difference
                    or stats.chi2.sf(statistic, len(groups)) > alpha
                ):
                    continue
            reported[tuple(each.text for each in chosen)] = counts
    return reported, levels


@pytest.mark.parametrize("surprising", [False, True])
@settings(max_examples=settings().max_examples // 2)
@given(
    random=st.randoms(use_true_random=True),
    shape=st.sampled_from(["table", "baskets"]),
    n_groups=st.integers(2, 3),
    min_difference=st.sampled_from(["0.01", "0.05", "0.1"]),
    counting=st.sampled_from(["sql", "kernel"]),
)
def test_equals_the_oracle(surprising, random, shape, n_groups, min_difference, counting):
    def group_column(conditions):
        causes = random.sample(conditions, 3)
        parity = [sum(row in each.rows for each in causes) % 2 for row in range(600)]
        return {"g": [each if random.random() < 0.7 else random.randrange(n_groups) for each in parity]}

    source, options, conditions = random_source(random, shape, 600, group_column, missing=True, runs=False)
    groups = [frozenset(np.flatnonzero(source["g"].to_numpy() == each).tolist()) for each in range(n_groups)]
    expected, levels = stucco(conditions, groups, Fraction(min_difference), surprising)
    found = sqlmine.contrasts(
        source,
        group_by="g",
        min_difference=float(min_difference),
        max_len=3,
        surprising=surprising,
        counting=counting,
        con=SHARED,
        **options,
    )
    assert {
        tuple(row["conditions"]): [count for _, count in row["counts"]] for row in rows(found)
    } == expected
    assert [(level["candidates"], level["alpha"]) for level in found.info.details["levels"]] == levels
    differences = found.arrow()["difference"].to_pylist()
    assert differences == sorted(differences, reverse=True)


def test_noise_rarely_gives_a_contrast(con):
    def table(seed):
        random = np.random.default_rng(seed)
        return pa.table(
            {name: random.choice(list("pqr")[: 2 + place % 2], 400) for place, name in enumerate("gabcde")}
        )

    assert (
        sum(
            bool(len(sqlmine.contrasts(table(seed), group_by="g", counting="kernel", con=con)))
            for seed in range(200)
        )
        <= 18
    )


def test_predicates_select_the_rows_counted(shop):
    shop.execute(
        "UPDATE customers SET channel = NULL WHERE plan = 'yearly' AND age < 40; UPDATE customers SET plan = NULL WHERE age = 50"
    )
    found = sqlmine.contrasts(
        "customers",
        group_by="coalesce(plan, NULL) || region",
        groups=["yearlynorth", "monthlyeast"],
        con=shop,
    )
    assert ["channel IS NULL"] in found.arrow()["conditions"].to_pylist()
    for row in rows(found):
        assert shop.sql(f"SELECT count(*) FROM customers WHERE {row['predicate']}").fetchall() == [
            (row["count"],)
        ]


def test_long_data(shop):
    found = sqlmine.contrasts("order_lines", basket="order_id", item="product", group_by="day", con=shop)
    assert {tuple(row["itemset"]) for row in rows(found)[:3]} == {("beer",), ("chips",), ("salsa",)}
    for row in rows(found):
        assert len(found.transactions().filter(row["predicate"]).fetchall()) == row["count"]
    query = "FROM mine_contrasts('order_lines', basket := 'order_id', item := 'product', group_by := 'day')"
    assert shop.sql(query).fetchall() == found.relation().fetchall()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs `group_by`"),
        ({"group_by": "age > 0"}, "two groups or more, but 'age > 0' gives only 'true'"),
        ({"group_by": "customer_id"}, "more than 100 values"),
        ({"group_by": "regin"}, "Did you mean 'region'"),
        ({"group_by": "agee > 3"}, "Did you mean 'age'"),
        ({"group_by": "sum(age)"}, "must follow from one row"),
        ({"group_by": "#2"}, "must name its columns"),
        ({"group_by": "age + plan"}, "group_by: Binder Error"),
        ({"group_by": "region", "groups": ["north", "suoth"]}, "is never 'suoth'. Did you mean 'south'"),
        ({"group_by": "plan", "max_results": 1}, "max_results=1"),
        (
            {"group_by": "amount", "basket": "order_id", "item": "product"},
            r"constant within a basket, but varies where order_id = \d",
        ),
    ],
)
def test_refusals(shop, options, message):
    shop.begin()
    with pytest.raises(sqlmine.Error, match=message):
        sqlmine.contrasts("order_lines" if "item" in options else "customers", con=shop, **options)
    assert shop.execute("SELECT 1").fetchall() == [(1,)]


def test_doctorates_against_bachelors(con, public_data, counting):
    found = sqlmine.contrasts(
        public_data / "tables" / "adult.csv.gz", group_by="education", groups=["Doctorate", "Bachelors"],
        bins={"hours-per-week": [61]}, surprising=False, max_len=3, counting=counting, con=con,
    )  # fmt: skip
    by_text = {" & ".join(row["conditions"]): row for row in rows(found)}
    assert found.info.details["group_sizes"] == {"Doctorate": 594, "Bachelors": 8025}
    for text, counts, statistic, p_value in [
        ("workclass = 'State-gov'", [125, 431], 225.1, 6.9e-51),
        ("occupation = 'Sales'", [16, 1268], 74.9, 4.8e-18),
        ('"hours-per-week" >= 61', [50, 258], 43.4, 4.4e-11),
        ("\"native-country\" = 'United-States'", [478, 7184], 45.9, 1.3e-11),
        ("\"native-country\" = 'Canada'", [11, 38], 18.6, 1.6e-5),
        ("\"native-country\" = 'India'", [10, 37], 15.2, 9.5e-5),
        ("income = '>50K'", [431, 3313], 220.2, 8e-50),
        ("income = '>50K' & sex = 'Male'", [367, 2792], 173.6, 1.2e-39),
        ("income = '>50K' & occupation = 'Prof-specialty' & sex = 'Female'", [45, 208], 48.2, 3.8e-12),
    ]:
        row = by_text[text]
        assert ([count for _, count in row["counts"]], round(row["chi2"], 1)) == (counts, statistic)
        assert row["p_value"] == pytest.approx(p_value, rel=0.05, abs=0)


def test_a_date_in_a_csv_key_is_still_a_date(con, tmp_path):
    (tmp_path / "a.csv").write_text("k,day,i\n1,21-07-2015,a\n1,22-07-2015,a\n2,30-12-2014,b\n")
    found = sqlmine.contrasts(
        tmp_path / "a.csv", basket=["k", "day"], item="i", group_by="year(day)", con=con
    )
    assert found.info.details["group_sizes"] == {"2014": 1, "2015": 2}
    assert "Group '2014' has only 1 transaction" in found.info.notes[0]
