import condition_oracle
import numpy as np
import oracle
import pyarrow as pa
import pytest
from condition_oracle import RULE_MEASURES
from generators import random_item_lists, random_source
from helpers import SHARED, baskets, rows, spelled
from hypothesis import given, settings
from hypothesis import strategies as st

import sqlmine
from sqlmine.measures.significance import holm, search_space
from sqlmine.miners import top_rules as miner
from sqlmine.miners.opus import Search

KEEPS = ["all", "productive", "significant"]
randoms = st.randoms(use_true_random=True)
few = settings(max_examples=settings().max_examples // 4)


def side(rule, name, shape):
    if shape == "table":
        return rule[name]
    texts = [(item, f"'{item}' IN items") for item in rule[name]]
    return [
        text
        for _, text in sorted(texts + [(item, f"'{item}' NOT IN items") for item in rule[f"{name}_absent"]])
    ]


def mirror_of(condition, conditions):
    """A condition and its complement in its column mean the same."""
    own = [each for each in conditions if each.group == condition.group]
    if condition.group == "x":
        return frozenset(
            {"x < 2": "2", "x >= 2": "2", "x < 4": "4", "x >= 4": "4"}.get(condition.text, [condition.text])
        )
    is_two_valued = sum(not each.is_negated for each in own) <= 2
    return condition.group if is_two_valued else condition.text.replace("<>", "=")


@pytest.mark.parametrize("keep", KEEPS)
@pytest.mark.parametrize("measure", RULE_MEASURES)
@few
@given(
    random=randoms,
    shape=st.sampled_from(["table", "baskets"]),
    negation=st.booleans(),
    counting=st.sampled_from(["kernel", "kernel", "sql"]),
    k=st.sampled_from([1, 7, 40]),
    correction=st.sampled_from(["layered", "none"]),
    min_count=st.sampled_from([1, 4]),
)
def test_equals_brute_force(measure, keep, random, shape, negation, counting, k, correction, min_count):
    total = random.choice([30, 120])
    negation_from = negation and (2 if keep == "all" else 3)
    source, options, conditions = random_source(
        random, shape, total, missing=False, negation_from=negation_from
    )
    shared = {
        "k": k,
        "measure": measure,
        "keep": keep,
        "max_len": 4,
        "alpha": 0.07,
        "correction": correction,
        "min_count": min_count,
    }
    found = rows(
        sqlmine.top_rules(source, negation=negation, counting=counting, con=SHARED, **options, **shared)
    )
    expected = condition_oracle.top_rules(
        conditions, total, mirror_of=lambda each: mirror_of(each, conditions), **shared
    )
    summary = [(side(r, "antecedent", shape), *side(r, "consequent", shape), r["count"]) for r in found]
    assert summary == [each[:3] for each in expected]
    assert [r["p_value"] for r in found] == pytest.approx([each[3] for each in expected], rel=1e-7)


@pytest.mark.parametrize("keep", KEEPS)
@pytest.mark.parametrize("measure", RULE_MEASURES)
def test_bounds_and_shortcuts_change_no_result(con, monkeypatch, measure, keep):
    """The rare items here are lists, and their absence is counted by subtraction."""
    random = np.random.default_rng(3)
    held = random.random((1500, 14)) < np.geomspace(0.9, 0.002, 14)
    held[:, 4] |= held[:, 5] & held[:, 1]
    held[:, 12] |= held[:, 13]
    held[:, 2] &= ~held[:, 6]
    source = pa.table({"items": [np.flatnonzero(row) for row in held]})

    def mine():
        found = sqlmine.top_rules(
            source, k=30, measure=measure, keep=keep, max_len=4, negation=True, counting="kernel", con=con
        )
        for rule in rows(found):
            items = (
                [*rule["antecedent"], *rule["consequent"]],
                [*rule["antecedent_absent"], *rule["consequent_absent"]],
            )
            assert rule["count"] == (held[:, items[0]].all(axis=1) & ~held[:, items[1]].any(axis=1)).sum()
        return found.relation().select("* EXCLUDE (p_value, p_adjusted)").fetchall(), found.info.details[
            "patterns_visited"
        ]

    expected, visited = mine()
    monkeypatch.setattr(miner, "MAX_DIRECT_PAIRS", 0)
    assert mine()[0] == expected
    monkeypatch.setattr(Search, "uses_bounds", False)
    unbounded, all_visited = mine()
    assert unbounded == expected != []
    assert visited < all_visited


@pytest.mark.parametrize("keep", ["productive", "significant"])
@given(random=randoms, max_consequent=st.sampled_from([1, 2]), counting=st.sampled_from(["kernel", "sql"]))
def test_rules_keeps_what_brute_force_keeps(keep, random, max_consequent, counting):
    data = random_item_lists(random, 200)
    items = {each.group: each for each in condition_oracle.basket_conditions(data)}
    possible = oracle.rules([list(items)], 1, max_len=4, max_consequent=max_consequent)
    lengths, expected = [len(left + right) for left, right, *_ in possible], {}
    for left, right, both, covered, _ in oracle.rules(data, 3, max_len=4, max_consequent=max_consequent):
        general = oracle.subsets(left, 0, len(left) - 1)
        wanted = condition_oracle.cover([items[each] for each in right], len(data))
        p_value = condition_oracle.worst_p_value([items[each] for each in left], len(data), [wanted])
        is_productive = all(
            oracle.count(data, each + right) * covered < both * oracle.count(data, each) for each in general
        )
        if is_productive and (
            keep == "productive"
            or p_value * condition_oracle.layered_factor(lengths, len(left + right)) <= 0.05
        ):
            expected["".join(left) + ">" + "".join(right)] = both
    found = sqlmine.rules(
        data,
        min_count=3,
        min_confidence=0,
        max_len=4,
        max_consequent=max_consequent,
        keep=keep,
        counting=counting,
        con=SHARED,
    )
    assert list(spelled(found).items()) == list(expected.items())


def test_a_redundant_rule_is_dropped(con):
    found = spelled(sqlmine.rules(baskets("abc ac d"), keep="productive", con=con))
    assert "a>c" in found
    assert "ab>c" not in found


def test_a_negative_rule(con, counting):
    data = [["milk", "butter"], ["milk", "eggs"], ["beer", "eggs"], ["beer", "chips"]]
    found = sqlmine.top_rules(
        data, negation=True, keep="all", antecedent="milk", consequent="chips", counting=counting, con=con
    )
    [rule] = [each for each in rows(found) if each["antecedent"] and each["consequent_absent"]]
    assert (rule["count"], rule["confidence"], rule["lift"]) == (2, 1, 4 / 3)


def noise(seed, size=400):
    random = np.random.default_rng(seed)
    return {name: random.choice(list("pqr")[: 2 + place % 2], size) for place, name in enumerate("abcde")}


@pytest.mark.parametrize("options", [{}, {"holdout": 0.5}])
def test_noise_rarely_gives_a_rule(con, options):
    tables = 200 if not options else 60
    alarms = sum(
        bool(len(sqlmine.top_rules(pa.table(noise(seed)), counting="kernel", con=con, **options)))
        for seed in range(tables)
    )
    assert alarms <= 0.09 * tables


def test_planted_patterns_are_found_without_refinements(con):
    random = np.random.default_rng(0)
    held = {f"noise{place}": random.random(6000) < 0.3 for place in range(8)}
    held |= {
        name: random.random(6000) < share
        for name, share in {"x": 0.5, "y": 0.5, "rare": 0.003, "tea": 0.04}.items()
    }
    held |= {"xor": held["x"] ^ held["y"], "rarer": held["rare"] & (random.random(6000) < 0.8)}
    held["coffee"] = ~held["tea"] & (random.random(6000) < 0.15)
    found = rows(sqlmine.top_rules(pa.table(held), negation=True, con=con))
    sides = ["antecedent", "consequent", "antecedent_absent", "consequent_absent"]
    findings = [frozenset(item for name in sides for item in rule[name]) for rule in found]
    assert set(findings) == {
        frozenset(each) for each in [("x", "y", "xor"), ("rare", "rarer"), ("tea", "coffee")]
    }
    assert findings.count(frozenset(["rare", "rarer"])) == findings.count(frozenset(["tea", "coffee"])) == 1


def test_holdout_splits_by_basket_and_reports_all_rows(shop, counting):
    options = {"basket": "order_id", "item": "product", "k": 15, "counting": counting, "con": shop}
    found = sqlmine.top_rules("order_lines", holdout=0.4, **options)
    data = [items for _, items in found.transactions().fetchall()]
    assert found.info.n == len(data)
    assert 0.35 < int(found.info.notes[0].split()[4]) / len(data) < 0.45
    for rule in rows(found):
        assert rule["count"] == oracle.count(data, rule["antecedent"] + rule["consequent"])
        assert rule["p_value"] <= rule["p_adjusted"] <= 0.05
    assert rows(sqlmine.top_rules("order_lines", holdout=0.4, **options)) == rows(found) != []
    assert rows(sqlmine.top_rules("order_lines", holdout=0.4, seed=1, **options)) != rows(found)


def test_equal_rows_are_split_independently(con):
    found = sqlmine.top_rules(baskets("ab*500 c*500"), holdout=0.5, con=con)
    assert 430 < int(found.info.notes[0].split()[4]) < 570


def test_a_fixed_consequent_makes_a_contrast_miner(shop):
    found = rows(
        sqlmine.top_rules("customers", consequent="churned = true", bins={"months": [13, 30]}, con=shop)
    )
    assert found[0]["antecedent"] == ["months < 13", "plan = 'monthly'"]
    assert rows(
        sqlmine.top_rules("customers", consequent="months >= 13", bins={"months": [13, 30]}, con=shop)
    )[0]["consequent"] == ["months >= 13"]


def test_holm():
    assert np.exp(holm(np.log([0.04, 0.01, 0.03, 0.6]))) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_the_size_of_the_search_space():
    every = np.ones(9, bool)
    assert search_space(np.arange(9), every, every, 3, 1) == [0, 0, 9 * 8, 9 * 28]
    assert search_space(np.repeat([0, 1, 2], [2, 3, 4]), every, every, 3, 0) == [0, 9, 26, 24]
