"""The `boxes` verb."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Annotated, Any, Literal, Unpack

import numpy as np

from sqlmine.counting.regions import Regions, RowIndex
from sqlmine.data.dataset import Threshold
from sqlmine.jobs import checks
from sqlmine.jobs import options as o
from sqlmine.jobs.columns import Columns, ColumnType, Schema
from sqlmine.jobs.job import Job
from sqlmine.jobs.spelling import without_nan
from sqlmine.jobs.targets import label_for_mean
from sqlmine.miners.boxes.aims import HighMean
from sqlmine.miners.boxes.box import Slots
from sqlmine.miners.boxes.peeling import Peeler
from sqlmine.miners.boxes.prim import Found, Prim
from sqlmine.miners.boxes.widening import Widener
from sqlmine.support.arrays import Floats
from sqlmine.verbs.learning import BINNING, LimitColumns, limit_schema, whole_counts
from sqlmine.verbs.verb import verb

# On baskets, peeling can go on taking off one rare item after another.
USUAL_MAX_ITEMS = 20


def _schema(options: dict[str, Any]) -> Schema:
    own = {"count": ColumnType.WHOLE} | dict.fromkeys(
        ["support", "mean", "lift", "overall_mean"], ColumnType.REAL
    )
    own |= {"positives": ColumnType.WHOLE, "new_count": ColumnType.WHOLE, "new_mean": ColumnType.REAL}
    return limit_schema(own | ({} if options["holdout"] is None else {"holdout_mean": ColumnType.REAL}))


@verb(_schema, without=BINNING)
def boxes(
    job: Job,
    *,
    target: o.TargetColumn,
    value: o.Value = None,
    k: o.K = 3,
    peel: Annotated[
        float,
        checks.number(
            "The share of a box that one peel takes.",
            "from 0.001 to 0.5",
            lambda share: 0.001 <= share <= 0.5,
        ),
    ] = 0.05,
    paste: Annotated[
        float,
        checks.number(
            "The share of a box that one paste adds.", "from 0.001 to 1", lambda share: 0.001 <= share <= 1
        ),
    ] = 0.05,
    min_support: o.MinSupport = None,
    min_count: o.MinCount = None,
    max_len: o.MaxLen = None,
    direction: Annotated[
        Literal["high", "low"],
        checks.choice("Whether to look for a high mean or a low one.", ["high", "low"]),
    ] = "high",
    step: Annotated[
        int | Sequence[int] | None,
        checks.wholes("For each of the first boxes, the step of its trajectory to take as it is."),
    ] = None,
    holdout: o.Holdout = None,
    seed: o.Seed = 0,
    **common: Unpack[o.Common],
) -> Columns:
    """Find boxes, of at least 5% of the transactions or as set, in which the mean of a target is high (PRIM)."""
    threshold, sign = o.threshold(min_support, min_count, 0.05), 1 if direction == "high" else -1
    labels = label_for_mean(job, value, sign)

    def learn(index: RowIndex) -> tuple[list[Found], Floats, Floats, Floats, Floats]:
        parts = [index.start(part[None]) for part in np.eye(index.dataset.parts, dtype=bool)]
        mined, held = parts[0], parts[1] if holdout else None
        aim, longest = (
            HighMean(Slots(index.variables)),
            max_len or (USUAL_MAX_ITEMS if index.variables.are_items else o.UNLIMITED),
        )
        # An item goes whole, so peeling those down to the last row would only fit the noise.
        peeler = Peeler(
            aim,
            threshold.for_total(int(mined.tallies[0, 0])),
            longest,
            float(peel),
            index.variables.are_items,
        )
        prim = Prim(peeler, Widener(aim, 1, longest, float(paste)))
        found = prim.cover(mined, held, k if len(index.variables) else 0, job.options["step"] or [])
        everything, limits = index.everything(), [each.box.limits for each in found]
        own, tested = (
            regions.select([0] * len(found), limits).tallies for regions in (everything, parts[-1])
        )
        return found, everything.tallies, own, _new_rows(everything, found), tested

    (found, total, own, new, tested), _ = job.learn(Threshold(), learn)

    def mean(tallies: Floats) -> Floats:
        return np.asarray(
            labels.centre + sign * tallies[..., 1] / np.where(tallies[..., 0] > 0, tallies[..., 0], np.nan)
        )

    job.dataset.notes.insert(0, labels.note)
    if threshold.share is not None:
        job.options["min_support"] = float(threshold.share)
    if not found:
        job.note_nothing(f"no box that is large enough has a {direction}er mean than the whole.")
    elif not found[0].stands_out:
        job.note("Chance alone could give a box like the first.")
    points = [point.box.limits for each in found for point in each.trajectory.points]
    if max_len is None and job.dataset.shape != "table" and USUAL_MAX_ITEMS in map(len, points):
        job.note(f"Peeling stopped at {USUAL_MAX_ITEMS} items. A higher max_len lets it go on.")
    final = [each.box.limits for each in found]
    wording, overall = LimitColumns(job, [*chain(*final, *points)], "start"), float(mean(total)[0])
    job.details["trajectory"] = _trajectory(found, wording.texts(points).to_pylist(), mean)
    job.details["overall_mean"] = overall
    return {
        **wording.conditions(final),
        **({"positives": whole_counts(sign * own[:, 1])} if labels.kind == "binary" else {}),
        "count": whole_counts(own[:, 0]),
        "support": own[:, 0] / total[0, 0],
        "mean": mean(own),
        "lift": without_nan(mean(own) / (overall or np.nan)),
        "overall_mean": np.full(len(found), overall),
        "new_count": whole_counts(new[:, 0]),
        "new_mean": without_nan(mean(new)),
        "holdout_mean": without_nan(mean(tested)),
    }


def _new_rows(rest: Regions, found: list[Found]) -> Floats:
    """For each box, the tally of its rows that are in no earlier one."""
    tallies = [rest.tallies[:0]]
    for each in found:
        inside = rest.select([0], [each.box.limits])
        tallies.append(inside.tallies)
        rest = rest.without(inside)
    return np.vstack(tallies)


def _trajectory(
    found: list[Found], conditions: list[list[str]], mean: Callable[[Floats], Floats]
) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for rank, (points, held, chosen) in enumerate((each.trajectory for each in found), 1):
        for step, point in enumerate(points):
            row = {
                "box": rank,
                "step": step,
                "count": round(point.tally[0]),
                "mean": float(mean(point.tally)),
            }
            row["support"] = float(point.tally[0] / found[0].trajectory.points[0].tally[0])
            if held is not None:
                row["holdout_mean"] = float(mean(held[step])) if held[step, 0] else None
            rows.append(row | {"chosen": step == chosen, "conditions": conditions[len(rows)]})
    return rows
