"""Drops from each path of a tree the conditions that do not help."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sqlmine.counting.regions import SLACK, Covers, RowIndex, Tests
from sqlmine.data.limits import Limit
from sqlmine.measures.pessimism import pessimistic_rate
from sqlmine.support.arrays import Flags, Floats, Ints

MAX_ERROR_RATE = 0.7
# The bitmaps of one batch of paths hold about this many bits.
BITS_PER_BATCH = 1 << 31
TERMS_PER_QUESTION = 1 << 24


class Rule(NamedTuple):
    conditions: tuple[Limit, ...]
    label: int
    error_rate: float
    """The pessimistic one."""


def generalised(index: RowIndex, paths: Sequence[tuple[tuple[Limit, ...], int]]) -> list[Rule]:
    """The distinct rules that come of some paths, each with its class, and that beat guessing that class."""
    rules: dict[tuple[frozenset[Limit], int], Rule] = {}
    # Neighbouring paths differ in about two conditions.
    step = max(64, BITS_PER_BATCH // (2 * index.total))
    for start in range(0, len(paths), step):
        for rule in _batch(index, paths[start : start + step]):
            rules.setdefault((frozenset(rule.conditions), rule.label), rule)
    guessing = 1 - (index.totals + 1) / (index.total + 2)
    kept = [
        each
        for each in rules.values()
        if each.error_rate < guessing[each.label] and each.error_rate <= MAX_ERROR_RATE
    ]
    return sorted(kept, key=lambda each: (round(each.error_rate, 12), len(each.conditions), each.conditions))


def _batch(index: RowIndex, paths: Sequence[tuple[tuple[Limit, ...], int]]) -> list[Rule]:
    number_of: dict[Limit, int] = {}
    by_length: dict[int, list[list[int]]] = {}
    for path, label in paths:
        numbers = [number_of.setdefault(limit, len(number_of)) for limit in path]
        by_length.setdefault(len(path), []).append([label, *numbers])
    if not number_of:
        return []
    limits, rules = list(number_of), []
    covers = index.covers(Tests.of(limits))
    # A row is a class and then conditions.
    shortened = np.empty((0, max(by_length) + 1), np.int32)
    for length in range(max(by_length), 0, -1):
        index.engine.progress.show(f"generalising the rules of {length} conditions")
        own = np.array(by_length.get(length, []), np.int32).reshape(-1, length + 1)
        pool = np.unique(np.vstack([shortened, own]), axis=0)
        parts = [pool[:0, 1:]]
        for part in np.array_split(pool, pool.size * length // TERMS_PER_QUESTION + 1) if len(pool) else []:
            rates, shorter, is_final = _drop_one(covers, part)
            parts.append(shorter[~is_final])
            for (label, *numbers), rate in zip(
                part[is_final].tolist(), rates[is_final].tolist(), strict=True
            ):
                rules.append(Rule(tuple(limits[each] for each in numbers), label, rate))
        shortened = np.vstack(parts)
    return rules


def _drop_one(covers: Covers, pool: Ints) -> tuple[Floats, Ints, Flags]:
    """Each rule's pessimistic rate, the rule without its least useful condition, and whether it needs them all."""
    rules, counts = np.arange(len(pool)), covers(pool[:, 1:]).astype(np.float64)
    covered = counts.sum(axis=2)
    wrong = covered - counts[rules, :, pool[:, 0]]
    rates = pessimistic_rate(covered, wrong)
    is_no_worse = (rates <= rates[:, -1:] + SLACK) | (wrong * covered[:, -1:] <= wrong[:, -1:] * covered)
    is_lowest = rates[:, :-1] <= rates[:, :-1].min(axis=1, keepdims=True) + SLACK
    stays = np.ones(pool.shape, bool)
    stays[rules, -1 - is_lowest[:, ::-1].argmax(axis=1)] = False
    return rates[:, -1], pool[stays].reshape(len(pool), -1), np.asarray(~is_no_worse[:, :-1].any(axis=1))
