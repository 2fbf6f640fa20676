"""The itemset peers, each with the quickest export that we found for it. Tables have `basket` and `item`."""

from itertools import pairwise

import numpy as np
import pyarrow as pa


def exported_lists(con, table):
    # Slicing one Python list is quicker than having DuckDB build a list for each basket.
    offsets, items, names = exported_csr(con, table)
    flat = (items if names is None else np.array(names.to_pylist(), object)[items]).tolist()
    ends = offsets.tolist()
    # PyFIM leaves out an item that is in every basket unless one basket is empty.
    return [flat[start:end] for start, end in pairwise(ends)] + [[]]


def exported_csr(con, table):
    from scipy.sparse import coo_array

    lines = con.sql(f"SELECT basket, item FROM {table}").to_arrow_table()
    baskets, items, names = lines["basket"].to_numpy(), lines["item"], None
    if pa.types.is_string(items.type):
        encoded = items.dictionary_encode().combine_chunks()
        items, names = encoded.indices, encoded.dictionary
    items = np.require(items.to_numpy(), requirements="W")
    if np.all(baskets[1:] >= baskets[:-1]):
        starts = np.flatnonzero(baskets[1:] != baskets[:-1]) + 1
        return np.concatenate([[0], starts, [len(items)]]).astype(np.int32), items, names
    matrix = coo_array((np.ones(len(items), bool), (baskets, items))).tocsr()
    return matrix.indptr.astype(np.int32, copy=False), matrix.indices.astype(np.int32, copy=False), names


def pyfim(con, table, min_count, target="s", method="fpgrowth", **options):
    import fim

    return getattr(fim, method)(exported_lists(con, table), target=target, supp=-min_count, **options)


def rusket(con, table, min_count):
    from rusket import fpgrowth
    from scipy.sparse import csr_matrix

    offsets, items, names = exported_csr(con, table)
    matrix = csr_matrix((np.ones(len(items), bool), items, offsets))
    by_name = {} if names is None else {"column_names": names.to_pylist()}
    return fpgrowth(
        matrix, min_support=(min_count - 0.5) / matrix.shape[0], use_colnames=bool(by_name), **by_name
    )


def mlxtend(con, table, min_support):
    import pandas as pd
    from mlxtend.frequent_patterns import fpgrowth
    from scipy.sparse import csr_matrix

    offsets, items, _ = exported_csr(con, table)
    counts = np.bincount(items)
    matrix = csr_matrix((np.ones(len(items), bool), items, offsets))[
        :, counts >= min_support * (len(offsets) - 1)
    ]
    return fpgrowth(pd.DataFrame(matrix.toarray()), min_support)
