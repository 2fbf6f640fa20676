"""Both spellings answer a miner's questions as a matrix does, at sizes that reach every layout."""

from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa
import pytest

from sqlmine.counting import bitmap_reader
from sqlmine.counting.bitmaps import Bitmaps
from sqlmine.counting.choice import run_search
from sqlmine.counting.kernels.projection import count_projected
from sqlmine.counting.transactions import Transactions
from sqlmine.data.dataset import Threshold
from sqlmine.data.shapes import ShapeOptions, read_dataset
from sqlmine.data.sources import Labelling, open_source
from sqlmine.engines.duck.engine import open_engine
from sqlmine.engines.trees import column
from sqlmine.support.arrays import lists_to_arrow, offsets_of

OPTIONS = dict.fromkeys(["columns", "exclude", "categorical", "one_hot", "basket", "item", "label"])


@pytest.mark.parametrize("shape", ["list", "one-hot"])
@pytest.mark.parametrize(
    ("rows", "has_values"), [(3000, True), (3000, False), (300_000, True), (300_000, False)]
)
def test_counts_sums_and_new_items(con, counting, shape, rows, has_values):
    if counting == "sql" and rows > 3000 and has_values:
        rows //= 10
    random = np.random.default_rng(rows)
    held = random.random((rows, 10)) < np.geomspace(0.8, 0.001, 10)
    held[:, 8] |= held[:, 9]
    weights = np.where(held[:, 9], 6, random.choice([0, 1, 1, 1, 2], rows))
    weights[np.flatnonzero(held[:, 9])[0]] = 5000
    classes, values = random.integers(0, 3, rows), random.random(rows)
    columns = {"w": weights, "c": classes, "v": values}
    if shape == "list":
        columns["i"] = lists_to_arrow(offsets_of(held.sum(axis=1)), pa.array(np.nonzero(held)[1]))
        given = {"item": "i"}
    else:
        columns |= {str(item): held[:, item] for item in range(10)}
        given = {"exclude": ["c", "v"], "one_hot": True}
    sets = np.array([random.choice(11, 3, replace=False) for _ in range(60)])
    # Item 10 is "8 and not 0, or 3".
    held = np.column_stack([held, (held[:, 8] & ~held[:, 0]) | held[:, 3]])
    by_class = (classes[:, None] == np.arange(3)) * weights[:, None]
    covers = [held[:, each].all(axis=1) for each in sets]

    def check(counter):
        ranks = counter.rank_of
        [new] = counter.define(np.array([0, 0]), np.array([[ranks[8], ~ranks[0]], [ranks[3], ranks[3]]]))
        asked = np.append(ranks, new)[sets]
        assert counter.totals.tolist() == by_class.sum(axis=0).tolist()
        assert counter.count(asked).tolist() == [by_class[cover].sum(axis=0).tolist() for cover in covers]
        if has_values:
            sums = [[values[cover] ** power @ by_class[cover] for power in (1, 2)] for cover in covers]
            assert counter.sums(asked) == pytest.approx(np.array(sums))

    with open_engine(con) as engine:
        source = open_source(engine, pa.table(columns))
        labelling = Labelling(column("c"), 3, column("v") if has_values else None, True, frozenset())
        options = ShapeOptions(**OPTIONS | given, bins=5, binning="quantile", weight="w", outcomes=[])
        dataset = read_dataset(engine, replace(source, labelling=labelling), options, Threshold())
        run_search(engine, dataset, [np.arange(10)], counting, check)


@pytest.mark.parametrize("rows", [40_000, 300_000])
def test_many_sets_are_counted_on_the_rows_of_their_first_item(rows, monkeypatch):
    random = np.random.default_rng(rows)
    held = random.random((rows, 70)) < np.geomspace(0.6, 0.002, 70)
    weights, classes = random.choice([0, 1, 1, 2, 5], rows), random.integers(0, 3, rows, np.int32)
    values = random.random(rows)
    blocks = [
        Transactions(
            offsets_of(held[part].sum(axis=1)),
            np.nonzero(held[part])[1],
            weights[part],
            classes[part],
            70,
            values[part],
        )
        for part in np.array_split(np.arange(rows), 3)
    ]
    bitmaps = Bitmaps(blocks, np.arange(70, dtype=np.int32), 3, 2)
    heads = set()

    def recording(sets, *arguments):
        heads.update(sets[:, 0].tolist())
        count_projected(sets, *arguments)

    monkeypatch.setattr(bitmap_reader, "count_projected", recording)
    monkeypatch.setattr(bitmap_reader, "TRANSPOSE_COST", 0.1)
    monkeypatch.setattr(bitmap_reader, "SET_COST", 0)
    for _ in range(2):
        # Each round makes a new item, which an earlier transposed index lacks.
        [new] = bitmaps.define(np.array([0, 0]), np.array([[1], [held.shape[1] - 1]]))
        held = np.column_stack([held, held[:, 1] | held[:, -1]])
        for _ in range(6):
            bitmaps.define(np.array([0]), np.array([[2]]))
            held = np.column_stack([held, held[:, 2]])
        sets = random.permutation(
            [(head, *tail) for head in (0, 12, 40, 69) for tail in product((3, new), range(0, new, 4))]
        )
        by_class = (classes[:, None] == np.arange(3)) * weights[:, None]
        covers = [np.flatnonzero(held[:, a] & held[:, b] & held[:, c]) for a, b, c in sets]
        assert bitmaps.count(sets).tolist() == [by_class[cover].sum(axis=0).tolist() for cover in covers]
        sums = [[values[cover] ** power @ by_class[cover] for power in (1, 2)] for cover in covers]
        assert bitmaps.sums(sets) == pytest.approx(np.array(sums))
    assert heads >= {12, 40, 69}
