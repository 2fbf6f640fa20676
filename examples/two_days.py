"""What changed between two days in a department store? Three methods answer on the same baskets.

The comparison follows Webb, Butler and Newlands, "On detecting differences between groups" (KDD 2003), on
generated data. Run it with `python examples/two_days.py`.
"""

from collections import Counter
from itertools import combinations

import duckdb
import numpy as np
import pyarrow as pa

import sqlmine

BASKETS_A_DAY = 6000
USUAL = [
    "books",
    "cosmetics",
    "garden",
    "hardware",
    "kitchen",
    "luggage",
    "music",
    "sports",
    "toys",
    "watches",
]
EFFECTS = {
    "toys rise": {"toys"},
    "garden falls": {"garden"},
    "shirts and ties rise together, while each falls": {"shirts", "ties"},
}


def baskets_of(day, random):
    shares = dict(zip(USUAL, np.linspace(0.04, 0.2, len(USUAL)), strict=True))
    if day == 2:
        shares |= {"toys": shares["toys"] + 0.08, "garden": shares["garden"] - 0.04}
    # Neither, shirts alone, ties alone, both. Each is in 20% of the first day's baskets, and in 16% of the second's.
    pair = random.choice(
        4, BASKETS_A_DAY, p=[0.62, 0.18, 0.18, 0.02] if day == 1 else [0.78, 0.06, 0.06, 0.10]
    )
    bought = {name: random.random(BASKETS_A_DAY) < share for name, share in shares.items()}
    bought |= {"shirts": pair % 2 == 1, "ties": pair >= 2}
    return [
        {"day": day, "items": [name for name in bought if bought[name][row]]} for row in range(BASKETS_A_DAY)
    ]


random, con = np.random.default_rng(0), duckdb.connect()
con.from_arrow(pa.Table.from_pylist([*baskets_of(1, random), *baskets_of(2, random)])).create("baskets")
contrasts = sqlmine.contrasts("baskets", item="items", group_by="day", con=con)
class_rules = sqlmine.class_rules("baskets", item="items", target="day", con=con)
# top_rules has no target, so the day joins the basket, as the only consequent allowed.
with_day = "SELECT list_append(items, 'day ' || day) AS items FROM baskets"
top_rules = sqlmine.top_rules(with_day, consequent=["day 1", "day 2"], con=con)

found = {
    "contrasts": {frozenset(row["conditions"]) for row in contrasts.arrow().to_pylist()},
    "top_rules": {
        frozenset(f"'{item}' IN items" for item in row["antecedent"]) for row in top_rules.arrow().to_pylist()
    },
    "class_rules": {
        frozenset(row["conditions"]) for row in class_rules.arrow().to_pylist() if row["conditions"]
    },
}

print("Rules by their number of conditions")
for method, rules in found.items():
    lengths = ", ".join(
        f"{size} of length {length}" for length, size in sorted(Counter(map(len, rules)).items())
    )
    print(f"  {method}: {len(rules)} ({lengths})")

print("Rules in common")
for one, other in combinations(found, 2):
    print(f"  {one} and {other}: {len(found[one] & found[other])}")

print("Planted effects")
for effect, items in EFFECTS.items():
    wanted = {f"'{item}' IN items" for item in items}
    exactly = [method for method, rules in found.items() if wanted in rules]
    within = [
        method
        for method, rules in found.items()
        if method not in exactly and any(wanted < rule for rule in rules)
    ]
    print(
        f"  {effect}: stated by {', '.join(exactly) or 'none'}"
        + f"; part of longer rules in {', '.join(within)}" * bool(within)
    )
