"""Queries that read files: tables in CSV, Parquet or JSON, and files of one basket a line."""

import re
from collections.abc import Collection

from sqlglot import exp

from sqlmine.data.kinds import Kind, kind_of
from sqlmine.engines.duck import Engine
from sqlmine.engines.trees import Tree, sql
from sqlmine.support.errors import Error

_FILE_NAME = re.compile(r".*\.(csv|tsv|txt|dat|parquet|json|jsonl|ndjson)(\.gz|\.zst)?", re.I | re.DOTALL)


def looks_like_file(text: str) -> bool:
    """Whether a source names a file or a glob."""
    return bool(_FILE_NAME.fullmatch(text)) or ("/" in text and '"' not in text)


def is_parquet(path: str) -> bool:
    return _format(path) == "parquet"


def file_query(engine: Engine, path: str, codes: Collection[str]) -> Tree:
    """A query for a file's rows. In CSV, the columns `codes` are whole numbers or else text."""
    if is_parquet(path):
        return sql("SELECT * FROM read_parquet($path)", path=path)
    if "json" in _format(path):
        return sql("SELECT * FROM read_json($path, sample_size = -1)", path=path)
    # Types come from every line, as a column of digits may turn to letters far down.
    sniffed = engine.describe(sql("SELECT * FROM read_csv($path, sample_size = -1)", path=path))
    folded = {name.casefold() for name in codes}
    types = [
        "VARCHAR" if name.casefold() in folded and kind_of(found) is not Kind.INTEGER else found
        for name, found in sniffed
    ]
    return sql("SELECT * FROM read_csv($path, types = [$types])", path=path, types=types)


def baskets_query(path: Tree | str, sep: Tree | str) -> Tree:
    """A query with one row per line of a basket file, and its items in the list `items`.

    Lines are read whole, since DuckDB's CSV reader needs to know the longest row beforehand.
    """
    lines = sql(
        """SELECT line FROM read_csv($path, columns = {'line': 'VARCHAR'}, auto_detect = false,
               header = false, delim = '', quote = '', escape = '', max_line_size = 16000000)""",
        path=path,
    )
    field = sql(
        r"""' *"(?:[^"]|"")*" *|[^' || regexp_escape($sep) || ']+'""",
        sep=sep,
    )
    unquoted = sql(
        """CASE WHEN cell LIKE '"%"' THEN replace(regexp_replace(cell, '^"|"$', '', 'g'), '""', '"')
           ELSE cell END"""
    )
    cells = sql(
        """CASE WHEN contains(line, '"') THEN regexp_extract_all(line, $field)
           ELSE string_split(line, $sep) END""",
        field=field,
        sep=sep,
    )
    items = sql(
        """list_transform(
               list_filter(list_transform($cells, lambda cell: trim(cell)), lambda cell: cell <> ''),
               lambda cell: $unquoted)""",
        cells=cells,
        unquoted=unquoted,
    )
    query = sql(
        "SELECT items FROM (SELECT $items AS items FROM $lines) WHERE len(items) > 0",
        items=items,
        lines=lines,
    )
    assert isinstance(query, exp.Select)
    return query


def check_separator(sep: str) -> str:
    """The separator of a basket file, with a typed `\\t` read as a tab."""
    sep = "\t" if sep == r"\t" else sep
    if not isinstance(sep, str) or len(sep) != 1 or sep in '"\r\n':
        raise Error(f"The separator of a basket file is one character, such as ',' or ' ', not {sep!r}.")
    return sep


def _format(path: str) -> str:
    match = _FILE_NAME.fullmatch(path)
    return match[1].lower() if match else "csv"
