"""The examples in the manual run, and print what the manual shows."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import duckdb
import pytest

import sqlmine
from sqlmine.applying.uses import USES
from sqlmine.cli import main
from sqlmine.cli.prompt import run_script
from sqlmine.measures.interest import MEASURES
from sqlmine.measures.qualities import BINARY_MEASURES, NUMERIC_MEASURES
from sqlmine.verbs import VERBS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def shop_file(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "110")
    # The tutorial makes its own.
    if "tutorial" not in request.node.name:
        sqlmine.example_shop(duckdb.connect("shop.duckdb")).close()


def run_block(language, code, monkeypatch, names):
    if language == "sh":
        for line in code.splitlines():
            monkeypatch.setattr(sys, "argv", shlex.split(line))
            main()
        return
    with sqlmine.register(duckdb.connect("shop.duckdb")) as con, monkeypatch.context() as patch:
        if language == "sql":
            patch.setattr(sys.stdout, "isatty", lambda: True)
            run_script(con, code)
        else:
            names.update(sqlmine=sqlmine, con=con)
            exec(code, names)
            names["con"].close()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, shop_file, monkeypatch, capsys):
    text, names = page.read_text(encoding="utf-8"), {}
    for language, code, shown in re.findall(
        r"```(python|sql|sh)\n(.*?)```\n(?:```text\n(.*?)```)?", text, re.DOTALL
    ):
        run_block(language, code, monkeypatch, names)
        printed = capsys.readouterr().out
        assert not shown or printed.split() == shown.split()
    for link in re.findall(r"\]\(([\w./-]+)[)#]", text):
        assert (page.parent / link).exists()


@pytest.mark.parametrize("verb", [*VERBS, "recommend"])
def test_recipe(verb, shop_file, monkeypatch, capsys):
    run_block("sql", (ROOT / "sql" / f"{verb}.sql").read_text(), monkeypatch, {})
    assert re.search(r"^[1-9][\d,]* rows?", capsys.readouterr().out)


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_example(example, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(example), run_name="__main__")
    assert "Nothing found" not in capsys.readouterr().out != ""


def options_table():
    """A row for each meaning of each option, in the words of its own help."""
    takers = {}
    for operation in [*VERBS.values(), *USES.values()]:
        for name, each in operation.parameters.items():
            takers.setdefault((name, each.option.help), []).append(operation.name)
    lines = ["| Option | Meaning | Taken by |", "|---|---|---|"]
    for (name, meaning), names in sorted(takers.items()):
        shown = ["every verb", *names[len(VERBS) :]] if set(VERBS) <= set(names) else names
        lines.append(f"| `{name}` | {meaning} | {', '.join(shown)} |")
    return "\n".join(lines)


def test_the_reference_is_complete():
    page = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert options_table() in page, f"Put this in the page:\n{options_table()}"
    given = dict.fromkeys(["target", "group_by", "metric", "item"], "x") | {"holdout": 0.5}
    columns = {
        name
        for verb in VERBS.values()
        for name in verb.schema(verb.checked({name: given[name] for name in given.keys() & verb.parameters}))
    }
    assert [
        name for name in {*columns, *MEASURES, *BINARY_MEASURES, *NUMERIC_MEASURES} if f"`{name}`" not in page
    ] == []
