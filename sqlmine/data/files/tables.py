"""A query for the rows of a file: Parquet, JSON, delimited text or a workbook."""

import weakref
from dataclasses import replace
from typing import NamedTuple

from sqlmine.data.files.cells import readings_of
from sqlmine.data.files.layout import BASKET_HINT, layout_of
from sqlmine.data.files.paths import FileOptions, format_of, is_typed, with_folder_expanded
from sqlmine.data.files.text import TextFile, text_files
from sqlmine.engines.duck.errors import as_refusals
from sqlmine.engines.engine import Column, Engine
from sqlmine.engines.trees import Tree, column, named, sql, union_all
from sqlmine.support.errors import Error


class FileTable(NamedTuple):
    query: Tree
    columns: list[Column]
    is_quick: bool
    """Whether it is cheap to scan again."""
    notes: tuple[str, ...] = ()


# A SQL statement is bound several times before it runs, and each binding asks for the file's types.
_known: weakref.WeakKeyDictionary[TextFile, dict[str, FileTable]] = weakref.WeakKeyDictionary()


def file_table(engine: Engine, path: str, options: FileOptions) -> FileTable:
    path = with_folder_expanded(path)
    if is_typed(path):
        kind = format_of(path)
        query = sql(
            "SELECT * FROM read_parquet($path)"
            if kind == "parquet"
            else "SELECT * FROM read_json($path, sample_size = -1)",
            path=path,
        )
        return FileTable(query, engine.describe(query), kind == "parquet")
    files = text_files(engine, path, options.sheet)
    known = _known.setdefault(files[0], {}) if len(files) == 1 else {}
    if repr(options) not in known:
        known[repr(options)] = _delimited(engine, files, options)
    return known[repr(options)]._replace(query=known[repr(options)].query.copy())


def _delimited(engine: Engine, files: list[TextFile], options: FileOptions) -> FileTable:
    options = replace(options, decimal=options.decimal or files[0].decimal)
    layouts = [layout_of(engine, each) for each in files]
    names = layouts[0].names
    for file, layout in zip(files, layouts, strict=True):
        if sorted(map(str.casefold, layout.names)) != sorted(map(str.casefold, names)):
            raise Error(
                f"The files have different columns: {file.path!r} has {layout.names}, and the first {names}."
            )
    cells = union_all(
        [
            sql("SELECT $names FROM $cells", names=list(map(column, names)), cells=each.cells)
            for each in layouts
        ]
    )
    try:
        with as_refusals():
            readings = readings_of(engine, cells, names, options, layouts[0].separator)
    except Error as error:
        raise Error(f"{error} {BASKET_HINT}" if "Number of Columns" in str(error) else str(error)) from error
    values = [named(readings[name].value(name), name) if name in readings else column(name) for name in names]
    columns = [Column(name, readings[name].type if name in readings else "VARCHAR") for name in names]
    notes = tuple(dict.fromkeys(note for each in layouts for note in each.notes))
    return FileTable(sql("SELECT $values FROM $cells", values=values, cells=cells), columns, False, notes)
