"""How a result was found."""

from dataclasses import dataclass, field
from textwrap import shorten
from typing import Any

from sqlmine.engines.engine import Query
from sqlmine.results.display import printable


@dataclass(frozen=True)
class Info:
    """How a result was found. Of a table that was made in SQL, only the verb is known."""

    verb: str
    n: int = 0
    """The number of transactions."""
    shape: str = "unknown"
    counting: str = "unknown"
    """The spelling that counted: "sql" or "kernel"."""
    options: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    queries: list[Query] = field(default_factory=list)
    seconds: float = 0
    details: dict[str, Any] = field(default_factory=dict)
    """What is particular to the verb, such as the levels of `contrasts`."""
    source: str = "unknown"
    """The name of the table or file. The text of a query is not kept, as it may hold a secret."""
    engine: str = "unknown"

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.options.items() if value is not None)
        lines = [
            f"{self.verb}: N = {self.n:,}, shape {self.shape}, counted by {self.counting} in {self.seconds:.3f} s",
            f"Options: {options}",
            *(f"Note: {note}" for note in self.notes),
            *(
                f"{name}: {shorten(str(value), 500, placeholder=' ...')}"
                for name, value in self.details.items()
            ),
            *(f"{query.seconds:7.3f} s  {query.step}: {query.sql}" for query in self.queries),
        ]
        return "\n".join(map(printable, lines))
