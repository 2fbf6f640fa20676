"""Counts on public data, as PyFIM 6.28 and arules 1.7 give them."""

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
