"""The `tree` verb."""

from itertools import chain
from typing import Annotated, Any, Literal, Unpack

import numpy as np

from sqlmine.counting.regions import RowIndex
from sqlmine.data.dataset import Threshold
from sqlmine.jobs import checks
from sqlmine.jobs import options as o
from sqlmine.jobs.columns import Columns, ColumnType, Schema
from sqlmine.jobs.job import Job
from sqlmine.jobs.spelling import by_group, spelled, without_nan
from sqlmine.jobs.targets import label_for_prediction
from sqlmine.measures.impurity import loss, majority
from sqlmine.miners.trees.c45 import grow_c45, prune_c45
from sqlmine.miners.trees.cart import FOLDS, grow_and_prune_cart, grow_cart
from sqlmine.miners.trees.forest import Forest
from sqlmine.support.arrays import Floats, texts_to_arrow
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
from sqlmine.verbs.verb import verb

USUAL_MIN_LEAF = {"c45": 2, "cart": 5}


def _schema(options: dict[str, Any]) -> Schema:
    return limit_schema(
        {
            "prediction": ColumnType.TEXT,
            "count": ColumnType.WHOLE,
            "counts": ColumnType.WHOLE_BY_GROUP,
            "errors": ColumnType.WHOLE,
            "probabilities": ColumnType.REAL_BY_GROUP,
            **dict.fromkeys(["mean", "std", "weight", "weight_share"], ColumnType.REAL),
        }
    )


@verb(_schema, without=BINNING)
def tree(
    job: Job,
    *,
    target: o.TargetColumn,
    method: Annotated[
        Literal["c45", "cart"],
        checks.choice("C4.5 for classes, or CART for classes and numbers.", list(USUAL_MIN_LEAF)),
    ] = "c45",
    min_leaf: MinLeaf = None,
    max_depth: MaxDepth = USUAL_MAX_DEPTH,
    prune: Annotated[bool, checks.flag("Cut back the branches that would not hold on new rows.")] = True,
    seed: o.Seed = 0,
    **common: Unpack[o.Common],
) -> Columns:
    """Learn a decision tree that predicts a target. Each row of the result is a leaf."""
    least = job.options["min_leaf"] = min_leaf or USUAL_MIN_LEAF[method]
    labels = label_for_prediction(
        job, allows_numbers=method == "cart", folds=FOLDS if method == "cart" and prune else 1
    )

    def learn(index: RowIndex) -> tuple[Forest, Floats]:
        everything = index.everything()
        if method == "c45":
            forest = grow_c45(everything, least, max_depth)
            if prune:
                prune_c45(forest, everything)
        elif prune:
            forest, job.details["penalty"] = grow_and_prune_cart(index, least, max_depth)
        else:
            forest = grow_cart(everything, least, max_depth)
        return forest, forest.whole_rows(forest.roots[:1], everything)

    (forest, whole), variables = job.learn(Threshold(count=least), learn)
    note_depth(job, forest)
    leaves, paths = zip(*forest.paths(0, variables), strict=True)
    levels = forest.levels(forest.roots[:1])
    job.details |= {"nodes": sum(map(len, levels)), "depth": len(levels) - 1}
    fitted, whole = forest.tallies[list(leaves)], whole[list(leaves)]
    if len(leaves) == 1:
        job.note(
            "The tree is a single leaf: no split helps"
            + (" enough to outlast the pruning." if prune else ".")
        )
    if (split := job.index.total - int(whole_counts(whole[:, 0]).sum())) > 0:
        job.note(
            f"{split:,} rows lack a value that is tested. They are in the leaves' `weight`, and in no `count`."
        )
    columns = LimitColumns(job, [*chain(*paths)], "below" if method == "c45" else "midpoint").conditions(
        paths
    )
    columns |= {"count": whole_counts(whole[:, 0]), "weight": fitted[:, 0].round(8)}
    columns["weight_share"] = fitted[:, 0] / fitted[:, 0].sum()
    if labels.kind == "numeric":
        means = labels.centre + fitted[:, 1] / fitted[:, 0]
        variances = loss(fitted, fitted, is_numeric=True) / np.where(
            fitted[:, 0] > 1, fitted[:, 0] - 1, np.nan
        )
        predictions = texts_to_arrow([f"{mean:.10g}" for mean in means.tolist()])
        return columns | {"prediction": predictions, "mean": means, "std": without_nan(np.sqrt(variances))}
    return columns | {
        "prediction": spelled(majority(fitted), labels.names.__getitem__),
        "counts": by_group(labels.names, whole_counts(whole[:, 1:].T)),
        "errors": whole_counts(loss(fitted, whole, is_numeric=False)),
        "probabilities": by_group(labels.names, (fitted[:, 1:] / fitted[:, :1]).T.round(12)),
    }
