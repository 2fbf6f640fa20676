"""How mixed a region is, from tallies: its weight, and then that of each class or the sums of a target."""

import numpy as np

from sqlmine.support.arrays import Floats, Ints


def x_lg_x(values: Floats) -> Floats:
    terms: Floats = np.maximum(values, 1e-300)
    np.log2(terms, out=terms)
    terms *= values
    return terms


def information(tallies: Floats) -> Floats:
    """The class entropy in bits, times the weight."""
    terms = x_lg_x(tallies)
    return np.asarray(terms[:, 0] - np.einsum("ij->i", terms[:, 1:]))


def purity(tallies: Floats, is_numeric: bool) -> Floats:
    """A sum that a split raises by as much as it lowers the Gini impurity or the squared error."""
    sums = tallies[:, 1:2] if is_numeric else tallies[:, 1:]
    return np.asarray((sums * sums).sum(axis=1) / np.maximum(tallies[:, 0], 1e-300))


def majority(tallies: Floats) -> Ints:
    """The heaviest class; of equals, the first."""
    return np.asarray(tallies[:, 1:].round(8).argmax(axis=1))


def loss(fitted: Floats, tallies: Floats, is_numeric: bool) -> Floats:
    """The errors, or squared errors, when what suits the `fitted` rows is predicted for those tallied."""
    if not is_numeric:
        return np.asarray(tallies[:, 0] - tallies[np.arange(len(tallies)), 1 + majority(fitted)])
    mean = fitted[:, 1] / np.maximum(fitted[:, 0], 1e-300)
    return np.asarray(np.maximum(tallies[:, 2] - 2 * mean * tallies[:, 1] + mean * mean * tallies[:, 0], 0))
