"""The `contrasts` verb."""

from typing import Annotated, Any, Unpack

import numpy as np

from sqlmine.counting.counter import Counter
from sqlmine.counting.itemset_query import TooMany
from sqlmine.data.outcomes import MAX_CLASSES, Outcome, named_values, place_among
from sqlmine.jobs import checks
from sqlmine.jobs import options as o
from sqlmine.jobs.columns import Columns, ColumnType, Schema
from sqlmine.jobs.job import Job
from sqlmine.jobs.spelling import by_group, spelled
from sqlmine.measures.qualities import class_chi2
from sqlmine.miners.space import Space
from sqlmine.miners.stucco import MIN_EXPECTED, Contrasts, Stucco, extremes
from sqlmine.support.errors import Error, counted
from sqlmine.verbs.conjunctions import condition_columns, condition_schema, search_all_items
from sqlmine.verbs.verb import verb

_SMALL_GROUP = 60


def _schema(options: dict[str, Any]) -> Schema:
    own = {
        "count": ColumnType.WHOLE,
        "counts": ColumnType.WHOLE_BY_GROUP,
        "supports": ColumnType.REAL_BY_GROUP,
        "difference": ColumnType.REAL,
        "highest_group": ColumnType.TEXT,
    }
    return condition_schema(options, own | dict.fromkeys(["chi2", "p_value", "alpha"], ColumnType.REAL))


@verb(_schema)
def contrasts(
    job: Job,
    *,
    group_by: o.GroupBy,
    groups: Annotated[o.Items, checks.names("The values to compare. By default, all.", "VALUE")] = None,
    min_difference: Annotated[float, checks.share("The least gap between two groups' supports.")] = 0.01,
    alpha: o.Alpha = 0.05,
    max_len: o.MaxLen = None,
    surprising: Annotated[bool, checks.flag("Show a longer set only if its parts do not predict it.")] = True,
    **common: Unpack[o.Common],
) -> Columns:
    """Find how groups differ: the conditions whose support is not the same in all, largest gap first."""
    from scipy.special import chdtrc

    outcome = job.outcome("group_by")
    names = _group_names(job, outcome, groups)
    job.label([outcome], place_among(outcome, names), len(names))

    def search(counter: Counter) -> tuple[Space, list[Contrasts]]:
        if not counter.totals.all():
            raise Error(
                f"group_by: group {names[int(counter.totals.argmin())]!r} has no transaction to count."
            )
        space = Space(counter, runs=False)
        stucco = Stucco(space, checks.exact(min_difference), float(alpha), surprising)
        job.details["levels"] = stucco.levels
        try:
            return space, stucco.search(max_len or o.UNLIMITED)
        except TooMany:
            raise _too_many("candidates to hold in memory", len(stucco.levels)) from None

    space, levels = search_all_items(job, search)
    sizes = np.cumsum([len(level.sets) for level in levels])
    if len(levels) and sizes[-1] > job.max_results:
        raise _too_many(
            f"contrasts for max_results={job.max_results:,}", int(np.argmax(sizes > job.max_results))
        )
    job.details["group_sizes"] = dict(zip(names, job.index.totals.tolist(), strict=True))
    padded = [
        np.pad(each.sets, [(0, 0), (0, len(levels) - each.sets.shape[1])], constant_values=-1)
        for each in levels
    ]
    sets = np.concatenate([np.empty((0, len(levels)), np.int32), *padded])
    counts = np.hstack([np.empty((len(names), 0), np.int64), *(level.counts for level in levels)])
    alphas = np.repeat([level.alpha for level in levels], [len(level.sets) for level in levels])
    smallest = int(job.index.totals.argmin())
    if (size := int(job.index.totals[smallest])) < _SMALL_GROUP:
        job.note(
            f"Group {names[smallest]!r} has only {counted(size, 'transaction')}, so only sets in "
            f"{min(MIN_EXPECTED / size, 1):.0%} of all or more can be tested. `groups` can leave it out."
        )
    if not len(sets):
        job.note_nothing(
            "no set that can be tested differs between the groups by min_difference, and significantly."
        )

    totals = job.index.totals[:, None]
    (high, high_total), (low, low_total) = extremes(counts, totals)
    difference = (high * (1.0 * low_total) - low * (1.0 * high_total)) / (high_total * (1.0 * low_total))
    # The sets come by length and then in order, which is how ties are to fall.
    order = np.argsort(-difference, kind="stable")
    counts = counts[:, order]
    chi2 = class_chi2(counts, totals)
    return condition_columns(job, space, sets[order]) | {
        "count": counts.sum(axis=0),
        "counts": by_group(names, counts),
        "supports": by_group(names, counts / totals),
        "difference": difference[order],
        "highest_group": spelled((counts / totals).argmax(axis=0), names.__getitem__),
        "chi2": chi2,
        "p_value": chdtrc(len(names) - 1, chi2),
        "alpha": alphas[order],
    }


def _group_names(job: Job, outcome: Outcome, groups: Any) -> list[str]:
    if groups is None:
        names = list(outcome.rows_of)
    else:
        names = named_values(job.engine, job.source, outcome, groups, "groups")
        job.keep_only(outcome, names)
    if len(names) < 2:
        which = f"only {names[0]!r}" if names else "none"
        raise Error(f"group_by: a contrast needs two groups or more, but {outcome.text!r} gives {which}.")
    if len(names) > MAX_CLASSES:
        raise Error(
            f"group_by: {outcome.text!r} has more than {MAX_CLASSES} values. Name those to compare in `groups`, "
            "or group by an expression such as age >= 50."
        )
    return names


def _too_many(what: str, fitting_length: int) -> Error:
    advice = f"max_len={fitting_length} fits; a" if fitting_length else "A"
    return Error(f"There are too many {what}. {advice} higher min_difference gives fewer.")
