"""Short ways to write baskets and to read results."""

import re
from pathlib import Path

import duckdb
from hypothesis import strategies as st

ITEMS = "abcdefg"
SHARED = duckdb.connect()

some_items = st.lists(st.sampled_from(ITEMS), min_size=1, max_size=4, unique=True)
spellings = st.sampled_from(["sql", "kernel"])


@st.composite
def random_baskets(draw, most=14):
    """Baskets of varied density, with repeats, so that ties and equal covers are common."""
    random = draw(st.randoms(use_true_random=True))
    shares = [random.choice([0.15, 0.5, 0.8, 1.0 if random.random() < 0.3 else 0.6]) for _ in ITEMS]
    baskets = []
    for _ in range(draw(st.integers(1, most))):
        basket = [item for item, share in zip(ITEMS, shares, strict=True) if random.random() < share]
        baskets += [basket] * random.choice([1, 1, 1, 2, 5])
    return baskets


def baskets(text):
    """`"ab*2 c"` is two baskets of a and b, and one of c."""
    parts = [word.partition("*") for word in text.split()]
    return [list(items) for items, _, times in parts for _ in range(int(times or 1))]


def rows(result):
    return result.arrow().to_pylist()


def counts(result):
    """The count of each itemset. Fails if a set is unsorted or comes twice."""
    found = {tuple(row["itemset"]): row["count"] for row in rows(result)}
    assert len(found) == len(result)
    assert all(list(itemset) == sorted(itemset) for itemset in found)
    return found


def spelled(result):
    """Counts by itemset, or by rule, for one-letter items."""
    if "itemset" in result.arrow().column_names:
        return {"".join(itemset): count for itemset, count in counts(result).items()}
    return {
        "".join(row["antecedent"]) + ">" + "".join(row["consequent"]): row["count"] for row in rows(result)
    }


def catalog(con):
    return con.sql("SELECT table_catalog, table_name FROM information_schema.tables ORDER BY ALL").fetchall()


def selected(result, relation, weight="1"):
    """For each pattern, the rows of a relation that its predicate selects."""
    return [
        relation.filter(row["predicate"]).aggregate(f"coalesce(sum({weight}), 0)").fetchall()[0][0]
        for row in rows(result)
    ]


def example_for(engine):
    """The code in the manual that needs this engine."""
    page = (Path(__file__).parents[1] / "docs" / "scale.md").read_text(encoding="utf-8")
    return re.search(rf"## {engine}\n\n```py\n(.*?)```", page, re.DOTALL)[1]
