"""PRIM's second phase: drop the limits that chance could explain, and paste back what raises the ratio."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sqlmine.counting.regions import Regions, SideRule
from sqlmine.data.limits import Limit, above, below
from sqlmine.miners.boxes.aims import BOTTOM, Aim, ratio
from sqlmine.miners.boxes.box import Box, no_limit
from sqlmine.support.arrays import Floats


class _Wider(NamedTuple):
    """A looser limit, and the sums of the rows that it lets in."""

    limit: Limit
    added: Floats
    is_drop: bool
    """Whether it is taken unless those rows are clearly worse. Otherwise they must raise the ratio."""


@dataclass(frozen=True)
class Widener:
    aim: Aim
    min_len: int
    max_len: int
    share: float = 0.05
    """How much of a box a paste adds to one end of a number."""

    def settled(self, base: Regions, boxes: Sequence[Box]) -> list[Box]:
        """Widen each box, within the one region of `base`, a change at a time."""
        done, moving = list(boxes), list(range(len(boxes)))
        while moving:
            base.index.engine.progress.show("pasting, and dropping conditions")
            changed = self._step(base, [done[number] for number in moving])
            for number, box in zip(moving, changed, strict=True):
                done[number] = done[number] if box is None else box
            moving = [number for number, box in zip(moving, changed, strict=True) if box is not None]
        return done

    def _step(self, base: Regions, boxes: list[Box]) -> list[Box | None]:
        """Look at the rows that miss a box by one limit only. The first regions are the boxes themselves."""
        sizes = self.aim.slots.variables.sizes
        misses = [
            (place, miss)
            for place, box in enumerate(boxes)
            for limit in box.limits
            for miss in self._misses(limit)
        ]
        near = [[miss, *boxes[place].others(miss.variable)] for place, miss in misses]
        regions = base.select([0] * (len(boxes) + len(near)), [*(box.limits for box in boxes), *near])
        numbered = [(region, place, miss) for region, (place, miss) in enumerate(misses, len(boxes))]
        options: list[list[_Wider]] = [[] for _ in boxes]

        categories = [each for each in numbered if sizes[each[2].variable]]
        by_slot = self.aim.slots.tallies(regions, [region for region, _, _ in categories])
        for (_, place, miss), tallies in zip(categories, by_slot, strict=True):
            options[place] += self._wider_categories(boxes[place], miss.variable, tallies)
        for place, wider in self._wider_numbers(
            regions, boxes, [each for each in numbered if not sizes[each[2].variable]]
        ):
            options[place].append(wider)
        return [self._change(*each) for each in zip(boxes, regions.tallies, options, strict=False)]

    def _misses(self, limit: Limit) -> list[Limit]:
        """Limits that together hold what this one does not."""
        variable, size = limit.variable, int(self.aim.slots.variables.sizes[limit.variable])
        if size:
            return [
                Limit(variable, excluded=tuple(limit.allowed(size)), takes_missing=not limit.takes_missing)
            ]
        if limit.low > limit.high:
            return [Limit(variable)]
        return [
            *[Limit(variable, high=below(limit.low))] * (limit.low > -math.inf),
            *[Limit(variable, low=above(limit.high))] * (limit.high < math.inf),
            *[Limit(variable, math.inf, -math.inf, takes_missing=True)] * (not limit.takes_missing),
        ]

    def _wider_categories(self, box: Box, variable: int, by_slot: Floats) -> Iterator[_Wider]:
        slots, own = self.aim.slots, self.aim.slots.of(variable)
        is_in, sums = slots.allowed(box)[own], self.aim.sums(box, by_slot[own], np.arange(len(slots))[own])
        outside, missing = np.flatnonzero(~is_in), len(is_in) - 1
        drops = [outside, outside[outside == missing]]
        pastes = [outside[place : place + 1] for place in np.flatnonzero(sums[outside, BOTTOM] > 0)]
        if slots.variables.is_ordered[variable] and len(run := np.flatnonzero(is_in[:-1])):
            sides = [np.arange(run[0])[::-1], np.arange(run[-1] + 1, missing)]
            drops += sides
            pastes = [
                *(side[: 1 + np.argmax(sums[side, BOTTOM] > 0)] for side in sides if len(side)),
                drops[1],
            ]
        for is_drop, choices in ((True, drops), (False, pastes)):
            for added in filter(len, choices):
                is_wider = is_in.copy()
                is_wider[added] = True
                near = sums[added].sum(axis=0)
                yield _Wider(
                    slots.limit(variable, is_wider),
                    near,
                    is_drop or self._is_edge(near, sums[outside].sum(axis=0)),
                )

    def _is_edge(self, near: Floats, outside: Floats) -> bool:
        """Whether some of the rows outside are clearly better than the rest. Peeling goes on past such an edge."""
        return bool(self.aim.contrast(near, outside - near) >= self.aim.chance)

    def _wider_numbers(
        self, regions: Regions, boxes: list[Box], misses: list[tuple[int, int, Limit]]
    ) -> Iterator[tuple[int, _Wider]]:
        asked = np.array([region for region, _, _ in misses], np.int64)
        variables = np.array([miss.variable for _, _, miss in misses], np.int64)
        amounts = [
            regions.tallies[place, 0] * (-1 if miss.high < math.inf else 1) for _, place, miss in misses
        ]
        slices = regions.cuts_near(asked, variables, self.share * np.array(amounts))
        edges = regions.best_cuts(asked, variables, "squares", SideRule())
        whole: dict[tuple[int, int], Floats] = {}
        for at, (region, place, miss) in enumerate(misses):
            box = boxes[place]
            limit, sums = box.on(miss.variable), self.aim.sums(box, regions.tallies[region])
            whole[place, miss.variable] = whole.get((place, miss.variable), 0 * sums) + sums
            if limit.low > limit.high:
                continue
            if miss.takes_missing:
                yield place, _Wider(limit._replace(takes_missing=True), sums, True)
                continue
            is_low = miss.high < math.inf
            yield (
                place,
                _Wider(
                    limit._replace(low=-math.inf) if is_low else limit._replace(high=math.inf), sums, True
                ),
            )
            for cuts in (slices, edges) if slices.tried[at] else ():
                cut, near = (
                    float(cuts.middle[at]),
                    self.aim.sums(box, cuts.known[at] - cuts.left[at] if is_low else cuts.left[at]),
                )
                wider = limit._replace(low=above(cut)) if is_low else limit._replace(high=cut)
                yield place, _Wider(wider, near, cuts is edges and self._is_edge(near, sums))
        for (place, variable), sums in whole.items():
            yield place, _Wider(no_limit(variable), sums, True)

    def _change(self, box: Box, tally: Floats, options: list[_Wider]) -> Box | None:
        options = [
            each for each in options if len(box) > self.min_len or each.limit != no_limit(each.limit.variable)
        ]
        if not options:
            return None
        own, added = self.aim.sums(box, tally), np.array([each.added for each in options])
        contrasts = self.aim.contrast(own, added).round(8)
        is_drop = np.array([each.is_drop for each in options])
        is_whole = np.array([each.limit == no_limit(each.limit.variable) for each in options])
        for is_open, costs in (
            (is_drop & (contrasts < self.aim.chance), contrasts),
            (is_whole & (len(box) > self.max_len), contrasts),
            (contrasts < 0, -ratio(own + added).astype(np.float32)),
        ):
            if is_open.any():
                return box.with_limit(options[np.flatnonzero(is_open)[costs[is_open].argmin()]].limit)
        return None
