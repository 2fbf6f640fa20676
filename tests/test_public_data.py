"""Counts on public data, as PyFIM 6.28 and arules 1.7 give them."""

import pandas as pd
import pytest

import sqlmine

LONG = {"basket": "basket_id", "item": "item"}


@pytest.mark.parametrize(
    ("name", "min_count", "expected"),
    [
        ("chess", 1598, [1_272_932, 369_450, 11_463]),
        ("mushroom", 407, [3_755_511, 12_843, 1442]),
        ("connect", 54_046, [533_975, 15_107, 673]),
        ("retail", 9, [240_852, 189_077, 75_200]),
        ("T10I4D100K", 10, [411_365, 283_397, 127_264]),
        ("BMS-WebView-1", 36, [461_521, 64_762, 15_179]),
        ("covtype_itemized", 581, [569_472, 355_357, 15_471]),
    ],
)
def test_basket_sets(con, public_data, name, min_count, expected):
    source = sqlmine.read_baskets(public_data / "baskets" / f"{name}.dat.gz", " ")
    kinds = ["frequent", "closed", "maximal"]
    assert [
        len(sqlmine.itemsets(source, min_count=min_count, kind=kind, con=con)) for kind in kinds
    ] == expected


@pytest.mark.parametrize(
    ("name", "verb", "options", "expected"),
    [
        ("baskets/groceries.csv.gz", "itemsets", LONG | {"min_support": 0.001}, 13_492),
        ("baskets/groceries.csv.gz", "rules", LONG | {"min_support": 0.001}, 5668),
        ("baskets/groceries.csv.gz", "rules", LONG | {"min_support": 0.001, "min_confidence": 0.8}, 410),
        ("baskets/income_transactions.csv.gz", "rules", LONG | {"min_support": 0.1, "min_confidence": 0.8, "max_len": 5}, 6345),
        ("baskets/income_transactions.csv.gz", "rules", LONG | {"min_support": 0.1, "min_confidence": 0.8, "max_len": 10}, 8663),
        ("baskets/adult_transactions.csv.gz", "itemsets", LONG | {"min_support": 0.05}, 8496),
        ("baskets/adult_transactions.csv.gz", "itemsets", LONG | {"min_support": 0.05, "kind": "closed"}, 8009),
        ("baskets/adult_transactions.csv.gz", "itemsets", LONG | {"min_support": 0.05, "kind": "maximal"}, 648),
        ("baskets/adult_transactions.csv.gz", "rules", LONG | {"min_confidence": 0.6}, 276_703),
        ("tables/online_retail.csv.gz", "itemsets", {"basket": "InvoiceNo", "item": "StockCode"}, 1087),
        ("tables/online_retail.csv.gz", "rules", {"basket": "InvoiceNo", "item": "StockCode"}, 359),
        ("as-saved/Groceries_dataset.csv", "itemsets", {"basket": ["Member_number", "Date"], "item": "itemDescription"}, 69),
        ("as-saved/basket_analysis.csv", "itemsets", {"min_support": 0.1}, 169),
    ],
)  # fmt: skip
def test_files(con, public_data, counting, name, verb, options, expected):
    assert len(getattr(sqlmine, verb)(public_data / name, counting=counting, con=con, **options)) == expected


@pytest.mark.parametrize(
    ("name", "n", "expected"), [("groceries", 9835, 333), ("Market_Basket_Optimisation", 7501, 257)]
)
def test_basket_files_as_people_saved_them(con, public_data, name, n, expected):
    found = sqlmine.itemsets(sqlmine.read_baskets(public_data / "as-saved" / f"{name}.csv"), con=con)
    assert (found.info.n, len(found)) == (n, expected)


def test_the_productive_filter_at_scale(con, public_data):
    source = public_data / "baskets" / "adult_transactions.csv.gz"
    every = sqlmine.rules(source, **LONG, min_confidence=0, measures="improvement", con=con).relation()
    kept = sqlmine.rules(source, **LONG, min_confidence=0, keep="productive", con=con).relation()
    sides = "antecedent, consequent"
    assert kept.select(sides).fetchall() == every.filter("improvement > 0").select(sides).fetchall() != []


@pytest.mark.parametrize(
    ("name", "target", "value", "measure", "depth", "expected"),
    [
        ("adult", "income", ">50K", "wracc", 4, [0.09478, 0.04888]),
        ("bank_full", "y", "yes", "wracc", 4, [0.04291, 0.02383]),
        ("bank_full", "y", "yes", "binomial", 4, [0.09747, 0.08254]),
        ("credit-g", "class", "bad", "wracc", 4, [0.05530, 0.03080]),
        ("diamonds", "price", None, "z", 3, [647_666.78, 306_593.25]),
    ],
)
def test_the_best_and_hundredth_subgroup(con, public_data, name, target, value, measure, depth, expected):
    """As pysubgroup 0.9 gives them. Its numeric measure is z times the standard deviation."""
    frame = pd.read_csv(public_data / "tables" / f"{name}.csv.gz")
    for column in frame.select_dtypes("number").columns.drop(target, errors="ignore"):
        if frame[column].nunique() > 5:
            frame[column] = pd.qcut(frame[column], 5, duplicates="drop").astype(str)
    options = {"k": 100, "keep": "all", "diverse": False}
    found = sqlmine.subgroups(
        frame, target=target, value=value, measure=measure, max_len=depth, con=con, **options
    )
    scale = frame[target].std(ddof=0) if value is None else 1
    assert (found.df()["quality"][[0, 99]] * scale).tolist() == pytest.approx(expected, rel=1e-7, abs=5e-6)
