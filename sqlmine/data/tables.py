"""The table and one-hot shapes, in which one row is one transaction."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa

from sqlmine.data.baskets import find_named
from sqlmine.data.binning import given_cuts, quantile_cuts, width_cuts
from sqlmine.data.conditions import Attribute, spelled_name
from sqlmine.data.dataset import CodeColumn, CodedRows, Dataset, Threshold, Vocabulary
from sqlmine.data.kinds import NUMBERS, Kind, kind_of
from sqlmine.data.profile import Field, Profile, Profiler
from sqlmine.data.sources import Source
from sqlmine.data.weights import checked_weight
from sqlmine.engines.duck import Column, Engine
from sqlmine.engines.trees import Tree, case, cast, column, named, sql
from sqlmine.support.arrays import Ints, texts_to_arrow, to_arrow
from sqlmine.support.errors import Error, listing

DEFAULT_BINS = 5
# Below this many rows, any column's values may all differ by chance.
MIN_IDENTIFIER_ROWS = 20
# Up to here a search of a list codes a value faster than a join does.
MAX_SEARCHED_VALUES = 64

_IDENTIFIER_NAME = re.compile(r"(.*[_ ])?(id|key|uuid)|index|column0+|unnamed: 0", re.IGNORECASE)


@dataclass(frozen=True)
class TableOptions:
    """The options that say how a table's columns become conditions."""

    columns: Sequence[str] | None
    exclude: Sequence[str] | None
    categorical: Sequence[str] | None
    one_hot: bool | None
    bins: int | Mapping[str, int | Sequence[object]]
    binning: str


def table_dataset(
    engine: Engine, source: Source, options: TableOptions, weight: Column | None, threshold: Threshold
) -> Dataset:
    """A dataset of conditions on the columns, or of the names of true/false columns."""
    notes = list(source.notes)
    mined = _mined_columns(source, options, weight, notes)
    as_is = set(source.find_all(options.categorical or [], "categorical"))
    bins = _bins_by_column(source, options)
    table = source.query
    row_weight = checked_weight(engine, table, weight)
    query = sql("SELECT count(*), coalesce(sum($weight), 0) FROM $table", weight=row_weight, table=table)
    [(rows, total)] = engine.rows("counting the rows", query)
    min_count = threshold.for_total(total)

    fields = [
        Field(each, each.type, kind_of(each.type) in (*NUMBERS, Kind.TIME) and each not in as_is)
        for each in mined
    ]
    quantiles = {name: choice if isinstance(choice, int) else DEFAULT_BINS for name, choice in bins.items()}
    profiler = Profiler(engine, table, row_weight if weight else None, min_count)
    profiles = profiler.profiles(fields, quantiles, as_is)
    if options.columns is None:
        chosen = as_is | set(source.find_all(list(_named_bins(options)), "bins"))
        profiles = _without_identifiers(profiles, total, chosen, notes)
    if as_numbers := [
        each.field.column.name for each in profiles if each.field.type != each.field.column.type
    ]:
        notes.append(
            f"Text read as numbers: {listing(as_numbers)}. Name a column in `categorical` to keep it."
        )

    values = {value.text for each in profiles if each.field.kind is Kind.TEXT for value in each.values}
    if len(profiles) > 3 and 2 * sum(each.field.column.name in values for each in profiles) > len(profiles):
        notes.append(
            "Most column names are also values. If each line is a basket, use read_baskets or --baskets."
        )
    notes += [
        f"Column {each.field.column.name!r} is taken as text, because {odd!r} is not a plain number."
        for each in profiles
        if each.field.column not in as_is and (odd := each.odd_one_out)
    ]

    if _is_one_hot(profiles, options, not source.has_outcome, notes):
        shape, (vocabulary, present, size) = "one-hot", _one_hot(profiles, min_count, notes)
        codes, readers = [named(present, "codes")], []
        transactions = partial(_one_hot_transactions, source.columns, profiles)
    else:
        attributes = []
        for profile, seen in zip(profiles, _as_mined(profiler, profiles, source, quantiles), strict=True):
            attribute = _attribute(engine, profile, seen, bins[profile.field.column.name], options, min_count)
            has_missing = 0 < profile.known < total
            is_atom = has_missing and source.has_outcome
            attributes.append(replace(attribute, has_missing=has_missing, missing_is_atom=is_atom))
        # With this order, a list of conditions is sorted as text too.
        attributes = sorted(filter(len, attributes), key=lambda each: each.name + " ")
        shape, vocabulary, size = "table", _vocabulary(source, attributes, notes), rows * len(attributes)
        codes, table = _places(engine, table, attributes)
        readers = [
            CodeColumn(code.alias, first - 1, first + each.n_values if each.missing_is_atom else -1)
            for code, each, first in zip(codes, attributes, vocabulary.first_codes.tolist(), strict=False)
        ]
        transactions = partial(_table_transactions, source.columns, attributes)
    coded = sql(
        "SELECT $codes, $weight AS weight, $labels FROM $table",
        codes=codes,
        weight=row_weight,
        labels=source.labels(),
        table=table,
    )
    return Dataset(shape, vocabulary, CodedRows(coded, readers), size, threshold, transactions, notes=notes)


def _mined_columns(
    source: Source, options: TableOptions, weight: Column | None, notes: list[str]
) -> list[Column]:
    chosen = source.columns if options.columns is None else source.find_all(options.columns, "columns")
    excluded = {
        weight,
        *(source.labelling.uses if source.labelling else []),
        *source.find_all(options.exclude or [], "exclude"),
    }
    chosen = [each for each in chosen if each not in excluded]
    nested = [each for each in chosen if kind_of(each.type) in (Kind.LIST, Kind.OTHER)]
    names = listing(each.name for each in nested)
    advice = "To mine the items of a list column, name it in `item`."
    if nested and (options.columns is not None or nested == chosen):
        raise Error(f"columns: {names} cannot give conditions, being of type {nested[0].type}. {advice}")
    if nested:
        notes.append(f"Left out for their nested or binary types: {names}. {advice}")
    if not chosen:
        raise Error("No column is left to mine. Check `columns` and `exclude`.")
    return [each for each in chosen if each not in nested]


def _named_bins(options: TableOptions) -> Mapping[str, int | Sequence[object]]:
    return {} if isinstance(options.bins, int) else options.bins


def _bins_by_column(source: Source, options: TableOptions) -> dict[str, int | Sequence[object]]:
    usual: int | Sequence[object] = options.bins if isinstance(options.bins, int) else DEFAULT_BINS
    own = {source.find(name, "bins").name: choice for name, choice in _named_bins(options).items()}
    return {each.name: usual for each in source.columns} | own


def _without_identifiers(
    profiles: list[Profile], total: int, chosen: set[Column], notes: list[str]
) -> list[Profile]:
    names = [
        each.field.column.name
        for each in profiles
        if each.field.column not in chosen and _is_identifier(each, total)
    ]
    if names:
        notes.append(f"Left out as identifiers: {listing(names)}. Name a column in `columns` to mine it.")
    return [each for each in profiles if each.field.column.name not in names]


def _is_identifier(profile: Profile, total: int) -> bool:
    field = profile.field
    if total < 2 or profile.distinct < total:
        return False
    if _IDENTIFIER_NAME.fullmatch(field.column.name):
        return True
    if total < MIN_IDENTIFIER_ROWS:
        return False
    if field.kind is Kind.INTEGER and field.is_ordered:
        return int(profile.values[-1].text) - int(profile.values[0].text) + 1 == total
    return field.kind is Kind.TEXT or field.type == "UUID"


def _as_mined(
    profiler: Profiler, profiles: list[Profile], source: Source, bins: dict[str, int]
) -> list[Profile]:
    """The profiles to cut by. Held-out rows have no say in the cuts."""
    if source.is_held is None:
        return profiles
    mined = sql("SELECT * FROM $table WHERE NOT $held", table=profiler.table, held=source.is_held)
    fields = [each.field for each in profiles if each.field.is_ordered]
    again = replace(profiler, table=mined).profiles(fields, bins, set())
    by_field = {each.field: each for each in again if each.distinct > 1}
    return [by_field.get(each.field, each) for each in profiles]


def _attribute(
    engine: Engine,
    profile: Profile,
    seen: Profile,
    bins: int | Sequence[object],
    options: TableOptions,
    min_count: int,
) -> Attribute:
    field = profile.field
    name = spelled_name(field.column.name, engine.keywords)
    if not isinstance(bins, int):
        if not field.is_ordered:
            raise Error(f"bins: column {field.column.name!r} is categorical, so it has no cut points.")
        return Attribute(field, name, given_cuts(engine, profile, bins), is_binned=True)
    if not field.is_ordered or profile.distinct <= bins:
        common = [each.text for each in profile.values if each.count_ >= min_count]
        return Attribute(field, name, common, is_binned=False)
    cuts = width_cuts(seen, bins) if options.binning == "width" else quantile_cuts(seen, bins)
    return Attribute(field, name, cuts, is_binned=True)


def _vocabulary(source: Source, attributes: list[Attribute], notes: list[str]) -> Vocabulary:
    texts = [each.text(atom, atom) for each in attributes for atom in range(len(each))]
    columns = [each.field.column for each in attributes for _ in range(len(each))]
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
        elif source.lookup(name) is None and (
            match := re.fullmatch(r'\s*("(.+?)"|\w+)\s*([=<>].*)', name, re.S)
        ):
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
            found += find_named([same[0] if len(same) == 1 else name], option, own, notes, own.__contains__)[
                :1
            ]
        else:
            for of in source.find_all([name], option):
                found.append(np.flatnonzero([each == of for each in columns]))
    return found


def _places(engine: Engine, table: Tree, attributes: list[Attribute]) -> tuple[list[Tree], Tree]:
    """A column for the place of a row's atom in each attribute, and the table to select them from."""
    places = []
    for number, attribute in enumerate(attributes):
        name = f"sqlmine_place{number}"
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


def _table_transactions(columns: list[Column], attributes: list[Attribute], table: Tree) -> Tree:
    conditions = []
    for each in attributes:
        texts = [each.text(atom, atom) for atom in range(len(each))]
        template = "list_extract([$texts], coalesce($place, $missing))"
        conditions.append(sql(template, texts=texts, place=each.place(), missing=each.n_values + 1))
    return _with_items(columns, conditions, table)


def _with_items(columns: list[Column], items: list[Tree], table: Tree) -> Tree:
    present = sql("list_filter(CAST([$items] AS VARCHAR[]), lambda each: each IS NOT NULL)", items=items)
    others = [column(each.name) for each in columns if each.name.casefold() != "items"]
    return sql("SELECT $columns FROM $table", columns=[*others, named(present, "items")], table=table)


def _is_one_hot(profiles: list[Profile], options: TableOptions, may_guess: bool, notes: list[str]) -> bool:
    if options.one_hot:
        for each in profiles:
            if each.known and each.field.kind not in (*NUMBERS, Kind.BOOLEAN):
                raise Error(
                    f"one_hot: column {each.field.column.name!r} is neither true/false nor a number. "
                    "Name it in `exclude`."
                )
    if options.one_hot is not None:
        return options.one_hot
    if (
        not may_guess
        or options.categorical
        or not any(each.known for each in profiles)
        or not all(map(_is_flag, profiles))
    ):
        return False
    notes.append("Every column is true/false or 0/1, so their names are the items. `one_hot` overrides this.")
    return True


def _is_flag(profile: Profile) -> bool:
    if profile.field.kind in NUMBERS:
        return profile.distinct <= 2 and all(Decimal(each.text) in (0, 1) for each in profile.values)
    return profile.field.kind is Kind.BOOLEAN or not profile.known


def _is_present(profile: Profile) -> Tree:
    return sql("CAST($value AS BOOLEAN)", value=profile.field.value)


def _one_hot(profiles: list[Profile], min_count: int, notes: list[str]) -> tuple[Vocabulary, Tree, int]:
    frequency = {
        each.field.column.name: each.known
        - sum(value.count_ for value in each.values if value.text.strip("-0.") in ("", "false"))
        for each in profiles
    }
    kept = sorted(
        (each for each in profiles if frequency[each.field.column.name] >= min_count),
        key=lambda each: each.field.column.name,
    )
    names = [each.field.column.name for each in kept]
    code_of = {name: code for code, name in enumerate(names)}
    vocabulary = Vocabulary(
        texts_to_arrow(names),
        "VARCHAR",
        lambda wanted, option: find_named(wanted, option, code_of, notes, frequency.__contains__),
    )
    codes = [case([(_is_present(each), code)], -1) for code, each in enumerate(kept)]
    present = sql("list_filter(CAST([$codes] AS INTEGER[]), lambda code: code >= 0)", codes=codes)
    return vocabulary, present, sum(frequency[name] for name in names)


def _one_hot_transactions(columns: list[Column], profiles: list[Profile], table: Tree) -> Tree:
    ordered = sorted(profiles, key=lambda each: each.field.column.name)
    mined = {each.field.column for each in profiles}
    items = [case([(_is_present(each), each.field.column.name)]) for each in ordered]
    return _with_items([each for each in columns if each not in mined], items, table)
