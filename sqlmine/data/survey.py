"""Decides which columns of a table are mined, and profiles them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial

from sqlmine.data.dataset import Threshold
from sqlmine.data.fields import Field, Profile
from sqlmine.data.kinds import NUMBERS, Kind, kind_of
from sqlmine.data.profile import Profiler
from sqlmine.data.sources import Source
from sqlmine.data.weights import checked_weight
from sqlmine.engines.engine import Column, Engine
from sqlmine.engines.trees import Tree, column, named, sql
from sqlmine.support.errors import Error, listing

MAX_COLUMNS = 20_000
DEFAULT_BINS = 5
FINE_BINS = 20
# Below this many rows, any column's values may all differ by chance.
MIN_IDENTIFIER_ROWS = 20
# With more values than this, some set of them fits any target.
MAX_LEARNED_VALUES = 256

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
    """One of "quantile", "width", and "exact" for a learner that makes its own cuts."""
    _: KW_ONLY
    makes_value_sets: bool = False


@dataclass(frozen=True)
class Survey:
    """The columns to mine, and the size of their table."""

    source: Source
    profiles: list[Profile]
    mined_profiles: list[Profile]
    """The same without the held-out rows, which have no say in where a column is cut."""
    bins: dict[str, int | Sequence[object]]
    rows: int
    total: int
    """The weight of all the rows."""
    weight: Tree
    threshold: Threshold
    least_value_count: int
    """A value in fewer rows than this gives no condition."""
    notes: list[str]

    @property
    def min_count(self) -> int:
        return self.threshold.for_total(self.total)

    def coded(self, codes: list[Tree], table: Tree) -> Tree:
        """A query for some columns of codes, with each row's weight, class and value."""
        template = "SELECT $codes, $weight AS weight, $labels FROM $table"
        return sql(template, codes=codes, weight=self.weight, labels=self.source.labels(), table=table)


def survey_table(
    engine: Engine, source: Source, options: TableOptions, weight: Column | None, threshold: Threshold
) -> Survey:
    """Profile the columns that the options choose, less those that cannot give conditions."""
    notes = list(source.notes)
    mined = _mined_columns(source, options, weight, notes)
    as_is = set(source.find_all(options.categorical or [], "categorical"))
    bins = _bins_by_column(source, options)
    row_weight = checked_weight(engine, source.query, weight)
    query = sql(
        "SELECT count(*), coalesce(sum($weight), 0) FROM $table", weight=row_weight, table=source.query
    )
    [(rows, total)] = engine.rows("counting the rows", query)

    fields = [
        Field(each, each.type, kind_of(each.type) in (*NUMBERS, Kind.TIME) and each not in as_is)
        for each in mined
    ]
    quantiles = {name: choice if isinstance(choice, int) else DEFAULT_BINS for name, choice in bins.items()}
    if options.binning == "exact":
        quantiles = dict.fromkeys(quantiles, 1)
    least = 1 if options.makes_value_sets else threshold.for_total(total)
    profiler = Profiler(engine, source.query, row_weight if weight else None, least, rows)
    profiles = profiler.profiles(fields, quantiles, as_is)
    if total and (empty := [each.field.column.name for each in profiles if not each.known]):
        notes.append(f"Left out for having no values: {listing(empty)}.")
    notes += _notes_on_text([each for each in profiles if each.field.column not in as_is])
    if options.columns is None:
        chosen = as_is | set(source.find_all(list(_named_bins(options)), "bins"))
        profiles = _without(
            profiles, partial(_is_identifier, profiler, total), "as identifiers", chosen, notes
        )
        if options.makes_value_sets:
            reason = f"for having more than {MAX_LEARNED_VALUES} values"
            profiles = _without(profiles, _has_many_values, reason, chosen, notes)
    seen = _as_mined(profiler, profiles, source, quantiles)
    return Survey(source, profiles, seen, bins, rows, total, row_weight, threshold, least, notes)


def with_items(columns: list[Column], items: list[Tree], table: Tree) -> Tree:
    """A query for some columns, and for the list `items` of those items that are not NULL."""
    present = sql("list_filter(CAST([$items] AS VARCHAR[]), lambda each: each IS NOT NULL)", items=items)
    others = [column(each.name) for each in columns if each.name.casefold() != "items"]
    return sql("SELECT $columns FROM $table", columns=[*others, named(present, "items")], table=table)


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
    if len(chosen) > MAX_COLUMNS:
        raise Error(
            f"The source has {len(chosen):,} columns to mine, and the limit is {MAX_COLUMNS:,}. "
            "Choose some in `columns`, or unpivot them, and give `basket` and `item`."
        )
    if not chosen:
        raise Error("No column is left to mine. Check `columns` and `exclude`.")
    return [each for each in chosen if kind_of(each.type) not in (Kind.LIST, Kind.OTHER)]


def _named_bins(options: TableOptions) -> Mapping[str, int | Sequence[object]]:
    return {} if isinstance(options.bins, int) else options.bins


def _bins_by_column(source: Source, options: TableOptions) -> dict[str, int | Sequence[object]]:
    usual: int | Sequence[object] = options.bins if isinstance(options.bins, int) else DEFAULT_BINS
    own = {source.find(name, "bins").name: choice for name, choice in _named_bins(options).items()}
    return {each.name: usual for each in source.columns} | own


def _without(
    profiles: list[Profile],
    is_unfit: Callable[[Profile], bool],
    reason: str,
    chosen: set[Column],
    notes: list[str],
) -> list[Profile]:
    names = [
        each.field.column.name for each in profiles if each.field.column not in chosen and is_unfit(each)
    ]
    if names:
        notes.append(f"Left out {reason}: {listing(names)}. Name a column in `columns` to mine it.")
    return [each for each in profiles if each.field.column.name not in names]


def _has_many_values(profile: Profile) -> bool:
    return not profile.field.is_ordered and profile.distinct > MAX_LEARNED_VALUES


def _is_identifier(profiler: Profiler, total: int, profile: Profile) -> bool:
    field = profile.field
    if total < 2 or profile.known < total:
        return False
    if field.kind is Kind.INTEGER and field.is_ordered:
        is_typical = int(profile.values[-1].text) - int(profile.values[0].text) + 1 == total
    else:
        is_typical = field.kind is Kind.TEXT or field.type == "UUID"
    is_likely = _IDENTIFIER_NAME.fullmatch(field.column.name) or (is_typical and total >= MIN_IDENTIFIER_ROWS)
    return bool(is_likely) and profiler.distinct(profile) >= total


def _notes_on_text(profiles: list[Profile]) -> Iterator[str]:
    """Says how text was read, and where that may not be what was meant."""
    if as_numbers := [
        each.field.column.name for each in profiles if each.field.type != each.field.column.type
    ]:
        yield f"Text read as numbers: {listing(as_numbers)}. Name a column in `categorical` to keep it."
    values = {value.text for each in profiles if each.field.kind is Kind.TEXT for value in each.values}
    if len(profiles) > 3 and 2 * sum(each.field.column.name in values for each in profiles) > len(profiles):
        yield "Most column names are also values. If each line is a basket, use read_baskets or --baskets."
    for each in profiles:
        if odd := each.odd_one_out:
            yield f"Column {each.field.column.name!r} is taken as text, because {odd!r} is not a plain number."


def _as_mined(
    profiler: Profiler, profiles: list[Profile], source: Source, bins: dict[str, int]
) -> list[Profile]:
    if source.is_held is None:
        return profiles
    mined = sql("SELECT * FROM $table WHERE NOT $held", table=profiler.table, held=source.is_held)
    fields = [each.field for each in profiles if each.field.is_ordered]
    again = replace(profiler, table=mined).profiles(fields, bins, set())
    by_field = {each.field: each for each in again if each.distinct > 1}
    return [by_field.get(each.field, each) for each in profiles]
