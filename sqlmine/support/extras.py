"""Imports what only an extra installs."""

import importlib
from types import ModuleType

from sqlmine.support.errors import Error


def imported(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Error(
            f"{purpose} needs the extra `{extra}`: in a clone, pip install '.[{extra}]'. {error}."
        ) from error
