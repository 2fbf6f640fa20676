"""The `class_rules` verb."""

from itertools import chain
from typing import Any, Unpack

import numpy as np

from sqlmine.counting.regions import RowIndex
from sqlmine.data.dataset import Threshold
from sqlmine.jobs import options as o
from sqlmine.jobs.columns import Columns, ColumnType, Schema
from sqlmine.jobs.job import Job
from sqlmine.jobs.spelling import by_group, spelled, without_nan
from sqlmine.jobs.targets import label_for_prediction
from sqlmine.miners.rule_lists.listing import RuleList, rule_list
from sqlmine.miners.trees.c45 import grow_c45
from sqlmine.support.arrays import Floats
from sqlmine.verbs.learning import (
    BINNING,
    USUAL_MAX_DEPTH,
    LimitColumns,
    MaxDepth,
    MinLeaf,
    limit_schema,
    note_depth,
    whole_counts,
)
from sqlmine.verbs.tree import USUAL_MIN_LEAF
from sqlmine.verbs.verb import verb


def _schema(options: dict[str, Any]) -> Schema:
    return limit_schema(
        {
            "prediction": ColumnType.TEXT,
            "count": ColumnType.WHOLE,
            "counts": ColumnType.WHOLE_BY_GROUP,
            **dict.fromkeys(["confidence", "pessimistic_confidence"], ColumnType.REAL),
            **dict.fromkeys(["fired", "errors"], ColumnType.WHOLE),
            "probabilities": ColumnType.REAL_BY_GROUP,
        }
    )


@verb(_schema, without=BINNING)
def class_rules(
    job: Job,
    *,
    target: o.TargetColumn,
    min_leaf: MinLeaf = None,
    max_depth: MaxDepth = USUAL_MAX_DEPTH,
    seed: o.Seed = 0,
    **common: Unpack[o.Common],
) -> Columns:
    """Learn an ordered list of rules that predicts a class. The first rule that matches decides, and the last always does."""
    least = job.options["min_leaf"] = min_leaf or USUAL_MIN_LEAF["c45"]
    names = label_for_prediction(job, allows_numbers=False).names

    def learn(index: RowIndex) -> tuple[RuleList, Floats]:
        everything = index.everything()
        note_depth(job, forest := grow_c45(everything, least, max_depth))
        found = rule_list(forest, everything, seed)
        conjunctions = [*(rule.conditions for rule in found.rules), ()]
        return found, everything.select([0] * len(conjunctions), conjunctions).tallies

    (found, covered), _ = job.learn(Threshold(count=least), learn)
    job.details |= {
        "tree_leaves": found.tree_leaves,
        "bits": dict(zip(names, np.round(found.bits, 6).tolist(), strict=True)),
    }
    if not found.rules:
        job.note("No rule saves more than it costs to state, so only the default class is left.")
    conjunctions = [*(rule.conditions for rule in found.rules), ()]
    labels, rows = np.array([*(rule.label for rule in found.rules), found.default]), np.arange(len(covered))
    # The default class speaks for the rows that reach it.
    evidence = np.vstack([covered[:-1], found.fired[-1] if found.fired[-1, 0] else covered[-1]])
    return LimitColumns(job, [*chain(*conjunctions)], "below").conditions(conjunctions) | {
        "prediction": spelled(labels, names.__getitem__),
        "count": whole_counts(covered[:, 0]),
        "counts": by_group(names, whole_counts(covered[:, 1:].T)),
        "confidence": covered[rows, 1 + labels] / covered[:, 0],
        "pessimistic_confidence": without_nan(
            np.array([*(1 - rule.error_rate for rule in found.rules), np.nan])
        ),
        "fired": whole_counts(found.fired[:, 0]),
        "errors": whole_counts(found.fired[:, 0] - found.fired[rows, 1 + labels]),
        "probabilities": by_group(names, (evidence[:, 1:] / evidence[:, :1]).T),
    }
