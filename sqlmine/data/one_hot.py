"""The one-hot shape, in which a column's name is an item, present where the column is true."""

from decimal import Decimal
from functools import partial

from sqlmine.data.dataset import CodedRows, Dataset, Vocabulary
from sqlmine.data.fields import Profile
from sqlmine.data.items import find_named
from sqlmine.data.kinds import NUMBERS, Kind
from sqlmine.data.survey import Survey, TableOptions, with_items
from sqlmine.engines.engine import Column
from sqlmine.engines.trees import Tree, case, named, sql
from sqlmine.support.arrays import texts_to_arrow
from sqlmine.support.errors import Error


def is_one_hot(survey: Survey, options: TableOptions) -> bool:
    """What `one_hot` says; or else, for a verb with no target or groups, whether every column is a flag."""
    profiles = survey.profiles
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
        survey.source.has_outcome
        or options.categorical
        or not any(each.known for each in profiles)
        or not all(map(_is_flag, profiles))
    ):
        return False
    survey.notes.append(
        "Every column is true/false or 0/1, so their names are the items. `one_hot` overrides this."
    )
    return True


def one_hot_dataset(survey: Survey) -> Dataset:
    """A dataset of the names of true/false columns."""
    by_name = {each.field.column.name: each for each in survey.profiles}
    frequency = {name: _true_rows(by_name[name]) for name in sorted(by_name)}
    code_of = {
        name: code
        for code, name in enumerate(each for each in frequency if frequency[each] >= survey.min_count)
    }
    find = partial(find_named, code_of=code_of, notes=survey.notes, exists=by_name.__contains__)
    codes = [case([(_is_present(by_name[name]), code)], -1) for name, code in code_of.items()]
    present = sql("list_filter(CAST([$codes] AS INTEGER[]), lambda code: code >= 0)", codes=codes)
    return Dataset(
        "one-hot",
        Vocabulary(texts_to_arrow(list(code_of)), "VARCHAR", find),
        CodedRows(survey.coded([named(present, "codes")], survey.source.query)),
        sum(frequency[name] for name in code_of),
        survey.threshold,
        partial(_transactions, survey.source.columns, survey.profiles),
        notes=survey.notes,
    )


def _is_flag(profile: Profile) -> bool:
    if profile.field.kind in NUMBERS:
        return profile.distinct <= 2 and all(Decimal(each.text) in (0, 1) for each in profile.values)
    return profile.field.kind is Kind.BOOLEAN or not profile.known


def _is_present(profile: Profile) -> Tree:
    template = "$value <> 0" if profile.field.kind in NUMBERS else "$value" if profile.known else "false"
    return sql(template, value=profile.field.value)


def _true_rows(profile: Profile) -> int:
    return profile.known - sum(
        each.count_ for each in profile.values if each.text.strip("-0.") in ("", "false")
    )


def _transactions(columns: list[Column], profiles: list[Profile], table: Tree) -> Tree:
    ordered = sorted(profiles, key=lambda each: each.field.column.name)
    mined = {each.field.column for each in profiles}
    items = [case([(_is_present(each), each.field.column.name)]) for each in ordered]
    return with_items([each for each in columns if each not in mined], items, table)
