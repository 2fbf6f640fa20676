"""The nodes of one or more trees, as arrays."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sqlmine.counting.regions import TEST, Branches, Regions, Tests
from sqlmine.data.limits import Limit, Variables, above
from sqlmine.support.arrays import Array, Floats, Ints, ranges


class Step(NamedTuple):
    """One level of a walk down from some nodes."""

    parents: Ints
    """The places, in the level before, of the nodes that were split."""
    tests: Tests
    branches: Branches
    nodes: Ints
    """The node that each branch leads to, or -1 for a value that the node has not seen."""


class Forest:
    """The roots come first. A node's children are neighbours, and come after it. Nodes are only ever added."""

    def __init__(self, tallies: Floats) -> None:
        self.roots, self.size = np.arange(len(tallies)), 0
        self.tallies, self.tests = np.empty((0, tallies.shape[1])), np.empty(0, TEST)
        self.first_child, self.n_children, self._keys = np.empty((3, 0), np.int64)
        self._excluded, self.reached_max_depth = np.empty(0, np.int64), False
        self._append(tallies, np.full(len(tallies), -1))

    def attach(self, parents: Ints, tests: Tests, branches: Branches) -> Ints:
        """Give nodes their tests and new children, which are returned."""
        self.tests[parents] = tests.rows
        if len(tests.excluded) and tests.excluded is not self._excluded:
            for end in ("first", "stop"):
                self.tests[end][parents] += len(self._excluded)
            self._excluded = np.concatenate([self._excluded, tests.excluded])
        self.n_children[parents] = sizes = np.bincount(branches.test, minlength=len(parents))
        self.first_child[parents] = firsts = self.size + np.cumsum(sizes) - sizes
        return self._append(branches.regions.tallies, firsts[branches.test] << 32 | branches.branch)

    def children(self, nodes: Ints) -> tuple[Ints, Ints]:
        """The children of some nodes, and for each the place of its parent among those."""
        sizes = self.n_children[nodes]
        return ranges(self.first_child[nodes], sizes), np.repeat(np.arange(len(nodes)), sizes)

    def branch_to(self, nodes: Ints) -> Ints:
        """The branch of its parent's test that leads to each node."""
        return self._keys[nodes] & 0xFFFFFFFF

    def levels(self, roots: Ints) -> list[Ints]:
        """The nodes at each depth."""
        levels = [roots]
        while len(children := self.children(levels[-1])[0]):
            levels.append(children)
        return levels

    def sum_over_children(self, nodes: Ints, values: Floats) -> Floats:
        children, parents = self.children(nodes)
        return np.asarray(np.bincount(parents, values[children], len(nodes)), np.float64)

    def replace_by(self, nodes: Ints, others: Ints) -> None:
        """Give some nodes the tests and children of others."""
        for array in (self.tests, self.first_child, self.n_children):
            array[nodes] = array[others]

    def walk(self, nodes: Ints, regions: Regions, asked: Ints, spreads: bool = True) -> Iterator[Step]:
        """Send the rows of the regions asked down from these nodes, a level at a time."""
        while len(parents := np.flatnonzero((nodes >= 0) & (self.n_children[nodes] > 0))):
            tests = Tests(self.tests[nodes[parents]], self._excluded)
            branches = regions.split(asked[parents], tests, spreads)
            keys = self.first_child[nodes[parents]][branches.test] << 32 | branches.branch
            found = np.searchsorted(self._keys[: self.size - 1], keys)
            nodes, regions, asked = (
                np.where(self._keys[found] == keys, found, -1),
                branches.regions,
                np.arange(len(keys)),
            )
            yield Step(parents, tests, branches, nodes)

    def whole_rows(self, roots: Ints, regions: Regions) -> Floats:
        """For each node, the tally of the rows of its root's region that meet every condition on the way."""
        tallies = np.zeros((self.size + 1, regions.index.width))
        tallies[roots] = regions.tallies
        for step in self.walk(roots, regions, np.arange(len(roots)), spreads=False):
            tallies[step.nodes] = step.branches.regions.tallies
        return tallies[:-1]

    def paths(self, root: int, variables: Variables) -> Iterator[tuple[int, tuple[Limit, ...]]]:
        """Each leaf, from left to right, with the conditions that lead to it."""
        pending: list[tuple[int, tuple[Limit, ...]]] = [(root, ())]
        branches = self.branch_to(np.arange(self.size)).tolist()
        while pending:
            node, path = pending.pop()
            first, size = int(self.first_child[node]), int(self.n_children[node])
            if not size:
                yield node, path
            for child in reversed(range(first, first + size)):
                pending.append((child, (*path, self._limit(node, branches[child], variables))))

    def _limit(self, node: int, branch: int, variables: Variables) -> Limit:
        variable, first, stop, _, cut, _, by_value = self.tests[node].tolist()
        if by_value:
            return Limit(variable, branch, branch)
        if cut < math.inf:
            return Limit(variable, low=above(cut)) if branch else Limit(variable, high=cut)
        passing = Limit(variable, excluded=tuple(self._excluded[first:stop].tolist()))
        return (
            Limit(variable, excluded=tuple(passing.allowed(variables.sizes[variable]))) if branch else passing
        )

    def _append(self, tallies: Floats, keys: Ints) -> Ints:
        first, self.size = self.size, self.size + len(keys)
        if self.size > len(self._keys):
            for name in ("tallies", "tests", "first_child", "n_children", "_keys"):
                setattr(self, name, enlarged(getattr(self, name), 2 * self.size))
        self.tallies[first : self.size], self._keys[first : self.size] = tallies, keys
        return np.arange(first, self.size)


def enlarged(array: Array, size: int) -> Array:
    """The array, with zeros added up to this length."""
    return np.concatenate([array, np.zeros((size - len(array), *array.shape[1:]), array.dtype)])
