"""The `sqlmine` command, derived from the verbs' signatures."""

from sqlmine.cli.commands import main

__all__ = ["main"]
