"""Pairs of conditions to start a search for dense boxes from.

Against the product of the margins, every box with one limit is exactly as dense as the reference. So
the first step has to look two limits ahead.
"""

from typing import NamedTuple

import numpy as np

from sqlmine.counting.regions import Regions
from sqlmine.data.limits import Limit
from sqlmine.miners.boxes.aims import HighDensity
from sqlmine.miners.boxes.box import Box
from sqlmine.support.arrays import Flags, Floats, Ints, slices

# How many rows or slots the first conditions of one question hold.
ROWS_PER_QUESTION, SLOTS_PER_QUESTION = 1 << 23, 1 << 21
_FIRST_CUTS = np.array([0.15, 0.35, 0.5, 0.65, 0.85])


class _Runs(NamedTuple):
    """Conditions that hold for a run of slots, or for a variable's other values."""

    first: Ints
    last: Ints
    is_negated: Flags


def best_pairs(everything: Regions, aim: HighDensity, min_count: int, size: int) -> list[Box]:
    """The boxes of two limits that most exceed the reference, at most one for each two variables."""
    slots, margins = aim.slots, aim.slots.tallies(everything, [0])[0, :, 0]
    runs = _all_runs(aim)
    counts, shares, variable = (
        _sums(aim, runs, margins),
        _sums(aim, runs, aim.shares),
        slots.variable[runs.first],
    )
    firsts = _coarse(aim, runs, counts, margins, min_count)
    found: list[tuple[float, int, int]] = []
    cost = np.maximum(counts[firsts], len(slots) * ROWS_PER_QUESTION // SLOTS_PER_QUESTION).astype(np.int64)
    for part in slices(cost, ROWS_PER_QUESTION):
        everything.index.engine.progress.show("counting pairs of conditions")
        own = firsts[part]
        regions = everything.select([0] * len(own), [[_limit(aim, runs, each)] for each in own])
        both = _sums(aim, runs, slots.tallies(regions, np.arange(len(own)))[..., 0])
        expected = (aim.total * shares[own, None] * shares).clip(1e-300)
        is_fit = (both >= min_count) & (both > expected * (1 + 1e-9)) & (variable[own, None] != variable)
        surprise = np.where(is_fit, both * np.log(both.clip(1) / expected) - both + expected, 0).round(6)
        for first, row in zip(own.tolist(), surprise, strict=True):
            best = np.argsort(-row, kind="stable")[: np.count_nonzero(row)]
            best = best[np.sort(np.unique(variable[best], return_index=True)[1])][:size]
            found += [(-row[second], first, second) for second in best.tolist()]
    by_variables: dict[frozenset[int], tuple[int, int]] = {}
    for _, *pair in sorted(found):
        by_variables.setdefault(frozenset(variable[pair].tolist()), (pair[0], pair[1]))
    return [
        Box(tuple(sorted(_limit(aim, runs, each) for each in pair)))
        for pair in list(by_variables.values())[:size]
    ]


def _all_runs(aim: HighDensity) -> _Runs:
    """Each value of a category and its negation; and the values up to each of an ordered one, and those after."""
    slots = aim.slots
    last = np.flatnonzero(slots.is_value)
    variable = slots.variable[last]
    first = np.where(slots.variables.is_ordered[variable], slots.firsts[variable], last)
    return _Runs(first.repeat(2), last.repeat(2), np.tile([False, True], len(last)))


def _sums(aim: HighDensity, runs: _Runs, by_slot: Floats) -> Floats:
    before, variable = np.cumsum(by_slot, axis=-1) - by_slot, aim.slots.variable[runs.first]
    inside = before[..., runs.last + 1] - before[..., runs.first]
    known = before[..., aim.slots.missing[variable]] - before[..., aim.slots.firsts[variable]]
    return np.where(runs.is_negated, known - inside, inside)


def _coarse(aim: HighDensity, runs: _Runs, counts: Floats, margins: Floats, min_count: int) -> Ints:
    """The conditions that go first. Each costs a pass over its rows, and a later step can refine it."""
    slots, variable = aim.slots, aim.slots.variable[runs.first]
    if slots.variables.are_items:
        is_wanted = ~runs.is_negated & (slots.value[runs.first] == 1)
    else:
        own, up_to = margins[runs.last] / aim.total, counts[::2].repeat(2) / aim.total
        at_cut = ((up_to - own)[:, None] < _FIRST_CUTS) & (up_to[:, None] >= _FIRST_CUTS)
        is_needed = ~runs.is_negated | ((own >= 0.1) & (slots.variables.sizes[variable] > 2))
        is_wanted = np.where(
            slots.variables.is_ordered[variable], at_cut.any(axis=1) | (own >= 0.1), is_needed
        )
    return np.flatnonzero(is_wanted & (counts >= min_count) & (counts < aim.total))


def _limit(aim: HighDensity, runs: _Runs, number: int) -> Limit:
    variable = int(aim.slots.variable[runs.first[number]])
    own = np.arange(len(aim.slots))[aim.slots.of(variable)]
    is_in = ((runs.first[number] <= own) & (own <= runs.last[number])) != runs.is_negated[number]
    is_in[-1] = aim.slots.variables.are_items
    return aim.slots.limit(variable, is_in)
