"""A dbt-duckdb plugin that lets models use the SQL functions. Name `sqlmine.dbt` among the profile's plugins."""

from typing import Any

from dbt.adapters.duckdb.plugins import BasePlugin

from sqlmine.extension import register


class Plugin(BasePlugin):  # type: ignore[misc]
    def configure_cursor(self, cursor: Any) -> None:
        # dbt runs each model on a cursor, and the functions are temporary to one.
        register(cursor)
