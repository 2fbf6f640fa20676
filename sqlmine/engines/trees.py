"""Builds queries as sqlglot trees, so that no name or value enters by string formatting."""

import re
import typing
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

import sqlglot
from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB

from sqlmine.support.errors import Error

Tree = exp.Expr
Part = Tree | int | float | str | bool | None


def sql(template: str, /, **parts: Part | Sequence[Part]) -> Tree:
    """Fill the `$name` places of a fixed template, written in DuckDB's dialect.

    A Python value becomes a literal, and a list is spliced in. In a FROM clause, a query becomes
    a subquery.
    """
    places: list[Tree] = []
    tree = _clone(_parsed(template), places)
    if isinstance(tree, exp.Placeholder):
        return _node(typing.cast(Part, parts[tree.name]))
    for place in places:
        part = parts[place.name]
        if isinstance(part, Sequence) and not isinstance(part, str):
            place.replace([_node(each) for each in part])
        elif isinstance(place.parent, exp.Table):
            place.parent.replace(_as_table(_node(part), place.parent))
        else:
            node = _node(part)
            is_operand = isinstance(place.parent, exp.Binary | exp.Unary | exp.Predicate)
            place.replace(exp.Paren(this=node) if is_operand and isinstance(node, exp.Binary) else node)
    return tree


def column(name: str, table: str | None = None) -> Tree:
    """A quoted reference to a column."""
    return exp.column(name, table, quoted=True)


def named(value: Part, name: str) -> Tree:
    """`value AS name`."""
    return exp.Alias(this=_node(value), alias=exp.to_identifier(name, quoted=True))


def cast(value: Part, type_name: str) -> Tree:
    """A cast to a type as the engine itself spelled it."""
    return exp.Cast(this=_node(value), to=_data_type(type_name))


def try_cast(value: Part, type_name: str) -> Tree:
    """The same cast, giving NULL where it fails."""
    return exp.TryCast(this=_node(value), to=_data_type(type_name))


def typed(text: str, type_name: str) -> Tree:
    """A value, as the engine writes it, as a constant that any dialect can spell. It is NULL if it does not fit."""
    if type_name == "VARCHAR" or type_name.startswith("ENUM"):
        return literal(text)
    if type_name == "BOOLEAN" and text.lower() in ("true", "false"):
        return exp.convert(text.lower() == "true")
    is_whole = re.fullmatch(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?", type_name) and re.fullmatch(
        r"-?\d{1,18}", text
    )
    return (
        exp.Literal.number(text)
        if is_whole
        else exp.TryCast(this=literal(text), to=exp.DataType.build(type_name, "duckdb", udt=True))
    )


def double(number: float) -> Tree:
    """A double with all its digits. A plain literal would be read as a decimal first."""
    return cast(repr(float(number)), "DOUBLE")


def fold(template: str, operands: Sequence[Tree]) -> Tree:
    """The operands joined two at a time, as `$a` and `$b`, into a shallow tree."""
    if len(operands) == 1:
        return operands[0]
    half = len(operands) // 2
    return sql(template, a=fold(template, operands[:half]), b=fold(template, operands[half:]))


def verbatim(text: str) -> Tree:
    """SQL that the engine has already accepted, passed on without being parsed again."""
    return exp.Var(this=text)


def all_of(conditions: Sequence[Tree]) -> Tree:
    """The conditions joined by AND; true when there are none."""
    return exp.and_(*conditions) if conditions else exp.true()


def union_all(queries: Sequence[Tree]) -> Tree:
    """The queries joined by UNION ALL."""
    union: Tree = exp.Subquery(this=queries[0])
    for query in queries[1:]:
        union = exp.Union(this=union, expression=exp.Subquery(this=query), distinct=False)
    return union if len(queries) > 1 else queries[0]


def case(branches: Sequence[tuple[Tree, Part]], otherwise: Part = None) -> Tree:
    """`CASE WHEN ... THEN ... ELSE otherwise END`."""
    if not branches:
        return _node(otherwise)
    ifs = [exp.If(this=_node(test), true=_node(value)) for test, value in branches]
    return exp.Case(ifs=ifs, default=_node(otherwise))


def table_named(
    name: str, dialect: str = "duckdb", folded: Callable[[exp.Identifier], str] = lambda part: part.name
) -> exp.Table:
    """A table's name, which may be qualified, quoted or neither."""
    if not isinstance(name, str) or not name.strip():
        raise Error(f"Give the name of a table, not {name!r}.")
    with suppress(sqlglot.errors.SqlglotError):
        table = sqlglot.parse_one(name, into=exp.Table, read=dialect)
        parts = [folded(part) for part in table.parts if isinstance(part, exp.Identifier)]
        if not table.alias and 0 < len(parts) == len(table.parts) <= 3:
            return exp.table_(*reversed(parts), quoted=True)  # type: ignore[arg-type, misc]
    return exp.table_(name, quoted=True)


def text_of(tree: Tree, *, is_last_use: bool = False) -> str:
    """The tree as DuckDB SQL. Writing it out may change a tree, so one that is still needed is copied."""
    return tree.sql("duckdb", copy=not is_last_use)


def quoted(value: str) -> str:
    """A string literal as DuckDB SQL, for a condition's text. A vocabulary may need a million of them."""
    return text_of(literal(value)) if "\0" in value else "'" + value.replace("'", "''") + "'"


def literal(value: str) -> Tree:
    """A string literal. SQL text cannot hold a NUL, so that is spelled as a call."""
    head, nul, tail = value.partition("\0")
    if not nul:
        return exp.Literal.string(value)
    return sql("($head || chr(0) || $tail)", head=head, tail=tail)


class _TemplateParser(DuckDB.parser_class):  # type: ignore[misc, valid-type]
    """Leaves each function as it is written, for a dialect to respell by its name."""

    FUNCTIONS: typing.ClassVar[dict[str, object]] = {}


@cache
def _parsed(template: str) -> Tree:
    dialect = DuckDB()
    parsed: Tree = _TemplateParser(dialect=dialect).parse(dialect.tokenize(template), template)[0]
    return parsed


def _clone(tree: Tree, places: list[Tree]) -> Tree:
    """A copy without the comments and metadata that sqlglot's own spends time on. Its placeholders are added to `places`."""

    def cloned(value: object) -> object:
        if isinstance(value, list):
            return [cloned(each) for each in value]
        return _clone(value, places) if isinstance(value, Tree) else value

    clone = type(tree)(**{name: cloned(value) for name, value in tree.args.items() if value is not None})
    if isinstance(clone, exp.Placeholder):
        places.append(clone)
    return clone


def _node(part: Part) -> Tree:
    if isinstance(part, Tree):
        # A tree that already sits in a query must stay there.
        return part if part.parent is None else _clone(part, [])
    return literal(part) if isinstance(part, str) else exp.convert(part)


def _as_table(node: Tree, place: exp.Table) -> Tree:
    clauses = {name for name, value in node.args.items() if value}
    if (
        clauses == {"expressions", "from_"}
        and node.expressions == [exp.Star()]
        and node.args["from_"].this.key == "table"
    ):
        # A wide table's columns take long to bind, so `SELECT * FROM t` is just `t`.
        node = node.args["from_"].this
    table: Tree = node if isinstance(node, exp.Table | exp.Subquery) else exp.Subquery(this=node)
    if table is node:
        table = _clone(table, [])
    table.set("alias", place.args.get("alias"))
    return table


def _data_type(type_name: str) -> Tree:
    return exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=verbatim(type_name))
