"""Grows trees a level at a time."""

from collections.abc import Callable
from itertools import count

import numpy as np

from sqlmine.counting.regions import SLACK, Cuts, Regions, Tests
from sqlmine.measures.impurity import loss
from sqlmine.miners.trees.forest import Forest
from sqlmine.support.arrays import Floats, Ints

Chooser = Callable[[Regions, Ints], tuple[Ints, Tests]]
"""Of some regions that could be split, gives the places of those to split, and their tests."""


def grow(regions: Regions, choose: Chooser, min_leaf: int, max_depth: int | None) -> Forest:
    """A tree for each region."""
    forest, is_numeric = Forest(regions.tallies), regions.index.dataset.has_values
    level = forest.roots
    for depth in count():
        regions.index.engine.progress.show(f"growing level {depth + 1}, from {len(level):,} nodes")
        tallies = regions.tallies
        is_mixed = loss(tallies, tallies, is_numeric) > slack_of(tallies, is_numeric)
        asked = np.flatnonzero(is_mixed & (tallies[:, 0] * (1 + SLACK) >= 2 * min_leaf))
        if not len(asked) or not len(regions.index.variables):
            break
        places, tests = choose(regions, asked)
        if not len(places):
            break
        if depth == max_depth:
            forest.reached_max_depth = True
            break
        branches = regions.split(asked[places], tests)
        level, regions = forest.attach(level[asked[places]], tests, branches), branches.regions
    return forest


def slack_of(tallies: Floats, is_numeric: bool) -> Floats:
    """How far two sums of errors over these rows may differ and still be a tie."""
    return SLACK * tallies[:, 2 if is_numeric else 0]


def cuts_of_numbers(
    regions: Regions, asked: Ints, ask: Callable[[Ints, Ints], Cuts]
) -> tuple[Ints, Ints, Cuts]:
    """Ask about every number in some regions. Returns the place asked, the variable and the cut, where there is one."""
    numbers = regions.index.variables.numbers
    places, variables = np.repeat(np.arange(len(asked)), len(numbers)), np.tile(numbers, len(asked))
    cuts = ask(asked[places], variables)
    found = np.flatnonzero(cuts.tried)
    return places[found], variables[found], Cuts._make(each[found] for each in cuts)
