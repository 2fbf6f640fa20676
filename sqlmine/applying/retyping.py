"""What conditions take a column for, and how values cross between text and numbers or flags."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress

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


def wanted_kinds(patterns: Patterns, terms: Terms, predicates: list[str]) -> dict[str, Kind]:
    """What the conditions take each column for: a number, a flag, or text that neither can stand for."""
    kinds = {
        name: Kind.TEXT for name, texts in text_constants(patterns, terms).items() if _need_spelling(texts)
    }
    own = patterns.origin.dialect
    for clause in _clauses(patterns, terms):
        if not clause.constants:
            as_number = own.as_number(next(clause.tree.find_all(exp.Column)).sql(own.name))
            kinds |= {clause.column: Kind.FLOAT} if any(as_number in each for each in predicates) else {}
        for constant in clause.constants:
            if isinstance(constant, exp.Boolean):
                kinds[clause.column] = Kind.BOOLEAN
            elif not constant.is_string or (
                clause.is_cut and _plain_value(constant.name, Kind.FLOAT) is not None
            ):
                kinds[clause.column] = Kind.FLOAT
    return kinds


def text_constants(patterns: Patterns, terms: Terms) -> dict[str, list[str]]:
    """The texts that each column is tested for. A cut may be in quotes too, but is a number or a time."""
    found: dict[str, dict[str, None]] = {}
    for clause in _clauses(patterns, terms):
        for constant in (each for each in clause.constants if each.is_string and not clause.is_cut):
            found.setdefault(clause.column, {})[constant.name] = None
    return {name: list(texts) for name, texts in found.items()}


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


def as_mined_text(value: Tree, kind: Kind, texts: list[str]) -> Tree:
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


def time_types(patterns: Patterns, terms: Terms) -> dict[str, str]:
    """The type of each column that the conditions take for a date or a time."""
    found = {name: own for name, own in patterns.origin.types.items() if kind_of(own) is Kind.TIME}
    for clause in (each for each in _clauses(patterns, terms) if each.is_cut):
        for constant in clause.constants:
            if own := time_type_of(constant.name):
                found.setdefault(clause.column, own)
    return found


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


def _clauses(patterns: Patterns, terms: Terms) -> Iterator[Clause]:
    return (each for each in map(patterns.parsed, terms.texts) if isinstance(each, Clause))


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
