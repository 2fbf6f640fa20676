"""Compares a rule with the more general ones that drop conditions of its antecedent."""

from collections.abc import Callable

import numpy as np

from sqlmine.miners.set_index import distinct_sets
from sqlmine.support.arrays import Ints, without_column

Count = Callable[[Ints], Ints]
"""Gives the count of each row of rising codes."""


def joined(antecedents: Ints, consequents: Ints) -> Ints:
    """The items of both sides, as rows of rising codes."""
    return np.sort(np.hstack([antecedents, consequents]), axis=1)


def best_generalisation(
    antecedents: Ints, consequents: Ints, count: Count, n_items: int
) -> tuple[Ints, Ints]:
    """The count and antecedent count of the most confident rule whose antecedent is a proper subset.

    Each distinct generalisation is visited once, so rules are never compared pair by pair.
    """
    rules, length = antecedents.shape
    shorter = np.vstack(
        [np.hstack([without_column(antecedents, drop), consequents]) for drop in range(length)]
    )
    parents, places = distinct_sets(shorter, n_items)
    bodies, heads = parents[:, : length - 1], parents[:, length - 1 :]
    both, covered = count(joined(bodies, heads)), count(bodies)
    if length > 1:
        further_both, further_covered = best_generalisation(bodies, heads, count, n_items)
        is_better = further_both / further_covered > both / covered
        both, covered = np.where(is_better, further_both, both), np.where(is_better, further_covered, covered)
    places = places.reshape(length, rules)
    best = places[(both / covered)[places].argmax(axis=0), np.arange(rules)]
    return both[best], covered[best]
