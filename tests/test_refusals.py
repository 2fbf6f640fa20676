"""Bad input gets a clear error, and leaves the connection as it was."""

import os
import signal
import time
from contextlib import nullcontext

import pyarrow as pa
import pytest
from helpers import catalog

import sqlmine

LONG = {"source": "order_lines", "basket": "order_id", "item": "product"}
TABLE = {"source": "customers"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (LONG | {"item": "prodct"}, "item: .* 'prodct'. Did you mean 'product'"),
        (LONG | {"min_support": 10}, "min_support must .* use min_count"),
        (LONG | {"min_support": 0}, "min_support must .* use min_count"),
        (LONG | {"min_support": float("nan")}, "min_support must"),
        (LONG | {"min_count": 0.5}, "min_count must .* use min_support"),
        (LONG | {"min_count": 2, "min_support": 0.1}, "not both"),
        (LONG | {"min_confidence": 80}, "min_confidence must be a number from 0 to 1"),
        (LONG | {"min_suport": 0.1}, "no option 'min_suport'. Did you mean 'min_support'"),
        (LONG | {"measures": ["jacard"]}, "Did you mean 'jaccard'"),
        (LONG | {"counting": None}, "counting: there is no None"),
        (LONG | {"basket": None}, "give `basket` too"),
        (LONG | {"item": None}, "basket needs `item`"),
        (LONG | {"item": "order_id"}, "different columns"),
        (LONG | {"columns": ["day"]}, "columns is for tables"),
        (LONG | {"weight": "amount"}, "whole numbers .* but has 1.2"),
        (LONG | {"weight": "day"}, "its type is VARCHAR"),
        (
            LONG | {"source": "SELECT *, len(product) AS w FROM order_lines", "weight": "w"},
            r"where order_id = \d+",
        ),
        (LONG | {"source": "order_line"}, 'Did you mean "order_lines"'),
        (LONG | {"source": "SELECT FROM WHERE"}, "source: Parser Error"),
        (LONG | {"source": "SELECT nope FROM order_lines"}, '"nope" not found'),
        (LONG | {"source": "FROM order_lines; DROP TABLE customers"}, "single SELECT"),
        (LONG | {"source": "DROP TABLE customers"}, "does not exist"),
        (LONG | {"source": "missing.csv"}, "No file is named"),
        (LONG | {"source": 3}, "not a int"),
        (LONG | {"max_results": 3}, "more than max_results=3 rules"),
        ({"source": ["a", "b"]}, "holds lists of items"),
        ({"source": [["a", 1]]}, "all of one type"),
        ({"source": pa.table({"a": [[1]], "b": [[2]]})}, "name it in `item`"),
        (TABLE | {"exclude": "agee"}, "exclude: .* Did you mean 'age'"),
        (TABLE | {"consequent": "churn"}, "consequent: .* Did you mean 'churned'"),
        (TABLE | {"bins": {"age": ["young"]}}, "'young' is no cut point for 'age'"),
        (TABLE | {"bins": {"plan": [1]}}, "'plan' is categorical"),
        (TABLE | {"antecedent": "age >= 17"}, "not one of the conditions on 'age'"),
        (TABLE | {"bins": 1}, "bins must be a whole number from 2"),
        (TABLE | {"one_hot": True}, "one_hot: column 'region'"),
        (TABLE | {"label": "plan"}, "label names the items of long data"),
    ],
)
@pytest.mark.parametrize("in_transaction", [False, True])
def test_refusal(shop, call, message, in_transaction):
    before = catalog(shop)
    if in_transaction:
        shop.execute("BEGIN; DELETE FROM customers WHERE customer_id = 1")
    with pytest.raises(sqlmine.Error, match=message):
        sqlmine.rules(**call, con=shop)
    assert catalog(shop) == before
    if in_transaction:
        assert shop.execute("SELECT count(*) FROM customers").fetchall() == [(999,)]
        shop.rollback()
    assert shop.execute("BEGIN; SELECT count(*) FROM customers").fetchall() == [(1000,)]


def test_a_call_neither_commits_nor_rolls_back(shop, counting):
    before = catalog(shop)
    shop.execute("BEGIN; DELETE FROM customers WHERE customer_id > 400")
    assert sqlmine.itemsets("customers", counting=counting, con=shop).info.n == 400
    assert catalog(shop) == before
    shop.rollback()
    assert sqlmine.itemsets("customers", counting=counting, con=shop).info.n == 1000
    assert catalog(shop) == before


def test_a_bad_file_leaves_the_transaction_usable(shop, tmp_path):
    (tmp_path / "bad.csv").write_text("a,b\n" + "x,y\n" * 5000 + "x,y,z\n")
    shop.begin()
    with pytest.raises(sqlmine.Error, match="Line: 5002"):
        sqlmine.itemsets(tmp_path / "bad.csv", con=shop)
    assert shop.execute("SELECT 1").fetchall() == [(1,)]


def test_the_error_says_when_the_engine_has_aborted_the_transaction(shop):
    shop.begin()
    with pytest.raises(sqlmine.Error, match="aborted your transaction"):
        sqlmine.itemsets("SELECT product::INTEGER AS x FROM order_lines", con=shop)


def test_a_misspelt_item_is_noted(shop):
    found = sqlmine.rules(**LONG, consequent="beeer", con=shop)
    assert len(found) == 0
    assert "Did you mean 'beer'" in found.info.notes[0]


def with_ctrl_c(con, presses, rows):
    """A source whose first rows press Ctrl-C."""
    left = iter(range(presses))

    def press(values):
        if next(left, None) is not None:
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.2)
        return values

    con.create_function("press", press, ["BIGINT"], "BIGINT", type="arrow", side_effects=True)
    return f"SELECT sum(press(range)) AS x FROM range({rows})"


def test_ctrl_c_during_a_query_leaves_nothing_behind(shop):
    before, handler = catalog(shop), signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        sqlmine.itemsets(with_ctrl_c(shop, 1, 10**13), con=shop)
    assert (catalog(shop), signal.getsignal(signal.SIGINT)) == (before, handler)


@pytest.mark.parametrize("raises", [True, False])
def test_ctrl_c_goes_through_the_programs_own_handler(shop, raises):
    presses = []

    def own(number, frame):
        presses.append(number)
        if raises:
            raise KeyboardInterrupt

    source, usual = with_ctrl_c(shop, 1, 10**13 if raises else 10), signal.signal(signal.SIGINT, own)
    try:
        with pytest.raises(KeyboardInterrupt) if raises else nullcontext():
            sqlmine.itemsets(source, con=shop)
    finally:
        left = signal.signal(signal.SIGINT, usual)
    assert (presses, left) == ([signal.SIGINT], own)


def test_ctrl_c_inside_a_kernel_is_still_ctrl_c(shop):
    def as_numba_raises_it(cover, whole):
        raise SystemError from KeyboardInterrupt()

    with pytest.raises(KeyboardInterrupt):
        sqlmine.subgroups("customers", target="churned", measure=as_numba_raises_it, con=shop)


def test_one_ctrl_c_spares_the_users_transaction(shop):
    source, before = with_ctrl_c(shop, 1, 10**5), catalog(shop)
    shop.execute("BEGIN; DELETE FROM customers WHERE customer_id = 1")
    with pytest.raises(KeyboardInterrupt):
        sqlmine.itemsets(source, con=shop)
    assert catalog(shop) == before
    assert shop.execute("SELECT count(*) FROM customers").fetchall() == [(999,)]


def test_a_second_ctrl_c_says_that_it_aborted_the_transaction(shop):
    # On a busy machine, two presses may arrive as one.
    source = with_ctrl_c(shop, 3, 10**13)
    with pytest.raises(KeyboardInterrupt, match="aborted your transaction"):
        sqlmine.itemsets(source, con=shop.begin())
