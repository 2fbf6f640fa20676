"""The `itemsets` verb."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Unpack, get_args

import numpy as np
import pyarrow as pa

from sqlmine.counting.counter import Counter
from sqlmine.counting.itemset_query import ItemsetQuery, Kind, Level, TooMany
from sqlmine.jobs import checks
from sqlmine.jobs.columns import Columns, ColumnType, Schema, as_int32, decoded_sets
from sqlmine.jobs.job import Job
from sqlmine.jobs.options import UNLIMITED, Common, Items, MaxLen, MinCount, MinSupport, threshold
from sqlmine.miners.itemsets import find_itemsets, tiers_for_containing, what_would_fit
from sqlmine.support.arrays import pooled, to_arrow
from sqlmine.support.errors import Error, counted
from sqlmine.support.threads import in_threads
from sqlmine.verbs.verb import verb


def _schema(options: dict[str, Any]) -> Schema:
    return {"itemset": ColumnType.ITEMS, "count": ColumnType.WHOLE, "support": ColumnType.REAL}


@verb(_schema)
def itemsets(
    job: Job,
    *,
    min_support: MinSupport = None,
    min_count: MinCount = None,
    min_len: Annotated[int, checks.whole("The fewest items in a set.", most=UNLIMITED)] = 1,
    max_len: MaxLen = None,
    kind: Annotated[
        Kind, checks.choice("All frequent sets, or a condensed form.", get_args(Kind))
    ] = "frequent",
    containing: Annotated[
        Items, checks.names("Items, conditions or columns that every set holds.", "ITEM")
    ] = None,
    **common: Unpack[Common],
) -> Columns:
    """Find the sets of items that occur together in at least 1% of the transactions, or as set."""
    if max_len is not None and min_len > max_len:
        raise Error(f"min_len={min_len} is above max_len={max_len}.")
    dataset = job.read(threshold(min_support, min_count, 0.01))
    required = dataset.vocabulary.find(containing, "containing") if containing else []
    tiers = tiers_for_containing(len(dataset.vocabulary), required)
    # Whole numbers sort as their codes do, so the search can write them out directly.
    numbers = as_int32(dataset.vocabulary.items) if dataset.vocabulary.labels is None else None

    def search(counter: Counter) -> list[Level]:
        floors = tuple(counter.tier_starts[:0:-1])
        query = ItemsetQuery(kind, counter.min_count, min_len, max_len or UNLIMITED, job.max_results, floors)
        with suppress(TooMany):
            return find_itemsets(counter, query).levels(
                counter.order if numbers is None else numbers[counter.order]
            )
        condensed = "kind='closed' or 'maximal' gives fewer" if kind == "frequent" else ""
        problem = f"There are more than max_results={job.max_results:,} itemsets"
        raise explosion(problem, counter, query, lambda tried: find_itemsets(counter, tried).found, condensed)

    levels = job.search(tiers, search)
    if not levels:
        which = "set that meets the options" if containing or min_len > 1 or kind != "frequent" else "item"
        job.note_nothing(f"no {which} is in {counted(job.index.min_count, 'transaction')}.")
    sets, counts = [level.sets for level in levels], [level.counts for level in levels]
    total, threads = job.index.total, job.engine.threads
    if numbers is None:
        lists = job.lists("itemset", lambda decode: decoded_sets(sets, decode, threads))
    else:
        item_type = dataset.vocabulary.items.type
        lists = {"itemset": decoded_sets(sets, lambda items: to_arrow(items).cast(item_type), threads)}
    return lists | {
        "count": pa.chunked_array(map(to_arrow, counts), pa.int64()),
        "support": pa.chunked_array(
            in_threads(
                lambda each: to_arrow(np.divide(each, total, out=pooled(len(each), np.float64))),
                counts,
                threads,
            ),
            pa.float64(),
        ),
    }


def explosion(
    problem: str, counter: Counter, query: ItemsetQuery, size: Callable[[ItemsetQuery], int], other: str = ""
) -> Error:
    """The refusal of a search that has too many results. It names the options that were seen to fit."""
    advice = what_would_fit(counter, query, size) or ["raise min_support, or set max_len"]
    remedies = "; ".join(filter(None, [*advice, other]))
    return Error(f"{problem} at a count of {query.min_count:,}. To fit: {remedies}.")
