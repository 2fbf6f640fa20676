"""The best rows of a result, as a terminal or a notebook shows them."""

import html

import numpy as np
import pyarrow as pa

from sqlmine.applying.leaves import Node, tree_of
from sqlmine.applying.patterns import Patterns
from sqlmine.results.display import as_html, as_text, cell, printable
from sqlmine.results.info import Info
from sqlmine.support.arrays import to_arrow, to_doubles
from sqlmine.support.errors import counted

# The columns that a narrow terminal does without, the least useful first.
_OPTIONAL = [
    *("probabilities", "pessimistic_confidence", "consequent_count", "antecedent_count"),
    *("conviction", "alpha", "p_value", "counts", "fpr", "tpr", "on_hull", "std", "positives", "leverage"),
    *("support", "chi2", "p_adjusted", "reference_support", "rank"),
]


def text_summary(patterns: Patterns, info: Info, rows: int) -> str:
    if patterns.verb != "tree":
        return as_text(
            readable(best_of(patterns, rows)), heading(patterns, info, rows), info.notes, _OPTIONAL
        )
    notes = [f"Note: {printable(note)}" for note in info.notes]
    return "\n".join(
        [heading(patterns, info, len(patterns)), *_indented(tree_of(patterns), 2 * rows), *notes]
    )


def html_summary(patterns: Patterns, info: Info, rows: int) -> str:
    if patterns.verb == "tree":
        return f'<pre class="tex2jax_ignore mathjax_ignore">{html.escape(text_summary(patterns, info, rows))}</pre>'
    return as_html(readable(best_of(patterns, rows)), heading(patterns, info, rows), info.notes)


def heading(patterns: Patterns, info: Info, rows: int) -> str:
    size = counted(len(patterns), "row")
    if patterns.verb == "tree":
        size = f"{len(patterns):,} {'leaf' if len(patterns) == 1 else 'leaves'}"
    which = "largest" if patterns.verb == "tree" else "best" if patterns.has("rank") else "most frequent"
    shown = f"; the {rows:,} {which}" if len(patterns) > rows else ""
    return (
        f"{patterns.verb}: {size}"
        + f" from {counted(info.n, 'transaction')}" * (info.shape != "unknown")
        + shown
    )


def best_of(patterns: Patterns, rows: int) -> pa.Table:
    """The first rows by rank, or else those with the highest counts."""
    is_ranked = patterns.has("rank") and (patterns.verb != "tree" or len(patterns) <= rows)
    keys = to_doubles(patterns.column("rank")) if is_ranked else -to_doubles(patterns.column("count"))
    within = (
        np.flatnonzero(keys <= np.partition(keys, rows)[rows]) if len(keys) > rows else np.arange(len(keys))
    )
    return patterns.rows.take(to_arrow(within[np.argsort(keys[within], kind="stable")[:rows]]))


def readable(rows: pa.Table) -> pa.Table:
    """The rows with labels in place of items, and without the columns that say nothing."""
    names, shown = rows.column_names, {}
    for name in sorted(names, key=lambda name: name != "rank"):
        values = rows[f"{name}_labels" if f"{name}_labels" in names else name]
        is_empty = len(values) and all(each in (None, []) for each in values.to_pylist())
        repeats = name in ("predicate", "overall_mean") or (name == "itemset" and "conditions" in names)
        if not (name.endswith("_labels") or is_empty or repeats):
            shown[name] = values
    return pa.Table.from_arrays(list(shown.values()), list(shown))


def verdict(node: Node) -> str:
    """What a node predicts, for how many rows, and for how many of those wrongly."""
    prediction, rows = node.prediction, f"{node.weight:,.1f}".removesuffix(".0")
    errors = round(node.weight - node.sums[prediction], 1) if isinstance(prediction, str) else 0
    return f"{cell(prediction)} ({rows}" + (
        f", {errors:,.1f}".removesuffix(".0") + " wrong)" if errors else ")"
    )


def _indented(root: Node, most_lines: int) -> list[str]:
    """Of a large tree the top levels are shown, and each subtree below them is summed up."""
    if not root.children:
        return [verdict(root)] if root.leaves else []
    lines, last = [], root.depth_for(most_lines)
    for depth, condition, node in root.walk(last):
        is_cut = bool(node.children) and depth == last
        ending = f": {verdict(node)}" if is_cut or not node.children else ""
        lines.append(
            "|  " * (depth - 1) + printable(condition) + ending + f" [{node.leaves:,} leaves]" * is_cut
        )
    hidden = len(lines) - most_lines
    return lines if hidden <= 0 else [*lines[:most_lines], f"... and {counted(hidden, 'more line')}"]
