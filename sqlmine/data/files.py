"""Queries that read files: tables in CSV, Parquet or JSON, and files of one basket a line."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from sqlmine.data.kinds import Kind, kind_of
from sqlmine.engines.engine import Column, Engine
from sqlmine.engines.trees import Tree, column, named, sql
from sqlmine.support.errors import Error

Codes = Mapping[str, Collection[Kind]]
"""For some columns, the kinds that text must not be read as, since different texts would become one value."""

_FILE_NAME = re.compile(r".*\.(csv|tsv|txt|dat|parquet|json|jsonl|ndjson)(\.gz|\.zst)?", re.I | re.DOTALL)


def looks_like_file(text: str) -> bool:
    """Whether a source names a file or a glob."""
    return bool(_FILE_NAME.fullmatch(text)) or ("/" in text and '"' not in text)


def with_folder_expanded(path: str) -> str:
    """A folder stands for the Parquet files at any depth in it. DuckDB makes columns of `name=value` folders."""
    return str(Path(path, "**", "*.parquet")) if Path(path).is_dir() else path


def is_parquet(path: str) -> bool:
    return _format(path) == "parquet"


def file_query(engine: Engine, path: str, codes: Codes) -> tuple[Tree, list[Column]]:
    """A query for a file's rows, and its columns.

    In CSV, cells are trimmed, empty rows are skipped, and `codes` says which columns stay text.
    """
    if is_parquet(path) or "json" in _format(path):
        reader = "read_parquet($path)" if is_parquet(path) else "read_json($path, sample_size = -1)"
        query = sql("SELECT * FROM " + reader, path=path)
        return query, engine.describe(query)
    # Types come from every line, as a column of digits may turn to letters far down. Left to itself, the
    # reader would also drop lines that start with #, and all those above a ragged one.
    template = "SELECT * FROM read_csv($path, sample_size = -1, skip = 0, comment = '', $more)"
    sniffed = engine.describe(sql(template, path=path, more=[]))
    as_text = {name.casefold(): kinds for name, kinds in codes.items()}
    types = [
        "VARCHAR" if kind_of(found) in as_text.get(name.casefold(), ()) else found for name, found in sniffed
    ]
    cells = [
        named(sql("nullif(trim($cell), '')", cell=column(name)) if found == "VARCHAR" else column(name), name)
        for (name, _), found in zip(sniffed, types, strict=True)
    ]
    # With one column, an empty line is a missing value.
    is_filled = (
        [sql("$cell IS NOT NULL", cell=column(name)) for name, _ in sniffed]
        if len(sniffed) > 1
        else [sql("true")]
    )
    query = sql(
        "SELECT * FROM (SELECT $cells FROM $file) WHERE list_bool_or([$is_filled])",
        cells=cells,
        file=sql(template, path=path, more=[sql("types = [$types]", types=types)]),
        is_filled=is_filled,
    )
    return query, [Column(name, found) for (name, _), found in zip(sniffed, types, strict=True)]


def header_doubts(columns: list[Column]) -> tuple[str, ...]:
    """A note if a file's first line does not look like its header."""
    unnamed = sum(bool(re.fullmatch(r"column\d+", each.name)) for each in columns)
    is_unsplit = len(columns) == 1 and any(mark in columns[0].name for mark in ",;\t|")
    if not is_unsplit and 2 * unnamed < len(columns):
        return ()
    return (
        "The file's first line does not look like the header of its rows. Remove any title or ragged line, "
        "or, if each line is a basket, read it with read_baskets or --baskets.",
    )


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
    return sql(
        "SELECT items FROM (SELECT $items AS items FROM $lines) WHERE len(items) > 0",
        items=items,
        lines=lines,
    )


def check_separator(sep: str) -> str:
    """The separator of a basket file, with a typed `\\t` read as a tab."""
    sep = "\t" if sep == r"\t" else sep
    if not isinstance(sep, str) or len(sep) != 1 or sep in '"\r\n':
        raise Error(f"The separator of a basket file is one character, such as ',' or ' ', not {sep!r}.")
    return sep


def _format(path: str) -> str:
    match = _FILE_NAME.fullmatch(path)
    return match[1].lower() if match else "csv"
