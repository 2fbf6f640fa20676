"""CART: binary splits by Gini impurity or squared error, and cost-complexity pruning by cross-validation."""

import heapq
from functools import partial

import numpy as np

from sqlmine.counting.regions import SLACK, Cells, Regions, RowIndex, SideRule, Tests
from sqlmine.measures.impurity import loss, purity
from sqlmine.miners.trees.forest import Forest
from sqlmine.miners.trees.grower import cuts_of_numbers, grow, slack_of
from sqlmine.miners.trees.subsets import Subsets, best_subsets
from sqlmine.support.arrays import Flags, Floats, Ints, first_best, offsets_of, run_starts

FOLDS = 10
# With this many transactions, one fold is enough to test on.
ONE_FOLD_FROM = 100_000


def grow_cart(regions: Regions, min_leaf: int, max_depth: int | None) -> Forest:
    return grow(regions, partial(_choose, min_leaf=min_leaf), min_leaf, max_depth)


def grow_and_prune_cart(index: RowIndex, min_leaf: int, max_depth: int | None) -> tuple[Forest, float]:
    """The smallest subtree whose error on the folds is within one standard error of the least, and its penalty.

    The whole tree is root 0, and the folds' trees grow beside it.
    """
    is_held = np.eye(FOLDS, dtype=bool)[: 1 if index.total >= ONE_FOLD_FROM else FOLDS]
    forest = grow_cart(index.start(np.vstack([np.ones(FOLDS, bool), ~is_held])), min_leaf, max_depth)
    is_numeric, folds = index.dataset.has_values, forest.roots[1:]
    penalties, held = _collapse_penalties(forest, is_numeric), forest.whole_rows(folds, index.start(is_held))

    nodes = np.concatenate(forest.levels(folds))
    children, parents = forest.children(nodes)
    parents = nodes[parents]
    # A held-out row that lacks a value stays at the node, so only those that reach a child count.
    saved = np.subtract(
        *(loss(forest.tallies[each], held[children], is_numeric) for each in (parents, children))
    )
    order = np.argsort(-penalties[parents], kind="stable")
    errors_by_splits = loss(forest.tallies[folds], held[folds], is_numeric).sum() - np.cumsum(
        [0, *saved[order]]
    )

    own = np.concatenate(forest.levels(forest.roots[:1]))
    steps = np.unique([0, *penalties[own]])
    typical = np.append(np.sqrt(steps[:-1] * steps[1:]), np.inf)
    errors = errors_by_splits[np.searchsorted(-penalties[parents][order], -typical)]
    least, tested = max(errors.min(), 0), max(held[folds, 0].sum(), 1)
    deviation = least * np.sqrt(2 / tested) if is_numeric else np.sqrt(least * max(1 - least / tested, 0))
    penalty = float(steps[np.flatnonzero(errors <= least + deviation + SLACK * errors[-1])[-1]])
    forest.n_children[own[penalties[own] <= penalty]] = 0
    return forest, penalty


def _collapse_penalties(forest: Forest, is_numeric: bool) -> Floats:
    """For each node, the cost of a leaf, per row of its tree, from which it is a leaf itself or gone."""
    tallies, levels = forest.tallies[: forest.size], forest.levels(forest.roots)
    errors, penalties = loss(tallies, tallies, is_numeric), np.zeros(forest.size)
    # A heap holds the groups of splits below a node that would go together, the most useful on top.
    heaps: dict[int, list[tuple[float, float, int]]] = {}
    for level in reversed(levels):
        inner = level[forest.n_children[level] > 0]
        saving = errors[inner] - forest.sum_over_children(inner, errors)
        saving[saving <= slack_of(tallies[inner], is_numeric)] = 0
        for node, first, saved in zip(
            inner.tolist(), forest.first_child[inner].tolist(), saving.tolist(), strict=True
        ):
            smaller, heap = sorted([heaps.pop(first, []), heaps.pop(first + 1, [])], key=len)
            for group in smaller:
                heapq.heappush(heap, group)
            splits = 1
            while heap and -heap[0][0] >= saved / splits:
                _, more_saved, more_splits = heapq.heappop(heap)
                saved, splits = saved + more_saved, splits + more_splits
            heapq.heappush(heap, (-saved / splits, saved, splits))
            heaps[node], penalties[node] = heap, saved / splits
    sizes = tallies[forest.roots, 0].clip(1)
    penalties[forest.roots] /= sizes
    for level in levels:
        children, parents = forest.children(level)
        sizes = sizes[parents]
        penalties[children] = np.minimum(penalties[children] / sizes, penalties[level[parents]])
    # Equal penalties must stay equal, whatever the order of adding was.
    fractions, exponents = np.frexp(penalties)
    return np.asarray(np.ldexp(fractions.round(8), exponents))


def _choose(regions: Regions, asked: Ints, min_leaf: int) -> tuple[Ints, Tests]:
    is_numeric, variables = regions.index.dataset.has_values, regions.index.variables
    slack, cells = slack_of(regions.tallies[asked], is_numeric), regions.histogram(asked)

    def is_large_enough(left: Floats, right: Floats) -> Flags:
        return np.asarray(np.minimum(left[:, 0], right[:, 0]) * (1 + SLACK) >= min_leaf)

    # One order is exact for two classes or a number. With more, each class in turn gives an order.
    means = cells.tallies[:, 1:].T / cells.tallies[:, 0].clip(1e-300)
    orders = means[:1] if is_numeric or len(means) == 2 or variables.are_items else means
    subsets = best_subsets(cells, list(orders), is_numeric, slack, is_large_enough)
    ask = partial(regions.best_cuts, criterion="squares", sides=SideRule(min_leaf))
    cut_places, cut_variables, cuts = cuts_of_numbers(regions, asked, ask)
    cut_gain = (
        purity(cuts.left, is_numeric)
        + purity(cuts.known - cuts.left, is_numeric)
        - purity(cuts.known, is_numeric)
    )

    places = np.concatenate([cells.asked[subsets.starts], cut_places])
    variable = np.concatenate([cells.variable[subsets.starts], cut_variables])
    gain = np.concatenate([subsets.gain, cut_gain])
    order = np.argsort(places * len(variables) + variable, kind="stable")
    order = order[np.isfinite(gain[order])]
    starts = np.flatnonzero(run_starts(places[order]))
    best = order[first_best(starts, gain[order], slack[places[order[starts]]])]

    rows, is_cut = Tests.on(variable[best]).rows, best >= len(subsets.starts)
    rows["high"][is_cut] = cuts.middle[best[is_cut] - len(subsets.starts)]
    ends, excluded = _lighter_sides(cells, subsets, best[~is_cut])
    rows["first"][~is_cut], rows["stop"][~is_cut] = ends[:-1], ends[1:]
    return places[best], Tests(rows, excluded)


def _lighter_sides(cells: Cells, subsets: Subsets, chosen: Ints) -> tuple[Ints, Ints]:
    """The values on the lighter side of some divisions, and where each one's start. Other values join the heavier."""
    group = np.cumsum(cells.is_first) - 1
    surplus = np.bincount(group, np.where(subsets.is_left, 1, -1) * cells.tallies[:, 0])
    is_listed = np.isin(group, chosen) & (subsets.is_left == (surplus < -1e-8)[group])
    return offsets_of(np.bincount(group[is_listed], minlength=len(surplus))[chosen]), cells.value[is_listed]
