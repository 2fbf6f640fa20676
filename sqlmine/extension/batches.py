"""Applies patterns to the rows that a statement sends, a batch at a time."""

import threading
from collections.abc import Callable
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from sqlmine.applying.models import Model
from sqlmine.applying.patterns import Patterns
from sqlmine.applying.transactions import held_terms
from sqlmine.applying.uses import Use, bind
from sqlmine.data.sources import Source
from sqlmine.engines.duck.engine import DuckEngine, open_engine
from sqlmine.engines.duck.relations import columns_of, read_all
from sqlmine.engines.engine import Column, Connection
from sqlmine.engines.trees import Tree, column, named, sql, text_of
from sqlmine.support.arrays import to_arrow

VECTOR_ROWS = duckdb.__standard_vector_size__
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
    used = set[str]()

    def refer(name: str) -> Tree:
        used.add(name)
        return column(name)

    def evaluating(expression: Tree) -> BatchFunction:
        return _evaluating(engine, expression, [each for each in columns if each.name in used])

    binding.refer = refer
    with open_engine(cursor) as engine:
        binding.calling = engine, engine.caller
        if use.name == "predict":
            # DuckDB sets an expression up again for each batch, so even a small tree is better walked.
            model = Model(binding, options["value"], most_terms=8)
            template = "{'prediction': CAST($prediction AS VARCHAR), 'score': $score}"
            return evaluating(sql(template, prediction=model.prediction(None), score=model.score()))
        held = held_terms(engine, binding)
    matcher = use.matcher(held, binding, options)
    if (item := binding.shape.item) and held.listed == column(item.name):
        return lambda rows: matcher(rows[item.name])
    listed = evaluating(held.listed)
    return lambda rows: matcher(listed(rows))


def _evaluating(engine: DuckEngine, expression: Tree, used: list[Column]) -> BatchFunction:
    """Planning takes far longer than a batch does, so the query is prepared once, and a function feeds it the rows."""
    columns: dict[str, pa.Array] = {}
    fields = [
        named(engine.caller(lambda places, name=name: columns[name], column("range"), kind), name)  # type: ignore[misc]
        for name, kind in used
    ]
    query = sql(
        "SELECT $expression FROM (SELECT $fields FROM range($rows))",
        expression=expression,
        fields=fields or 1,
        rows=VECTOR_ROWS,
    )
    engine.con.execute(f"PREPARE sqlmine_batch AS {text_of(query)}")
    turn = threading.Lock()

    def evaluate(rows: pa.Table) -> pa.ChunkedArray:
        full = to_arrow(np.arange(VECTOR_ROWS).clip(max=len(rows) - 1))
        # The engine is kept, since the Python functions that the query calls live for as long as it does.
        with turn:
            columns.update({name: rows[name].combine_chunks().take(full) for name, _ in used})
            return read_all(engine.con.sql("EXECUTE sqlmine_batch"))[0].slice(0, len(rows))

    return evaluate
