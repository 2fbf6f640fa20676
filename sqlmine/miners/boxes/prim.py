"""PRIM: peel, choose a point on the way, widen it, and go on with the rows that are left."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sqlmine.counting.regions import Regions
from sqlmine.miners.boxes.aims import BOTTOM, ratio
from sqlmine.miners.boxes.box import Box
from sqlmine.miners.boxes.peeling import Merit, Peeler, Point
from sqlmine.miners.boxes.widening import Widener
from sqlmine.support.arrays import Floats
from sqlmine.support.errors import Error


class Trajectory(NamedTuple):
    points: list[Point]
    held: Floats | None
    """The tally of the held-out rows at each point."""
    chosen: int


class Found(NamedTuple):
    box: Box
    trajectory: Trajectory
    stands_out: bool
    """Whether it differs from the other rows by more than chance would give."""


def _gain_per_row(kept: Floats, removed: Floats) -> Floats:
    return np.asarray((ratio(kept) - ratio(kept + removed)) / removed[:, BOTTOM])


def _gap(kept: Floats, removed: Floats) -> Floats:
    return ratio(kept) - ratio(removed)


def _gain(kept: Floats, removed: Floats) -> Floats:
    return ratio(kept)


@dataclass(frozen=True)
class Prim:
    peeler: Peeler
    widener: Widener

    def cover(self, mined: Regions, held: Regions | None, k: int, steps: Sequence[int]) -> list[Found]:
        """Up to k boxes, each found among the rows that are in no earlier one. `steps` picks the first ones' points."""
        aim, found = self.peeler.aim, list[Found]()
        overall = ratio(aim.sums(Box(), mined.tallies[0]))
        while len(found) < k and mined.tallies[0, 0] > self.peeler.min_count:
            trajectory, is_picked = self._trajectory(mined, held), len(found) < len(steps)
            if is_picked:
                trajectory = _picked(trajectory, steps[len(found)], len(found) + 1)
            box = trajectory.points[trajectory.chosen].box
            if not len(box):
                break
            box = box if is_picked else self.widener.settled(mined, [box])[0]
            inside = mined.select([0], [box.limits])
            own, rest = (aim.sums(box, each[0]) for each in (inside.tallies, mined.tallies - inside.tallies))
            stands_out = bool(aim.contrast(own, rest) >= aim.chance)
            if not is_picked and (ratio(own) <= overall or (found and not stands_out)):
                break
            found.append(Found(box, trajectory, stands_out))
            mined, held = mined.without(inside), held and held.without(held.select([0], [box.limits]))
        return found

    def _trajectory(self, mined: Regions, held: Regions | None) -> Trajectory:
        """The best of the peeling orders. Its point has the highest mean, on the held-out rows if there are any."""
        aim = self.peeler.aim
        merits: list[Merit] = [aim.contrast, _gain_per_row, _gap, _gain]
        paths = self.peeler.trajectories(mined, [(Box(), merit) for merit in merits])
        means = [ratio(aim.sums(Box(), np.array([point.tally for point in path]))) for path in paths]
        best = _first_highest(np.array([each.max() for each in means]))
        if held is None:
            return Trajectory(paths[best], None, _first_highest(means[best]))
        tallies = held.select([0] * len(paths[best]), [point.box.limits for point in paths[best]]).tallies
        held_means = np.where(tallies[:, 0] > 0, ratio(aim.sums(Box(), tallies)), -np.inf)
        return Trajectory(paths[best], tallies, _first_highest(held_means))


def _first_highest(means: Floats) -> int:
    return int(np.argmax(means >= means.max() - 1e-9 * np.abs(means[np.isfinite(means)]).max(initial=0)))


def _picked(trajectory: Trajectory, step: int, rank: int) -> Trajectory:
    if step >= len(trajectory.points):
        raise Error(
            f"step: the trajectory of box {rank} ends at step {len(trajectory.points) - 1}, before {step}."
        )
    return trajectory._replace(chosen=step)
