"""C4.5, release 8: splits by gain ratio, and pessimistic pruning with subtree raising."""

from functools import partial
from typing import NamedTuple

import numpy as np

from sqlmine.counting.regions import SLACK, Regions, SideRule, Tests
from sqlmine.measures.impurity import information, loss, x_lg_x
from sqlmine.measures.pessimism import pessimistic_errors
from sqlmine.miners.trees.forest import Forest, enlarged
from sqlmine.miners.trees.grower import cuts_of_numbers, grow
from sqlmine.support.arrays import Floats, Ints, first_best, run_starts

EPSILON = 1e-3
# A simpler tree is taken unless it is expected to make this many more errors.
MARGIN = 0.1


class _Splits(NamedTuple):
    """Tests that qualify. Gains and branch information are in bits, times the weight."""

    place: Ints
    variable: Ints
    cut: Floats
    gain: Floats
    known: Floats
    branch_terms: Floats


def grow_c45(everything: Regions, min_leaf: int, max_depth: int | None) -> Forest:
    """The unpruned tree. It has no subtree that makes as many errors as a leaf would."""
    forest = grow(everything, partial(_choose, min_leaf=min_leaf), min_leaf, max_depth)
    tallies = forest.tallies[: forest.size]
    errors = loss(tallies, tallies, is_numeric=False)
    for level in reversed(forest.levels(forest.roots)):
        inner = level[forest.n_children[level] > 0]
        below = forest.sum_over_children(inner, errors)
        helps = below < errors[inner] - EPSILON
        forest.n_children[inner[~helps]], errors[inner[helps]] = 0, below[helps]
    return forest


def _choose(regions: Regions, asked: Ints, min_leaf: int) -> tuple[Ints, Tests]:
    index = regions.index
    both = zip(_value_splits(regions, asked, min_leaf), _number_splits(regions, asked, min_leaf), strict=True)
    found = _Splits._make(map(np.concatenate, both))
    order = np.argsort(found.place * len(index.variables) + found.variable, kind="stable")
    found = _Splits._make(each[order] for each in found)

    weight = regions.tallies[asked[found.place], 0]
    gain = found.gain / weight
    split_information = (x_lg_x(weight) - found.branch_terms - x_lg_x(weight - found.known)) / weight
    is_many_valued = index.variables.sizes >= 0.3 * index.total
    in_average = ~is_many_valued[found.variable] | is_many_valued.all()
    sizes, sums = (np.bincount(found.place, each, len(asked)) for each in (in_average, gain * in_average))
    average = np.where(sizes > 0, sums / sizes.clip(1), np.inf)[found.place]
    fit = np.flatnonzero((gain >= average - EPSILON) & (split_information > EPSILON))
    starts = np.flatnonzero(run_starts(found.place[fit]))
    best = fit[first_best(starts, gain[fit] / split_information[fit], 100 * SLACK)]

    tests = Tests.on(found.variable[best])
    tests.rows["high"], tests.rows["by_value"] = found.cut[best], np.isposinf(found.cut[best])
    return found.place[best], tests


def _value_splits(regions: Regions, asked: Ints, min_leaf: int) -> _Splits:
    cells = regions.histogram(asked, min_leaf)
    is_first, weight = cells.is_first, cells.tallies[:, 0]
    groups = np.cumsum(is_first) - 1
    kept = np.flatnonzero(np.bincount(groups, weight * (1 + SLACK) >= min_leaf) >= 2)
    parts = information(cells.tallies), x_lg_x(weight), *cells.tallies.T
    sums = np.array([np.bincount(groups, each).take(kept) for each in parts], np.float64)
    first, gain = np.flatnonzero(is_first).take(kept), information(sums[2:].T) - sums[0]
    return _Splits(
        cells.asked[first], cells.variable[first], np.full(len(first), np.inf), gain, sums[2], sums[1]
    )


def _number_splits(regions: Regions, asked: Ints, min_leaf: int) -> _Splits:
    sides = SideRule(min_leaf, 0.1 / regions.index.classes, 25)
    places, variables, cuts = cuts_of_numbers(
        regions, asked, partial(regions.best_cuts, criterion="entropy", sides=sides)
    )
    right = cuts.known - cuts.left
    # Choosing among many cuts costs bits too.
    gain = information(cuts.known) - information(cuts.left) - information(right) - np.log2(cuts.tried)
    terms = x_lg_x(cuts.left[:, 0]) + x_lg_x(right[:, 0])
    found = _Splits(places, variables, cuts.middle, gain, cuts.known[:, 0], terms)
    return _Splits._make(each[gain > SLACK * found.known] for each in found)


class _Level(NamedTuple):
    nodes: Ints
    regions: Regions
    asked: Ints
    """The region of each node."""


def prune_c45(forest: Forest, everything: Regions) -> None:
    """From the leaves up, put a leaf or the heaviest branch in a node's place where that should do as well."""
    pending = _resent(forest, _Level(forest.roots, everything, forest.roots))
    charges = np.empty(0)
    while pending:
        nodes, regions, asked = pending.pop()
        regions.index.engine.progress.show(f"pruning, with {len(pending)} levels to go")
        charges = charges if len(charges) >= forest.size else enlarged(charges, 2 * forest.size)
        charges[nodes] = _charge(forest.tallies[nodes])
        inner = np.flatnonzero(forest.n_children[nodes])
        if not len(inner):
            continue
        nodes, asked = nodes[inner], asked[inner]
        as_leaf, as_subtree = charges[nodes], forest.sum_over_children(nodes, charges)
        heaviest = _heaviest_child(forest, nodes)
        as_branch = (
            _charge_from(forest, _Level(heaviest, regions, asked))
            if regions.index.has_missing
            else charges[heaviest]
            + _charge_from(forest, _lighter_rows(forest, nodes, _Level(heaviest, regions, asked)), adds=True)
        )
        as_branch = np.where(forest.n_children[heaviest] > 0, as_branch, as_leaf)
        is_leaf = as_leaf <= np.minimum(as_subtree, as_branch) + MARGIN
        forest.n_children[nodes[is_leaf]], charges[nodes[~is_leaf]] = 0, as_subtree[~is_leaf]
        if len(raised := np.flatnonzero(~is_leaf & (as_branch <= as_subtree + MARGIN))):
            forest.replace_by(nodes[raised], heaviest[raised])
            pending += _resent(forest, _Level(nodes[raised], regions, asked[raised]))


def _charge(tallies: Floats) -> Floats:
    return pessimistic_errors(tallies[:, 0], loss(tallies, tallies, is_numeric=False))


def _heaviest_child(forest: Forest, nodes: Ints) -> Ints:
    """Of equals, the last."""
    children, parents = (each[::-1] for each in forest.children(nodes))
    return children[first_best(np.flatnonzero(run_starts(parents)), forest.tallies[children, 0], 1e-8)][::-1]


def _resent(forest: Forest, top: _Level) -> list[_Level]:
    """Send rows down from some nodes, whose subtrees are replaced by copies that count those rows."""
    levels = [top]
    for step in forest.walk(*top):
        copies = forest.attach(levels[-1].nodes[step.parents], step.tests, step.branches)
        levels.append(_Level(copies, step.branches.regions, np.arange(len(copies))))
    return levels


def _lighter_rows(forest: Forest, nodes: Ints, heaviest: _Level) -> _Level:
    """The rows of some nodes that are not in the heaviest child. With no missing value, only those can change a leaf."""
    rows, branch = forest.tests[nodes], forest.branch_to(heaviest.nodes)
    wanted = np.where(rows["by_value"], 0, 1 - branch)
    rows["first"] = np.arange(len(nodes))
    rows["stop"], rows["by_value"] = rows["first"] + rows["by_value"], False
    sides = heaviest.regions.split(heaviest.asked, Tests(rows, branch))
    return _Level(heaviest.nodes, sides.regions, np.flatnonzero(sides.branch == wanted[sides.test]))


def _charge_from(forest: Forest, top: _Level, adds: bool = False) -> Floats:
    """The estimated errors of some subtrees if they were given these rows, or what adding these rows adds to them."""
    origins, ends = np.arange(len(top.nodes)), [(top.nodes[:0], top.nodes[:0], top.regions.tallies[:0])]
    for step in forest.walk(*top):
        origins = origins[step.parents][step.branches.test]
        is_leaf = (step.nodes < 0) | (forest.n_children[step.nodes] == 0)
        ends.append((origins[is_leaf], step.nodes[is_leaf], step.branches.regions.tallies[is_leaf]))
    origins, leaves, tallies = map(np.concatenate, zip(*ends, strict=True))
    before = forest.tallies[leaves] * (adds & (leaves >= 0))[:, None]
    return np.asarray(
        np.bincount(origins, _charge(before + tallies) - _charge(before), len(top.nodes)), np.float64
    )
