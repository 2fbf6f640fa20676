"""Spark's spellings."""

import re
from typing import ClassVar

from sqlglot import exp

from sqlmine.engines.dialect import Respelling
from sqlmine.engines.trees import Tree


class SparkDialect(Respelling):
    functions: ClassVar = {
        "date_part": "(unix_micros({1}) / 1e6)",
        "epoch": "(timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', CAST({0} AS TIMESTAMP_NTZ)) / 1e6)",
        "fsum": "sum({0})",
        "hash": "(xxhash64({all}) & 9223372036854775807)",
        "isfinite": "(abs({0}) < double('inf'))",
        "len": "cardinality({0})",
        "list": "collect_list({0})",
        "list_append": "array_append({all})",
        "list_contains": "array_contains({all})",
        "list_distinct": "array_distinct(array_compact({0}))",
        "list_extract": "try_element_at({0}, CAST({1} AS INT))",
        "list_filter": "filter({0}, {1} -> {2})",
        "list_has_all": "(cardinality(array_except({1}, {0})) = 0)",
        "list_has_any": "arrays_overlap({all})",
        "list_sort": "array_sort({0})",
        "range": "(SELECT id FROM range({0}))",
        "regexp_full_match": r"regexp_like({0}, '^(' || {1} || ')\\z')",
        "unnest": "explode({0})",
    }
    types: ClassVar = {
        "VARCHAR": "STRING",
        "ENUM": "STRING",
        "UUID": "STRING",
        "UBIGINT": "BIGINT",
        "HUGEINT": "DECIMAL(38, 0)",
        "TIMESTAMP": "TIMESTAMP_NTZ",
        "TIMESTAMP WITH TIME ZONE": "TIMESTAMP_LTZ",
        "NUMERIC": "DECIMAL(38, 18)",
    }
    row_id_type = "BIGINT"
    membership_pattern = re.compile(r"(?P<negated>NOT )?array_contains\(items, (?P<item>.*)\)", re.DOTALL)

    def exact_float(self, text: str, type_name: str) -> str:
        return f"CAST('{text}' AS {type_name})"

    def membership(self, item: str, is_negated: bool) -> str:
        return f"{'NOT ' * is_negated}array_contains(items, {item})"

    def _list_type(self, element: str) -> str:
        return f"ARRAY<{element}>"

    def _respelled(self, node: Tree) -> Tree | str:
        if isinstance(node, exp.Literal) and node.is_string and "${" in node.name:
            # Spark would put the value of a setting or a variable there.
            return self._written(node).replace("${", r"$\{")
        if isinstance(node, exp.Window) and node.this.name == "row_number" and not node.args.get("order"):
            if not node.args.get("partition_by"):
                # A true row number would bring all the rows to one executor. These are only distinct.
                return "(monotonically_increasing_id() + 1)"
            node.set("order", exp.Order(expressions=[exp.true()]))
        if isinstance(node, exp.CTE):
            node.set("materialized", None)
        if isinstance(node, exp.Select):
            self._zip_explosions(node)
        return super()._respelled(node)

    def _zip_explosions(self, select: exp.Select) -> None:
        """Lists that are unnested side by side go in step, where Spark would cross them."""
        exploded = [
            each
            for each in select.expressions
            if isinstance(each, exp.Alias) and each.this.name.startswith("explode(")
        ]
        if len(exploded) > 1:
            lists = ", ".join(each.this.name.removeprefix("explode") for each in exploded)
            names = ", ".join(self._written(each.args["alias"]) for each in exploded)
            others = [each for each in select.expressions if all(each is not one for one in exploded)]
            select.set("expressions", [*others, exp.Var(this=f"inline(arrays_zip({lists})) AS ({names})")])


SPARK = SparkDialect("spark")
