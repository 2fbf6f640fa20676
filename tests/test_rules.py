import math
from fractions import Fraction

import numpy as np
import oracle
import pytest
from helpers import SHARED, baskets, random_baskets, rows, some_items, spelled
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import sqlmine
from sqlmine.measures.exact import compare
from sqlmine.measures.fisher import log_p_value
from sqlmine.measures.interest import MEASURES, RuleCounts


def summary(result):
    return [
        (
            tuple(r["antecedent"]),
            tuple(r["consequent"]),
            r["count"],
            r["antecedent_count"],
            r["consequent_count"],
        )
        for r in rows(result)
    ]


@pytest.mark.parametrize("spelling", ["sql", "kernel"])
@pytest.mark.parametrize("max_consequent", [1, 2, None])
@given(
    data=random_baskets(),
    options=st.fixed_dictionaries(
        {"min_count": st.integers(1, 4), "min_confidence": st.sampled_from([0, 0.3, 0.5, 0.75, 1])},
        optional={
            "min_lift": st.sampled_from([1, 1.2]),
            "max_len": st.integers(1, 5),
            "antecedent": some_items,
            "consequent": some_items,
        },
    ),
)
def test_equals_brute_force_in_order(spelling, max_consequent, data, options):
    found = sqlmine.rules(data, counting=spelling, max_consequent=max_consequent, con=SHARED, **options)
    assert summary(found) == oracle.rules(data, max_consequent=max_consequent, **options)
    assert found.arrow()["rank"].to_pylist() == list(range(1, len(found) + 1))


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        ("ab*3 a c", {"min_confidence": 0.75}, {"a>b": 3, "b>a": 3}),
        ("ab*2", {"min_confidence": 1}, {"a>b": 2, "b>a": 2}),
        ("ab a a c", {"min_support": 0.5, "min_confidence": 0.3}, {}),
        ("ab", {"antecedent": ["a", "b"], "consequent": ["a", "b"]}, {"a>b": 1, "b>a": 1}),
    ],
)
def test_small_cases(con, counting, data, options, expected):
    assert spelled(sqlmine.rules(baskets(data), counting=counting, con=con, **options)) == expected


def test_all_splits(con, counting):
    assert len(sqlmine.rules(baskets("abc"), max_consequent=None, counting=counting, con=con)) == 12


def test_a_repeated_item_counts_once(con, counting):
    [rule] = rows(sqlmine.rules(baskets("abb a"), consequent="b", counting=counting, con=con))
    assert rule["confidence"] == 0.5


def test_an_empty_cell_gives_an_infinite_odds_ratio(con):
    [rule] = rows(sqlmine.rules(baskets("ab a c"), consequent="b", measures="odds_ratio", con=con))
    assert (rule["odds_ratio"], rule["conviction"]) == (math.inf, 4 / 3)


def test_measures_of_a_worked_table():
    """42 of 55 antecedent rows hold a consequent that 54 of 100 rows hold."""
    odds = 42 * 33 / (13 * 12)
    expected = {
        "support": 0.42,
        "antecedent_support": 0.55,
        "consequent_support": 0.54,
        "confidence": 42 / 55,
        "lift": 42 / 55 / 0.54,
        "leverage": 0.123,
        "conviction": 0.46 / (13 / 55),
        "added_value": 42 / 55 - 0.54,
        "certainty": (42 / 55 - 0.54) / 0.46,
        "jaccard": 42 / 67,
        "cosine": 42 / math.sqrt(55 * 54),
        "kulczynski": (42 / 55 + 42 / 54) / 2,
        "imbalance": 1 / 67,
        "max_confidence": 42 / 54,
        "odds_ratio": odds,
        "relative_risk": (42 / 55) / (12 / 45),
        "yules_q": (odds - 1) / (odds + 1),
        "yules_y": (odds**0.5 - 1) / (odds**0.5 + 1),
        "zhang": 1230 / 1890,
        "phi": 0.49607,
        "chi2": stats.chi2_contingency([[42, 13], [12, 33]], correction=False).statistic,
        "gini": 0.12225,
        "laplace": 43 / 57,
        "information_gain": 0.18497,
        "mutual_information": 0.18497 / stats.entropy([55, 45], base=2),
        "fisher": float(oracle.fisher(42, 55, 54, 100)),
        "hyper_confidence": 1 - float(oracle.fisher(42, 55, 54, 100)),
        "hyper_lift": 42 / stats.hypergeom.ppf(0.99, 100, 54, 55),
    }
    table = RuleCounts.of(np.array([42]), np.array([55]), np.array([54]), 100)
    assert {name: measure(table)[0] for name, measure in MEASURES.items()} == pytest.approx(
        expected, rel=5e-5
    )


@given(data=random_baskets())
def test_improvement_looks_at_every_subset(data):
    found = sqlmine.rules(
        data, min_count=1, max_consequent=2, max_len=5, measures=["improvement", *MEASURES], con=SHARED
    )
    for rule in rows(found)[::7]:
        left, right = rule["antecedent"], rule["consequent"]
        general = oracle.subsets(left, 0, len(left) - 1)
        best = max(oracle.count(data, [*each, *right]) / oracle.count(data, each) for each in general)
        assert rule["improvement"] == pytest.approx(rule["confidence"] - best)


@given(cells=st.lists(st.integers(0, 3) | st.integers(0, 900), min_size=4, max_size=4))
def test_fisher_equals_the_exact_sum(cells):
    a, b, c, _ = cells
    exact = oracle.fisher(a, a + b, a + c, sum(cells))
    found = log_p_value(np.array([a]), np.array([a + b]), np.array([a + c]), sum(cells))[0]
    assert found == pytest.approx(math.log(exact.numerator) - math.log(exact.denominator), abs=1e-9)


def test_products_are_compared_exactly_past_the_reach_of_doubles():
    big = np.array([10**14, 10**14, 10**14])
    assert compare((big + np.array([1, 0, 1]), big - np.array([1, 0, 0])), (big, big)).tolist() == [-1, 0, 1]


def test_thresholds_may_be_fractions(con):
    assert spelled(
        sqlmine.rules(baskets("ab a a"), min_confidence=Fraction(1, 3), consequent="b", con=con)
    ) == {"a>b": 1}
