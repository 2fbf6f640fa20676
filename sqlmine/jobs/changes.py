"""A metric in two groups: how rows are labelled for it, and the figures of a segment's change."""

import numpy as np

from sqlmine.data.amounts import check_finite, summed_per_basket
from sqlmine.data.outcomes import Outcome, find_outcome, is_among, named_values
from sqlmine.engines.trees import Tree, sql
from sqlmine.jobs.columns import Columns
from sqlmine.jobs.job import Job
from sqlmine.jobs.spelling import without_nan
from sqlmine.support.arrays import Floats
from sqlmine.support.errors import Error, listing

# The classes are the control group's negative and other values, and then the test group's.
CONTROL, TEST = np.array([-1.0, 1, 0, 0]), np.array([0.0, 0, -1, 1])


def change_columns(own: Floats, whole: Floats) -> Columns:
    """From the totals in the control and the test group: a row for each segment, and one for all the rows."""
    (own_before, own_after), (before, after) = own.T, whole[0]
    return {
        "control": own_before,
        "test": own_after,
        "change": own_after - own_before,
        "share_of_change": without_nan((own_after - own_before) / (after - before or np.nan)),
        "unexpected_change": without_nan(own_after - own_before * after / (before or np.nan)),
    }


def label_for_change(job: Job, control: str | None, test: str | None) -> Tree:
    """Put each row in a class by its group and its sign. Returns a test for being in the test group."""
    groups = job.outcome("group_by")
    job.options["control"], job.options["test"] = control, test = _two_groups(job, groups, control, test)
    job.keep_only(groups, [control, test])
    metric = find_outcome(job.engine, job.source, job.options["metric"], "metric", as_number=True)
    if not metric.is_numeric and metric.type != "BOOLEAN":
        raise Error(f"metric: {metric.text!r} must be a number, but its type is {metric.type}.")
    amount = sql("coalesce($amount, 0)", amount=check_finite(job.engine, job.source, metric))
    if job.keys:
        job.source, amount = summed_per_basket(job.engine, job.source, job.keys, amount)
    is_test = is_among(groups, [test])
    label = sql(
        "2 * CAST($is_test AS INTEGER) + CAST($amount >= 0 AS INTEGER)", is_test=is_test, amount=amount
    )
    job.label([groups, metric], label, len(TEST), sql("abs($amount)", amount=amount))
    return is_test


def _two_groups(job: Job, groups: Outcome, control: str | None, test: str | None) -> tuple[str, str]:
    given = {"control": control, "test": test}
    found = {
        option: named_values(job.engine, job.source, groups, [name], option)[0]
        for option, name in given.items()
        if name is not None
    }
    if len(found) < 2:
        values = list(groups.rows_of)
        if len(values) != 2:
            has = f"the values {listing(values)}" if values else "no values"
            raise Error(
                f"group_by: {groups.text!r} has {has}. Name two different ones in `control` and `test`."
            )
        others = (each for each in values if each not in found.values())
        found = {option: found[option] if option in found else next(others) for option in given}
    if found["control"] == found["test"]:
        raise Error(f"control and test are both {found['test']!r}. They must be different groups.")
    return found["control"], found["test"]
