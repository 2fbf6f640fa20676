"""C4.5's upper estimate of the errors that a leaf or a rule will make on new rows."""

import numpy as np

from sqlmine.support.arrays import Array, Floats

CONFIDENCE = 0.25
# C4.5 interpolates this in a short table. The normal quantile is 0.6745.
_Z = 0.6925


def pessimistic_errors(weight: Array, errors: Array) -> Floats:
    """The errors seen among this many rows, plus those that chance may have hidden."""
    weight = np.maximum(weight, 1e-300)
    counted = np.where(errors < 0.9999, 1.0, errors)
    half, square = np.minimum(counted + 0.5, weight), _Z * _Z
    bound = (
        weight
        * (half + square / 2 + _Z * np.sqrt(half * (1 - half / weight) + square / 4))
        / (weight + square)
    )
    added = np.where(counted + 0.5 >= weight, 0.67 * (weight - counted), bound - counted)
    if_none = weight * (1 - CONFIDENCE ** (1 / weight))
    below_one = if_none + np.where(errors < 1e-6, 0, errors) * (added - if_none)
    return np.asarray(errors + np.where(errors < 0.9999, below_one, added))


def pessimistic_rate(covered: Array, errors: Array) -> Floats:
    """The same as a share of the rows, and 1 where there are none."""
    return np.where(covered > 0, pessimistic_errors(covered, errors) / np.maximum(covered, 1), 1)
