"""C4.5 and CART written the plain, recursive way. A row is (values by column, target, weight); None is missing."""

import math
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

TIE = 1e-8


@dataclass
class Node:
    rows: list
    column: str | None = None
    cut: float | None = None
    children: dict = field(default_factory=dict)


def weight(rows):
    return sum(each for _, _, each in rows)


def by_class(rows):
    sums = Counter()
    for _, label, each in rows:
        sums[label] += each
    return sums


def errors(rows):
    return weight(rows) - max(by_class(rows).values())


def entropy(weights):
    return -sum(each / sum(weights) * math.log2(each / sum(weights)) for each in weights if each > TIE)


def divide(rows, column, cut):
    """The rows that have a value, by branch."""
    parts = {}
    for row in rows:
        if (value := row[0][column]) is not None:
            parts.setdefault(value if cut is None else value > cut, []).append(row)
    return dict(sorted(parts.items()))


def spread(rows, column, cut):
    parts, unknown = divide(rows, column, cut), [row for row in rows if row[0][column] is None]
    known = sum(map(weight, parts.values()))
    return {
        branch: own + [(values, label, each * weight(own) / known) for values, label, each in unknown]
        for branch, own in parts.items()
    }


def midpoints(rows, column):
    return [(low + high) / 2 for low, high in pairwise(sorted({row[0][column] for row in rows} - {None}))]


def gain_and_information(rows, column, cut):
    parts = list(divide(rows, column, cut).values())
    known, sizes = [row for part in parts for row in part], list(map(weight, parts))
    after = sum(weight(part) * entropy(by_class(part).values()) for part in parts) / weight(known)
    gain = weight(known) / weight(rows) * (entropy(by_class(known).values()) - after)
    return gain, entropy([*sizes, weight(rows) - weight(known)])


def c45(rows, numbers, min_leaf):
    classes = len(by_class(rows))
    sizes = {column: len({row[0][column] for row in rows} - {None}) for column in rows[0][0]}
    many = {column for column, size in sizes.items() if column not in numbers and size >= 0.3 * weight(rows)}
    many = set() if many == {column for column, size in sizes.items() if size} else many

    def tests(rows):
        for column in sorted(sizes):
            if column not in numbers:
                if sum(weight(part) >= min_leaf - TIE for part in divide(rows, column, None).values()) >= 2:
                    yield column, None, *gain_and_information(rows, column, None)
                continue
            least = max(
                min_leaf, min(25, 0.1 * weight([row for row in rows if row[0][column] is not None]) / classes)
            )
            cuts = [
                cut
                for cut in midpoints(rows, column)
                if min(map(weight, divide(rows, column, cut).values())) >= least - TIE
            ]
            if cuts:
                cut = max(cuts, key=lambda cut: round(gain_and_information(rows, column, cut)[0], 9))
                gain, information = gain_and_information(rows, column, cut)
                if (gain := gain - math.log2(len(cuts)) / weight(rows)) > TIE:
                    yield column, cut, gain, information

    def grow(rows):
        found = list(tests(rows)) if errors(rows) > TIE and weight(rows) >= 2 * min_leaf - TIE else []
        gains = [gain for column, _, gain, _ in found if column not in many]
        fit = [
            each for each in found if gains and each[2] >= sum(gains) / len(gains) - 1e-3 and each[3] > 1e-3
        ]
        if not fit:
            return Node(rows)
        column, cut, _, _ = max(fit, key=lambda each: round(each[2] / each[3], 8))
        node = Node(
            rows, column, cut, {branch: grow(own) for branch, own in spread(rows, column, cut).items()}
        )
        return node if sum(errors(leaf.rows) for leaf in leaves(node)) < errors(rows) - 1e-3 else Node(rows)

    return grow(rows)


def added_errors(size, wrong):
    if wrong < 1e-6:
        return size * (1 - 0.25 ** (1 / size))
    if wrong < 0.9999:
        return added_errors(size, 0) + wrong * (added_errors(size, 1) - added_errors(size, 0))
    if wrong + 0.5 >= size:
        return 0.67 * (size - wrong)
    half, z = wrong + 0.5, 0.6925
    return (
        size * (half + z * z / 2 + z * math.sqrt(half * (1 - half / size) + z * z / 4)) / (size + z * z)
        - wrong
    )


def charge(node):
    return sum(
        errors(leaf.rows) + added_errors(weight(leaf.rows), errors(leaf.rows)) for leaf in leaves(node)
    )


def given(node, rows):
    """The same tests, on other rows."""
    parts = spread(rows, node.column, node.cut) if node.children else {}
    children = {branch: given(node.children.get(branch, Node([])), own) for branch, own in parts.items()}
    return Node(rows, node.column, node.cut, children)


def pruned(node):
    if not node.children:
        return node
    node = Node(
        node.rows, node.column, node.cut, {branch: pruned(child) for branch, child in node.children.items()}
    )
    raised = given(
        max(reversed(node.children.values()), key=lambda child: round(weight(child.rows), 8)), node.rows
    )
    if charge(Node(node.rows)) <= min(charge(node), charge(raised)) + 0.1:
        return Node(node.rows)
    return pruned(raised) if charge(raised) <= charge(node) + 0.1 else node


def leaves(node):
    return [leaf for child in node.children.values() for leaf in leaves(child)] or [node]


def paths(node, everyone, path=()):
    """Each leaf with its tests, as (column, operator, value). A cut becomes the greatest value up to it."""
    if not node.children:
        yield node, path
    for branch, child in node.children.items():
        if node.cut is None:
            test = node.column, "=", branch
        else:
            values = {row[0][node.column] for row in everyone} - {None}
            test = node.column, ">" if branch else "<=", max(each for each in values if each <= node.cut)
        yield from paths(child, everyone, (*path, test))


def meets(values, test):
    column, operator, bound = test
    value = values[column]
    return value is not None and {"=": value.__eq__, ">": value.__gt__, "<=": value.__le__}[operator](bound)


def generalised(path, label, rows):
    """A path without the conditions that do not help, and its pessimistic error rate."""

    def rates(tests):
        covered = [row for row in rows if all(meets(row[0], test) for test in tests)]
        size, wrong = weight(covered), weight(covered) - by_class(covered)[label]
        return (round((wrong + added_errors(size, wrong)) / size, 10), wrong / size) if size else (1, 1)

    while path:
        wider = [path[:at] + path[at + 1 :] for at in range(len(path))]
        if not any(new <= old for each in wider for new, old in zip(rates(each), rates(path), strict=True)):
            break
        path = min(reversed(wider), key=lambda each: rates(each)[0])
    return path, rates(path)[0]
