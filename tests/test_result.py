import inspect

import polars as pl
import pytest
from helpers import baskets

import sqlmine


def test_the_rows_in_each_form(con):
    found = sqlmine.rules(baskets("ab ab b"), con=con)
    expected = found.arrow().to_pylist()
    assert pl.DataFrame(found).to_dicts() == expected
    assert found.df()["lift"].tolist() == [row["lift"] for row in expected]
    assert found.relation().fetchall() == [tuple(row.values()) for row in expected]


def test_a_view_replaces_a_view_but_never_hides_a_table(shop):
    sqlmine.itemsets(baskets("a"), con=shop).to_view("my view")
    found = sqlmine.itemsets(baskets("ab"), con=shop)
    found.to_view("my view")
    with pytest.raises(sqlmine.Error, match="would hide"):
        found.to_view("Customers")
    del found
    assert shop.sql('SELECT count(*) FROM "my view"').fetchall() == [(3,)]


def test_displays_show_the_best_rows_and_escape_text(con):
    found = sqlmine.itemsets([["<b>"], ["<b>", *"abcde"]], con=con)
    assert repr(found).splitlines()[0] == "itemsets: 63 rows from 2 transactions; the 20 most frequent"
    assert repr(found).splitlines()[3].split() == ["<b>", "2", "1"]
    assert "&lt;b&gt;" in found._repr_html_()
    assert "<b>" not in found._repr_html_()


def test_info(shop):
    info = sqlmine.rules("customers", max_len=2, con=shop).info
    assert (info.n, info.shape, info.options["min_support"], info.options["max_len"]) == (
        1000,
        "table",
        0.01,
        2,
    )
    assert all(query.sql in repr(info) and query.seconds > 0 for query in info.queries)


def test_the_signature_lists_every_option():
    parameters = inspect.signature(sqlmine.rules).parameters
    assert (parameters["min_confidence"].default, parameters["bins"].default) == (0.5, 5)
    assert all(f"{name}:" in sqlmine.rules.__doc__ for name in parameters)
