"""Reads conditions back. A table of patterns may come from anyone, so nothing else is accepted as SQL."""

import re
from functools import lru_cache
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from sqlmine.engines.dialect import Dialect
from sqlmine.engines.trees import Tree
from sqlmine.support.errors import Error

_CONSTANTS = (exp.Literal, exp.Boolean, exp.Neg, exp.Paren, exp.DPipe, exp.Chr, exp.Cast, exp.DataType)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.In, exp.Is)
_ALLOWED = (*_CONSTANTS, *_COMPARISONS, exp.And, exp.Or, exp.Not, exp.Null, exp.Column, exp.Identifier)
_CUT = re.compile(r"(.* (?:<=|>)) (-?\d+\.?\d*(?:e[-+]?\d+)?)", re.DOTALL)


class Membership(NamedTuple):
    item: str
    is_negated: bool


class Clause(NamedTuple):
    """A condition on one column."""

    column: str
    tree: Tree

    @property
    def is_cut(self) -> bool:
        return self.tree.find(exp.LT, exp.LTE, exp.GT, exp.GTE) is not None

    @property
    def constants(self) -> list[Tree]:
        return [
            each
            for each in self.tree.find_all(exp.Literal, exp.Boolean)
            if not isinstance(each.parent, exp.Chr)
        ]


def parsed(text: str, dialect: Dialect) -> Membership | Clause:
    if (found := _parsed(text, dialect)) is None:
        raise Error(
            f"{text!r} is not a condition on a column. If the patterns hold items, give `item`, and perhaps `basket`."
        )
    return found


def is_condition(text: str, dialect: Dialect) -> bool:
    return _parsed(text, dialect) is not None


def _parsed(text: str, dialect: Dialect) -> Membership | Clause | None:
    # A large tree has a hundred thousand of these, which differ only in their numbers.
    if (
        (cut := _CUT.fullmatch(text))
        and isinstance(like := _parsed_once(f"{cut[1]} 0", dialect), Clause)
        and isinstance(like.tree, exp.LTE | exp.GT)
    ):
        return Clause(
            like.column, type(like.tree)(this=like.tree.this.copy(), expression=exp.Literal.number(cut[2]))
        )
    return _parsed_once(text, dialect)


@lru_cache(1 << 14)
def _parsed_once(text: str, dialect: Dialect) -> Membership | Clause | None:
    membership = dialect.membership_pattern.fullmatch(text)
    try:
        tree = sqlglot.parse_one(membership["item"] if membership else text, read=dialect.name)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    if not all(isinstance(node, _CONSTANTS if membership else _ALLOWED) for node in tree.walk()):
        return None
    if membership:
        return Membership(constant_text(tree), bool(membership["negated"]))
    names = {each.name if not each.table else None for each in tree.find_all(exp.Column)}
    name = names.pop() if len(names) == 1 and tree.find(*_COMPARISONS) else None
    return None if name is None else Clause(name, tree)


def constant_text(tree: Tree) -> str:
    if isinstance(tree, exp.Paren | exp.DPipe):
        return "".join(map(constant_text, tree.iter_expressions()))
    if isinstance(tree, exp.Cast | exp.Neg):
        return "-" * isinstance(tree, exp.Neg) + constant_text(tree.this)
    if isinstance(tree, exp.Chr):
        return "\0"
    return tree.name if isinstance(tree, exp.Literal) else tree.sql().lower()
