"""The options of an operation, as all three front ends see them."""

import inspect
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlmine.jobs.checks import Option
from sqlmine.support.errors import Error, suggestion

REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Parameter:
    name: str
    option: Option
    default: Any
    annotation: Any

    @classmethod
    def of(cls, name: str, hint: Any, default: Any) -> "Parameter":
        """From a type that is annotated with its `Option`."""
        return cls(name, hint.__metadata__[0], default, hint.__origin__)

    def checked(self, value: Any) -> Any:
        allows_none = self.default is None or type(None) in typing.get_args(self.annotation)
        return None if value is None and allows_none else self.option.check(self.name, value)


def parameters_of(options: type, defaults: Mapping[str, Any]) -> dict[str, Parameter]:
    """The parameters that a TypedDict declares."""
    hints = typing.get_type_hints(options, include_extras=True)
    return {
        name: Parameter.of(name, hint, defaults.get(name)) for name, hint in hints.items() if name != "con"
    }


@dataclass(frozen=True)
class Operation:
    """A verb, or a use of patterns."""

    name: str
    help: str
    parameters: dict[str, Parameter]

    def checked(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """All the options, checked, with their defaults."""
        for name in given.keys() - self.parameters.keys():
            raise Error(f"{self.name} has no option {name!r}. {suggestion(name, self.parameters)}")
        for name, each in self.parameters.items():
            if each.default is REQUIRED and given.get(name) is None:
                raise Error(f"{self.name} needs `{name}`. {each.option.help}")
        return {name: each.checked(given.get(name, each.default)) for name, each in self.parameters.items()}
