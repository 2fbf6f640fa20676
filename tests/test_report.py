import csv
import io
import shutil
import subprocess
import sys

import pyarrow as pa
import pytest
import vl_convert
from playwright.sync_api import sync_playwright
from test_applying import LONG, each_call, mined, store  # noqa: F401

import sqlmine

AWKWARD = ["</script><b>x", "=1+1", "[red]", "\x1b[31mred"]


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's report. Afterwards, there must have been no error and no request."""
    page, problems, path = browser.new_page(), [], tmp_path / "report.html"
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))

    def open_report(result):
        result.report(path)
        page.goto(path.as_uri())
        return page

    yield open_report
    assert problems == []


def shown(page, place):
    return page.locator(f"tbody tr:visible td:nth-child({place})").all_inner_texts()


def test_the_table_sorts_and_filters(shop, opened):
    found = sqlmine.rules("order_lines", con=shop, **LONG)
    page, counts = opened(found), found.df()["count"].tolist()
    assert page.locator("figure svg").count() == 2
    for is_falling in (True, False):
        page.get_by_role("button", name="count", exact=False).first.click()
        assert list(map(int, shown(page, 5))) == sorted(counts, reverse=is_falling)
    page.fill("input", "BEER count>=30")
    assert len(shown(page, 1)) == len(found.filter("'beer' IN antecedent || consequent AND count >= 30")) > 0
    assert "times the usual share" in page.inner_text("tbody tr:visible")


def test_text_stays_text_in_the_report(con, opened):
    table = pa.table({"items": [AWKWARD] * 3 + [["other"]]})
    page = opened(sqlmine.rules(table, max_len=2, con=con).filter("'</script><b>' <> ''"))
    assert page.locator("b").count() == 0 and page.locator("script").count() == 1
    assert set(shown(page, 2)) == {*AWKWARD[:3], r"\x1b[31mred"}
    assert "</script><b>x" in page.locator("figure").nth(1).text_content().replace("\u200b", "")
    assert "</script><b>x" not in sqlmine.itemsets(table, con=con).plot().to_html()


def test_a_large_result_shows_its_best(con, opened):
    page = opened(sqlmine.itemsets([list(range(20))] * 2 + [[0]], min_count=2, counting="kernel", con=con))
    assert page.inner_text("h1") == "itemsets: 1,048,575 rows from 3 transactions; the 1,000 most frequent"
    assert len(shown(page, 1)) == 1000 and shown(page, 1)[0] == "0"


@each_call
def test_every_verb_has_pictures_and_sentences(store, tmp_path, verb, source, options):  # noqa: F811
    found = mined(store, verb, source, options)
    assert "<text" in vl_convert.vegalite_to_svg(found.plot().to_dict())
    found.report(tmp_path / "some.html")
    found.filter("false").report(tmp_path / "none.html")
    assert (tmp_path / "some.html").read_text().count("<tr>") == min(len(found), 1000) + 1
    assert "<svg" not in (tmp_path / "none.html").read_text()


def test_the_commands(tmp_path):
    def run(*arguments):
        done = subprocess.run(
            [sys.executable, "-m", "sqlmine", *arguments], capture_output=True, text=True, cwd=tmp_path
        )
        assert done.returncode == 0, done.stderr
        return list(csv.reader(io.StringIO(done.stdout)))

    (tmp_path / "lines.csv").write_text("=id,item\n1,a\n1,=1+1\n2,a\n2,=1+1\n3,a\n")
    (tmp_path / "rows.csv").write_text("x,y\n" + "".join(f"{x % 9},{'pq'[x % 9 > 4]}\n" for x in range(36)))
    run("rules", "lines.csv", "--basket", "=id", "--item", "item", "--out", "r.parquet")
    assert [row[:2] for row in run("recommend", "r.parquet", "lines.csv")] == [
        ["'=id", "item"],
        ["3", "'=1+1"],
    ]
    assert len(run("match", "r.parquet", "lines.csv")) == 5
    assert run("evaluate", "r.parquet", "lines.csv") == run("show", "r.parquet")
    run("report", "r.parquet", "--where", "confidence = 1", "--out", "r.html")
    run("plot", "r.parquet", "--kind", "network", "--out", "r.png")
    assert (
        "1 row from 3" in (tmp_path / "r.html").read_text()
        and (tmp_path / "r.png").read_bytes()[1:4] == b"PNG"
    )
    run("tree", "rows.csv", "--target", "y", "--db", "m.duckdb", "--into", "model", "--out", "t.html")
    run("predict", "model", "rows.csv", "--db", "m.duckdb", "--into", "scored")
    assert run("sql", "m.duckdb", "-c", "SELECT count(*) AS n FROM scored WHERE prediction = y") == [
        ["n"],
        ["36"],
    ]
    assert "CASE WHEN `x` <= 4 THEN 'p'" in ",".join(
        *run("as-sql", "model", "--db", "m.duckdb", "--dialect", "mysql")
    )
