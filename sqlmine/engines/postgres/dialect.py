"""PostgreSQL's spellings."""

import re
from collections.abc import Collection
from typing import ClassVar

from sqlglot import exp

from sqlmine.engines.dialect import Respelling
from sqlmine.engines.trees import Tree

_NUMBER = r"'^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})? *$'"


class PostgresDialect(Respelling):
    functions: ClassVar = {
        "bit_count": "bit_count(CAST({0} AS BIT(64)))",
        "date_part": "CAST(extract(epoch FROM {1}) AS FLOAT8)",
        "epoch": "CAST(extract(epoch FROM {0}) AS FLOAT8)",
        "fsum": "sum({0})",
        "hash": "(hashtextextended(CAST(ROW({all}) AS TEXT), 0) & 9223372036854775807)",
        "isfinite": "(abs({0}) < 'Infinity')",
        "isnan": "({0} = 'NaN')",
        "len": "cardinality({0})",
        "list": "array_agg({0})",
        "list_append": "array_append({all})",
        "list_contains": "({1} = ANY({0}))",
        "list_distinct": "ARRAY(SELECT DISTINCT e FROM unnest({0}) AS elements(e) WHERE e IS NOT NULL)",
        "list_extract": "({0})[{1}]",
        "list_filter": "ARRAY(SELECT {1} FROM unnest({0}) AS elements({1}) WHERE {2})",
        "list_has_all": "({0} @> {1})",
        "list_has_any": "({0} && {1})",
        "list_sort": "ARRAY(SELECT e FROM unnest({0}) AS elements(e) ORDER BY e)",
        "range": "generate_series(0, {0} - 1)",
        "regexp_full_match": "({0} ~ ('^(' || {1} || ')$'))",
    }
    types: ClassVar = {
        "VARCHAR": "TEXT",
        "ENUM": "TEXT",
        "DOUBLE": "FLOAT8",
        "FLOAT": "FLOAT4",
        "TINYINT": "SMALLINT",
        "UBIGINT": "BIGINT",
        "HUGEINT": "NUMERIC",
        "UTINYINT": "SMALLINT",
        "USMALLINT": "INTEGER",
        "UINTEGER": "BIGINT",
    }
    membership_pattern = re.compile(r"(?P<item>.*) (?:= ANY|(?P<negated><> ALL))\(items\)", re.DOTALL)

    def identifier(self, name: str, keywords: Collection[str]) -> str:
        return super().identifier(name, keywords if name == name.lower() else [name.lower()])

    def folded(self, name: exp.Identifier) -> str:
        return name.name if name.quoted else name.name.lower()

    def as_number(self, name: str) -> str:
        return f"CAST(CASE WHEN {name} ~ {_NUMBER} THEN {name} END AS FLOAT8)"

    def is_nan(self, value: str) -> str:
        return f"{value} = 'NaN'"

    def is_not_nan(self, value: str) -> str:
        return f"{value} <> 'NaN'"

    def membership(self, item: str, is_negated: bool) -> str:
        return f"{item} {'<> ALL' if is_negated else '= ANY'}(items)"

    def _list_type(self, element: str) -> str:
        return f"{element}[]"

    def _respelled(self, node: Tree) -> Tree | str:
        if isinstance(node, exp.IntDiv):
            return f"CAST(div({self._written(node.this)}, {self._written(node.expression)}) AS BIGINT)"
        if isinstance(node, exp.BitwiseLeftShift | exp.BitwiseRightShift):
            node.set("expression", exp.Var(this=f"CAST({self._written(node.expression)} AS INTEGER)"))
        return super()._respelled(node)

    def _cast(self, value: str, type_name: str, is_lenient: bool, node: Tree) -> str:
        """There is no TRY_CAST. Only text that may be a number needs one; anything else that fails is an error."""
        if is_lenient and type_name == "DOUBLE" and not isinstance(node.this, exp.Literal):
            return self.as_number(value)
        return super()._cast(value, type_name, False, node)


POSTGRES = PostgresDialect("postgres")
