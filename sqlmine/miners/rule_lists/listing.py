"""Makes an ordered list of rules, with a default class, from an unpruned tree."""

from typing import NamedTuple

import numpy as np

from sqlmine.counting.regions import Regions, SideRule
from sqlmine.measures.description_length import condition_bits, rule_bits
from sqlmine.measures.impurity import majority, x_lg_x
from sqlmine.miners.rule_lists.choosing import ClassRules
from sqlmine.miners.rule_lists.generalising import Rule, generalised
from sqlmine.miners.rule_lists.overlaps import Overlaps
from sqlmine.miners.trees.forest import Forest
from sqlmine.support.arrays import Floats, Ints, run_starts


class RuleList(NamedTuple):
    """Rules in firing order."""

    rules: list[Rule]
    default: int
    fired: Floats
    """The tally of the rows for which each rule is the first to match, and last of those that none matches."""
    tree_leaves: int
    bits: list[float]
    """For each class, the cost of its chosen rules and their exceptions."""


def rule_list(forest: Forest, everything: Regions, seed: int) -> RuleList:
    index, totals = everything.index, everything.tallies[0]
    leaves, labels = list(forest.paths(0, index.variables)), majority(forest.tallies).tolist()
    rules = generalised(
        index, [(path, labels[leaf]) for leaf, path in leaves if forest.tallies[leaf, 0] > 1 - 1e-8]
    )
    covered = everything.select([0] * len(rules), [each.conditions for each in rules])
    overlaps = Overlaps(*covered.overlaps(), len(rules))
    label_of, costs = (
        np.array([each.label for each in rules], np.int64),
        condition_bits(_value_bits(everything)),
    )
    bits = np.array([rule_bits(costs[[limit.variable for limit in each.conditions]]) for each in rules])

    by_class, class_bits, random = [], [], np.random.default_rng(seed)
    for label in range(index.classes):
        index.engine.progress.show(f"choosing the rules of class {label + 1} of {index.classes}")
        own = np.flatnonzero(label_of == label)
        is_chosen, cost = ClassRules(overlaps.of(own), label, bits[own], totals).choose(random)
        by_class.append(own[is_chosen])
        class_bits.append(cost)
    order = _classes_in_turn(overlaps, by_class)
    default = int(majority(_fired(overlaps.of(order), totals)[-1:])[0])
    order = _without_harmful(overlaps.of(order), order, label_of, default)
    return RuleList(
        [rules[each] for each in order], default, _fired(overlaps.of(order), totals), len(leaves), class_bits
    )


def _value_bits(everything: Regions) -> Floats:
    variables, root = everything.index.variables, np.zeros(1, np.int64)
    cells, numbers = everything.histogram(root), variables.numbers
    bits = (
        np.bincount(cells.variable, -x_lg_x(cells.tallies[:, 0] / everything.tallies[0, 0]), len(variables))
        * 1.0
    )
    cuts = everything.best_cuts(root.repeat(len(numbers)), numbers, "entropy", SideRule()).tried
    bits[numbers] = np.where(cuts > 0, 1 + np.log2(cuts + 1) / 2, 0)
    return np.asarray(bits, np.float64)


def _classes_in_turn(overlaps: Overlaps, by_class: list[Ints]) -> Ints:
    """All the rules. Next comes the class that makes the fewest false positives among the rows still uncovered."""
    numbers = np.sort(np.concatenate(by_class))
    chosen, groups = overlaps.of(numbers), {}
    for label, own in enumerate(by_class):
        if len(own):
            owners = chosen.owners[np.isin(numbers, own).take(chosen.rules)]
            groups[label] = owners[run_starts(owners)]
    left, order = chosen.tallies.copy(), [by_class[0][:0]]
    while groups:
        label = min(groups, key=lambda label: (left[groups[label], 0] - left[groups[label], 1 + label]).sum())
        left[groups.pop(label)] = 0
        order.append(by_class[label])
    return np.concatenate(order)


def _fired(listed: Overlaps, totals: Floats) -> Floats:
    fired = np.zeros((listed.n_rules + 1, len(totals)))
    np.add.at(fired, listed.rules[listed.offsets[:-1]], listed.tallies)
    fired[-1] = totals - fired.sum(axis=0)
    return fired


def _without_harmful(listed: Overlaps, order: Ints, label_of: Ints, default: int) -> Ints:
    """Drop the first rule without which the list makes fewer errors, until there is none."""
    while len(order):
        labels, groups = np.append(label_of[order], default), np.arange(len(listed.tallies))
        first = listed.rules[listed.offsets[:-1]]
        second = np.where(listed.lengths > 1, listed.rules.take(listed.offsets[:-1] + 1, mode="clip"), -1)
        gained = listed.tallies[groups, 1 + labels[second]] - listed.tallies[groups, 1 + labels[first]]
        if not len(harmful := np.flatnonzero(np.bincount(first, gained, len(order)) > 0)):
            break
        kept = np.delete(np.arange(len(order)), harmful[0])
        listed, order = listed.of(kept), order[kept]
    return order
