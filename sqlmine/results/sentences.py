"""Says a pattern in a plain sentence."""

from typing import Any

from sqlmine.applying.patterns import RULE_VERBS, Patterns
from sqlmine.results.display import cell
from sqlmine.results.info import Info

Row = dict[str, Any]


def parts_of(row: Row, name: str) -> list[str]:
    """The items or conditions of one side of a pattern, by their labels if they have any."""

    def listed(column: str) -> list[str]:
        return [str(each) or "''" for each in row.get(f"{column}_labels") or row.get(column) or []]

    return [*listed(name), *(f"no {each}" for each in listed(f"{name}_absent"))]


def side(row: Row, name: str) -> str:
    return " + ".join(parts_of(row, name))


def conjunction(row: Row) -> str:
    is_labelled = len(row.get("itemset_labels") or []) == len(row["conditions"]) > 0
    return side(row, "itemset") if is_labelled else " AND ".join(row["conditions"])


def described(info: Info, patterns: Patterns) -> str:
    """What the column `mean` is a mean of."""
    target, value = info.options.get("target", "the target"), info.options.get("value")
    if patterns.has("highest_class"):
        return f"The share of the most overrepresented class of {target}"
    if not patterns.has("positives"):
        return f"The mean of {target}"
    return f"The rate of {target}" + ("" if value in (None, "true") else f" being {value}")


def sentence(row: Row, patterns: Patterns, info: Info) -> str:
    verb, count = patterns.verb, f"{row['count']:,}"
    if verb == "itemsets":
        return f"{_percent(row['support'])} of the transactions ({count}) have {' and '.join(parts_of(row, 'itemset'))}."
    if verb in RULE_VERBS:
        left, right = (" and ".join(parts_of(row, name)) for name in ("antecedent", "consequent"))
        return (
            f"Of the {row['antecedent_count']:,} transactions with {left}, {_percent(row['confidence'])} have {right}: "
            f"{row['lift']:.3g} times the usual share."
        )
    where = conjunction(row)
    if verb == "contrasts":
        (low, least), *_, (high, most) = sorted(row["supports"], key=lambda each: each[1])
        return f"{_percent(most)} of group {high} have {where}, against {_percent(least)} of group {low}."
    if verb == "drivers":
        beyond = (
            ""
            if row["unexpected_change"] is None
            else f", {_signed(row['unexpected_change'])} beyond the overall growth"
        )
        return f"Where {where}, the total went from {cell(row['control'])} to {cell(row['test'])}{beyond}."
    if verb == "class_rules":
        start = f"If {where}" if where else "Otherwise"
        return f"{start}, predict {row['prediction']}. That decides {row['fired']:,} rows, {row['errors']:,} of them wrongly."
    if verb == "tree":
        wrong = "" if row["errors"] is None else f", {row['errors']:,} of them wrongly"
        predicted = row["prediction"] if row["mean"] is None else cell(row["mean"])
        return (
            f"{f'If {where}' if where else 'Always'}, predict {predicted}. That covers {count} rows{wrong}."
        )
    spell, what = (
        cell if not (patterns.has("positives") or patterns.has("highest_class")) else _percent,
        described(info, patterns),
    )
    what = f"the share of {row['highest_class']}" if row.get("highest_class") else what[0].lower() + what[1:]
    return f"In the {count} rows where {where}, {what} is {spell(row['mean'])}, against {spell(row['overall_mean'])} overall."


def _percent(share: Any) -> str:
    return f"{100 * share:.3g}%"


def _signed(amount: float) -> str:
    return "+" * (amount > 0) + cell(amount)
