"""The options that several verbs share. Each is named, described and checked here and nowhere else."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Annotated, Any, Literal, TypedDict, get_args

from sqlmine.data.dataset import Threshold
from sqlmine.data.survey import DEFAULT_BINS
from sqlmine.jobs import checks
from sqlmine.measures.interest import MEASURES
from sqlmine.miners import judge
from sqlmine.support.errors import Error

Names = str | Sequence[str] | None
Items = Any

MAX_RESULTS = 10_000_000
UNLIMITED = 2**31 - 1


Basket = Annotated[Names, checks.names("The key of a basket in long data: one column or several.")]
Item = Annotated[str | None, checks.text("The column of items: one per line, or a list per row.")]
Weight = Annotated[str | None, checks.text("A column of whole numbers: a row stands for that many.")]
OneHot = Annotated[bool | None, checks.flag("Whether column names are items, present where true.")]
Counting = Annotated[
    Literal["auto", "sql", "kernel"],
    checks.choice("Count in built-in SQL, or in compiled kernels.", ["auto", "sql", "kernel"]),
]


class Reading(TypedDict, total=False):
    """The options of whatever reads a source."""

    basket: Basket
    item: Item
    one_hot: OneHot
    decimal: Annotated[
        Literal[".", ","] | None, checks.choice("A file's decimal mark, where that is in doubt.", [".", ","])
    ]
    day_first: Annotated[
        bool | None, checks.flag("Whether a file's dates have the day first, where that is in doubt.")
    ]
    sheet: Annotated[str | None, checks.text("The sheet of a workbook that has several.", "NAME")]
    con: Any


class Common(Reading, total=False):
    """The options of every verb: how to read the source, and how to count."""

    label: Annotated[str | None, checks.text("A column of names for the items. It is shown, not mined.")]
    weight: Weight
    columns: Annotated[Names, checks.names("The columns of a table to mine. By default, all.")]
    exclude: Annotated[Names, checks.names("Columns of a table to leave out.")]
    categorical: Annotated[Names, checks.names("Columns whose values are taken as they are, unbinned.")]
    bins: Annotated[
        int | Mapping[str, int | Sequence[Any]],
        checks.bins("How many intervals a number or time is cut into, or the cut points by column."),
    ]
    binning: Annotated[
        Literal["quantile", "width"],
        checks.choice("Intervals of equal count or of equal width.", ["quantile", "width"]),
    ]
    counting: Counting
    max_results: Annotated[int, checks.whole("The call fails if it would return more rows than this.")]


COMMON_DEFAULTS = {
    "bins": DEFAULT_BINS,
    "binning": "quantile",
    "counting": "auto",
    "max_results": MAX_RESULTS,
}

_AS_COUNT = "For a number of transactions, use min_count."
MinSupport = Annotated[
    float | None, checks.share("The least share of the transactions in a pattern.", _AS_COUNT)
]
MinCount = Annotated[
    int | None,
    checks.whole("The least number of transactions in a pattern.", advice="For a share, use min_support."),
]
MaxLen = Annotated[int | None, checks.whole("The most items or conditions in a pattern.", most=UNLIMITED)]
MinConfidence = Annotated[
    float | None,
    checks.number("The least confidence of a rule.", "from 0 to 1", lambda value: 0 <= value <= 1),
]
MinLift = Annotated[
    float | None, checks.number("The least lift of a rule.", "from 0", lambda value: value >= 0)
]
Antecedent = Annotated[Items, checks.names("The items, conditions or columns allowed on the left.", "ITEM")]
Consequent = Annotated[Items, checks.names("The items, conditions or columns allowed on the right.", "ITEM")]
Measures = Annotated[
    Names, checks.choices("Further interest measures, as columns.", [*MEASURES, "improvement"])
]


K = Annotated[int, checks.whole("How many of the best to return.")]
Keep = Annotated[
    judge.Keep,
    checks.choice(
        "Keep all patterns, those that beat their generalisations, or those that do so significantly.",
        get_args(judge.Keep),
    ),
]
Alpha = Annotated[
    float, checks.number("The chance of any false finding.", "between 0 and 1", lambda value: 0 < value < 1)
]
Correction = Annotated[
    Literal["layered", "none"], checks.choice("How to allow for testing many patterns.", ["layered", "none"])
]
Holdout = Annotated[
    float | None,
    checks.number(
        "The share of the transactions to set aside for testing.",
        "between 0 and 1",
        lambda value: 0 < value < 1,
    ),
]
Negation = Annotated[bool, checks.flag("Also use absent items and <>.")]
Seed = Annotated[int, checks.whole("What all that is random follows.", least=0)]
TargetColumn = Annotated[str, checks.text("The column or SQL expression to explain.")]
Value = Annotated[
    Any, checks.value("The class of interest. Of two, by default true, 1 or yes, or else the rarer.")
]
DIRECTION = checks.choice("Whether to look for high values, low ones or both.", ["high", "low", "both"])
GroupBy = Annotated[str, checks.text("The column or SQL expression that gives the groups.")]
Metric = Annotated[str, checks.text("The column or SQL expression to add up. Use 1 to count rows.")]
Control = Annotated[Any, checks.value("The group to compare against. Of two, by default the lower.")]
Test = Annotated[Any, checks.value("The group whose total moved. Of two, by default the higher.")]


def optional_exact(value: float | None) -> Fraction | None:
    return None if value is None else checks.exact(value)


def why_none(noun: str, keep: str) -> str:
    """Why a search found nothing."""
    if keep == "significant":
        return f"no {noun} within the limits is significant. keep='productive' shows the best, untested."
    return f"no {noun} meets the limits" + (
        " and beats its generalisations." if keep == "productive" else "."
    )


def threshold(min_support: float | None, min_count: int | None, usual: float | None) -> Threshold:
    """The threshold that the two options give. With neither it is the `usual` share, or one transaction."""
    if min_count is not None:
        if min_support is not None:
            raise Error("Give min_support or min_count, not both.")
        return Threshold(count=min_count)
    share = usual if min_support is None else min_support
    return Threshold() if share is None else Threshold(share=checks.exact(share))
