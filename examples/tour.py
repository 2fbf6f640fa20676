"""Asks each question of the generated shop. Run it with `python examples/tour.py`."""

import duckdb

import sqlmine

con = sqlmine.example_shop(duckdb.connect())
orders = {"source": "order_lines", "basket": "order_id", "item": "product", "con": con}

answers = {
    "Which bundles sell?": sqlmine.itemsets(**orders, kind="maximal", min_support=0.02, min_len=3),
    "What leads to beer?": sqlmine.rules(**orders, consequent="beer", keep="significant"),
    "Which rules are strongest?": sqlmine.top_rules(**orders),
    "How do weekends differ?": sqlmine.contrasts(**orders, group_by="day"),
    "Who churns?": sqlmine.subgroups("customers", target="churned", con=con),
    "Why did spending fall?": sqlmine.drivers("customers", metric="spend", group_by="year", con=con),
}
for question, answer in answers.items():
    print(f"\n{question}")
    answer.show(5)
