"""PRIM's first phase: take thin slices off some boxes, all in step."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sqlmine.counting.regions import Cuts, Regions
from sqlmine.data.limits import Limit, above
from sqlmine.miners.boxes.aims import BOTTOM, ROWS, Aim
from sqlmine.miners.boxes.box import Box
from sqlmine.support.arrays import Floats, Ints, run_starts

Merit = Callable[[Floats, Floats], Floats]
"""How good a peel is, from the sums that it keeps and those that it removes."""


class Point(NamedTuple):
    """A box on a trajectory."""

    box: Box
    tally: Floats


@dataclass(frozen=True)
class Peeler:
    aim: Aim
    min_count: int
    max_len: int
    share: float = 0.05
    """How much of a box a peel takes from one end of a number."""
    stops_at_chance: bool = False

    def trajectories(self, base: Regions, starts: Sequence[tuple[Box, Merit]]) -> list[list[Point]]:
        """Peel each start, within the one region of `base`, until no slice can go."""
        regions = base.select([0] * len(starts), [box.limits for box, _ in starts])
        paths = [[Point(box, tally)] for (box, _), tally in zip(starts, regions.tallies, strict=True)]
        moving = list(range(len(starts)))
        while moving:
            base.index.engine.progress.show(f"peeling, step {len(paths[moving[0]])}")
            by_slot, tails = self.aim.slots.tallies(regions, np.arange(len(moving))), self._tails(regions)
            peels = {
                place: limit
                for place, number in enumerate(moving)
                if (
                    limit := self._best_peel(
                        paths[number][-1], starts[number][1], by_slot[place], tails[place]
                    )
                )
            }
            if not (moving := [moving[place] for place in peels]):
                break
            regions = regions.select(list(peels), [[limit] for limit in peels.values()])
            for number, limit, tally in zip(moving, peels.values(), regions.tallies, strict=True):
                paths[number].append(Point(paths[number][-1].box.with_limit(limit), tally))
        return paths

    def _tails(self, regions: Regions) -> list[Cuts]:
        """For each region, the cuts that take a slice off the low and then the high end of each number."""
        numbers, rows = self.aim.slots.variables.numbers.repeat(2), regions.tallies[:, 0]
        amounts = np.minimum(self.share * rows, rows - self.min_count).clip(0.5)
        cuts = regions.cuts_near(
            np.arange(len(regions)).repeat(len(numbers)),
            np.tile(numbers, len(regions)),
            np.outer(amounts, np.resize([1, -1], len(numbers))).ravel(),
        )
        return [Cuts(*parts) for parts in zip(*(np.split(each, len(regions)) for each in cuts), strict=True)]

    def _best_peel(self, point: Point, merit: Merit, by_slot: Floats, tails: Cuts) -> Limit | None:
        """The tighter limit that the best peel leaves."""
        aim, slots, box = self.aim, self.aim.slots, point.box
        numbers, known = slots.variables.numbers, tails.known[::2]
        by_slot[slots.missing[numbers]] -= known
        slot_sums = aim.sums(box, by_slot, np.arange(len(slots)))
        loose = self._loose_slots(box, slot_sums)
        # A number can lose its low end, its high end, or all its values.
        ends = np.stack([tails.left[::2], known - tails.left[1::2], known], axis=1)
        ends[tails.tried[::2] == 0, :2] = 0
        variables = np.concatenate([slots.variable[loose], numbers.repeat(3)])
        removed = np.vstack([slot_sums[loose], aim.sums(box, ends.reshape(-1, ends.shape[2]))])
        kept = aim.sums(box, point.tally) - removed

        is_allowed = (removed[:, BOTTOM] > 0) & (kept[:, ROWS] >= self.min_count)
        if len(box) >= self.max_len:
            is_allowed &= np.isin(variables, [limit.variable for limit in box.limits])
        if self.stops_at_chance:
            is_allowed &= aim.contrast(kept, removed) >= aim.chance
        if not len(allowed := np.flatnonzero(is_allowed)):
            return None
        merits = merit(kept[allowed], removed[allowed])
        best = int(allowed[np.argmax(merits >= merits.max() - 1e-9 * np.abs(merits).max())])
        limit = box.on(variable := int(variables[best]))
        if best >= len(loose):
            number, end = divmod(best - len(loose), 3)
            if end == 2:
                return limit._replace(low=math.inf, high=-math.inf)
            cut = float(tails.middle[2 * number + end])
            return limit._replace(high=cut) if end else limit._replace(low=above(cut))
        if not slots.variables.sizes[variable]:
            return limit._replace(takes_missing=False)
        stays = slots.allowed(box) & (np.arange(len(slots)) != loose[best])
        if slots.variables.is_ordered[variable]:
            stays &= (slot_sums[:, BOTTOM] > 0) | ~slots.is_value
        return slots.limit(variable, stays[slots.of(variable)])

    def _loose_slots(self, box: Box, slot_sums: Floats) -> Ints:
        """The slots that a peel may take. An ordered variable gives only the ends of its run."""
        slots = self.aim.slots
        present = np.flatnonzero(slots.allowed(box) & (slot_sums[:, BOTTOM] > 0))
        is_first = run_starts(np.where(slots.is_value[present], slots.variable[present], -1 - present))
        return present[
            is_first | np.roll(is_first, -1) | ~slots.variables.is_ordered[slots.variable[present]]
        ]
