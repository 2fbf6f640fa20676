"""Applies patterns to the rows that a statement sends, a batch at a time."""

import threading
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from sqlmine.applying.models import Model
from sqlmine.applying.patterns import Patterns
from sqlmine.applying.transactions import held_terms
from sqlmine.applying.uses import Use, bind
from sqlmine.data.sources import Source
from sqlmine.engines.duck.engine import DuckEngine, open_engine
from sqlmine.engines.duck.relations import columns_of, read_all
from sqlmine.engines.engine import Connection
from sqlmine.engines.trees import Tree, column, sql, text_of

PREDICTION_TYPE = "STRUCT(prediction VARCHAR, score DOUBLE)"

BatchFunction = Callable[[pa.Table], pa.Array | pa.ChunkedArray]


def batch_function(
    cursor: Connection, use: Use, patterns: Patterns, options: dict[str, Any], first: pa.Table
) -> BatchFunction:
    """A function from rows like the first to their predictions, or their lists of matches.

    The statement has already made long data into rows with a list `items`.
    """
    if options["basket"]:
        options = options | {"basket": None, "item": "items"}
    columns = columns_of(cursor.from_arrow(first))
    binding = bind(Source(sql("SELECT 1"), columns, True), patterns, options)
    with open_engine(cursor) as engine:
        binding.calling = engine, engine.caller
        if use.name == "predict":
            model = Model(binding, options["value"])
            template = "{'prediction': CAST($prediction AS VARCHAR), 'score': $score}"
            return _evaluating(engine, sql(template, prediction=model.prediction(None), score=model.score()))
        held = held_terms(engine, binding)
    matcher = use.matcher(held, binding, options)
    if (item := binding.shape.item) and held.listed == column(item.name):
        return lambda rows: matcher(rows[item.name])
    listed = _evaluating(engine, held.listed)
    return lambda rows: matcher(listed(rows))


def _evaluating(engine: DuckEngine, expression: Tree) -> BatchFunction:
    """The engine is kept, since the Python functions that the expression calls live for as long as it does."""
    query, turn = (
        text_of(sql("SELECT $expression FROM sqlmine_batch", expression=expression)),
        threading.Lock(),
    )

    def evaluate(rows: pa.Table) -> pa.ChunkedArray:
        with turn:
            engine.con.register("sqlmine_batch", rows)
            return read_all(engine.con.sql(query))[0]

    return evaluate
