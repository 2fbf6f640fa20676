"""What a new user waits for: the first run, compiling the kernels, and a refusal."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

import sqlmine
from benchmarks.harness import data_folder, in_own_process, print_row, timed

KERNEL_JOB = "import sqlmine; sqlmine.rules([[1, 2, 3]] * 2 + [[1]], consequent=3, counting='kernel')"


def startup():
    print("\n### Start-up, in a fresh process\n")
    print_row("Job", "First run", "Later runs")
    print_row("---", "---", "---")
    for name, words in {
        "`sqlmine example`": ["-m", "sqlmine", "example"],
        "A job on the kernels": ["-c", KERNEL_JOB],
    }.items():
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}

            def run(words=words, environment=environment):
                subprocess.run([sys.executable, *words], env=environment, check=True, capture_output=True)

            print_row(name, f"{timed(run, 1)[0]:.2f} s", f"{timed(run, 3)[0]:.2f} s")


def refuse(verb, source, options):
    started = time.perf_counter()
    try:
        getattr(sqlmine, verb)(source, **options)
    except sqlmine.Error as error:
        return time.perf_counter() - started, str(error).partition("To fit: ")[2]
    sys.exit(f"{verb} with {options} was not refused.")


def refusals():
    print("\n### Refusing an explosion\n")
    print_row("Call", "Time", "Peak memory", "Advice")
    print_row(*["---"] * 4)
    sources = {"one basket of 28": [list(range(28))]}
    for name in ("chess", "retail"):
        sources[name] = sqlmine.read_baskets(data_folder() / "baskets" / f"{name}.dat.gz", " ")
    for verb, name, options in [
        ("itemsets", "one basket of 28", {"min_count": 1}),
        ("itemsets", "chess", {"min_count": 32}),
        ("itemsets", "chess", {"min_count": 32, "counting": "sql"}),
        ("itemsets", "chess", {"min_count": 32, "kind": "closed"}),
        ("itemsets", "chess", {"min_count": 32, "kind": "generator"}),
        ("itemsets", "retail", {"min_count": 2}),
        ("rules", "chess", {"min_count": 1300}),
    ]:
        (seconds, advice), memory = in_own_process(refuse, verb, sources[name], options)
        call = ", ".join([name, *(f"{option}={value}" for option, value in options.items())])
        print_row(f"{verb}: {call}", f"{seconds:.1f} s", f"{memory:.2f} GB", advice)


def _resident_after_calls():
    con, sizes = sqlmine.register(sqlmine.example_shop(duckdb.connect())), []
    for _ in range(5):
        for _ in range(25):
            sqlmine.rules("order_lines", basket="order_id", item="product", counting="kernel", con=con)
            sqlmine.subgroups("customers", target="churned", con=con).predict("customers").to_arrow_table()
            sqlmine.tree("customers", target="channel", con=con)
            con.sql("FROM mine_contrasts('customers', group_by := 'plan')").fetchall()
        sizes.append(
            int(Path("/proc/self/status").read_text().partition("VmRSS:")[2].split()[0]) * 1.024 / 1e3
        )
    return sizes


def repeats():
    sizes, _ = in_own_process(_resident_after_calls)
    print(f"\nMemory after each 100 calls: {', '.join(f'{each:.0f}' for each in sizes)} MB.")
