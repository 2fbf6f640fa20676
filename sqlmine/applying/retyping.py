"""What conditions take a column for, and how values cross between text and numbers or flags."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from sqlglot import exp

from sqlmine.applying.parsing import Clause
from sqlmine.applying.patterns import Patterns
from sqlmine.applying.terms import Terms
from sqlmine.data.fields import MARKS
from sqlmine.data.kinds import Kind, kind_of
from sqlmine.data.outcomes import Outcome
from sqlmine.engines.dialect import Dialect
from sqlmine.engines.trees import Tree, case, sql

_TRUE, _FALSE = ["true", "t", "yes", "y", "1"], ["false", "f", "no", "n", "0"]
_TIMES = {
    "TIMESTAMP WITH TIME ZONE": r"\d{4}-\d\d-\d\d .*[-+]\d\d(:\d\d)?",
    "TIMESTAMP": r"\d{4}-\d\d-\d\d( \d\d:.*)?",
    "TIME": r"\d\d:\d\d:\d\d.*",
}


class Wanted(NamedTuple):
    """What the conditions take a column for."""

    kind: Kind | None = None
    """A number, a flag, or text that neither can stand for."""
    texts: Sequence[str] = ()
    """The texts that it is tested for. A cut may be in quotes too, but is a number or a time."""
    time_type: str | None = None


def wanted_of(patterns: Patterns, terms: Terms) -> dict[str, Wanted]:
    clauses: dict[str, list[Clause]] = {}
    for clause in (each for each in map(patterns.parsed, terms.texts) if isinstance(each, Clause)):
        clauses.setdefault(clause.column, []).append(clause)
    return {name: _wanted(patterns, name, own) for name, own in clauses.items()}


def _wanted(patterns: Patterns, name: str, clauses: list[Clause]) -> Wanted:
    mined_type = patterns.origin.types.get(name, "VARCHAR")
    kind, texts, time_type = None, list[str](), mined_type if kind_of(mined_type) is Kind.TIME else None
    for clause in clauses:
        if not (constants := clause.constants) and _is_cast_to_number(patterns, clause):
            kind = Kind.FLOAT
        for constant in constants:
            if not constant.is_string:
                kind = Kind.BOOLEAN if isinstance(constant, exp.Boolean) else Kind.FLOAT
            elif not clause.is_cut:
                texts.append(constant.name)
            elif _plain_value(constant.name, Kind.FLOAT) is not None:
                kind = Kind.FLOAT
            else:
                time_type = time_type or time_type_of(constant.name)
    texts = list(dict.fromkeys(texts))
    return Wanted(kind or (Kind.TEXT if _need_spelling(texts) else None), texts, time_type)


def _is_cast_to_number(patterns: Patterns, clause: Clause) -> bool:
    own = patterns.origin.dialect
    as_number = own.as_number(next(clause.tree.find_all(exp.Column)).sql(own.name))
    return any(as_number in each for each in patterns.predicates)


def from_text(text: Tree, as_type: str, dialect: Dialect) -> Tree:
    """Text as a DOUBLE or a BOOLEAN, and NULL where it marks a missing one."""
    if dialect.has_try_cast:
        return exp.TryCast(this=text, to=exp.DataType.build(as_type))
    template = (
        "CASE WHEN lower(trim($text)) NOT IN ($marks) THEN CAST($text AS DOUBLE) END"
        if as_type == "DOUBLE"
        else "CASE WHEN lower($text) IN ($true) THEN true WHEN lower($text) IN ($false) THEN false END"
    )
    return sql(template, text=text, marks=MARKS, true=_TRUE, false=_FALSE)


def as_mined_text(value: Tree, kind: Kind, texts: Sequence[str]) -> Tree:
    """A number or flag as the mined text spelled it: TRUE, or 1.50. Of two spellings, it is the shorter."""
    spellings = {_plain_value(text, kind): text for text in sorted(texts, key=len, reverse=True)}
    branches = [
        (sql("$value = $plain", value=value.copy(), plain=plain), text)
        for plain, text in spellings.items()
        if plain is not None and math.isfinite(plain) and not (kind is Kind.INTEGER and str(plain) == text)
    ]
    return case(branches, sql("CAST($value AS VARCHAR)", value=value))


def own_spellings(outcome: Outcome, names: list[str]) -> list[str]:
    """Mined classes as other rows spell them, where both are flags: true may have become yes, or 1."""
    mined = [_plain_value(name, Kind.BOOLEAN) for name in names]
    own = {_plain_value(text, Kind.BOOLEAN): text for text in outcome.rows_of}
    if None in (*mined, *own) or len(set(mined)) < len(names) or len(own) < len(outcome.rows_of):
        return names
    return [own.get(flag, "1" if flag else "0") for flag in mined]


def time_type_of(text: str) -> str | None:
    return next((name for name, pattern in _TIMES.items() if re.fullmatch(pattern, text)), None)


def as_time(text: Tree, name: str, as_type: str) -> Tree:
    """Only the ISO order is safe from being misread, so for other text the cast is made to fail, and say why."""
    checked = sql(
        """CASE WHEN lower(trim($text)) IN ($marks) THEN NULL WHEN trim($text) LIKE $form THEN trim($text)
                ELSE $advice || $text END""",
        text=text,
        marks=MARKS,
        form="%:%" if as_type == "TIME" else "____-__-__%",
        advice=f"The text column {name} must first be made a {as_type}, or be written in ISO form. It has ",
    )
    return exp.cast(checked, as_type, dialect="duckdb")


def _plain_value(text: str, kind: Kind) -> float | None:
    """The flag or the number that a text reads as."""
    if kind is Kind.BOOLEAN:
        word = re.sub(r"\.0+$", "", text.lower())
        return word in _TRUE if word in _TRUE + _FALSE else None
    with suppress(ValueError):
        return int(text) if re.fullmatch(r"[-+]?[0-9]{1,38}", text) else float(text)
    return None


def _need_spelling(texts: list[str]) -> bool:
    """Whether numbers or flags cannot stand for some texts, since one has no value or two have the same."""
    values = ({_plain_value(text, kind) for text in texts} - {None} for kind in (Kind.FLOAT, Kind.BOOLEAN))
    return all(len(own) < len(texts) for own in values)
