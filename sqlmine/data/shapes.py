"""Tells from the options which shape a source has, and builds its dataset."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlmine.data.baskets import list_dataset, long_dataset
from sqlmine.data.dataset import Dataset, Threshold
from sqlmine.data.files.paths import FileOptions
from sqlmine.data.kinds import Kind, kind_of
from sqlmine.data.one_hot import is_one_hot, one_hot_dataset
from sqlmine.data.outcomes import names_in
from sqlmine.data.sources import Source
from sqlmine.data.survey import DEFAULT_BINS, FINE_BINS, TableOptions, survey_table
from sqlmine.data.tables import table_dataset
from sqlmine.engines.engine import Engine
from sqlmine.support.errors import Error


@dataclass(frozen=True)
class ShapeOptions(TableOptions):
    """The options that say how to read a source."""

    basket: Sequence[str] | None
    item: str | None
    label: str | None
    weight: str | None
    outcomes: Sequence[str]
    """The verb's target, groups or metric."""
    decimal: str | None = None
    day_first: bool | None = None
    sheet: str | None = None

    def for_files(self) -> FileOptions:
        unused = _with_parts(self.exclude or [])
        return FileOptions(
            self.decimal, self.day_first, self.sheet, self._code_columns(), self.needed_columns(), unused
        )

    def _code_columns(self) -> Mapping[str, Collection[Kind]]:
        """The names that may be those of keys, items and categories, which are not reinterpreted."""
        lossy = (Kind.FLOAT, Kind.BOOLEAN)
        others = dict.fromkeys(_with_parts([*(self.basket or []), *(self.categorical or [])]), lossy)
        return {**others, **({self.item: (*lossy, Kind.TIME)} if self.item else {})}

    def needed_columns(self) -> list[str] | None:
        """The names that may be those of the columns read, or None if any column may be."""
        mined = [self.item] if self.item else self.columns
        if mined is None:
            return None
        own_bins = [] if isinstance(self.bins, int) else list(self.bins)
        others = [*(self.exclude or []), *own_bins, *filter(None, [self.label, self.weight])]
        used = [name for text in self.outcomes for name in names_in(text)]
        return [*self._code_columns(), *_with_parts([*mined, *others]), *used]


def read_dataset(engine: Engine, source: Source, options: ShapeOptions, threshold: Threshold) -> Dataset:
    """The source as a dataset, without the items that cannot reach the threshold."""
    dataset = replace(_by_shape(engine, source, options, threshold), dialect=engine.dialect)
    labelling = source.labelling
    return (
        replace(
            dataset, classes=labelling.classes, parts=source.parts, has_values=labelling.value is not None
        )
        if labelling
        else dataset
    )


def _by_shape(engine: Engine, source: Source, options: ShapeOptions, threshold: Threshold) -> Dataset:
    weight = source.find(options.weight, "weight") if options.weight is not None else None
    item = source.find(options.item, "item") if options.item is not None else None
    others = [each for each in source.columns if not source.labelling or each not in source.labelling.uses]
    if item is None and len(others) == 1 and kind_of(others[0].type) is Kind.LIST:
        item = others[0]
    if options.label is not None and options.basket is None:
        raise Error("label names the items of long data, so it needs `basket` and `item`.")
    if item is None:
        if options.basket is not None:
            raise Error("basket needs `item` too: the column that holds each line's item.")
        survey = survey_table(engine, source, options, weight, threshold)
        return (
            one_hot_dataset(survey)
            if is_one_hot(survey, options)
            else table_dataset(engine, survey, options.binning)
        )

    _refuse_table_options(options)
    if options.basket is None:
        if kind_of(item.type) is not Kind.LIST:
            raise Error(
                f"item: {item.name!r} is no list column, so give `basket` too: the key of each basket."
            )
        return list_dataset(engine, source, item, weight, threshold)
    keys = source.find_all(options.basket, "basket")
    if item in keys:
        raise Error(f"basket and item both name {item.name!r}. They must be different columns.")
    label = source.find(options.label, "label") if options.label is not None else None
    return long_dataset(engine, source, keys, item, label, weight, threshold)


def _refuse_table_options(options: ShapeOptions) -> None:
    given = {
        "columns": options.columns is not None,
        "exclude": options.exclude is not None,
        "categorical": options.categorical is not None,
        "one_hot": bool(options.one_hot),
        "bins": options.bins not in (DEFAULT_BINS, FINE_BINS),
        "binning": options.binning == "width",
    }
    for name, is_given in given.items():
        if is_given:
            raise Error(f"{name} is for tables whose columns are mined. It cannot go with `item`.")


def _with_parts(names: Sequence[str]) -> list[str]:
    return [each for name in names for each in (name, *name.split(","))]
