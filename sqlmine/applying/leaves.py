"""Puts the leaves of a tree back together, from the conditions that lead to each."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlmine.applying.patterns import Patterns


@dataclass
class Node:
    """A leaf, or a node with the sums of the leaves below it."""

    children: dict[str, "Node"] = field(default_factory=dict)
    leaves: int = 0
    weight: float = 0
    sums: dict[str | None, float] = field(default_factory=dict)
    """The weight of each class; or under None the sum of a numeric target."""
    number: int | None = None
    """A leaf's row in the table of patterns."""

    def share(self, name: str | None) -> float:
        return self.sums.get(name, 0) / self.weight

    @property
    def prediction(self) -> str | float:
        if None in self.sums:
            return self.share(None)
        return str(max(self.sums, key=lambda name: round(self.sums[name], 6)))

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


def tree_of(leaves: Patterns) -> Node:
    root, names = Node(), ("conditions", "weight", "probabilities", "mean")
    for number, (conditions, weight, shares, mean) in enumerate(
        zip(*(leaves.column(each).to_pylist() for each in names), strict=True)
    ):
        path = [root]
        for condition in conditions:
            path.append(path[-1].children.setdefault(condition, Node()))
        path[-1].number = number
        for node in path:
            node.leaves, node.weight = node.leaves + 1, node.weight + weight
            for name, share in shares or [(None, mean)]:
                node.sums[name] = node.sums.get(name, 0) + share * weight
    return root
