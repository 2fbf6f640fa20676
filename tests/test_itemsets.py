import numpy as np
import oracle
import pyarrow as pa
import pytest
from helpers import ITEMS, SHARED, baskets, counts, random_baskets, some_items, spelled
from hypothesis import given
from hypothesis import strategies as st

import sqlmine

KINDS = ["frequent", "closed", "maximal", "generator"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("spelling", ["sql", "kernel"])
@given(
    data=random_baskets(),
    min_count=st.integers(1, 5),
    min_len=st.sampled_from([1, 1, 2, 3, 5]),
    more=st.none() | st.integers(0, 3),
    containing=st.just([]) | some_items.map(lambda items: items[:2]),
)
def test_equals_brute_force(kind, spelling, data, min_count, min_len, more, containing):
    options = {
        "min_len": min_len,
        "max_len": None if more is None else min_len + more,
        "containing": containing,
    }
    found = sqlmine.itemsets(data, min_count=min_count, kind=kind, counting=spelling, con=SHARED, **options)
    assert counts(found) == oracle.itemsets(data, min_count, kind, **options)
    assert found.info.n == len(data)


def as_shape(shape, data, weights, random):
    """The same weighted baskets in each shape of input, with the options that read it."""
    if shape == "list":
        return pa.table({"i": pa.array(data, pa.list_(pa.string())), "w": weights}), {
            "item": "i",
            "weight": "w",
        }
    if shape == "one-hot":
        columns = {item: [item in basket for basket in data] for item in ITEMS}
        return pa.table(columns | {"w": weights}), {"weight": "w"}
    lines = [
        (key, item, weights[key]) for key, basket in enumerate(data) for item in [*basket, *basket[:1], None]
    ]
    if shape == "unweighted":
        lines = [(3 * key + copy, item, 1) for key, item, weight in lines for copy in range(weight)]
    random.shuffle(lines)
    keys, items, line_weights = zip(*lines, strict=True) if lines else ([], [], [])
    table = {"i": pa.array(items, pa.string()), "w": pa.array(line_weights, pa.int64())}
    if shape == "two keys":
        table |= {"k": [f"k{key // 3}" for key in keys], "j": [key % 3 for key in keys]}
        return pa.table(table), {"basket": ["k", "j"], "item": "i", "weight": "w"}
    table["k"] = pa.array([key * (10**12 if shape == "far keys" else 1) - 7 for key in keys], pa.int64())
    return pa.table(table), {"basket": "k", "item": "i", "weight": None if shape == "unweighted" else "w"}


@pytest.mark.parametrize("shape", ["list", "one-hot", "unweighted", "far keys", "two keys"])
@pytest.mark.parametrize("spelling", ["sql", "kernel"])
@given(data=random_baskets(8), random=st.randoms(use_true_random=True), tenths=st.integers(1, 6))
def test_every_shape_equals_brute_force(shape, spelling, data, random, tenths):
    weights = [random.choice([0, 1, 1, 2, 3]) for _ in data]
    source, options = as_shape(shape, data, weights, random)
    repeated = [basket for basket, weight in zip(data, weights, strict=True) for _ in range(weight)]
    found = sqlmine.itemsets(source, min_support=tenths / 10, counting=spelling, con=SHARED, **options)
    assert counts(found) == oracle.itemsets(repeated, max(1, -(-tenths * len(repeated) // 10)))
    assert found.info.n == len(repeated)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("n_items", "rows", "top_share", "min_count"), [(14, 3000, 0.9, 4000), (400, 4000, 0.3, 90)]
)
def test_larger_inputs_agree_with_a_matrix(con, kind, n_items, rows, top_share, min_count):
    """These sizes reach row merging, weight planes, several words and the sparse layout."""
    random = np.random.default_rng(n_items)
    held = random.random((rows, n_items)) < top_share / np.arange(1, n_items + 1) ** 0.6
    held[:, 5] |= held[:, 7]
    weights = random.choice([1, 2, 7, 40], rows)
    table = pa.table({"i": [np.flatnonzero(row) for row in held], "w": weights})

    expected, pending = {}, [((), np.ones(rows, bool))]
    while pending:
        itemset, cover = pending.pop()
        larger = weights[cover] @ held[cover]
        others = np.delete(larger, itemset) if itemset else larger
        own = weights[cover].sum()
        smaller = [weights[held[:, list(set(itemset) - {item})].all(axis=1)].sum() for item in itemset]
        is_of_kind = [True, own not in others, (others < min_count).all(), own not in smaller][
            KINDS.index(kind)
        ]
        if itemset and is_of_kind:
            expected[itemset] = own
        frequent = np.flatnonzero(larger >= min_count).tolist()
        pending += [
            ((*itemset, item), cover & held[:, item]) for item in frequent if item > max(itemset, default=-1)
        ]
    for spelling in ("sql", "kernel"):
        found = sqlmine.itemsets(
            table, item="i", weight="w", min_count=min_count, kind=kind, counting=spelling, con=con
        )
        assert counts(found) == expected


@pytest.mark.parametrize("cells_per_set", [1, 10])
@given(
    data=random_baskets(8), min_count=st.integers(1, 3), containing=some_items.map(lambda items: items[:1])
)
def test_tall_tables_equal_brute_force(cells_per_set, data, min_count, containing):
    """They are searched level by level, until the sets prove to be many."""
    source, options = as_shape("one-hot", data, [1] * len(data), None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sqlmine.counting.kernel_counter.TALL_FROM_CELLS", 0)
        patch.setattr("sqlmine.miners.itemsets.CELLS_PER_SET", cells_per_set)
        found = sqlmine.itemsets(
            source, min_count=min_count, containing=containing, counting="kernel", con=SHARED, **options
        )
    assert counts(found) == oracle.itemsets(data, min_count, containing=containing)


def test_weights_beyond_32_bits(con, counting):
    table = pa.table({"i": baskets("abc ab bc"), "w": [5 * 10**12 + 1, 3, 2**33]})
    found = spelled(sqlmine.itemsets(table, item="i", weight="w", min_count=1, counting=counting, con=con))
    assert (found["abc"], found["ab"], found["b"]) == (5 * 10**12 + 1, 5 * 10**12 + 4, 5 * 10**12 + 4 + 2**33)


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        ("ab*7 c*18", {"min_support": 0.28}, {"a": 7, "b": 7, "ab": 7, "c": 18}),
        ("ab a", {"min_support": 0.5}, {"a": 2, "b": 1, "ab": 1}),
        ("ab a", {"min_support": 0.5, "kind": "closed"}, {"a": 2, "ab": 1}),
        ("abb a", {"min_count": 1}, {"a": 2, "b": 1, "ab": 1}),
        ("bb a", {"min_count": 2}, {}),
        ("ab ac c", {"min_count": 1, "kind": "maximal"}, {"ab": 1, "ac": 1}),
    ],
)
def test_small_cases(con, counting, data, options, expected):
    assert spelled(sqlmine.itemsets(baskets(data), counting=counting, con=con, **options)) == expected


@pytest.mark.parametrize("verb", [sqlmine.itemsets, sqlmine.rules])
@pytest.mark.parametrize("data", ["a b", ""])
def test_nothing_found_keeps_the_columns_and_says_why(con, counting, verb, data):
    found = verb(baskets(data), min_support=0.9, counting=counting, con=con)
    assert len(found) == 0
    assert found.arrow().schema == verb(baskets("ab"), con=con).arrow().schema
    assert found.info.notes[-1].startswith("Nothing found")


def test_many_rare_items(con, counting):
    source = "SELECT range AS k, 'item' || range AS i FROM range(200000)"
    found = sqlmine.itemsets(source, basket="k", item="i", min_count=2, counting=counting, con=con)
    assert (len(found), found.info.n) == (0, 200_000)


def test_long_baskets_have_no_hidden_cap(con, counting):
    assert (
        len(sqlmine.itemsets([list(range(50))] * 3, min_count=3, max_len=3, counting=counting, con=con))
        == 20_875
    )
    assert len(sqlmine.itemsets([list(range(11))], counting=counting, con=con)) == 2047
    assert len(sqlmine.itemsets([list(range(40))], min_len=39, counting=counting, con=con)) == 41


@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_condensed_forms_do_not_explode(con, counting, kind):
    found = sqlmine.itemsets([list(range(28))], min_count=1, kind=kind, counting=counting, con=con)
    assert counts(found) == {tuple(range(28)): 1}


@pytest.mark.parametrize("verb", [sqlmine.itemsets, sqlmine.rules])
def test_an_explosion_is_refused_with_an_option_that_fits(con, counting, verb):
    with pytest.raises(sqlmine.Error, match=r"max_results=10,000,000 .* max_len=\d+ gives"):
        verb([list(range(28))], min_count=1, counting=counting, con=con)


def test_the_advice_is_true(shop, counting):
    options = {"basket": "order_id", "item": "product", "max_results": 500, "counting": counting, "con": shop}
    with pytest.raises(sqlmine.Error) as refusal:
        sqlmine.itemsets("order_lines", min_count=1, **options)
    words = str(refusal.value).partition("min_count=")[2].split()
    assert len(sqlmine.itemsets("order_lines", min_count=int(words[0]), **options)) == int(
        words[6].strip(";")
    )


def test_max_results_is_inclusive(con, counting):
    assert len(sqlmine.itemsets(baskets("abcd"), max_results=15, counting=counting, con=con)) == 15
    with pytest.raises(sqlmine.Error, match="max_results=14"):
        sqlmine.itemsets(baskets("abcd"), max_results=14, counting=counting, con=con)


def test_constraints_prune_a_search_that_would_explode(con, counting):
    data = [list(range(60))] * 2 + [[0, 1, 100]] * 2
    assert len(sqlmine.itemsets(data, min_count=2, containing=100, counting=counting, con=con)) == 4
    assert len(sqlmine.rules(data, min_count=2, consequent=100, counting=counting, con=con)) == 3
    assert len(sqlmine.rules(data, min_count=2, antecedent=[5], counting=counting, con=con)) == 59


def test_sql_counting_shows_its_queries(shop):
    found = sqlmine.itemsets("order_lines", basket="order_id", item="product", counting="sql", con=shop)
    text = " ".join(query.sql for query in found.info.queries)
    assert found.info.counting == "sql"
    assert "GROUP BY" in text
    assert "BIT_COUNT(" in text
