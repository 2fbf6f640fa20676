"""Reads conditions back. A table of patterns may come from anyone, so nothing else is accepted as SQL."""

import re
from functools import lru_cache
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from sqlmine.engines.trees import Tree
from sqlmine.support.errors import Error

_CONSTANTS = (exp.Literal, exp.Boolean, exp.Neg, exp.Paren, exp.DPipe, exp.Chr)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.In, exp.Is)
_ALLOWED = (*_CONSTANTS, *_COMPARISONS, exp.And, exp.Or, exp.Not, exp.Null, exp.Column, exp.Identifier)
_MEMBERSHIP = re.compile(r"(.*?)( NOT)? IN items", re.DOTALL)


class Membership(NamedTuple):
    item: str
    is_negated: bool


class Clause(NamedTuple):
    """A condition on one column."""

    column: str
    tree: Tree

    @property
    def constants(self) -> list[Tree]:
        return list(self.tree.find_all(exp.Literal, exp.Boolean))


def parsed(text: str) -> Membership | Clause:
    if (found := _parsed(text)) is None:
        raise Error(
            f"{text!r} is not a condition on a column. If the patterns hold items, give `item`, and perhaps `basket`."
        )
    return found


def is_condition(text: str) -> bool:
    return _parsed(text) is not None


@lru_cache(1 << 14)
def _parsed(text: str) -> Membership | Clause | None:
    membership = _MEMBERSHIP.fullmatch(text)
    try:
        tree = sqlglot.parse_one(membership[1] if membership else text, read="duckdb")
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    if not all(isinstance(node, _CONSTANTS if membership else _ALLOWED) for node in tree.walk()):
        return None
    if membership:
        return Membership(_constant_text(tree), bool(membership[2]))
    names = {each.name if not each.table else None for each in tree.find_all(exp.Column)}
    name = names.pop() if len(names) == 1 and tree.find(*_COMPARISONS) else None
    return None if name is None else Clause(name, tree)


def _constant_text(tree: Tree) -> str:
    if isinstance(tree, exp.Paren | exp.DPipe):
        return "".join(map(_constant_text, tree.iter_expressions()))
    if isinstance(tree, exp.Chr):
        return "\0"
    return tree.name if isinstance(tree, exp.Literal) else tree.sql().lower()
