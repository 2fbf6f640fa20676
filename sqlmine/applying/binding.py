"""Fits conditions to the columns of a source, which need not have the types that the mined one had."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sqlglot import exp

from sqlmine.applying.parsing import Clause, Membership, is_condition
from sqlmine.applying.patterns import Patterns
from sqlmine.applying.retyping import Wanted, as_mined_text, as_time, from_text, wanted_of
from sqlmine.applying.terms import Terms
from sqlmine.data.collation import BY_BYTES, by_bytes
from sqlmine.data.kinds import NUMBERS, Kind, element_type, has_nan, kind_of
from sqlmine.data.sources import Source
from sqlmine.engines.dialect import DUCKDB, Dialect, Respelling
from sqlmine.engines.engine import Caller, Column, Engine
from sqlmine.engines.trees import Tree, all_of, column, sql, typed
from sqlmine.support.errors import Error, listing

SHAPE_OPTIONS = ("basket", "item", "one_hot")


@dataclass(frozen=True)
class Shape:
    """How the transactions of a source are laid out."""

    keys: Sequence[Column] = ()
    item: Column | None = None
    is_one_hot: bool = False

    @property
    def is_table(self) -> bool:
        return self.item is None and not self.is_one_hot

    @property
    def item_type(self) -> str:
        assert self.item is not None
        return element_type(self.item.type) if kind_of(self.item.type) is Kind.LIST else self.item.type


def shape_of(source: Source, patterns: Patterns, terms: Terms, given: Mapping[str, Any]) -> Shape:
    """The shape that the options give; or else the mined one, if it fits; or else the one that the patterns suggest."""
    lists = [each for each in source.columns if kind_of(each.type) is Kind.LIST]
    options, remembered = given, patterns.origin.options
    if not any(given.get(name) is not None for name in SHAPE_OPTIONS):
        if remembered.get("item") and (source.lookup(remembered["item"]) or not lists):
            options = remembered
        elif holds_conditions(patterns, terms):
            return Shape()
        elif lists and patterns.origin.shape != "one-hot":
            return Shape(item=source.lookup("items") or lists[0])
        elif absent := [text for text in terms.texts if not source.lookup(text)]:
            raise Error(
                "The patterns hold items. Give `item`, and for long data `basket`, or a column for each item. "
                f"There is none for {listing(absent, 3)}."
            )
        else:
            return Shape(is_one_hot=True)
    if options.get("item") is None:
        if options.get("basket") is not None:
            raise Error("basket needs `item` too: the column that holds each line's item.")
        return Shape(is_one_hot=bool(options["one_hot"]))
    item, keys = source.find(options["item"], "item"), source.find_all(options.get("basket") or [], "basket")
    if not keys and kind_of(item.type) is not Kind.LIST:
        raise Error(f"item: {item.name!r} is no list column, so give `basket` too: the key of each basket.")
    if kind_of(Shape(keys, item).item_type) in (Kind.LIST, Kind.OTHER):
        raise Error(f"item: column {item.name!r} has type {item.type}. Cast its items to text or numbers.")
    if patterns.origin.shape == "table" or (
        "conditions" in patterns.rows.column_names and terms.texts and holds_conditions(patterns, terms)
    ):
        raise Error(
            "item: these patterns are conditions on columns, so the source must be a table that has those."
        )
    return Shape(keys, item)


def holds_conditions(patterns: Patterns, terms: Terms) -> bool:
    if patterns.origin.shape is not None:
        return patterns.origin.shape == "table"
    if "conditions" in patterns.rows.column_names:
        first = next((row[0] for row in patterns.lists("conditions")[:2].to_pylist() if row), None)
        return first is None or isinstance(patterns.parsed(first), Clause)
    return all(is_condition(text, patterns.origin.dialect) for text in terms.texts)


@dataclass
class Binding:
    """Turns conditions and terms into tests of a row. For long data, that is a row with the list `items`."""

    source: Source
    shape: Shape
    patterns: Patterns
    terms: Terms
    refer: Callable[[str], Tree] = column
    dialect: Dialect = DUCKDB
    """The one that the tests will be written in."""
    calling: tuple[Engine, Caller] | None = None
    """The running engine, and a way for the query to call Python, if there is one."""
    _tests: dict[str, Tree] = field(default_factory=dict)

    @property
    def items(self) -> Tree:
        assert self.shape.item is not None
        return self.refer("items" if self.shape.keys else self.shape.item.name)

    def column(self, name: str) -> Column:
        if (found := self.source.lookup(name)) is None:
            known = listing(each.name for each in self.source.columns)
            raise Error(
                f"The patterns test {name!r}, but the source has no column of that name. It has {known}."
            )
        return found

    def type_of(self, name: str) -> str:
        """The column's own type, unless it is text where dates or times were mined."""
        own = self.column(name).type
        time_type = self._wanted.get(name, Wanted()).time_type
        return time_type if time_type and kind_of(own) in (Kind.TEXT, Kind.CATEGORY) else own

    def conjunction(self, conditions: Sequence[str]) -> Tree:
        return all_of([self.test(each) for each in conditions])

    def test(self, text: str) -> Tree:
        """A condition. On a table it is NULL where the value is missing."""
        if text not in self._tests:
            condition = self.patterns.parsed(text)
            if isinstance(condition, Membership):
                has = self.holds(condition.item)
                self._tests[text] = sql("NOT $has", has=has) if condition.is_negated else has
            else:
                self._tests[text] = self._fitted(condition)
        return self._tests[text].copy()

    def holds(self, term: str) -> Tree:
        if self.shape.is_table:
            return self.test(term)
        if self.shape.is_one_hot:
            own = self.column(term)
            if kind_of(own.type) is Kind.TEXT:
                flag, number = self._from_text(own, "BOOLEAN"), self._from_text(own, "DOUBLE")
                return sql("coalesce($flag, $number <> 0, false)", flag=flag, number=number)
            return sql(
                "coalesce($is_set, false)",
                is_set=sql("$value" if own.type == "BOOLEAN" else "$value <> 0", value=self._guarded(own)),
            )
        item = typed(term, self.shape.item_type)
        if not isinstance(self.dialect, Respelling):
            return sql("coalesce($has, false)", has=exp.ArrayContains(this=self.items, expression=item))
        return sql("coalesce(list_contains($items, $item), false)", items=self.items, item=item)

    def _fitted(self, clause: Clause) -> Tree:
        value, is_single = self.value(clause), self.column(clause.column).type == "FLOAT"

        def fitted(node: Tree) -> Tree:
            if is_single and self.dialect.has_nan and isinstance(node, exp.Literal):
                # Some engines would compare in double precision.
                return exp.cast(node, "FLOAT", dialect="duckdb")
            return value.copy() if isinstance(node, exp.Column) else node

        return clause.tree.transform(fitted)

    def value(self, clause: Clause) -> Tree:
        """A condition's column, in the type that it needs, and NULL where it is missing."""
        own = self.column(clause.column)
        kind, (wanted, texts, _) = kind_of(own.type), self._wanted.get(clause.column, Wanted())
        if kind in (Kind.LIST, Kind.OTHER) or (kind is Kind.TIME and wanted in (Kind.FLOAT, Kind.BOOLEAN)):
            raise Error(
                f"patterns: column {own.name!r} has type {own.type}, which does not fit {clause.tree.sql('duckdb')!r}."
            )
        if kind in (Kind.TEXT, Kind.CATEGORY) and wanted in (Kind.FLOAT, Kind.BOOLEAN):
            return self._from_text(own, "DOUBLE" if wanted is Kind.FLOAT else "BOOLEAN")
        if (as_type := self.type_of(clause.column)) != own.type:
            return as_time(self.refer(own.name), own.name, as_type)
        if kind in NUMBERS and wanted is Kind.BOOLEAN:
            return sql("($value <> 0)", value=self._guarded(own))
        if kind in (*NUMBERS, Kind.BOOLEAN) and wanted is Kind.TEXT:
            return as_mined_text(self._guarded(own), kind, texts)
        return by_bytes(self.refer(own.name)) if self._was_collated(own) else self._guarded(own)

    def _from_text(self, own: Column, as_type: str) -> Tree:
        return self._guarded(
            Column(own.name, as_type), from_text(self.refer(own.name), as_type, self.dialect)
        )

    def _was_collated(self, own: Column) -> bool:
        """An expression that leaves sqlmine meets the column with its collation."""
        return self.dialect is DUCKDB and own.type == "VARCHAR" and self._guards_collation

    @cached_property
    def _guards_collation(self) -> bool:
        return bool(self.source.collated) or any(BY_BYTES in each for each in self.patterns.predicates)

    def _guarded(self, own: Column, value: Tree | None = None) -> Tree:
        value = value or self.refer(own.name)
        if not (has_nan(own.type) and self.dialect.has_nan):
            return value
        return sql(
            "nullif($value, $nan)",
            value=value,
            nan="NaN"
            if own.type == "NUMERIC"
            else exp.cast(exp.Literal.string("NaN"), own.type, dialect="duckdb"),
        )

    @cached_property
    def _wanted(self) -> dict[str, Wanted]:
        return wanted_of(self.patterns, self.terms)
