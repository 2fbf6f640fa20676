"""Brute force over conjunctions of conditions. A condition is its text, its group and the rows that meet it."""

import math
from fractions import Fraction
from itertools import combinations
from typing import NamedTuple

from oracle import fisher, subsets


class Condition(NamedTuple):
    text: str
    group: str
    rows: frozenset
    is_negated: bool = False


def basket_conditions(baskets, negation=False):
    everything, found = frozenset(range(len(baskets))), []
    for item in sorted({item for basket in baskets for item in basket}):
        rows = frozenset(row for row in everything if item in baskets[row])
        found.append(Condition(f"'{item}' IN items", item, rows))
        if negation:
            found.append(Condition(f"'{item}' NOT IN items", item, everything - rows, True))
    return found


def table_conditions(table, cuts, missing, runs=True, negation_from=None):
    """`table` maps names to values. Columns in `cuts` give intervals, the others equalities."""
    found = []
    for name, values in sorted(table.items()):
        known = {row: value for row, value in enumerate(values) if value is not None and value == value}
        if name in cuts:
            edges = [-math.inf, *cuts[name], math.inf]
            has_rows = [any(low <= x < high for x in known.values()) for low, high in zip(edges, edges[1:])]  # noqa: B905, RUF007
            for start, stop in combinations(range(len(edges)), 2):
                low, high = edges[start], edges[stop]
                tests = [f"{name} >= {low}"] * (start > 0) + [f"{name} < {high}"] * (stop < len(edges) - 1)
                if tests and has_rows[start] and has_rows[stop - 1] and (runs or stop == start + 1):
                    rows = frozenset(row for row, x in known.items() if low <= x < high)
                    found.append(Condition(" AND ".join(tests), name, rows))
        else:
            distinct = sorted(set(known.values()))
            for value in distinct:
                rows = frozenset(row for row in known if known[row] == value)
                found.append(Condition(f"{name} = '{value}'", name, rows))
                if negation_from and len(distinct) >= negation_from:
                    found.append(Condition(f"{name} <> '{value}'", name, frozenset(known) - rows, True))
        if missing and 0 < len(known) < len(values):
            found.append(Condition(f"{name} IS NULL", name, frozenset(range(len(values))) - set(known)))
    return found


def conjunctions(conditions, longest):
    """Tuples of conditions of different groups, by length and then in order."""
    return [
        chosen
        for length in range(1, longest + 1)
        for chosen in combinations(conditions, length)
        if len({each.group for each in chosen}) == length
    ]


def cover(chosen, total):
    return frozenset(range(total)).intersection(*(each.rows for each in chosen))


def proper_subsets(chosen):
    return [
        tuple(chosen[place] for place in places) for places in subsets(range(len(chosen)), 0, len(chosen) - 1)
    ]


def worst_p_value(chosen, total, splits):
    """Each condition is tested within the rows of the others, on the best of some sets of wanted rows."""
    own, worst = cover(chosen, total), 0
    for dropped in chosen:
        parent = cover([each for each in chosen if each != dropped], total)
        worst = max(
            worst,
            min(fisher(len(own & wanted), len(own), len(parent & wanted), len(parent)) for wanted in splits),
        )
    return worst


def layered_factor(lengths, length):
    """What a p-value is multiplied by, given the length of every possible pattern."""
    return len(set(lengths)) * lengths.count(length)


RULE_MEASURES = {
    "leverage": lambda p, n, wanted, total: Fraction(p * total - n * wanted, total**2),
    "lift": lambda p, n, wanted, total: Fraction(p * total, n * wanted),
    "confidence": lambda p, n, wanted, total: Fraction(p, n),
    "support": lambda p, n, wanted, total: p,
    "antecedent_support": lambda p, n, wanted, total: n,
    "fisher": lambda p, n, wanted, total: -fisher(p, n, wanted, total),
}


def top_rules(conditions, total, k, measure, keep, max_len, alpha, correction, mirror_of, min_count=1):
    """Rows of antecedent, consequent, count and p-value, best first."""
    positive = {each.text: each for each in conditions if not each.is_negated}

    def is_rare_absence(each):
        present = each.text.replace(" NOT IN", " IN").replace("<>", "=")
        return keep != "all" and each.is_negated and 20 * len(positive[present].rows) < total

    rules = [
        (left, right)
        for left in conjunctions([each for each in conditions if not is_rare_absence(each)], max_len - 1)
        for right in conditions
        if right.group not in {each.group for each in left}
    ]
    lengths, found = [len(left) for left, _ in rules], []
    factors = {
        length: layered_factor(lengths, length) if correction == "layered" else 1 for length in set(lengths)
    }
    for left, right in rules:
        rows = cover(left, total)
        both = len(rows & right.rows)
        if both < min_count:
            continue
        confidence = Fraction(both, len(rows))
        general = [cover(each, total) for each in proper_subsets(left)]
        if keep != "all" and any(
            Fraction(len(each & right.rows), len(each)) >= confidence for each in general
        ):
            continue
        p_value = worst_p_value(left, total, [right.rows])
        if (keep == "significant" or is_rare_absence(right)) and p_value * factors[len(left)] > Fraction(
            str(alpha)
        ):
            continue
        score = RULE_MEASURES[measure](both, len(rows), len(right.rows), total)
        negations = sum(each.is_negated for each in (*left, right))
        order = (
            -score,
            len(left),
            negations,
            -confidence,
            [conditions.index(each) for each in (*left, right)],
        )
        finding = (
            frozenset(map(mirror_of, (*left, right))) if len(left) == 1 and keep != "all" else (left, right)
        )
        found.append((order, finding, ([each.text for each in left], right.text, both, float(p_value))))
    best = {}
    for _, finding, row in sorted(found, key=lambda each: each[0]):
        best.setdefault(finding, row)
    return list(best.values())[:k]


def chi2(counts, sizes):
    covered, total = sum(counts), sum(sizes)
    if covered in (0, total):
        return 0
    cells = [(x, Fraction(covered * size, total)) for x, size in zip(counts, sizes, strict=True)]
    cells += [
        (size - x, Fraction((total - covered) * size, total)) for x, size in zip(counts, sizes, strict=True)
    ]
    return sum((seen - expected) ** 2 / expected for seen, expected in cells)
