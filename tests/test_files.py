"""A file as people save it gives the result of the clean one, or a message that names the cause."""

import codecs
import gzip
import re
from datetime import date

import openpyxl
import pytest
from helpers import counts, rows

import sqlmine

HEADER = ["city", "price", "day", "loan", "n"]
ROWS = [
    [
        ["Köln", "São Paulo"][n % 2],
        1000 + n * 0.25,
        date(2024, 1 + n % 12, n + 1),
        ["yes", "no"][n % 3 > 0],
        n % 7,
    ]
    for n in range(24)
]
CLEAN = "".join(",".join(map(str, row)) + "\n" for row in [HEADER, *ROWS])
WITH_GAP = CLEAN.replace(",1000.5,", ",,")
SEMICOLONS = CLEAN.replace(",", ";")


def dates(form):
    return re.sub(r"\d{4}-\d\d-\d\d", lambda day: date.fromisoformat(day[0]).strftime(form), CLEAN)


FORMS = {
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands": re.sub(r";1(\d{3})\.", r";1.\1,", SEMICOLONS),
    "quoted thousands": re.sub(r",1(\d{3}\.\d+)", r',"1,\1"', CLEAN),
    "byte-order mark": codecs.BOM_UTF8 + CLEAN.encode(),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16, big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 5),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,,\n  \n", 3) + "\n\n",
    "a title": "Sales, by city\n\n" + CLEAN,
    "a title above decimal commas": "Sales\n" + SEMICOLONS.replace(".", ","),
    "a title with a comma above them": "Sales, by city\n"
    + SEMICOLONS.replace(".", ",")
    + "Total;24069;;;66\n",
    "a title above tabs": "Sales\nof 2024\n\n" + CLEAN.replace(",", "\t").replace(".", ","),
    "a padded title": "Sales;;;;\nMade by:;the shop;;;\n;;;;\n" + SEMICOLONS,
    "two rows of headings": "Place,,Figures,,\n" + CLEAN,
    "two titles with commas": "Sales, 2024\nShop, Berlin\n" + SEMICOLONS.replace(".", ","),
    "an indented total": CLEAN + ",Total,,,66\n",
    "a total": CLEAN + "Total,24069,,,66\n",
    "spaces": " " + CLEAN.replace(",", " , ").replace("\n", " \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "day first": dates("%d/%m/%Y"),
    "month first": dates("%-m/%-d/%y"),
    "month names": dates("%d %b %Y"),
}


@pytest.fixture
def mine(con, tmp_path):
    def mined(content, name="a.csv", verb="itemsets", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return getattr(sqlmine, verb)(tmp_path / name, con=con, **({"max_len": 2} | options))

    return mined


@pytest.mark.parametrize("form", FORMS)
def test_the_same_as_the_clean_file(mine, form):
    expected = counts(mine(CLEAN))
    assert {
        ("loan = 'yes'",): 8,
        ("price < 1001",): 4,
        ("day < '2024-03-03'",): 4,
    }.items() <= expected.items()
    assert counts(mine(FORMS[form])) == expected


def test_gzip_workbooks_and_globs(mine, con, tmp_path):
    expected = counts(mine(CLEAN))
    assert counts(mine(gzip.compress(CLEAN.encode("cp1252")), "a.csv.gz")) == expected
    book = openpyxl.Workbook()
    for row in [["Sales"], [], HEADER, *ROWS]:
        book.active.append(row)
    book.save(path := tmp_path / "a.xlsx")
    assert counts(sqlmine.itemsets(path, max_len=2, con=con)) == expected
    book.create_sheet("Notes").append(["text"])
    book.save(path)
    with pytest.raises(sqlmine.Error, match=r"'Sheet', 'Notes'. Name one in `sheet`"):
        sqlmine.itemsets(path, con=con)
    assert len(
        sqlmine.register(con).sql(f"FROM mine_itemsets('{path}', sheet := 'Sheet', max_len := 2)")
    ) == len(expected)

    for number, order in enumerate([slice(None), slice(None, None, -1)]):
        (tmp_path / f"part{number}.csv").write_text(
            "".join(",".join(map(str, row[order])) + "\n" for row in [HEADER, *ROWS[number::2]])
        )
    assert counts(sqlmine.itemsets(f"{tmp_path}/part*.csv", max_len=2, con=con)) == expected


@pytest.mark.parametrize("mark", ["NA", "?", " N/A "])
def test_marks_among_numbers(mine, mark):
    assert counts(mine(CLEAN.replace(",1000.5,", f",{mark},"))) == counts(mine(WITH_GAP))
    assert counts(mine(SEMICOLONS.replace(";1000.5;", f";{mark};").replace(".", ","))) == counts(
        mine(WITH_GAP)
    )


def test_headers_in_another_case(mine):
    options = {"verb": "contrasts", "group_by": "city", "columns": ["day"], "min_difference": 0.5}
    assert rows(mine(CLEAN.replace(",".join(HEADER), ",".join(HEADER).upper()), **options)) == rows(
        mine(CLEAN, **options)
    )
    assert counts(mine("Order ID , ITEM\n1,a\n", basket="order id", item="item")) == {("a",): 1}


@pytest.mark.parametrize(
    ("cell", "message", "option", "expected"),
    [
        (
            "01/02/2024",
            "'01/02/2024'.*day or the month first.*`day_first`",
            {"day_first": True},
            "x = '2024-02-01'",
        ),
        ("01/02/2024", "day_first", {"day_first": False}, "x = '2024-01-02'"),
        ("1,234", "'1,234'.*decimals or thousands.*`decimal`", {"decimal": ","}, "x = 1.234"),
        ("1,234", "decimal", {"decimal": "."}, "x = 1234"),
    ],
)
def test_an_ambiguous_file_names_the_option(mine, cell, message, option, expected):
    text = f"x;y\n{cell};a\n{cell};b\n"
    with pytest.raises(sqlmine.Error, match=message):
        mine(text)
    assert counts(mine(text, **option))[expected,] == 2
    assert len(mine(text, exclude="x")) == len(mine(text, columns="y")) == 2


def test_another_column_settles_the_decimal_mark(mine):
    assert ("x = 1234", "y = 0.5") in counts(mine("x;y\n1.234;0,5\n"))
    assert ("x = 1.234",) in counts(mine("x,y\n1.234,a\n"))


@pytest.mark.parametrize("line", ["3,c,d", "3", '3,"c'])
def test_a_broken_line_is_an_error_with_its_number(mine, line):
    with pytest.raises(sqlmine.Error, match="Line: 30002"):
        mine("k,i\n" + "1,a\n" * 30_000 + f"{line}\n" + "4,e\n", basket="k", item="i")


def test_no_line_is_dropped(mine):
    assert counts(
        mine("i,k\n#1,1\n" + "b,2\n" * 30_000 + '"c,d",3\n', basket="k", item="i", min_count=1)
    ) == {("#1",): 1, ("b",): 1, ("c,d",): 1}
    headerless = mine("1,a\n2,b\n3,a\n")
    assert headerless.info.n == 3 and "no header" in headerless.info.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "milk,eggs\ntea\nrice,tea,jam\n",
        "tea\nmilk,eggs\nrice,tea,jam\n",
        "milk,eggs,tea,jam\ntea,milk,,\neggs,jam,,\n",
    ],
)
def test_baskets_given_as_a_table_get_a_hint(mine, text):
    try:
        said = " ".join(mine(text).info.notes)
    except sqlmine.Error as error:
        said = str(error)
    assert "--baskets" in said


def test_a_basket_file_in_another_encoding(con, tmp_path):
    (tmp_path / "b.txt").write_bytes("crème,thé\r\nthé\n".encode("utf-16"))
    assert counts(sqlmine.itemsets(sqlmine.read_baskets(tmp_path / "b.txt"), max_len=1, con=con)) == {
        ("crème",): 1,
        ("thé",): 2,
    }


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [("", "a.csv", "empty"), ("junk", "a.xlsx", "as a workbook"), ("junk", "a.csv.gz", "Cannot read")],
)
def test_a_file_that_is_no_table(mine, content, name, message):
    with pytest.raises(sqlmine.Error, match=message):
        mine(content, name)


def test_a_header_alone_is_no_rows(mine):
    assert "no transactions" in mine("a,b\n").info.notes[-1]


@pytest.mark.parametrize(
    ("name", "n"),
    [
        *[("as-saved/bank.csv", 4521), ("as-saved/basket_analysis.csv", 999), ("as-saved/Groceries_dataset.csv", 38_765)],
        *((f"tables/{name}.csv.gz", n) for name, n in {
            "adult": 48_842, "mushroom": 8124, "income_esl": 8993, "credit-g": 1000, "vote": 435, "hypothyroid": 3772,
            "titanic": 891, "tic-tac-toe": 958,
            "bank_full": 45_211, "diamonds": 53_940, "flights": 336_776, "online_retail": 541_909}.items()),
    ],
)  # fmt: skip
def test_public_tables_as_they_are(con, public_data, name, n):
    found = sqlmine.itemsets(public_data / name, max_len=1, con=con)
    assert found.info.n == n and len(found)


@pytest.mark.parametrize("name", ["groceries", "Market_Basket_Optimisation"])
def test_public_baskets_given_as_tables(con, public_data, name):
    try:
        said = " ".join(sqlmine.itemsets(public_data / "as-saved" / f"{name}.csv", con=con).info.notes)
    except sqlmine.Error as error:
        said = str(error)
    assert "--baskets" in said


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("price\n1,5\n2\n1,5\n", {("price = 1.5",): 2, ("price = 2",): 1}),
        ("Report:,Sales\n\na,b\nx,y\nx,y\n", {("a = 'x'",): 2, ("b = 'y'",): 2}),
        ("a,b,c\nx,Total,z\n,Total,z\n", {("a = 'x'",): 1, ("b = 'Total'",): 2, ("c = 'z'",): 2}),
    ],
)
def test_narrow_files(mine, content, expected):
    assert counts(mine(content, max_len=1, min_count=1)) == expected


def test_a_stray_comma_in_one_column_is_named_by_its_line(mine):
    with pytest.raises(sqlmine.Error, match="Line: 3"):
        mine("item\ntea\nmilk, whole\ntea\n")


def test_a_point_among_semicolons_may_mark_thousands(mine):
    content = "a;b\nx;1.234\nx;999\n"
    with pytest.raises(sqlmine.Error, match="whose point may mark decimals or thousands"):
        mine(content)
    assert ("b = 1234",) in counts(mine(content, decimal=","))


def test_a_workbooks_numbers_are_never_thousands(con, tmp_path):
    book = openpyxl.Workbook()
    for row in [["a", "b"], [1.234, 1.234], ["2,5", 3.125]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    found = counts(sqlmine.itemsets(tmp_path / "a.xlsx", max_len=1, con=con))
    assert ("b = 1.234",) in found
    assert ("a = 1234",) not in found
