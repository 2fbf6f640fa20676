"""The four uses of patterns on a source: their options, and how Python runs them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import pyarrow as pa

from sqlmine.applying.binding import SHAPE_OPTIONS, Binding, shape_of
from sqlmine.applying.evaluation import FIGURES, evaluate
from sqlmine.applying.matching import Matcher, check_recommends, covering, offering
from sqlmine.applying.models import Model, check_predicts
from sqlmine.applying.patterns import Patterns
from sqlmine.applying.queries import SHOWN, TAKEN, renamed, unnested, with_patterns
from sqlmine.applying.reading import open_for
from sqlmine.applying.terms import terms_of
from sqlmine.applying.transactions import Held, held_terms
from sqlmine.data.baskets import long_transactions
from sqlmine.data.sources import Source, is_file
from sqlmine.engines.dialect import DUCKDB, Dialect
from sqlmine.engines.duck.relations import typed_relation
from sqlmine.engines.engine import Column, Database, Engine, LazyQuery
from sqlmine.engines.spark.dialect import SPARK
from sqlmine.engines.trees import Tree, all_of, column, named, sql
from sqlmine.jobs import checks
from sqlmine.jobs import options as o
from sqlmine.jobs.columns import Columns, arrow_columns
from sqlmine.jobs.job import Job, shape_options
from sqlmine.jobs.parameters import Operation, parameters_of
from sqlmine.support.arrays import to_arrow

# With fewer patterns, a join in SQL is quicker than loading the kernels.
KERNEL_FROM = 200


class Matching(o.Reading, total=False):
    counting: o.Counting


class Recommending(Matching, total=False):
    n: Annotated[int, checks.whole("How many items to offer each basket.")]


class Predicting(o.Reading, total=False):
    target: Annotated[str | None, checks.text("The column whose type the predicted classes get.")]
    value: o.Value


class Evaluating(Matching, total=False):
    weight: o.Weight
    target: o.TargetColumn
    value: o.Value
    group_by: o.GroupBy
    metric: o.Metric
    control: o.Control
    test: o.Test


@dataclass(frozen=True)
class Use(Operation):
    sql_name: str

    def check_fits(self, patterns: Patterns) -> None:
        if self.name == "recommend":
            check_recommends(patterns)
        elif self.name == "predict":
            check_predicts(patterns, "predict")

    def run(self, patterns: Patterns, source: object, database: Database, given: Mapping[str, Any]) -> Any:
        """The rows of this use, as a relation of the engine. Those of `evaluate` are in this process."""
        self.check_fits(patterns)
        mined = patterns.origin.options
        remembered = {
            name: mined[name]
            for name in (self.parameters.keys() & mined.keys()) - {*SHAPE_OPTIONS, "counting", "sheet"}
        }
        options = self.checked({**remembered, **given})
        reading = {
            **mined,
            "columns": None,
            "sheet": None,
            **{name: value for name, value in options.items() if value is not None},
        }
        with database.open(reads_file=is_file(source)) as engine:
            opened = open_for(engine, source, patterns, reading)
            binding = bind(opened, patterns, options, engine.dialect)
            if self.name != "evaluate":
                lazy = opened.lazy(database)
                binding.calling = (
                    (engine, call) if patterns.verb == "tree" and (call := lazy.caller) else None
                )
                predicts = self.name == "predict"
                return lazy.finished(
                    _predictions(lazy, binding, options)
                    if predicts
                    else self._matches(engine, lazy, binding, options)
                )
            figures = arrow_columns(evaluated(engine, binding, options), FIGURES, len(patterns))
        names = patterns.rows.column_names
        rows = pa.Table.from_arrays([figures.get(name, patterns.rows[name]) for name in names], names)
        return typed_relation(database.local, rows, patterns.item_types)

    def matcher(self, held: Held, binding: Binding, options: Mapping[str, Any]) -> Matcher:
        return (
            covering(held)
            if self.name == "match"
            else offering(held, binding.patterns, binding.terms.texts, options["n"])
        )

    def _matches(self, engine: Engine, lazy: LazyQuery, binding: Binding, options: Mapping[str, Any]) -> Tree:
        patterns, held, keys = binding.patterns, held_terms(engine, binding), binding.shape.keys
        matcher = self.matcher(held, binding, options)
        transactions = sql(
            "SELECT *, $row AS sqlmine_row, $held AS sqlmine_held FROM $transactions",
            row=row_number([key.name for key in keys] if engine.dialect is not SPARK else []),
            held=held.listed,
            transactions=_transactions(lazy, binding),
        )
        is_kernel = options["counting"] == "kernel" or (
            options["counting"] == "auto" and len(patterns) >= KERNEL_FROM
        )
        if is_kernel and (call := lazy.caller):
            matches = unnested(transactions, call(matcher, column("sqlmine_held"), "BIGINT[]"))
        else:
            matches = matcher.in_sql(transactions, lazy.share)
        needed = {
            *SHOWN[self.name],
            *(("consequent", "confidence", "lift") if self.name == "recommend" else ()),
        }
        rows = patterns.rows.select([name for name in patterns.rows.column_names if name in needed])
        numbered = lazy.share(
            rows.append_column("sqlmine_number", to_arrow(np.arange(len(patterns)))), patterns.item_types
        )
        kept = _kept(self.name, list(keys) or binding.source.columns, "t")
        if len(binding.source.columns) == 1 and binding.shape.item:
            kept.insert(0, named(column("sqlmine_row", "t"), "basket"))
        shown = [column(name, "p") for name in rows.column_names if name in SHOWN[self.name]]
        return with_patterns(self.name, matches, numbered, kept, shown)


def bind(
    source: Source, patterns: Patterns, options: Mapping[str, Any], dialect: Dialect = DUCKDB
) -> Binding:
    terms = terms_of(patterns)
    return Binding(source, shape_of(source, patterns, terms, options), patterns, terms, dialect=dialect)


def evaluated(engine: Engine, binding: Binding, options: Mapping[str, Any]) -> Columns:
    """The figures of the patterns on the bound source."""
    binding.calling = (engine, call) if (call := engine.caller) else None
    shape, given = binding.shape, {name: value for name, value in options.items() if value is not None}
    reading = {"basket": [key.name for key in shape.keys], "item": shape.item and shape.item.name}
    source = binding.source.staged(engine, shape_options(given | reading).needed_columns())
    if shape.keys and binding.patterns.verb == "tree":
        source = _with_items(source, binding)
    return evaluate(Job(engine, source, {"weight": None, "min_support": None} | given), binding)


def row_number(keys: list[str]) -> Tree:
    """Numbers the transactions: baskets by their keys, and rows as they come."""
    return (
        sql("row_number() OVER (ORDER BY $keys)", keys=list(map(column, keys)))
        if keys
        else sql("row_number() OVER ()")
    )


def _with_items(source: Source, binding: Binding) -> Source:
    """Long data with each basket's list of items on all its lines."""
    keys = binding.shape.keys
    assert binding.shape.item is not None
    query = sql(
        "SELECT s.*, b.items FROM $source AS s JOIN $baskets AS b ON $same",
        source=source.query,
        baskets=long_transactions(list(keys), binding.shape.item, source.query),
        same=all_of(
            [sql("$own = $other", own=column(key.name, "s"), other=column(key.name, "b")) for key in keys]
        ),
    )
    return replace(source, query=query)


def _predictions(lazy: LazyQuery, binding: Binding, options: Mapping[str, Any]) -> Tree:
    model, keys = Model(binding, options["value"]), binding.shape.keys
    target = binding.source.lookup(options["target"] or "")
    return sql(
        "SELECT $kept, $prediction AS prediction, $score AS score FROM $transactions",
        kept=_kept("predict", [*keys, Column("items", "")] if keys else binding.source.columns),
        prediction=model.prediction(binding.patterns.origin.target_type or (target and target.type)),
        score=model.score(),
        transactions=_transactions(lazy, binding),
    )


def _transactions(lazy: LazyQuery, binding: Binding) -> Tree:
    keys, item = binding.shape.keys, binding.shape.item
    return long_transactions(list(keys), item, lazy.source) if keys and item else lazy.source


def _kept(use: str, columns: list[Column], table: str | None = None) -> list[Tree]:
    return [
        named(column(name, table), renamed(name) if name.lower() in TAKEN[use] else name)
        for name, _ in columns
    ]


def _use(name: str, sql_name: str, options: type, help: str) -> Use:
    return Use(name, help, parameters_of(options, {"n": 5, "counting": "auto"}), sql_name)


USES = {
    use.name: use
    for use in [
        _use("evaluate", "evaluate_patterns", Evaluating, "Count the same patterns on other rows."),
        _use(
            "match",
            "match_patterns",
            Matching,
            "Give a row for each transaction and each pattern that covers it.",
        ),
        _use(
            "recommend",
            "recommend_items",
            Recommending,
            "Offer each basket the best items that it lacks, by some rules.",
        ),
        _use("predict", "predict_rows", Predicting, "Add a model's prediction and score to each row."),
    ]
}
