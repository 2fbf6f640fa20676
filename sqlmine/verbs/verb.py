"""Makes a public verb of a typed function, and lists it for the command and the SQL functions."""

import functools
import inspect
import time
import typing
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec

import numpy as np
import pyarrow as pa

from sqlmine.applying.patterns import Origin, Patterns
from sqlmine.data.sources import is_file, open_source, source_name
from sqlmine.engines.connections import database_for
from sqlmine.engines.trees import all_of, sql
from sqlmine.jobs.columns import Columns, ColumnType, Schema, arrow_columns
from sqlmine.jobs.job import Job, shape_options
from sqlmine.jobs.options import COMMON_DEFAULTS, Common
from sqlmine.jobs.parameters import Operation, Parameter, parameters_of
from sqlmine.results.info import Info
from sqlmine.results.result import Result
from sqlmine.support.errors import Error

Options = ParamSpec("Options")


@dataclass(frozen=True)
class Verb(Operation):
    own_parameters: list[str]
    body: Callable[..., Columns]
    own_schema: Callable[[dict[str, Any]], Schema]

    def schema(self, options: dict[str, Any]) -> Schema:
        """The result's columns, which follow from the options alone."""
        own = self.own_schema(options)
        labelled = [name for name, kind in own.items() if kind is ColumnType.ITEMS and options["label"]]
        return own | {f"{name}_labels": ColumnType.TEXTS for name in labelled}

    def run(self, source: object, con: object, given: dict[str, Any]) -> Result:
        started = time.perf_counter()
        options = self.checked(given)
        database = database_for(source, con)
        with database.open(reads_file=is_file(source)) as engine:
            shape = shape_options(options)
            opened = open_source(engine, source, shape.for_files())
            job = Job(engine, opened.staged(engine, shape.needed_columns()), options)
            columns = self.body(job, **{name: options[name] for name in self.own_parameters})
        schema, dataset = self.schema(options), job.dataset
        size = len(columns["count"])
        if "rank" in schema:
            columns["rank"] = np.arange(1, size + 1)
        arrays = arrow_columns(columns, schema, size)
        make_query, is_kept = dataset.transactions, all_of(job.source.filters)

        def transactions() -> Any:
            lazy = opened.lazy(database)
            return lazy.finished(
                make_query(
                    sql("SELECT * FROM $source WHERE $is_kept", source=lazy.source, is_kept=is_kept.copy())
                )
            )

        info = Info(
            self.name, job.index.total, dataset.shape, job.index.name, options,
            list(dict.fromkeys(dataset.notes)), engine.queries, time.perf_counter() - started, job.details,
            source_name(source), engine.dialect.name,
        )  # fmt: skip
        origin = Origin(
            options,
            dataset.shape,
            dict(opened.columns),
            dataset.vocabulary.type,
            job.target_type,
            job.details.get("overall_mean"),
            engine.dialect,
        )
        rows = pa.Table.from_arrays(list(arrays.values()), list(arrays))
        return Result(Patterns(rows, self.name, origin), info, database, transactions)


VERBS: dict[str, Verb] = {}


def verb(
    schema: Callable[[dict[str, Any]], Schema], without: Collection[str] = (), **defaults: Any
) -> Callable[[Callable[Concatenate[Job, Options], Columns]], Callable[Concatenate[Any, Options], Result]]:
    """Register a function of a job and its options as a verb. `schema` gives its result's columns.

    The public function takes a source in place of the job, and also the options in `Common`. It does
    `without` some of those, or has its own `defaults` for them.
    """

    def register(
        body: Callable[Concatenate[Job, Options], Columns],
    ) -> Callable[Concatenate[Any, Options], Result]:
        own = [each for each in inspect.signature(body).parameters.values() if each.kind is each.KEYWORD_ONLY]
        parameters = {each.name: Parameter.of(each.name, each.annotation, each.default) for each in own}
        common = parameters_of(Common, COMMON_DEFAULTS | defaults)
        parameters |= {name: each for name, each in common.items() if name not in without}
        names = [each.name for each in own]
        spec = VERBS[body.__name__] = Verb(
            body.__name__, inspect.getdoc(body) or "", parameters, names, body, schema
        )

        @functools.wraps(body, assigned=("__name__", "__qualname__"))
        def public(source: Any, *misplaced: Any, con: Any = None, **options: Any) -> Result:
            if misplaced:
                raise Error(f"{spec.name} takes its options by name, such as basket='order_id'.")
            return spec.run(source, con, options)

        _document(public, spec)
        return typing.cast(Callable[Concatenate[Any, Options], Result], public)

    return register


def _document(public: Any, spec: Verb) -> None:
    by_name = functools.partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    options = [
        by_name(name, default=each.default, annotation=each.annotation)
        for name, each in spec.parameters.items()
    ]
    source = inspect.Parameter("source", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    public.__signature__ = inspect.Signature(
        [source, *options, by_name("con", default=None)], return_annotation=Result
    )
    public.__module__ = "sqlmine"
    described = [f"    {name}: {each.option.help}" for name, each in spec.parameters.items()]
    public.__doc__ = "\n".join(
        [
            f"{spec.help}\n\nArgs:",
            "    source: A table, view, query, file, relation, data frame or list of baskets.",
            *described,
            "    con: A DuckDB or psycopg connection, or a SparkSession. By default, DuckDB's default connection.",
        ]
    )
