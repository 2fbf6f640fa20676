"""The `itemsets` verb."""

from collections.abc import Callable
from typing import Annotated, Any, NoReturn, Unpack, get_args

import numpy as np

from sqlmine.counting.counter import Counter
from sqlmine.counting.itemset_query import ItemsetQuery, Kind, Level, TooMany
from sqlmine.miners.itemsets import find_itemsets, rank_for_containing, what_would_fit
from sqlmine.results.columns import ColumnType, Schema, decoded_sets
from sqlmine.support.errors import Error, counted
from sqlmine.verbs import checks
from sqlmine.verbs.job import Columns, Job
from sqlmine.verbs.options import UNLIMITED, Common, Items, MaxLen, MinCount, MinSupport, threshold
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
    order, floors = rank_for_containing(dataset, required)
    query = ItemsetQuery(kind, dataset.min_count, min_len, max_len or UNLIMITED, job.max_results, floors)

    def search(counter: Counter) -> list[Level]:
        try:
            return find_itemsets(counter, query).levels(counter.order)
        except TooMany:
            condensed = "kind='closed' or 'maximal' gives fewer" if kind == "frequent" else ""
            problem = f"There are more than max_results={job.max_results:,} itemsets"
            refuse_explosion(
                problem, counter, query, lambda tried: find_itemsets(counter, tried).found, condensed
            )

    levels = job.search(order, search)
    if not levels:
        which = "set that meets the options" if containing or min_len > 1 or kind != "frequent" else "item"
        job.note_nothing(
            f"no {which} is in {counted(dataset.min_count, 'transaction')}. Try a lower min_support."
        )
    counts = np.concatenate([np.empty(0, np.int64), *(level.counts for level in levels)])
    sets = [level.sets for level in levels]
    return {
        **job.lists("itemset", lambda items: decoded_sets(sets, items, job.engine.threads)),
        "count": counts,
        "support": counts / max(job.counter.total, 1),
    }


def refuse_explosion(
    problem: str, counter: Counter, query: ItemsetQuery, size: Callable[[ItemsetQuery], int], other: str = ""
) -> NoReturn:
    """Refuse a search that has too many results, and name the options that were seen to fit."""
    advice = what_would_fit(counter, query, size) or ["raise min_support, or set max_len"]
    remedies = "; ".join(filter(None, [*advice, other]))
    raise Error(f"{problem} at a count of {query.min_count:,}. To fit: {remedies}.") from None
