"""How a query tree, and the text of a condition, are written for an engine."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from functools import cache, cached_property
from typing import ClassVar

from sqlglot import ErrorLevel, exp

from sqlmine.engines.trees import Tree, column, literal, quoted

# These order NaN above every number. The others have none, or fail every comparison with it.
_WITH_NAN = ("duckdb", "postgres", "redshift", "spark", "spark2", "databricks", "snowflake")


class Dialect:
    """DuckDB's dialect, or any other as sqlglot writes it with no help."""

    row_id_type = "INTEGER"
    """What `row_number() OVER ()` fits in, for a table that the engine can mine."""
    short_floats_are_exact = True
    """Whether a FLOAT column is compared with a plain literal as a FLOAT."""
    membership_pattern = re.compile(r"(?P<item>.*?)(?P<negated> NOT)? IN items", re.DOTALL)

    def __init__(self, name: str) -> None:
        self.name, self.has_nan = name, name in _WITH_NAN

    @cached_property
    def has_try_cast(self) -> bool:
        lenient, strict = (
            kind(this=column("x"), to=exp.DataType.build("DOUBLE")).sql(
                self.name, unsupported_level=ErrorLevel.IGNORE
            )
            for kind in (exp.TryCast, exp.Cast)
        )
        return lenient != strict or isinstance(self, Respelling)

    def text(self, tree: Tree) -> str:
        """Writing a tree out may change it, so it must not be needed afterwards."""
        return tree.sql(self.name, copy=False)

    def identifier(self, name: str, keywords: Collection[str]) -> str:
        """A column's name, in quotes only if it needs them."""
        is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.lower() not in keywords
        return name if is_plain else self.text(column(name))

    def folded(self, name: exp.Identifier) -> str:
        """The name that an identifier stands for."""
        return name.name

    def string(self, value: str) -> str:
        return quoted(value)

    def exact_float(self, text: str, type_name: str) -> str:
        """A constant for a FLOAT or DOUBLE that plain digits would not give."""
        return self.string(text)

    def as_number(self, name: str) -> str:
        return f"TRY_CAST({name} AS DOUBLE)"

    def is_nan(self, value: str) -> str:
        return f"isnan({value})"

    def is_not_nan(self, value: str) -> str:
        return f"NOT isnan({value})"

    def membership(self, item: str, is_negated: bool) -> str:
        return f"{item} {'NOT IN' if is_negated else 'IN'} items"


class Respelling(Dialect, ABC):
    """A dialect that sqlmine's own queries run in. It gives each DuckDB function and type a spelling."""

    functions: ClassVar[Mapping[str, str]]
    """`{0}` stands for the first argument, and `{all}` for them all."""
    types: ClassVar[Mapping[str, str]]
    short_floats_are_exact = False

    def text(self, tree: Tree) -> str:
        holder = exp.Paren(this=tree)
        for node in reversed(list(tree.dfs())):
            if (respelled := self._respelled(node)) is not node:
                node.replace(exp.Var(this=respelled) if isinstance(respelled, str) else respelled)
        return self._written(holder.this)

    def string(self, value: str) -> str:
        return self.text(literal(value))

    @cache  # noqa: B019
    def type_text(self, type_name: str) -> str:
        if type_name.endswith("[]"):
            return self._list_type(self.type_text(type_name[:-2]))
        return self.types.get(
            type_name.partition("(")[0] if type_name.startswith("ENUM") else type_name, type_name
        )

    @abstractmethod
    def _list_type(self, element: str) -> str:
        """The type of a list of such elements."""

    def _written(self, tree: Tree) -> str:
        # With quotes, no name of ours can clash with one of the engine's keywords.
        return tree.sql(self.name, copy=False, identify=True)

    def _respelled(self, node: Tree) -> Tree | str:
        """A node's spelling, once its children have theirs."""
        if isinstance(node, exp.Cast):
            return self._cast(
                self._written(node.this), self._type_of(node), isinstance(node, exp.TryCast), node
            )
        if isinstance(node, exp.Subquery) and isinstance(node.parent, exp.From | exp.Join) and not node.alias:
            node.set("alias", exp.TableAlias(this=exp.to_identifier("sqlmine_rows")))
        if not isinstance(node, exp.Anonymous):
            return node
        name, arguments = node.name.lower(), node.expressions
        if name == "list_position":
            ifs = [
                exp.If(this=each, true=exp.convert(place))
                for place, each in enumerate(arguments[0].expressions, 1)
            ]
            return (
                exp.Case(this=arguments[1], ifs=ifs) if ifs else f"CAST(NULL AS {self.type_text('INTEGER')})"
            )
        if name not in self.functions:
            return node
        parts = [
            part
            for each in arguments
            for part in ([*each.expressions, each.this] if isinstance(each, exp.Lambda) else [each])
        ]
        texts = [self._written(each) for each in parts]
        return self.functions[name].format(*texts, all=", ".join(texts))

    def _cast(self, value: str, type_name: str, is_lenient: bool, node: Tree) -> str:
        return f"{'TRY_' * is_lenient}CAST({value} AS {self.type_text(type_name)})"

    @staticmethod
    def _type_of(cast: exp.Cast) -> str:
        text = cast.to.sql("duckdb")
        return re.sub(r"^(INT128|INT|TEXT|REAL|TIMESTAMPTZ)\b", lambda short: _LONG_NAMES[short[0]], text)


_LONG_NAMES = {
    "INT128": "HUGEINT",
    "INT": "INTEGER",
    "TEXT": "VARCHAR",
    "REAL": "FLOAT",
    "TIMESTAMPTZ": "TIMESTAMP WITH TIME ZONE",
}

DUCKDB = Dialect("duckdb")
