"""Puts the leaves of a tree back together, from the conditions that lead to each."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from sqlmine.results.display import cell, printable
from sqlmine.support.errors import counted


@dataclass
class Node:
    """A leaf, or a node with the sums of the leaves below it."""

    children: dict[str, "Node"] = field(default_factory=dict)
    leaves: int = 0
    weight: float = 0
    sums: Counter[str | None] = field(default_factory=Counter)
    """The weight of each class; or under None the sum of a numeric target."""

    @property
    def prediction(self) -> str | float:
        if None in self.sums:
            return self.sums[None] / self.weight
        return str(max(self.sums, key=lambda name: round(self.sums[name], 6)))

    @property
    def summary(self) -> str:
        """What it predicts, for how many rows, and for how many of those wrongly."""
        prediction, rows = self.prediction, f"{self.weight:,.1f}".removesuffix(".0")
        errors = round(self.weight - self.sums[prediction], 1) if isinstance(prediction, str) else 0
        return f"{cell(prediction)} ({rows}" + (
            f", {errors:,.1f}".removesuffix(".0") + " wrong)" if errors else ")"
        )

    def walk(self, max_depth: int) -> Iterator[tuple[int, str, "Node"]]:
        """The depth, condition and node of each descendant, in reading order."""
        pending = [(0, "", self)]
        while pending:
            depth, condition, node = pending.pop()
            if depth:
                yield depth, condition, node
            if depth < max_depth:
                pending += [(depth + 1, *child) for child in reversed(node.children.items())]

    def depth_for(self, most_nodes: int) -> int:
        """How many levels, at least one, have no more than this many nodes."""
        level, depth, size = list(self.children.values()), 1, len(self.children)
        while (level := [child for node in level for child in node.children.values()]) and size + len(
            level
        ) <= most_nodes:
            depth, size = depth + 1, size + len(level)
        return depth


def tree_of(leaves: pa.Table) -> Node:
    root = Node()
    rows: list[dict[str, Any]] = leaves.select(["conditions", "weight", "probabilities", "mean"]).to_pylist()
    for row in rows:
        shares = [(None, row["mean"])] if row["probabilities"] is None else row["probabilities"]
        path = [root]
        for condition in row["conditions"]:
            path.append(path[-1].children.setdefault(condition, Node()))
        for node in path:
            node.leaves, node.weight = node.leaves + 1, node.weight + row["weight"]
            for name, share in shares:
                node.sums[name] += share * row["weight"]
    return root


def indented(root: Node, most_lines: int) -> list[str]:
    """The tree as text. Of a large one the top levels are shown, and each subtree below them is summed up."""
    if not root.children:
        return [root.summary] * bool(root.leaves)
    lines, last = [], root.depth_for(most_lines)
    for depth, condition, node in root.walk(last):
        is_cut = bool(node.children) and depth == last
        ending = f": {node.summary}" if is_cut or not node.children else ""
        more = f" [{node.leaves:,} leaves]" if is_cut else ""
        lines.append("|  " * (depth - 1) + printable(condition) + ending + more)
    hidden = len(lines) - most_lines
    return lines if hidden <= 0 else [*lines[:most_lines], f"... and {counted(hidden, 'more line')}"]
