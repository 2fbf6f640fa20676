"""Targets, groups and metrics: the columns or expressions that put each transaction in a class."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import sqlglot
from sqlglot import exp

from sqlmine.data.kinds import NUMBERS, Kind, canonical, has_nan, kind_of, nan_as_null
from sqlmine.data.profile import holds_only_numbers
from sqlmine.data.sources import Labelling, Source
from sqlmine.engines.engine import Column, Engine
from sqlmine.engines.trees import Tree, all_of, cast, column, sql, try_cast, verbatim
from sqlmine.support.errors import Error, counted, suggestion

MAX_CLASSES = 100


@dataclass(frozen=True)
class Outcome:
    """A column or expression that an option names."""

    option: str
    text: str
    value: Tree
    """NULL wherever it is missing."""
    type: str
    uses: frozenset[Column]
    rows_of: Mapping[str, int] = field(default_factory=dict)
    """The rows of each value, in order. If there are more than MAX_CLASSES values, only the first are here."""
    missing: int = 0

    @property
    def is_numeric(self) -> bool:
        return kind_of(self.type) in NUMBERS


def affirmative(names: Iterable[str]) -> str | None:
    """The class that says true, 1 or yes, if there is one."""
    return next(
        (name for name in names if name.lower() in ("true", "1", "yes", "y") or name.rstrip("0") == "1."),
        None,
    )


def names_in(text: str, dialects: Sequence[str] = ("duckdb", "postgres", "spark")) -> list[str]:
    """The names that may be those of the columns that an outcome uses."""
    trees = [tree for dialect in dialects if (tree := _parsed(text, dialect))]
    return [text, *(part.name for tree in trees for each in tree.find_all(exp.Column) for part in each.parts)]


def reads_session(text: str) -> bool:
    """Whether an expression may depend on more than its row: on another table, or on a variable."""
    parsed = _parsed(text)
    return parsed is not None and bool(
        parsed.find(exp.Query) or re.search(r"(?i)\b(getvariable|current_setting)\s*\(", text)
    )


def find_outcome(engine: Engine, source: Source, text: str, option: str, as_number: bool = False) -> Outcome:
    """Resolve a column's name, or else an expression. With `as_number`, text that holds numbers is numbers."""
    parsed = _parsed(text, engine.dialect.name)
    if source.lookup(text) or parsed is None or isinstance(parsed, exp.Column):
        name = parsed.name if isinstance(parsed, exp.Column) and not source.lookup(text) else text
        own = source.find(name, option)
        value, type_name, uses = column(own.name), own.type, frozenset([own])
        if as_number and _is_number_text(engine, source, own):
            value, type_name = try_cast(value, "DOUBLE"), "DOUBLE"
    else:
        uses = frozenset(filter(None, map(source.lookup, names_in(text, [engine.dialect.name]))))
        value, type_name = _bound_expression(engine, source, text, parsed, option)
    if kind_of(type_name) in (Kind.LIST, Kind.OTHER):
        raise Error(f"{option}: {text!r} has type {type_name}, but must be a single number, text or flag.")
    return Outcome(option, text, nan_as_null(value, type_name), type_name, uses)


def check_constant(engine: Engine, source: Source, keys: Sequence[Column], outcome: Outcome) -> None:
    """Refuse long data in which the lines of a basket differ in the outcome."""
    names = [f"key{position}" for position in range(len(keys))]
    query = sql(
        """SELECT $shown FROM (SELECT $keys, $value AS value FROM $source) AS lines($names, value) WHERE $has_key
           GROUP BY $names HAVING min(value) <> max(value) OR count(value) NOT IN (0, count(*))
           ORDER BY $names LIMIT 1""",
        shown=[cast(column(name), "VARCHAR") for name in names],
        keys=[column(key.name) for key in keys],
        names=[exp.to_identifier(name) for name in names],
        has_key=all_of([sql("$key IS NOT NULL", key=column(name)) for name in names]),
        # Not every engine has the least and greatest of a flag or a UUID.
        value=cast(outcome.value, "VARCHAR")
        if kind_of(outcome.type) in (Kind.BOOLEAN, Kind.CATEGORY)
        else outcome.value,
        source=source.query,
    )
    for values in engine.rows("checking the baskets", query):
        where = ", ".join(f"{key.name} = {value}" for key, value in zip(keys, values, strict=True))
        raise Error(
            f"{outcome.option}: {outcome.text!r} must be constant within a basket, but varies where {where}."
        )


def with_values(engine: Engine, source: Source, outcome: Outcome) -> Outcome:
    """The outcome, with its values listed."""
    query = sql(
        """SELECT CAST(value AS VARCHAR), count(*) FROM (SELECT $value AS value FROM $source)
           GROUP BY value ORDER BY value ASC NULLS FIRST LIMIT $most""",
        value=outcome.value,
        source=source.query,
        most=MAX_CLASSES + 2,
    )
    found = engine.rows(f"listing the values of {outcome.option}", query)
    rows_of = {text and canonical(text, outcome.type): rows for text, rows in found}
    return replace(outcome, missing=rows_of.pop(None, 0), rows_of=rows_of)


def named_values(
    engine: Engine, source: Source, outcome: Outcome, names: Sequence[str], option: str
) -> list[str]:
    """Values that an option names, as the engine writes them. Each must occur."""
    found = []
    for name in names:
        if name in outcome.rows_of:
            found.append(name)
            continue
        query = sql(
            "SELECT CAST($value AS VARCHAR) FROM $source WHERE $value = $wanted LIMIT 1",
            value=outcome.value,
            wanted=try_cast(
                name, "DOUBLE" if outcome.is_numeric and not name.lstrip("-").isdigit() else outcome.type
            ),
            source=source.query,
        )
        if rows := engine.rows(f"finding {option}", query):
            found.append(canonical(rows[0][0], outcome.type))
        elif option == "groups" and "," in name:
            found += named_values(engine, source, outcome, name.split(","), option)
        else:
            hint = suggestion(name, outcome.rows_of)
            raise Error(f"{option}: {outcome.text!r} is never {name!r}. {hint}")
    return list(dict.fromkeys(found))


def place_among(outcome: Outcome, values: Sequence[str]) -> Tree:
    """An expression for the place of a row's value in a list, from 0, or NULL."""
    listed = [cast(each, outcome.type) for each in values]
    return sql("list_position([$values], $value) - 1", values=listed, value=outcome.value)


def is_among(outcome: Outcome, values: Sequence[str]) -> Tree:
    listed: list[Tree | str] = [
        each if outcome.type == "VARCHAR" else cast(each, outcome.type) for each in values
    ]
    return sql("$value IN ($values)", value=outcome.value, values=listed)


def only_groups(engine: Engine, source: Source, outcome: Outcome, values: Sequence[str]) -> Source:
    """The source without the rows of other groups."""
    kept = is_among(outcome, values)
    query = sql("SELECT count(*) FROM $source WHERE NOT $kept", source=source.query, kept=kept)
    return _only(source, kept, engine.rows("counting the rows left out", query)[0][0], "of other groups")


def only_known(source: Source, outcome: Outcome) -> Source:
    """The source without the rows that lack an outcome."""
    kept = sql("$value IS NOT NULL", value=outcome.value)
    return _only(source, kept, outcome.missing, f"with no value for {outcome.option}")


def _only(source: Source, kept: Tree, dropped: int, reason: str) -> Source:
    if not dropped:
        return source
    query = sql("SELECT * FROM $source WHERE $kept", source=source.query, kept=kept)
    notes = (*source.notes, f"{counted(dropped, 'row')} {reason} left out.")
    return replace(source, query=query, filters=(*source.filters, kept), notes=notes)


def with_holdout(engine: Engine, source: Source, keys: Sequence[Column], share: float, seed: int) -> Source:
    """The source with a random share of its transactions held out, as part 1."""
    part = sql(
        "CAST($draw % 1000000 < $limit AS INTEGER)", draw=_draw(keys, seed), limit=round(share * 1_000_000)
    )
    return replace(_in_parts(engine, source, part, 2), is_held=sql("(sqlmine_part = 1)"))


def with_folds(engine: Engine, source: Source, keys: Sequence[Column], folds: int, seed: int) -> Source:
    """The source with its transactions dealt at random into parts."""
    return _in_parts(
        engine, source, sql("CAST($draw % $folds AS INTEGER)", draw=_draw(keys, seed), folds=folds), folds
    )


def _draw(keys: Sequence[Column], seed: int) -> Tree:
    unit = [column(key.name) for key in keys] or [sql("row_number() OVER ()")]
    # Hashing a hash that has been shifted mixes the seed in. DuckDB's hash of two values would not.
    return sql("hash(CAST(hash($unit) AS HUGEINT) + $seed)", unit=unit, seed=seed)


def _in_parts(engine: Engine, source: Source, part: Tree, parts: int) -> Source:
    query = sql("SELECT *, $part AS sqlmine_part FROM $source", part=part, source=source.query)
    table = engine.store("dealing the rows into parts", "split", query)
    return replace(source, query=sql("SELECT * FROM $table", table=table), parts=parts)


def labelled(
    source: Source, outcomes: Sequence[Outcome], label: Tree, classes: int, value: Tree | None = None
) -> Source:
    """The source with a class, and perhaps a value to add up, for each row. Each part gets classes of its own."""
    if source.parts > 1:
        label = sql("$label + sqlmine_part * $classes", label=label, classes=classes)
    uses = frozenset(each for outcome in outcomes for each in outcome.uses)
    labelling = Labelling(cast(label, "INTEGER"), classes * source.parts, value, bool(outcomes), uses)
    return replace(source, labelling=labelling)


@lru_cache(64)
def _parsed(text: str, dialect: str = "duckdb") -> Tree | None:
    try:
        parsed = sqlglot.parse_one(text, into=exp.Condition, read=dialect)
    except sqlglot.errors.SqlglotError:
        return None
    return parsed if ";" not in re.sub(r"'[^']*'|\"[^\"]*\"", "", text) else None


def _is_number_text(engine: Engine, source: Source, own: Column) -> bool:
    return kind_of(own.type) is Kind.TEXT and holds_only_numbers(engine, source.query, column(own.name))


def _bound_expression(
    engine: Engine, source: Source, text: str, parsed: Tree, option: str
) -> tuple[Tree, str]:
    """An expression and its type. NaN is made missing, and text that holds numbers is cast if it has to be."""
    for node in parsed.walk(prune=lambda node: isinstance(node, exp.Query)):
        if isinstance(node, exp.AggFunc | exp.Window):
            raise Error(
                f"{option}: {text!r} must follow from one row. Work it out in a query, and mine that."
            )
        if isinstance(node, exp.Columns | exp.PositionalColumn):
            raise Error(
                f"{option}: {text!r} must name its columns, so that they can be left out of the mining."
            )
        if isinstance(node, exp.Column) and not any(source.lookup(part.name) for part in node.parts):
            source.find(node.name, option)

    def guarded(node: Tree, casts_text: bool) -> Tree:
        own = (
            source.lookup(node.name)
            if isinstance(node, exp.Column) and not node.find_ancestor(exp.Query)
            else None
        )
        if own is None:
            return node
        if casts_text and _is_number_text(engine, source, own):
            return nan_as_null(try_cast(column(own.name), "DOUBLE"), "DOUBLE")
        return (
            column(own.name)
            if isinstance(node.parent, exp.IsNan)
            else nan_as_null(column(own.name), own.type)
        )

    problem, may_be_nan = "", any(has_nan(each.type) for each in map(source.lookup, names_in(text)) if each)
    for casts_text in (False, True):
        as_typed = verbatim(text + "\n" * ("--" in text))
        value = exp.Paren(
            this=parsed.transform(guarded, casts_text) if casts_text or may_be_nan else as_typed
        )
        # The WHERE clause makes the engine refuse whatever gives more or fewer rows.
        query = sql("SELECT $value FROM $source WHERE $value IS NULL", value=value, source=source.query)
        try:
            return value, engine.describe(query)[0].type
        except Error as error:
            problem = problem or str(error)
    raise Error(f"{option}: {problem}")
