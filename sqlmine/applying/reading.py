"""How to read a file that patterns are applied to. Its own cells may suggest other types than were mined."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlmine.applying.binding import holds_conditions
from sqlmine.applying.patterns import Patterns
from sqlmine.applying.retyping import text_constants
from sqlmine.applying.terms import terms_of
from sqlmine.data.kinds import Kind
from sqlmine.data.sources import Source, is_file, open_source
from sqlmine.engines.engine import Engine
from sqlmine.jobs.job import shape_options

_DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d:\d\d:\d\d.*|-?inf(inity)?")


def open_for(engine: Engine, source: object, patterns: Patterns | None, options: Mapping[str, Any]) -> Source:
    """What was text in the mined source stays text, so that a row's answer does not depend on the other rows."""
    usual = shape_options(dict(options)).for_files()
    names = _text_columns(patterns, options) if patterns is not None and is_file(source) else []
    others = {name: kinds for name, kinds in usual.codes.items() if name not in names}
    return open_source(engine, source, replace(usual, codes={**dict.fromkeys(names, tuple(Kind)), **others}))


def _text_columns(patterns: Patterns, options: Mapping[str, Any]) -> list[str]:
    types, terms = patterns.origin.types, terms_of(patterns)
    outcomes = [options.get("group_by"), None if patterns.has("std") else options.get("target")]
    names = [name for name in outcomes if name and types.get(name) == "VARCHAR"]
    if not holds_conditions(patterns, terms):
        return names + [options["item"]] * bool(
            options.get("item") and patterns.origin.item_type == "VARCHAR"
        )
    return names + [
        name
        for name, texts in text_constants(patterns, terms).items()
        if (types[name] == "VARCHAR" if name in types else not all(map(_DATE_OR_TIME.fullmatch, texts)))
    ]
