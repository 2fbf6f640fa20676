"""What a macro was called with."""

import json
from dataclasses import dataclass
from typing import Any

from sqlmine.applying.uses import USES, Use
from sqlmine.data.outcomes import reads_session
from sqlmine.jobs.job import shape_options
from sqlmine.support.errors import Error
from sqlmine.verbs import VERBS
from sqlmine.verbs.verb import Verb


@dataclass(frozen=True)
class Request:
    text: str
    """The JSON that the macro made of its arguments."""
    operation: Verb | Use
    source: str
    patterns: str
    options: dict[str, Any]

    @classmethod
    def of(cls, text: str) -> "Request":
        given = json.loads(text)
        operation = VERBS.get(given["operation"]) or USES[given["operation"]]
        for name in ("source", "patterns"):
            if not isinstance(given.get(name, ""), str):
                raise Error(
                    f"{name} must be the name of a table, a query or a file's path, as text, not {given[name]!r}."
                )
        options = operation.checked(given["options"])
        for outcome in filter(reads_session, shape_options(options).outcomes):
            raise Error(
                f"{outcome!r} reads another table or a variable. In SQL, make it a column of the source, as in a CTE."
            )
        return cls(text, operation, given["source"], given.get("patterns", ""), options)
