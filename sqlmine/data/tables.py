"""The table shape, in which one row is one transaction, and its columns give conditions."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from sqlmine.data.binning import given_cuts, quantile_cuts, width_cuts
from sqlmine.data.conditions import Attribute
from sqlmine.data.dataset import CodeColumn, CodedRows, Dataset, Vocabulary
from sqlmine.data.fields import Profile
from sqlmine.data.items import find_named
from sqlmine.data.sources import Source
from sqlmine.data.survey import Survey, with_items
from sqlmine.engines.dialect import DUCKDB
from sqlmine.engines.duck.engine import duckdb_keywords
from sqlmine.engines.engine import Column, Engine
from sqlmine.engines.trees import Tree, cast, column, named, sql
from sqlmine.support.arrays import Ints, texts_to_arrow, to_arrow
from sqlmine.support.errors import Error, listing

# Up to here a search of a list codes a value faster than a join does.
MAX_SEARCHED_VALUES = 64

_CONDITION = re.compile(r'\s*(["`](.+?)["`]|\w+)\s*([=<>].*)', re.DOTALL)


def table_dataset(engine: Engine, survey: Survey, binning: str) -> Dataset:
    """A dataset of conditions on the columns."""
    source, pairs = survey.source, zip(survey.profiles, survey.mined_profiles, strict=True)
    attributes = [_attribute(engine, survey, profile, seen, binning) for profile, seen in pairs]
    # This order breaks ties, so it is DuckDB's on every engine. There it sorts a list of conditions as text too.
    attributes = sorted(
        filter(len, attributes),
        key=lambda each: DUCKDB.identifier(each.field.column.name, duckdb_keywords()) + " ",
    )
    vocabulary = _vocabulary(source, attributes, survey.notes)
    places, table = _places(engine, source.query, attributes)
    readers = [
        CodeColumn(place.alias, first - 1, first + each.n_values if each.missing_is_atom else -1)
        for place, each, first in zip(places, attributes, vocabulary.first_codes.tolist(), strict=False)
    ]
    coded, size = CodedRows(survey.coded(places, table), readers), survey.rows * len(attributes)
    transactions = partial(_transactions, source.columns, attributes)
    return Dataset("table", vocabulary, coded, size, survey.threshold, transactions, notes=survey.notes)


def _attribute(engine: Engine, survey: Survey, profile: Profile, seen: Profile, binning: str) -> Attribute:
    field, is_binned = profile.field, True
    bins = survey.bins[field.column.name]
    if binning == "exact" and field.is_ordered and profile.distinct > 1:
        points = []
    elif not isinstance(bins, int):
        if not field.is_ordered:
            raise Error(f"bins: column {field.column.name!r} is categorical, so it has no cut points.")
        points = given_cuts(engine, profile, bins)
    elif field.is_ordered and profile.distinct > bins:
        points = width_cuts(seen, bins) if binning == "width" else quantile_cuts(seen, bins)
    else:
        least = survey.least_value_count
        points, is_binned = [each.text for each in profile.values if each.count_ >= least], False
    name, has_missing = (
        engine.dialect.identifier(field.column.name, engine.keywords),
        0 < profile.known < survey.total,
    )
    missing_is_atom, is_collated = (
        has_missing and survey.source.has_outcome,
        field.column in survey.source.collated,
    )
    return Attribute(
        field, name, points, is_binned, has_missing, missing_is_atom, engine.dialect, is_collated
    )


def _vocabulary(source: Source, attributes: list[Attribute], notes: list[str]) -> Vocabulary:
    texts = [text for each in attributes for text in each.texts()]
    columns = [column for each in attributes for column in [each.field.column] * len(each)]
    find = partial(_find_conditions, source, texts, columns, notes)
    return Vocabulary(texts_to_arrow(texts), "VARCHAR", find, attributes=attributes)


def _find_conditions(
    source: Source,
    texts: list[str],
    columns: list[Column],
    notes: list[str],
    names: Sequence[str],
    option: str,
) -> list[Ints]:
    code_of = {text: code for code, text in enumerate(texts)}
    found: list[Ints] = []
    for name in names:
        if name in code_of:
            found.append(np.array([code_of[name]]))
        elif source.lookup(name) is None and (match := _CONDITION.fullmatch(name)):
            # A condition that is spelled another way, or that few rows meet.
            of = source.find((match[2] or match[1]).replace('""', '"'), option)
            own = {text: code for text, code in code_of.items() if columns[code] == of}
            typed = "".join(match[3].split())
            same = [text for text in own if "".join(text.split()).endswith(typed) and " AND " not in text]
            if len(same) != 1 and match[3].startswith(("<", ">")):
                raise Error(
                    f"{option}: {name!r} is not one of the conditions on {of.name!r}, which are {listing(own)}. "
                    "`bins` sets the cut points."
                )
            found += find_named(same if len(same) == 1 else [name], option, own, notes, lambda _: True)
        else:
            for of in source.find_all([name], option):
                found.append(np.flatnonzero([each == of for each in columns]))
    return found


def _places(engine: Engine, table: Tree, attributes: list[Attribute]) -> tuple[list[Tree], Tree]:
    """A column for the place of a row's atom in each attribute, and the table to select them from."""
    places = []
    for number, attribute in enumerate(attributes):
        name = f"sqlmine_place{number}"
        if attribute.is_exact:
            places.append(named(attribute.field.position(attribute.field.value), name))
            continue
        if attribute.is_binned or len(attribute) <= MAX_SEARCHED_VALUES:
            places.append(named(attribute.place(), name))
            continue
        numbers = to_arrow(np.arange(1, attribute.n_values + 1, dtype=np.int32))
        table = sql(
            "SELECT s.*, $place FROM $table AS s LEFT JOIN $lookup AS l ON $value = $point",
            place=column(name),
            table=table,
            lookup=engine.share(
                "values",
                pa.Table.from_arrays([texts_to_arrow(attribute.points), numbers], [f"{name}_of", name]),
            ),
            value=attribute.field.typed,
            point=cast(column(f"{name}_of"), attribute.field.type),
        )
        places.append(named(column(name), name))
    return places or [named(sql("CAST([] AS INTEGER[])"), "codes")], table


def _transactions(columns: list[Column], attributes: list[Attribute], table: Tree) -> Tree:
    conditions = []
    for each in (each for each in attributes if not each.is_exact):
        template = "list_extract([$texts], coalesce($place, $missing))"
        conditions.append(sql(template, texts=each.texts(), place=each.place(), missing=each.n_values + 1))
    return with_items(columns, conditions, table)
