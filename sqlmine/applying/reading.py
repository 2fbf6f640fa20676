"""How to read a file that patterns are applied to. Its own cells may suggest other types than were mined."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlmine.applying.binding import holds_conditions
from sqlmine.applying.patterns import Patterns
from sqlmine.applying.retyping import time_type_of, wanted_of
from sqlmine.applying.terms import terms_of
from sqlmine.data.kinds import NUMBERS, Kind, kind_of
from sqlmine.data.sources import Source, has_text_cells, open_source
from sqlmine.engines.engine import Engine
from sqlmine.jobs.job import shape_options


def open_for(engine: Engine, source: object, patterns: Patterns | None, options: Mapping[str, Any]) -> Source:
    """What was text in the mined source stays text, so that a row's answer does not depend on the other rows."""
    usual = shape_options(dict(options)).for_files()
    names = _text_columns(patterns, options) if patterns is not None and has_text_cells(source) else []
    codes = {**usual.codes, **dict.fromkeys(names, tuple(Kind))}
    if patterns is not None and kind_of(patterns.origin.item_type or "VARCHAR") in NUMBERS:
        # pandas writes whole numbers as 7.0 once a column has a gap.
        codes.pop(options.get("item") or "", None)
    return open_source(engine, source, replace(usual, codes=codes))


def _text_columns(patterns: Patterns, options: Mapping[str, Any]) -> list[str]:
    types, terms = patterns.origin.types, terms_of(patterns)
    outcomes = [options.get("group_by"), None if patterns.has("std") else options.get("target")]
    names = [name for name in outcomes if name and types.get(name) == "VARCHAR"]
    if holds_conditions(patterns, terms):
        names += [
            name
            for name, (_, texts, _) in wanted_of(patterns, terms).items()
            if texts and (types[name] == "VARCHAR" if name in types else not all(map(time_type_of, texts)))
        ]
    elif options.get("item") and patterns.origin.item_type == "VARCHAR":
        names.append(options["item"])
    return names
