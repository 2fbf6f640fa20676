"""Files of one basket a line."""

from sqlmine.data.files.text import text_files
from sqlmine.engines.engine import Engine
from sqlmine.engines.trees import Tree, sql
from sqlmine.support.errors import Error


def baskets_query(engine: Engine, path: str, sep: str) -> Tree:
    """A query with one row per line of a basket file, and its items in the list `items`.

    Lines are read whole, since DuckDB's CSV reader needs to know the longest row beforehand.
    """
    lines = sql(
        """SELECT line FROM read_csv([$paths], columns = {'line': 'VARCHAR'}, auto_detect = false,
               header = false, delim = '', quote = '', escape = '', max_line_size = 16000000)""",
        paths=[each.path for each in text_files(engine, path)],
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
