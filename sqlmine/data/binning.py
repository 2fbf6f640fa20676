"""Chooses where to cut a numeric or temporal column. Cuts are text, so that they lose no digit."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import ROUND_FLOOR, Context, Decimal
from fractions import Fraction

from sqlmine.data.fields import Field, Profile
from sqlmine.data.kinds import Kind, canonical
from sqlmine.engines.engine import Engine
from sqlmine.engines.trees import column, sql, try_cast
from sqlmine.support.errors import Error


def quantile_cuts(profile: Profile, bins: int) -> list[str]:
    """Cuts at the values in sorted positions floor(j * n / bins).

    A value that holds several of those positions, or the first row, gets an interval of its own, so a
    column that is mostly zero is still cut.
    """
    values = profile.values
    starts = [value.before for value in values]
    places, previous = set(), 0
    for step in range(1, bins):
        place = bisect_right(starts, step * profile.known // bins) - 1
        places.add(place + 1 if place == previous else place)
        previous = place
    return [
        roundest(profile.field, values[place - 1].text, values[place].text)
        for place in sorted(places - {len(values)})
    ]


def width_cuts(profile: Profile, bins: int) -> list[str]:
    """Cuts that divide the range of the finite values evenly."""
    field = profile.field
    finite = [value for value in profile.values if not value.text.lstrip("-").startswith("inf")]
    if len(finite) < 2:
        return quantile_cuts(profile, bins)
    low, high = (
        Fraction(each.text if each.seconds is None else each.seconds) for each in (finite[0], finite[-1])
    )
    points = [low + (high - low) * step / bins for step in range(1, bins)]
    if field.kind is Kind.TIME:
        cuts = [_moment(field.type, point) for point in points]
    elif field.kind is Kind.FLOAT:
        cuts = [repr(float(point)) for point in points]
    else:
        # Round up to a value that the column can hold: the same rows fall on each side.
        digits = len(finite[0].text.partition(".")[2])
        cuts = [f"{Decimal(f'{math.ceil(point * 10**digits)}e-{digits}'):f}" for point in points]
    return list(dict.fromkeys(cuts))


def given_cuts(engine: Engine, profile: Profile, points: Sequence[object]) -> list[str]:
    """The user's cut points, checked against the column's type and sorted."""
    field = profile.field
    as_type = field.type if field.kind in (Kind.TIME, Kind.FLOAT) else "DOUBLE"
    query = sql(
        """SELECT given, CAST($point AS VARCHAR) FROM (SELECT unnest([$texts]) AS given)
           ORDER BY $point ASC""",
        point=try_cast(column("given"), as_type),
        texts=[str(point) for point in points],
    )
    cuts: dict[str, str] = {}
    for given, point in engine.rows("checking the cut points", query):
        if point is None or "nan" in point.lower():
            raise Error(
                f"bins: {given!r} is no cut point for {field.column.name!r}, whose type is {field.type}."
            )
        point = canonical(point, as_type)
        cuts[point] = point if as_type == field.type or "inf" in point else f"{Decimal(given):f}"
    return list(cuts.values())


def roundest(field: Field, below: str, value: str) -> str:
    """The number with the fewest digits above `below` and at most `value`. It cuts the same rows."""
    if field.kind is Kind.TIME:
        return value
    low, high = Decimal(below), Decimal(value)
    if not (low.is_finite() and high.is_finite()):
        return value
    if low < 0 <= high:
        return "0"
    # Past these digits, two different decimals can be one float.
    safe = {"FLOAT": 6, "DOUBLE": 15}.get(field.type, 40)
    for digits in range(1, min(len(high.as_tuple().digits), safe + 1)):
        rounded = Context(digits, ROUND_FLOOR).plus(high)
        if rounded > low:
            return f"{rounded:f}" if abs(rounded.adjusted()) < 40 else str(rounded)
    return value


def _moment(type_name: str, seconds: Fraction) -> str:
    unit = 86400 if type_name == "DATE" else 1
    try:
        moment = datetime(1970, 1, 1) + timedelta(seconds=math.ceil(seconds / unit) * unit)
    except OverflowError:
        raise Error("binning: 'width' needs dates in the years 1 to 9999. Use 'quantile'.") from None
    if type_name in ("DATE", "TIME"):
        return str(moment.date() if type_name == "DATE" else moment.time())
    return f"{moment}+00" if type_name.endswith("ZONE") else str(moment)
