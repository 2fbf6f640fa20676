"""Finds boxes that hold more rows than a reference would put there, and splits them into rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from sqlmine.counting.regions import SLACK, Cells, Regions
from sqlmine.data.limits import Limit
from sqlmine.miners.boxes.aims import BOTTOM, ROWS, HighDensity, ratio
from sqlmine.miners.boxes.box import Box
from sqlmine.miners.boxes.peeling import Peeler
from sqlmine.miners.boxes.seeds import best_pairs
from sqlmine.miners.boxes.widening import Widener
from sqlmine.miners.trees.subsets import best_subsets
from sqlmine.support.arrays import Flags, Floats

Method = Literal["prim", "cart"]

SEEDS_PER_RULE, FEWEST_SEEDS = 2, 20
STRAY_SHARE = 0.05


class DenseRule(NamedTuple):
    region: int
    antecedent: list[Limit]
    consequent: Limit
    both: int
    antecedent_count: int
    consequent_count: int
    expected: float
    """The rows that the reference puts in the region."""


@dataclass(frozen=True)
class DensitySearch:
    everything: Regions
    aim: HighDensity
    min_count: int
    max_len: int

    def rules(self, method: Method, k: int, min_confidence: Fraction) -> tuple[list[DenseRule], int]:
        """The rules of the densest regions, and how many regions were found.

        A region is passed over if most of its rows are in those before it.
        """
        boxes, rules, region = (
            self._regions(method, max(FEWEST_SEEDS, SEEDS_PER_RULE * k)),
            list[DenseRule](),
            1,
        )
        uncovered = self.everything
        for box, own in zip(boxes, self._splits(boxes), strict=True):
            own = [each for each in own if each.both >= min_confidence * each.antecedent_count]
            if own and len(rules) < k:
                inside = uncovered.select([0], [box.limits])
                if 2 * inside.tallies[0, 0] >= own[0].both:
                    own.sort(key=lambda each: each.antecedent_count)
                    rules += [each._replace(region=region) for each in own]
                    uncovered, region = uncovered.without(inside), region + 1
        return rules[:k], len(boxes)

    def _regions(self, method: Method, n_seeds: int) -> list[Box]:
        """The boxes that are denser than chance would make them, the densest first."""
        aim = self.aim
        if not (seeds := best_pairs(self.everything, aim, self.min_count, n_seeds)):
            return []
        if method == "prim":
            peeler = Peeler(aim, self.min_count, self.max_len, stops_at_chance=True)
            paths = peeler.trajectories(self.everything, [(seed, aim.contrast) for seed in seeds])
            found = [path[-1].box for path in paths]
        else:
            found = self._densest_nodes(seeds)
        found = list(
            dict.fromkeys(Widener(aim, 2, self.max_len).settled(self.everything, list(dict.fromkeys(found))))
        )
        found = list(dict.fromkeys(self._without_stray_missing(found)))
        tallies = self._tallies([box.limits for box in found])
        sums = np.array([aim.sums(box, tally) for box, tally in zip(found, tallies, strict=True)])
        is_dense = aim.contrast(sums, aim.total - sums) >= aim.chance
        return [
            found[each]
            for each in np.argsort(-ratio(sums).astype(np.float32), kind="stable")
            if is_dense[each]
        ]

    def _without_stray_missing(self, boxes: list[Box]) -> Iterator[Box]:
        """A limit reads better without the few rows that lack its variable, if the box can spare them."""
        stricter = [[limit._replace(takes_missing=False) for limit in box.limits] for box in boxes]
        asked = [
            box.with_limit(limit).limits for box, own in zip(boxes, stricter, strict=True) for limit in own
        ]
        rows = self._tallies([*(box.limits for box in boxes), *asked])[:, 0].tolist()
        remaining = iter(rows[len(boxes) :])
        for box, own, size in zip(boxes, stricter, rows, strict=False):
            spare = size - self.min_count
            for limit in own:
                if (lost := size - next(remaining)) <= min(spare, STRAY_SHARE * size):
                    box, spare = box.with_limit(limit), spare - lost
            yield box

    def _tallies(self, conjunctions: Sequence[Sequence[Limit]]) -> Floats:
        return self.everything.select([0] * len(conjunctions), conjunctions).tallies

    def _densest_nodes(self, seeds: list[Box]) -> list[Box]:
        """Grow a tree from each seed that tells the rows from the reference, and take its densest node."""
        aim, slots = self.aim, self.aim.slots
        regions = self.everything.select([0] * len(seeds), [box.limits for box in seeds])
        level, best = list(enumerate(seeds)), dict[int, tuple[np.float32, Box]]()
        while level:
            self.everything.index.engine.progress.show(f"splitting {len(level)} regions")
            children = []
            for place, ((tree, box), by_slot) in enumerate(
                zip(level, slots.tallies(regions, np.arange(len(level))), strict=True)
            ):
                density = np.float32(ratio(aim.sums(box, regions.tallies[place])))
                if tree not in best or density > best[tree][0]:
                    best[tree] = density, box
                children += [(place, tree, box, limit) for limit in self._best_split(box, by_slot)]
            level = [(tree, box.with_limit(limit)) for _, tree, box, limit in children]
            if level:
                regions = regions.select([each[0] for each in children], [[each[3]] for each in children])
        return [box for _, box in best.values()]

    def _best_split(self, box: Box, by_slot: Floats) -> Iterator[Limit]:
        """The sides, if they are large enough, of the split that lowers the Gini impurity most."""
        aim, slots = self.aim, self.aim.slots
        sums = aim.sums(box, by_slot, np.arange(len(slots)))
        is_open = slots.allowed(box) & (sums[:, BOTTOM] > 0)
        if len(box) >= self.max_len:
            is_open &= np.isin(slots.variable, [limit.variable for limit in box.limits])
        own = np.flatnonzero(is_open)
        rows, expected = sums[own, ROWS], sums[own, BOTTOM]
        cells = Cells(
            0 * own, slots.variable[own], slots.value[own], np.column_stack([rows + expected, rows, expected])
        )

        def is_useful(*sides: Floats) -> Flags:
            left, right = (aim.of_counts(side[:, 1], side[:, 2]) for side in sides)
            contrast = aim.contrast(left, right)
            denser = np.where(contrast > 0, left[:, ROWS], right[:, ROWS])
            return np.asarray((np.abs(contrast) >= aim.chance) & (denser >= self.min_count))

        order = np.where(slots.variables.is_ordered[cells.variable], cells.value, rows / expected)
        subsets = best_subsets(cells, [order], False, np.array([SLACK * aim.total]), is_useful)
        if np.isfinite(gain := subsets.gain.max()):
            variable = int(
                cells.variable[subsets.starts[np.argmax(subsets.gain >= gain - SLACK * aim.total)]]
            )
            for side in (subsets.is_left, ~subsets.is_left):
                is_in = np.isin(np.arange(len(slots)), own[side & (cells.variable == variable)])
                if sums[is_in, ROWS].sum() >= self.min_count:
                    is_in[slots.missing[variable]] |= slots.variables.are_items
                    yield slots.limit(variable, is_in[slots.of(variable)])

    def _splits(self, boxes: list[Box]) -> list[list[DenseRule]]:
        """For each box, the rule that has each of its limits as the consequent."""
        sides = [(box.limits, box.others(limit.variable), [limit]) for box in boxes for limit in box.limits]
        counts = iter(self._tallies([*chain(*sides)])[:, 0].astype(np.int64).reshape(-1, 3).tolist())
        rules: list[list[DenseRule]] = [[] for _ in boxes]
        for box, own in zip(boxes, rules, strict=True):
            expected = float(self.aim.sums(box, np.zeros(1))[BOTTOM])
            for limit, (both, left, right) in zip(box.limits, counts, strict=False):
                own.append(DenseRule(0, box.others(limit.variable), limit, both, left, right, expected))
        return rules
