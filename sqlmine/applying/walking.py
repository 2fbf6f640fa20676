"""Sends rows down a large tree as arrays. As one expression, it would cost DuckDB a vector for each of its terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlmine.applying.binding import Binding
from sqlmine.applying.leaves import Node
from sqlmine.applying.parsing import Clause, constant_text
from sqlmine.data.fields import Field
from sqlmine.data.kinds import Kind, kind_of
from sqlmine.engines.engine import Column, Engine
from sqlmine.engines.trees import Tree, case, cast, column, sql
from sqlmine.support.arrays import Floats, Ints, lists_to_arrow, offsets_of, ranges, to_arrow, to_doubles

# Shares that differ only by the order of adding are a tie.
SHARE_STEPS = 10**9


@dataclass(frozen=True)
class Walker:
    """Nodes are numbered level by level. A row's branch is its category, or 1 if it is above the node's cut."""

    column: Ints
    cut: Floats
    branch_starts: Ints
    child_of_branch: Ints
    child_starts: Ints
    weight: Floats
    shares: Floats
    leaf: Floats
    wanted: int | None

    def __call__(self, rows: pa.Array) -> pa.Array:
        """From each row's list of values, a list of its class, its score or mean, and its leaf or -1."""
        values = to_doubles(pa.chunked_array([rows.flatten()])).reshape(len(rows), -1)
        mixed, leaf = np.zeros((len(rows), self.shares.shape[1])), np.full(len(rows), -1.0)
        row, node, part = np.arange(len(rows)), np.zeros(len(rows), np.int64), np.ones(len(rows))
        n_children, has_gap = np.diff(self.child_starts), np.zeros(len(rows), bool)
        while len(row):
            value, cut = values[row, self.column[node]], self.cut[node]
            is_unknown = np.isnan(value) & (n_children[node] > 0)
            branch = np.where(np.isnan(cut), np.nan_to_num(value), value > cut) * (n_children[node] > 0)
            child = np.where(
                is_unknown, -2, self.child_of_branch[self.branch_starts[node] + branch.astype(np.int64)]
            )
            ends, goes, spread = child == -1, child >= 0, np.flatnonzero(is_unknown)
            np.add.at(mixed, row[ends], part[ends, None] * self.shares[node[ends]])
            leaf[row[ends]], has_gap[row[spread]] = self.leaf[node[ends]], True
            children = ranges(self.child_starts[node[spread]], n_children[node[spread]])
            spread = spread.repeat(n_children[node[spread]])
            parts = part[spread] * self.weight[children] / self.weight[node[spread]]
            row, node, part = (
                np.append(row[goes], row[spread]),
                np.append(child[goes], children),
                np.append(part[goes], parts),
            )
        best = np.floor(mixed * SHARE_STEPS + 0.5).argmax(axis=1)
        score = mixed[np.arange(len(rows)), best if self.wanted is None else self.wanted]
        answers = np.column_stack([best, score, np.where(has_gap, -1, leaf)])
        return lists_to_arrow(np.arange(len(rows) + 1) * 3, to_arrow(answers.ravel()))


def walker_of(
    engine: Engine, binding: Binding, root: Node, names: list[str | None], wanted: str | None
) -> tuple[Walker, Tree]:
    """A walker, and the list of values that it needs of a row."""
    nodes, columns = [root], dict[str, _Column]()
    for node in nodes:
        nodes += node.children.values()
    clauses = [[_clause(binding, text) for text in node.children] for node in nodes]
    for clause in (each for own in clauses for each in own):
        (
            columns.get(clause.column) or columns.setdefault(clause.column, _Column(engine, binding, clause))
        ).add(clause)
    child_starts, places = (
        offsets_of(np.array([len(each) for each in clauses])) + 1,
        {name: at for at, name in enumerate(columns)},
    )
    tables = [
        columns[own[0].column].branches(own, first) if own else (np.nan, [-1])
        for own, first in zip(clauses, child_starts.tolist(), strict=False)
    ]
    walker = Walker(
        np.array([places[own[0].column] if own else 0 for own in clauses]),
        np.array([cut for cut, _ in tables]),
        offsets_of(np.array([len(children) for _, children in tables])),
        np.array([child for _, children in tables for child in children]),
        child_starts,
        np.array([node.weight for node in nodes]),
        np.array([[node.share(name) for name in names] for node in nodes]),
        np.array([-1.0 if node.number is None else node.number for node in nodes]),
        None if wanted is None else names.index(wanted),
    )
    return walker, sql("CAST([$values] AS DOUBLE[])", values=[each.expression() for each in columns.values()])


def _clause(binding: Binding, text: str) -> Clause:
    clause = binding.patterns.parsed(text)
    assert isinstance(clause, Clause)
    return clause


class _Column:
    """The constants that a column is compared with. A row's value becomes a number that can stand in for it."""

    def __init__(self, engine: Engine, binding: Binding, first: Clause) -> None:
        self._engine = engine
        self._value, self._type = binding.value(first), binding.type_of(first.column)
        self._is_cut = first.is_cut
        self._constants: dict[str, Tree] = {}

    def add(self, clause: Clause) -> None:
        self._constants |= {constant_text(each): each for each in _operands(clause.tree)}

    def expression(self) -> Tree:
        if not self._is_cut:
            tests = [
                sql("$value = $constant", value=self._value.copy(), constant=each.copy())
                for each in self._constants.values()
            ]
            return case(
                [
                    *((test, place) for place, test in enumerate(tests, 1)),
                    (sql("$value IS NOT NULL", value=self._value), 0),
                ]
            )
        if kind_of(self._type) is Kind.TIME:
            return self._seconds(self._value)
        # Through text, a decimal rounds to the same double as its cut does.
        return sql(
            "CAST(CAST($value AS VARCHAR) AS DOUBLE)" if kind_of(self._type) is Kind.DECIMAL else "$value",
            value=self._value,
        )

    def branches(self, clauses: list[Clause], first_child: int) -> tuple[float, list[int]]:
        """A node's cut, and the child that each branch leads to, or -1."""
        if self._is_cut:
            sides = {isinstance(each.tree, exp.GT): child for child, each in enumerate(clauses, first_child)}
            return self._position(clauses[0].tree.expression), [sides.get(False, -1), sides.get(True, -1)]
        children = [-1] * (len(self._constants) + 1)
        for child, clause in enumerate(clauses, first_child):
            listed = {self._places[constant_text(each)] for each in _operands(clause.tree)}
            for place in (
                listed if isinstance(clause.tree, exp.EQ | exp.In) else set(range(len(children))) - listed
            ):
                children[place] = child
        return np.nan, children

    @cached_property
    def _places(self) -> dict[str, int]:
        return {text: place for place, text in enumerate(self._constants, 1)}

    def _position(self, constant: Tree) -> float:
        text = constant_text(constant)
        if kind_of(self._type) is Kind.TIME:
            return self._seconds_of[text]
        return float(np.float32(text)) if self._type == "FLOAT" else float(text)

    def _seconds(self, value: Tree) -> Tree:
        return Field(Column("", self._type), self._type, True).position(value)

    @cached_property
    def _seconds_of(self) -> dict[str, float]:
        query = sql(
            "SELECT cut, $seconds FROM (SELECT unnest([$cuts]) AS cut)",
            seconds=self._seconds(cast(column("cut"), self._type)),
            cuts=list(self._constants),
        )
        return dict(self._engine.rows("reading the cuts", query))


def _operands(test: Tree) -> list[Tree]:
    test = test.this if isinstance(test, exp.Not) else test
    return list(test.expressions) if isinstance(test, exp.In) else [test.expression]
