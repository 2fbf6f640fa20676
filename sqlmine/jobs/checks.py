"""The kinds of option: how a value is checked, and how the command reads it from text."""

import json
import math
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from sqlmine.support.errors import Error, listing, suggestion

MAX_BINS = 1000


@dataclass(frozen=True)
class Option:
    """What the three front ends need to know of an option."""

    help: str
    check: Callable[[str, Any], Any]
    """Given the option's name and a value other than None, returns the value in its usual form."""
    parse: Callable[[str], Any] = str
    form: Literal["one", "many", "flag"] = "one"
    metavar: str = "TEXT"


def text(help: str, metavar: str = "COLUMN") -> Option:
    def check(name: str, value: object) -> str:
        if not isinstance(value, str):
            raise Error(f"{name} must be text, not {value!r}.")
        return value

    return Option(help, check, metavar=metavar)


def value(help: str) -> Option:
    """A value of some column, which is matched by how the engine writes it."""
    return Option(help, _as_text, metavar="VALUE")


def names(help: str, metavar: str = "COLUMN") -> Option:
    """One name or value, or a list of them."""

    def check(name: str, given: Any) -> list[str]:
        is_single = isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable)
        listed = [_as_text(name, each) for each in ([given] if is_single else given)]
        if not listed and name not in ("exclude", "categorical", "measures", "containing"):
            raise Error(f"{name} is an empty list. Name at least one, or leave the option out.")
        return list(dict.fromkeys(listed))

    return Option(help, check, form="many", metavar=metavar)


def choice(help: str, choices: Collection[str]) -> Option:
    def check(name: str, value: object) -> str:
        if not isinstance(value, str) or value not in choices:
            hint = suggestion(str(value), choices)
            others = "" if hint.startswith("Choose") else f" The choices are {listing(choices, 40)}."
            raise Error(f"{name}: there is no {value!r}. {hint}{others}")
        return value

    return Option(help, check, metavar="|".join(choices) if len(choices) <= 4 else "NAME")


def choices(help: str, known: Collection[str]) -> Option:
    """Any number of the known names."""
    several, one = names(help), choice(help, known)

    def check(name: str, given: object) -> list[str]:
        parts = [part.strip() for each in several.check(name, given) for part in each.split(",")]
        return [one.check(name, part) for part in dict.fromkeys(parts)]

    return Option(help, check, form="many", metavar="NAME")


def flag(help: str) -> Option:
    def check(name: str, value: object) -> bool:
        if not isinstance(value, bool | np.bool_):
            raise Error(f"{name} must be true or false, not {value!r}.")
        return bool(value)

    return Option(help, check, form="flag")


def whole(help: str, least: int = 1, most: int = 10**15, advice: str = "") -> Option:
    def check(name: str, value: Any) -> int:
        if not _is_number(value) or value != int(value) or not least <= value <= most:
            span = f"from {least:,}" + (f" to {most:,}" if _is_number(value) and value > most else "")
            raise Error(f"{name} must be a whole number {span}, not {value!r}. {advice}".strip())
        return int(value)

    return Option(help, check, _parse_number, metavar="N")


def wholes(help: str) -> Option:
    """One whole number from 1, or a list of them."""
    one = whole(help)

    def check(name: str, given: Any) -> list[int]:
        listed = given if isinstance(given, list | tuple) else [given]
        parts = [
            part
            for each in listed
            for part in (map(_parse_number, each.split(",")) if isinstance(each, str) else [each])
        ]
        return [one.check(name, part) for part in parts]

    return Option(help, check, form="many", metavar="N")


def number(
    help: str, span: str = "", test: Callable[[Any], bool] = lambda _: True, advice: str = ""
) -> Option:
    """A number for which `test` holds. `span` says which those are."""

    def check(name: str, value: Any) -> Any:
        if not _is_number(value) or not test(value):
            raise Error(f"{name} must be a number{span and ' ' + span}, not {value!r}. {advice}".strip())
        return value

    return Option(help, check, _parse_number, metavar="X")


def share(help: str, advice: str = "") -> Option:
    return number(help, "above 0 and at most 1", lambda value: bool(0 < value <= 1), advice)


def bins(help: str) -> Option:
    count = whole(help, 2, MAX_BINS)

    def for_column(name: str, column: str, given: Any) -> int | list[str]:
        if _is_number(given):
            return int(count.check(name, given))
        points: list[str] = names(help).check(f"{name}: {column!r}", given)
        if len(points) >= MAX_BINS:
            raise Error(f"{name}: {column!r} has more than the {MAX_BINS - 1} cut points allowed.")
        return points

    def check(name: str, given: Any) -> int | dict[str, int | list[str]]:
        if isinstance(given, Mapping):
            return {
                str(column): for_column(name, column, own) for column, own in given.items() if own is not None
            }
        if not _is_number(given):
            raise Error(f"{name} must be a number, or cut points by column such as {{'age': [30, 50]}}.")
        return int(count.check(name, given))

    def parse(given: str) -> Any:
        with suppress(ValueError):
            return json.loads(given)
        pairs = [part.rpartition("=") for part in given.split(";")]
        return {column.strip(): points.split(",") for column, _, points in pairs} if "=" in given else given

    return Option(help, check, parse, metavar="N|COLUMN=X,Y;...")


def exact(value: float | Decimal | Fraction) -> Fraction:
    """The number that was typed: 0.07 is 7/100, and not the nearest double."""
    return Fraction(str(value))


def _is_number(value: Any) -> bool:
    is_numeric = isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool)
    return is_numeric and (isinstance(value, int) or math.isfinite(value))


def _parse_number(given: str) -> Any:
    if given.lower() in ("none", "null"):
        return None
    for kind in (int, float):
        with suppress(ValueError):
            return kind(given)
    return given


def _as_text(name: str, value: object) -> str:
    if value is None or isinstance(value, list | tuple | set | Mapping):
        raise Error(f"{name} takes names or single values, not {value!r}.")
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)
