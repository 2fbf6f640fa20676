"""The `generalized_rules` verb."""

from itertools import chain
from typing import Annotated, Any, Literal, Unpack, get_args

import numpy as np

from sqlmine.counting.regions import Regions, RowIndex
from sqlmine.data.survey import FINE_BINS
from sqlmine.data.uniform import uniform_shares
from sqlmine.jobs import checks
from sqlmine.jobs import options as o
from sqlmine.jobs.columns import Columns, ColumnType, Schema
from sqlmine.jobs.job import Job
from sqlmine.miners.boxes.aims import HighDensity
from sqlmine.miners.boxes.box import Slots
from sqlmine.miners.boxes.density import DenseRule, DensitySearch, Method
from sqlmine.support.errors import Error, counted
from sqlmine.verbs.learning import LimitColumns
from sqlmine.verbs.rules import RULE_COLUMNS, measure_columns
from sqlmine.verbs.verb import verb

Reference = Literal["independence", "uniform"]


def _schema(options: dict[str, Any]) -> Schema:
    return (
        RULE_COLUMNS
        | dict.fromkeys(["reference_support", "density_ratio"], ColumnType.REAL)
        | dict.fromkeys(["antecedent_absent", "consequent_absent"], ColumnType.ITEMS)
        | dict.fromkeys(["region", "rank"], ColumnType.WHOLE)
    )


@verb(_schema, bins=FINE_BINS)
def generalized_rules(
    job: Job,
    *,
    reference: Annotated[
        Reference,
        checks.choice(
            "What to compare with: unrelated columns, or all values equally likely.", get_args(Reference)
        ),
    ] = "independence",
    method: Annotated[
        Method, checks.choice("Find regions by peeling, or by splitting.", get_args(Method))
    ] = "prim",
    k: o.K = 10,
    min_support: o.MinSupport = None,
    min_count: o.MinCount = None,
    min_confidence: o.MinConfidence = 0.8,
    max_len: o.MaxLen = 5,
    **common: Unpack[o.Common],
) -> Columns:
    """Find regions, of at least 5% of the transactions or as set, that are denser than a reference, and state them as rules."""
    if max_len == 1:
        raise Error("max_len counts both sides of a rule, so it must be at least 2.")

    def learn(index: RowIndex) -> tuple[list[DenseRule], int]:
        if len(index.variables) < 2:
            return [], 0
        everything = index.everything()
        search = DensitySearch(
            everything, _aim(job, everything, reference), index.min_count, max_len or o.UNLIMITED
        )
        return search.rules(method, k, checks.exact(min_confidence or 0))

    (rules, n_regions), _ = job.learn(o.threshold(min_support, min_count, 0.05), learn)
    if not rules:
        job.note_nothing(
            f"no rule of the {counted(n_regions, 'dense region')} reaches min_confidence."
            if n_regions
            else "no region that is large enough is denser than the reference, beyond chance."
        )
    left, right = [each.antecedent for each in rules], [[each.consequent] for each in rules]
    counts = (
        np.array([(each.both, each.antecedent_count, each.consequent_count) for each in rules], np.int64)
        .reshape(-1, 3)
        .T
    )
    expected, wording = (
        np.array([each.expected for each in rules]),
        LimitColumns(job, [*chain(*left, *right)], "start"),
    )
    return {
        **wording.side("antecedent", left),
        **wording.side("consequent", right),
        **measure_columns(counts[0], counts[1], counts[2], job.index.total, None),
        "reference_support": expected / job.index.total,
        "density_ratio": counts[0] / expected,
        "region": np.array([each.region for each in rules], np.int64),
    }


def _aim(job: Job, everything: Regions, reference: Reference) -> HighDensity:
    index = everything.index
    slots = Slots(index.variables)
    shares = slots.tallies(everything, [0])[0, :, 0] / index.total
    if reference == "uniform":
        attributes = index.dataset.vocabulary.attributes
        for variable in range(len(index.variables)):
            own = shares[slots.of(variable)]
            # Being missing keeps its share, since it is no place in the range.
            even = uniform_shares(job.engine, job.source.query, attributes[variable]) if attributes else 0.5
            own[:-1] = (1 - own[-1]) * even
    return HighDensity(slots, shares, index.total)
