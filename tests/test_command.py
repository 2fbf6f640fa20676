import json
import os
import pty
import select
import signal
import subprocess
import sys
import time

import duckdb
import pytest

import sqlmine

SHAPE = ["--basket", "order_id", "--item", "product"]
COMMAND = [sys.executable, "-m", "sqlmine"]


@pytest.fixture
def folder(tmp_path):
    sqlmine.example_shop(duckdb.connect(tmp_path / "shop.duckdb"), orders=1000).close()
    return tmp_path


def run(folder, *words, **how):
    return subprocess.run([*COMMAND, *words], cwd=folder, capture_output=True, text=True, **how)


class Terminal:
    """A command on a pseudo-terminal."""

    def __init__(self, folder, *command):
        self.screen, child = pty.openpty()
        environment = os.environ | {"COLUMNS": "100", "TERM": "xterm"}
        self.process = subprocess.Popen(
            command, cwd=folder, stdin=child, stdout=child, stderr=child, env=environment
        )
        os.close(child)
        self.text = ""

    def wait_for(self, text):
        deadline = time.monotonic() + 90
        while text not in self.text:
            assert select.select([self.screen], [], [], max(0, deadline - time.monotonic()))[0], self.text
            self.text += os.read(self.screen, 1 << 16).decode(errors="replace")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        os.close(self.screen)


def test_piped_rows_equal_python(folder):
    options = [
        "--min-support",
        "0.02",
        "--max-consequent",
        "none",
        "--consequent",
        "beer,chips",
        "--measures",
        "phi",
    ]
    (folder / "out.csv").write_text(
        run(folder, "rules", "order_lines", "--db", "shop.duckdb", *SHAPE, *options).stdout
    )
    with duckdb.connect(folder / "shop.duckdb") as con:
        expected = sqlmine.rules(
            "order_lines", basket="order_id", item="product", min_support=0.02, max_consequent=None,
            consequent=["beer", "chips"], measures="phi", con=con,
        ).relation()  # fmt: skip
        printed = con.read_csv(str(folder / "out.csv"), dtype=[str(kind) for kind in expected.types])
        assert printed.fetchall() == expected.fetchall() != []


def test_table_options_and_notes(folder):
    done = run(
        folder, "itemsets", "customers", "--db", "shop.duckdb", "--bins", "age=30,50", "--containing", "age"
    )
    assert "age >= 30 AND age < 50" in done.stdout
    assert done.stderr.startswith("Note: Left out as identifiers")


def test_basket_file(tmp_path):
    (tmp_path / "b.dat").write_text("a b\nb\n")
    lines = run(tmp_path, "itemsets", "b.dat", "--baskets", " ").stdout.splitlines()
    assert sorted(lines) == ['"[a, b]",1,0.5', "[a],1,0.5", "[b],2,1.0", "itemset,count,support"]


def test_saving_replaces_nothing_unless_asked(folder):
    call = ["rules", "order_lines", "--db", "shop.duckdb", *SHAPE]
    assert run(folder, *call, "--out", "r.json", "--into", "r").returncode == 0
    for destination in (["--out", "r.json"], ["--into", "customers"]):
        assert "--replace" in run(folder, *call, *destination).stderr
    assert run(folder, *call, "--out", "r.parquet", "--into", "r", "--replace").returncode == 0
    with duckdb.connect(folder / "shop.duckdb") as con:
        assert con.read_parquet(str(folder / "r.parquet")).fetchall() == con.table("r").fetchall()
        assert len(json.loads((folder / "r.json").read_text())) == len(con.table("r").fetchall())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--db", "shop.duckdb", "--basket", "order", "--item", "product"], "Did you mean 'order_id'"),
        (["--db", "shop.duckdb", "--min-support", "lots"], "min_support must be"),
        (["--db", "none.duckdb"], "no database"),
        (["--min-suport", "1"], "--min-support"),
        (["--out", "r.txt"], "'.csv'"),
    ],
)
def test_a_refusal_is_short_and_exits_2(folder, words, message):
    done = run(folder, "rules", "order_lines", *words)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr


def test_sql_scripts(folder):
    script = "CREATE TEMP VIEW v AS FROM mine_itemsets('SELECT true AS a'); SELECT count, '=1+1' AS t FROM v"
    (folder / "s.sql").write_text(script)
    for words, typed in [(["-c", script], None), (["-f", "s.sql"], None), ([], script)]:
        assert run(folder, "sql", "shop.duckdb", *words, input=typed).stdout == "count,t\n1,'=1+1\n"


def test_the_prompt_survives_an_error(folder):
    with Terminal(folder, *COMMAND, "sql", "shop.duckdb") as terminal:
        terminal.wait_for("sqlmine> ")
        os.write(terminal.screen, b"FROM nowhere;\nSELECT count(*) + 1 AS n\nFROM customers;\n")
        terminal.wait_for("1001")
        assert "does not exist" in terminal.text


def test_a_terminal_gets_a_table_in_which_text_stays_text(tmp_path):
    (tmp_path / "b.txt").write_text("[red]x,\x1b[2Jy\n")
    with Terminal(tmp_path, *COMMAND, "itemsets", "b.txt", "--baskets", ",") as terminal:
        terminal.wait_for("\\x1b[2Jy, [red]x")
        assert "3 rows from 1 transaction" in terminal.text
        assert "\x1b[2J" not in terminal.text


# Each basket lacks one item, so there are 2^45 closed sets, and few are long enough to report.
ENDLESS = "SELECT a.range AS k, b.range AS i FROM range(45) a, range(45) b WHERE a.range <> b.range"


@pytest.mark.parametrize(
    "words",
    [
        ["itemsets", "SELECT sum(hash(range)) AS x FROM range(1000000000000)"],
        [
            "itemsets",
            ENDLESS,
            "--basket=k",
            "--item=i",
            "--min-count=1",
            "--counting=kernel",
            "--max-results=1e15",
        ],
        [
            "sql",
            "-c",
            f"FROM mine_itemsets('{ENDLESS}', basket := 'k', item := 'i', min_count := 1, counting := 'kernel',"
            " max_results := 1e15)",
        ],
    ],
)
def test_long_work_shows_progress_and_stops_at_ctrl_c(tmp_path, words):
    with Terminal(tmp_path, *COMMAND, *words) as terminal:
        terminal.wait_for("(2 s)")
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.process.wait(60) == 130


@pytest.mark.parametrize(
    ("verb", "options"),
    [
        ("top_rules", {"k": 5, "holdout": 0.5, "negation": True}),
        ("contrasts", {"group_by": "region", "groups": "north,south", "surprising": False}),
        ("subgroups", {"target": "spend > 80", "max_support": 0.5, "diverse": False}),
        ("drivers", {"metric": "1", "group_by": "year", "control": 2026, "test": 2025, "k": 3}),
        ("tree", {"target": "channel", "method": "cart", "min_leaf": 50, "seed": 3}),
        ("class_rules", {"target": "channel", "max_depth": 3}),
        ("boxes", {"target": "churned", "peel": 0.2, "step": 2, "k": 1}),
        ("generalized_rules", {"reference": "uniform", "k": 3, "bins": 4}),
    ],
)
def test_each_verb_gives_the_same_rows_in_each_front_end(folder, verb, options):
    flags = [
        f"--{'no-' * (value is False)}{name.replace('_', '-')}"
        + ("" if isinstance(value, bool) else f"={value}")
        for name, value in options.items()
    ]
    assert (
        run(
            folder, verb.replace("_", "-"), "customers", "--db=shop.duckdb", "--into=found", *flags
        ).returncode
        == 0
    )
    with sqlmine.register(duckdb.connect(folder / "shop.duckdb")) as con:
        in_sql = con.sql(
            f"FROM mine_{verb}('customers', {', '.join(f'{name} := {value!r}' for name, value in options.items())})"
        )
        in_python = getattr(sqlmine, verb)("customers", con=con, **options).relation()
        assert con.table("found").types == in_sql.types == in_python.types
        assert con.table("found").fetchall() == in_sql.fetchall() == in_python.fetchall() != []


def test_compiling_is_announced_on_a_terminal(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    with Terminal(tmp_path, *COMMAND, "itemsets", "SELECT true AS a", "--counting=kernel") as terminal:
        terminal.wait_for("compiling the counting kernels")
