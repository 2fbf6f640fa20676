"""Writes the query that `evaluate_patterns`, `match_patterns`, `recommend_items` or `predict_rows` stands for.

The patterns may be a temporary view or a CTE, which nothing but the calling statement can read. So the statement
sends them to Python as it runs, and its own text does not depend on them.
"""

from contextlib import suppress

from sqlglot import exp

from sqlmine.applying.evaluation import FIGURES
from sqlmine.applying.models import predicts_classes
from sqlmine.applying.patterns import Patterns
from sqlmine.applying.queries import SHOWN, TAKEN, renamed, unnested, with_patterns
from sqlmine.applying.reading import open_for
from sqlmine.applying.uses import row_number
from sqlmine.data.sources import has_text_cells, is_file, open_source, text_query
from sqlmine.engines.duck.database import DuckDatabase
from sqlmine.engines.duck.engine import open_engine
from sqlmine.engines.duck.errors import as_refusals
from sqlmine.engines.engine import Connection
from sqlmine.engines.trees import Tree, all_of, cast, column, named, sql
from sqlmine.extension.packing import unpacked
from sqlmine.extension.request import Request
from sqlmine.extension.statement import Helpers, finished
from sqlmine.jobs.columns import ColumnType, Schema
from sqlmine.results.saving import loaded
from sqlmine.support.errors import Error

NUMBERED_FIGURES: Schema = FIGURES | {"sqlmine_number": ColumnType.WHOLE}

_WITH_PATTERNS = """WITH sqlmine_patterns AS MATERIALIZED (
                        SELECT row_number() OVER () - 1 AS sqlmine_number, sqlmine_pattern FROM $patterns AS sqlmine_pattern)
                    SELECT * FROM $query"""
_SENT = "(SELECT list(sqlmine_pattern ORDER BY sqlmine_number ASC) FROM sqlmine_patterns)"


def use_statement(cursor: Connection, request: Request, helpers: Helpers) -> Tree:
    if request.operation.name == "evaluate":
        query = _evaluation(cursor, request, helpers)
    else:
        query = sql(
            "WITH sqlmine_started AS MATERIALIZED (SELECT $ticket AS ticket) SELECT * FROM $query",
            ticket=helpers.call("take_patterns", helpers.start(request, None), sql(_SENT)),
            query=_row_by_row(cursor, request, helpers),
        )
    return sql(_WITH_PATTERNS, patterns=_rows_of(cursor, request.patterns, request, None), query=query)


def _rows_of(cursor: Connection, text: str, request: Request, patterns: Patterns | None) -> Tree:
    if is_file(text):
        with open_engine(cursor) as engine:
            return open_for(engine, text, patterns, request.options).query
    with as_refusals():
        return text_query(cursor, text)


def _seen_patterns(cursor: Connection, request: Request, limit: int | None = None) -> Patterns | None:
    """The patterns, unless only the calling statement can see them."""
    with suppress(Error):
        return loaded(DuckDatabase(cursor), request.patterns, limit)[0]
    return None


def _evaluation(cursor: Connection, request: Request, helpers: Helpers) -> Tree:
    result = finished(
        cursor, request, helpers, lambda ticket: helpers.call("take_patterns", ticket, sql(_SENT))
    )
    figures = [
        exp.PropertyEQ(this=exp.to_identifier(name, quoted=True), expression=column(name, "f"))
        for name in FIGURES
    ]
    return sql(
        """SELECT unnest(cast_to_type($updated, sqlmine_pattern))
           FROM $figures AS f JOIN sqlmine_patterns USING (sqlmine_number) ORDER BY sqlmine_number ASC""",
        updated=exp.Anonymous(this="struct_update", expressions=[column("sqlmine_pattern"), *figures]),
        figures=unpacked(result, NUMBERED_FIGURES, cast(None, "VARCHAR[]")),
    )


def _row_by_row(cursor: Connection, request: Request, helpers: Helpers) -> Tree:
    use, options = request.operation.name, request.options
    seen = _seen_patterns(cursor, request) if has_text_cells(request.source) else None
    rows, keys = _rows_of(cursor, request.source, request, seen), _keys(cursor, request)
    if keys:
        rows = sql(
            "SELECT $keys, list_sort(list_distinct(list($item))) AS items FROM $rows WHERE $has_key GROUP BY $keys",
            keys=list(map(column, keys)),
            item=column(options["item"]),
            rows=rows,
            has_key=all_of([sql("$key IS NOT NULL", key=column(key)) for key in keys]),
        )
    item = "items" if keys else options["item"]
    sent = column("sqlmine_source") if item is None else sql("struct_pack($item)", item=column(item))
    answer = helpers.call(
        "predictions" if use == "predict" else "matches", sql("(SELECT ticket FROM sqlmine_started)"), sent
    )
    answered = sql(
        "SELECT *, $answer AS sqlmine_answer, $row AS sqlmine_row FROM $rows AS sqlmine_source",
        answer=answer,
        row=None if use == "predict" else row_number(keys),
        rows=rows,
    )
    if use == "predict":
        return sql(
            """SELECT $kept, cast_to_type(sqlmine_answer.prediction, $like) AS prediction, sqlmine_answer.score AS score
               FROM $answered AS t""",
            kept=_all_but(use, ["answer", "row"]),
            like=_prediction_like(cursor, request),
            answered=answered,
        )
    kept = _all_but(use, ["answer", "row", "matches", "match", "place"], *(["items"] if keys else []))
    hidden = ["sqlmine_number", *(("consequent", "confidence", "lift") if use == "recommend" else ())]
    patterns = sql(
        """SELECT COLUMNS(lambda name: list_contains([$names], name))
           FROM (SELECT sqlmine_number, unnest(sqlmine_pattern) FROM sqlmine_patterns)""",
        names=[*SHOWN[use], *hidden],
    )
    others = exp.Column(this=exp.Star(except_=list(map(column, hidden))), table=exp.to_identifier("p"))
    return with_patterns(use, unnested(answered, column("sqlmine_answer")), patterns, [kept], [others])


def _all_but(use: str, own: list[str], *others: str) -> Tree:
    """The source's columns. RENAME passes over a name that is not there."""
    left_out = [column(name) for name in (*(f"sqlmine_{each}" for each in own), *others)]
    star = exp.Star(except_=left_out, rename=[named(column(name), renamed(name)) for name in TAKEN[use]])
    return exp.Column(this=star, table=exp.to_identifier("t"))


def _keys(cursor: Connection, request: Request) -> list[str]:
    names = request.options["basket"] or []
    if names and request.options["item"] is None:
        raise Error("basket needs `item` too: the column that holds each line's item.")
    if any("," in name for name in names):
        with suppress(Error), open_engine(cursor) as engine:
            return [each.name for each in open_source(engine, request.source).find_all(names, "basket")]
    return [part.strip() for name in names for part in name.split(",")]


def _prediction_like(cursor: Connection, request: Request) -> Tree:
    """An expression of the predictions' type. If a cursor cannot see the patterns, their own column has it."""
    if (patterns := _seen_patterns(cursor, request, limit=1)) is not None:
        if not predicts_classes(patterns):
            return cast(None, "DOUBLE")
        with suppress(Error), open_engine(cursor) as engine:
            if target := open_source(engine, request.source).lookup(request.options["target"] or ""):
                return cast(None, target.type)
        return cast(None, patterns.origin.target_type or "VARCHAR")
    return sql(
        """(SELECT prediction FROM (SELECT unnest(sqlmine_pattern) FROM sqlmine_patterns
                                    UNION ALL BY NAME SELECT CAST(NULL AS DOUBLE) AS prediction) LIMIT 0)"""
    )
