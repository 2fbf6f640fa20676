import importlib
import os
import platform
from importlib.metadata import version

import click

SUITES = {
    "frequent": "baskets",
    "shuffled": "baskets",
    "condensed": "baskets",
    "rules": "baskets",
    "sql": "baskets",
    "large": "large",
    "top_rules": "best_rules",
    "grouping": "best_rules",
    "spellings": "best_rules",
    "noise": "best_rules",
    "subgroups": "tables",
    "growth": "tables",
    "accuracy": "learners",
    "trees": "learners",
    "class_rules": "learners",
    "boxes": "learners",
    "recommend": "applying",
    "beyond_memory": "scale",
    "spark": "scale",
    "postgres": "scale",
    "verbs": "survey",
    "auto": "survey",
    "methods": "survey",
    "repeats": "startup",
    "startup": "startup",
    "refusals": "startup",
}


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
def main(suites):
    """Time sqlmine beside its peers, compare the results, and print the ratios. By default, all suites."""
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, DuckDB {version('duckdb')}")
    for name in suites or SUITES:
        getattr(importlib.import_module(f"benchmarks.{SUITES[name]}"), name)()


if __name__ == "__main__":
    main()
