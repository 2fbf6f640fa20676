"""Text is mined by its exact spelling on every engine, so a DuckDB column's collation is set aside."""

from sqlglot import exp

from sqlmine.engines.engine import Column, Engine
from sqlmine.engines.trees import Tree, column, named, sql, verbatim

BY_BYTES = " COLLATE C"
"""What a predicate adds to the name of such a column."""


def collation_flags(texts: Tree) -> Tree:
    """A query for a list that says of each column whether different spellings can be equal in it.

    DuckDB shows a collation in no type, but it passes from a column to what is compared with it.
    """
    test = sql(
        "cast_to_type($text, CAST(COLUMNS(*) AS VARCHAR)) IN ($others)",
        text="a\u00e9",
        others=["A\u00e9", "ae", "ae\u0301"],
    )
    template = (
        "SELECT $listed FROM (SELECT $test FROM (SELECT any_value(COLUMNS(*)) FROM $texts WHERE false))"
    )
    return sql(template, listed=verbatim("[*COLUMNS(*)]"), test=test, texts=texts)


def collated_columns(engine: Engine, query: Tree, columns: list[Column]) -> frozenset[Column]:
    texts = [each for each in columns if each.type in ("VARCHAR", "VARCHAR[]")]
    if not texts:
        return frozenset()
    values = [
        sql("$text" if kind == "VARCHAR" else "list_extract($text, 1)", text=column(name))
        for name, kind in texts
    ]
    probe = collation_flags(sql("SELECT $values FROM $query", values=values, query=query))
    [(flags,)] = engine.rows("looking for collations", probe)
    return frozenset(each for each, flag in zip(texts, flags, strict=True) if flag)


def by_bytes(text: Tree) -> Tree:
    return exp.Collate(this=text, expression=exp.to_identifier("C"))


def without_collations(query: Tree, collated: frozenset[Column]) -> Tree:
    def plain(name: str, kind: str) -> Tree:
        if kind == "VARCHAR":
            return by_bytes(column(name))
        # A lambda that only collates would be optimised away.
        return sql(
            "list_transform($texts, lambda each: $each)",
            texts=column(name),
            each=by_bytes(sql("decode(encode(each))")),
        )

    star = exp.Star(replace=[named(plain(*each), each.name) for each in sorted(collated)])
    return sql("SELECT $star FROM $query", star=star, query=query)
