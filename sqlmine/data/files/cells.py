"""Decides the type of each column of a delimited file, from all its cells."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from typing import NamedTuple

from sqlmine.data.fields import MARK
from sqlmine.data.files.paths import FileOptions
from sqlmine.data.kinds import kind_of
from sqlmine.engines.engine import Engine
from sqlmine.engines.trees import Tree, column, sql, try_cast
from sqlmine.support.errors import Error

SAMPLE_ROWS = 2048


class Reading(NamedTuple):
    """A way to read a `$cell`. It suits a column if every cell has the pattern, and gives a value."""

    type: str
    pattern: str
    template: str
    choice: tuple[str, object] | None = None
    """The option, and its value, that would ask for this reading."""
    takes_marks: bool = False
    """Whether a cell may also be a mark for a missing number, such as NA."""

    def value(self, name: str) -> Tree:
        return sql(self.template, cell=column(name))

    def suits(self, name: str) -> Tree:
        """NULL if the column has no value."""
        fits = sql(
            "regexp_full_match($cell, $pattern) AND $value IS NOT NULL",
            cell=column(name),
            pattern=self.pattern,
            value=self.value(name),
        )
        if self.takes_marks:
            fits = sql(
                "$fits OR regexp_full_match(lower($cell), $mark)", fits=fits, cell=column(name), mark=MARK
            )
        return sql("bool_and($fits) FILTER ($cell IS NOT NULL)", fits=fits, cell=column(name))


def _cast(
    type_name: str, pattern: str, cell: str = "$cell", choice: tuple[str, object] | None = None
) -> Reading:
    return Reading(type_name, pattern, f"TRY_CAST({cell} AS {type_name})", choice)


def _numbers(point: str, comma: str) -> Reading:
    """A code with a leading zero, or with more digits than a double keeps, is no number."""
    whole = rf"(0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}([{comma} \x{{a0}}]\d{{3}}){{1,4}})"
    pattern = rf"(?i)[-+\x{{2212}}]?(({whole}([{point}]\d*)?|[{point}]\d+)(e[-+]?\d+)?|inf(inity)?|nan)"
    return _cast(
        "DOUBLE", pattern, f"translate($cell, '{point}\u2212{comma} \u00a0', '.-')", ("decimal", point)
    )._replace(takes_marks=True)


def _dates(order: str, choice: tuple[str, object] | None) -> Iterator[Reading]:
    """With two digits for the year too."""
    cell = r"regexp_replace($cell, '^(\w+)[-/. ](\w+),?[-/. ]', '\1 \2 ')"
    for type_name, pattern, clocks in [
        ("DATE", "", [""]),
        ("TIMESTAMP", r"( .+)?", ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]),
    ]:
        formats = ", ".join(
            f"'{each} {year}{clock}'"
            for each in order.split(",")
            for year in ("%y", "%Y")
            for clock in clocks
        )
        template = f"CAST(try_strptime({cell}, [{formats}]) AS {type_name})"
        yield Reading(
            type_name, rf"\w{{1,9}}[-/. ]\w{{1,9}},?[-/. ](\d{{4}}|\d\d){pattern}", template, choice
        )


_DAY, _CLOCK = r"\d{4}[-/]\d\d?[-/]\d\d?", r"\d\d?:\d\d(:\d\d(\.\d{1,6})?)?"
_PLAIN_NUMBERS = _cast("DOUBLE", r"[-+]?(0|[1-9]\d{0,14})(\.\d*)?", choice=("decimal", "."))
# The narrowest first.
_READINGS = [
    _cast("BOOLEAN", "(?i)true|false"),
    _cast("BIGINT", r"0|-?[1-9]\d*"),
    _PLAIN_NUMBERS,
    # DuckDB's own reader keeps these as text, and a predicate has to hold for that. They become numbers later.
    _PLAIN_NUMBERS._replace(type="VARCHAR", template="$cell", takes_marks=True),
    _numbers(".", ","),
    _numbers(",", "."),
    _cast("DATE", _DAY),
    _cast("TIME", _CLOCK),
    _cast("TIMESTAMP", rf"{_DAY}([ T]{_CLOCK})?"),
    _cast("TIMESTAMP WITH TIME ZONE", rf"{_DAY}[ T]{_CLOCK} ?(Z|UTC|[-+]\d\d(:?\d\d)?)"),
    *_dates("%d %m", ("day_first", True)),
    *_dates("%m %d", ("day_first", False)),
    *_dates("%d %b,%b %d,%d %B,%B %d", None),
]


def readings_of(
    engine: Engine, cells: Tree, names: list[str], options: FileOptions, separator: str
) -> dict[str, Reading]:
    """How to read the columns that are not text. It reads every line, so a broken one is found here."""
    open_to = {name: _allowed(name, options) for name in names}
    open_to = _suiting_sample(
        engine, sql("SELECT * FROM $cells LIMIT $most", cells=cells, most=SAMPLE_ROWS), open_to
    )
    suiting, is_first = dict[str, list[Reading]](), True
    while open_to or is_first:
        # Most columns keep their first reading, so the others are only tried if that fails.
        tried = {name: _with_rival(own) for name, own in open_to.items()}
        suiting |= _suiting(engine, cells, tried)
        open_to = {
            name: rest
            for name, own in open_to.items()
            if name not in suiting and (rest := [each for each in own if each not in tried[name]])
        }
        is_first = False
    # What one column can only mean, the whole file means.
    settled = {own[0].choice for own in suiting.values() if len(own) == 1}
    chosen = {}
    for name, own in suiting.items():
        # A key or a category that could be two dates does as well as text.
        with suppress(_Ambiguous) if _among(name, options.codes) else nullcontext():
            chosen[name] = _chosen(engine, cells, name, own, settled, separator)
    return chosen


class _Ambiguous(Error):
    pass


def _among(name: str, names: Iterable[str]) -> bool:
    return any(each.strip().casefold() == name.casefold() for each in names)


def _allowed(name: str, options: FileOptions) -> list[Reading]:
    if _among(name, options.unused) or not (options.needed is None or _among(name, options.needed)):
        # A column that is not used must not stop the call by being ambiguous.
        return [each for each in _READINGS if each.choice is None or each is _PLAIN_NUMBERS]
    barred = {kind for own, kinds in options.codes.items() if _among(name, [own]) for kind in kinds}
    return [
        each
        for each in _READINGS
        if kind_of("DOUBLE" if each.takes_marks else each.type) not in barred
        and (each.choice is None or getattr(options, each.choice[0]) in (None, each.choice[1]))
    ]


def _with_rival(readings: list[Reading]) -> list[Reading]:
    """The first reading, and the one that would give the same cells other values."""
    first = readings[0]
    rivals = [
        each
        for each in readings
        if first.choice
        and each.choice
        and each.choice[0] == first.choice[0]
        and each.choice != first.choice
        and (each.type == first.type or each.choice[0] == "decimal")
    ]
    return [first, *rivals[:1]]


def _suiting(engine: Engine, cells: Tree, readings: dict[str, list[Reading]]) -> dict[str, list[Reading]]:
    tests = [each.suits(name) for name, own in readings.items() for each in own]
    verdicts = iter(
        engine.rows(
            "checking the file's types", sql("SELECT count(*), $tests FROM $cells", tests=tests, cells=cells)
        )[0][1:]
    )
    found = {name: [each for each in own if next(verdicts)] for name, own in readings.items()}
    return {name: own for name, own in found.items() if own}


def _suiting_sample(
    engine: Engine, cells: Tree, readings: dict[str, list[Reading]]
) -> dict[str, list[Reading]]:
    """With the cells as one column, the query is no longer for a wide file. A column with no value yet stays open."""
    query = sql(
        """SELECT place, $tests FROM (SELECT DISTINCT unnest(range($width)) AS place, unnest([$cells]) AS cell FROM $rows)
           GROUP BY place""",
        tests=[each.suits("cell") for each in _READINGS],
        width=len(readings),
        cells=list(map(column, readings)),
        rows=cells,
    )
    names = list(readings)
    failed = {
        names[place]: [each for each, suits in zip(_READINGS, own, strict=True) if suits is False]
        for place, *own in engine.rows("trying the file's types", query)
    }
    found = {
        name: [each for each in own if each not in failed.get(name, [])] for name, own in readings.items()
    }
    return {name: own for name, own in found.items() if own}


def _chosen(
    engine: Engine,
    cells: Tree,
    name: str,
    readings: list[Reading],
    settled: set[tuple[str, object] | None],
    separator: str,
) -> Reading:
    agreeing = [each for each in readings if each.choice in settled]
    if len(readings) == 1 or len(agreeing) == 1:
        return (agreeing or readings)[0]
    is_number = readings[1].type == "DOUBLE"
    one, other = (try_cast(each.value(name), readings[1].type) for each in readings)
    query = sql(
        "SELECT $cell FROM $cells WHERE $one <> $other LIMIT 1",
        cell=column(name),
        cells=cells,
        one=one,
        other=other,
    )
    for (cell,) in engine.rows("comparing two readings", query):
        if not is_number:
            raise _Ambiguous(
                f"Column {name!r} has dates such as {cell!r}, which may have the day or the month first. "
                "Say which with `day_first`."
            )
        # With no comma in sight, 1.234 is what it looks like, except where semicolons hint at decimal commas.
        if "," in cell or separator == ";":
            raise Error(
                f"Column {name!r} has numbers such as {cell!r}, whose {'comma' if ',' in cell else 'point'} "
                "may mark decimals or thousands. Give `decimal`: ',' or '.'."
            )
    return readings[0]
