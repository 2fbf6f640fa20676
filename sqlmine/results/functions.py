"""A result as one SQL expression, or as a scalar SQL function."""

import weakref
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from sqlmine.applying.binding import Binding
from sqlmine.applying.matching import PLACE_BITS, Matcher
from sqlmine.applying.models import Model, check_predicts
from sqlmine.applying.patterns import RULE_VERBS, Patterns
from sqlmine.applying.transactions import held_terms
from sqlmine.applying.uses import USES, bind
from sqlmine.data.sources import Source, database_for_source, is_file, open_source
from sqlmine.engines.connections import dialect_named
from sqlmine.engines.dialect import DUCKDB, Dialect
from sqlmine.engines.duck.calls import python_call
from sqlmine.engines.duck.database import DuckDatabase
from sqlmine.engines.engine import Column, Connection, Database, Engine
from sqlmine.engines.trees import Tree, cast, column, sql, text_of
from sqlmine.support.arrays import texts_to_arrow, to_arrow, to_numpy
from sqlmine.support.errors import Error

_ARGUMENT = "sqlmine_argument"
# What keeps the Python functions behind each macro alive.
_owners: weakref.WeakKeyDictionary[Connection, dict[str, object]] = weakref.WeakKeyDictionary()


def expression_of(
    database: Database, patterns: Patterns, dialect: str, source: object, score: bool, value: object
) -> str:
    check_predicts(patterns, "as_sql")
    own = dialect_named(dialect)
    options = USES["predict"].checked({"value": value})
    model = Model(_bound(database, patterns, source, own), options["value"])
    return own.text(model.score() if score else model.prediction(patterns.origin.target_type))


def create_function(database: Database, patterns: Patterns, name: str, source: object, n: int) -> None:
    """A temporary macro of one argument: a row, or for baskets a list of items."""
    options = USES["recommend"].checked({"n": n})
    if not isinstance(database, DuckDatabase):
        raise Error(
            "to_function is for DuckDB. Elsewhere, `as_sql` gives a model's expression for a view or a function."
        )
    con = database.con
    with database.open() as engine:
        _check_name(engine, name)
        binding = _bound(database, patterns, source, DUCKDB)
        binding.refer = _in_argument(is_list=binding.shape.item is not None)
        binding.calling = engine, (call := partial(python_call, con, owner := set[object]()))
        if patterns.verb in ("tree", "class_rules"):
            body = Model(binding).prediction(patterns.origin.target_type)
        else:
            held = held_terms(engine, binding)
            matcher = USES["recommend" if patterns.verb in RULE_VERBS else "match"].matcher(
                held, binding, options
            )
            is_text = binding.shape.item is not None and held.keys.type == pa.string()
            function, gives = _batch_function(matcher, binding)
            body = cast(
                call(function, cast(binding.items, "VARCHAR[]") if is_text else held.listed, "VARCHAR[]"),
                gives,
            )
        # sqlglot has no tree for a macro.
        con.execute(f"CREATE OR REPLACE TEMP MACRO {text_of(column(name))}({_ARGUMENT}) AS {text_of(body)}")
        _owners.setdefault(con, {})[name.lower()] = owner


def _bound(database: Database, patterns: Patterns, source: object, dialect: Dialect) -> Binding:
    """The patterns on the columns of a source, or else on those that they were mined from."""
    if source is not None:
        with database_for_source(source, None, database).open(reads_file=is_file(source)) as engine:
            columns = open_source(engine, source).columns
    elif patterns.origin.types:
        columns = [Column(*each) for each in patterns.origin.types.items()]
    elif patterns.origin.item_type and patterns.origin.item_type != "VARCHAR":
        columns = [Column("items", f"{patterns.origin.item_type}[]")]
    else:
        raise Error(
            "A table that was made in SQL does not record its source's columns. Give `source`: a table that has them."
        )
    return bind(Source(sql("SELECT 1"), columns, True), patterns, {}, dialect)


def _in_argument(is_list: bool) -> Callable[[str], Tree]:
    return lambda name: (
        column(_ARGUMENT) if is_list else sql("struct_extract($row, $name)", row=column(_ARGUMENT), name=name)
    )


def _batch_function(matcher: Matcher, binding: Binding) -> tuple[Callable[[pa.ChunkedArray], pa.Array], str]:
    """A function to the items offered or the ranks that match, as text, and the type to cast those to."""
    patterns = binding.patterns
    if patterns.verb in RULE_VERBS:
        order = np.argsort(matcher.matches)
        outputs, gives = (
            texts_to_arrow(binding.terms.texts).take(to_arrow(matcher.offers[order])),
            patterns.origin.item_type,
        )
        matches = matcher.matches[order]
    else:
        ranks = (
            patterns.rows["rank"].combine_chunks()
            if patterns.has("rank")
            else to_arrow(np.arange(len(patterns)) + 1)
        )
        outputs, gives, matches = ranks.cast(pa.string()), "BIGINT", np.arange(len(patterns)) << PLACE_BITS

    def apply(held: pa.ChunkedArray) -> pa.Array:
        found = matcher(held)
        return pa.ListArray.from_arrays(
            found.offsets, outputs.take(to_arrow(np.searchsorted(matches, to_numpy(found.values))))
        )

    return apply, f"{gives or 'VARCHAR'}[]"


def _check_name(engine: Engine, name: str) -> None:
    if not isinstance(name, str) or not name.strip():
        raise Error(f"to_function needs a name, not {name!r}.")
    query = sql(
        """SELECT 1 FROM duckdb_functions() WHERE lower(function_name) = lower($name)
           AND NOT (database_name = 'temp' AND parameters = [$argument])""",
        name=name,
        argument=_ARGUMENT,
    )
    if engine.rows("checking the name", query):
        raise Error(f"to_function: {name!r} would hide the function of that name. Choose another.")
