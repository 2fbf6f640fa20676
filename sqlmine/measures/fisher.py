"""Fisher's exact test, in logarithms so that tiny p-values still differ."""

from functools import cache

import numpy as np

from sqlmine.support.arrays import Array, Floats

_CELLS_PER_STEP = 1 << 20
_LARGEST_LISTED = 1 << 19


def log_p_value(both: Array, first: Array, second: Array, total: Array | int) -> Floats:
    """The log of the chance that sets of `first` and `second` rows out of `total` share at least `both`."""
    a, b, c, d = _cells(both, first, second, total)
    log_p = np.zeros(a.shape)
    # Terms fall away from the mean, so sum the tail on that side, and take the complement if need be.
    is_upper = a * d > b * c
    log_p[is_upper] = _log_tail(a[is_upper], b[is_upper], c[is_upper], d[is_upper])
    low = ~is_upper & (a > 0)
    log_p[low] = np.log1p(-np.exp(_log_tail(b[low] + 1, a[low] - 1, d[low] - 1, c[low] + 1)))
    return log_p


def log_point(both: Array, first: Array, second: Array, total: Array | int) -> Floats:
    """The log of the chance that they share exactly `both`: a quick lower bound on `log_p_value`."""
    return _log_point(*_cells(both, first, second, total))


def log_choose(n: Array | float, k: Array | float) -> Floats:
    """The log of the binomial coefficient."""
    return _log_factorial(n) - _log_factorial(k) - _log_factorial(np.subtract(n, k))


def _cells(both: Array, first: Array, second: Array, total: Array | int) -> list[Floats]:
    """The 2x2 table in a fixed orientation, so that mirror images get the very same result."""
    a, b, c, d = both, first - both, second - both, total - first - second + both
    cells = np.minimum(a, d), np.minimum(b, c), np.maximum(b, c), np.maximum(a, d)
    return [each.astype(np.float64) for each in np.broadcast_arrays(*cells)]


def _log_factorial(n: Array | float) -> Floats:
    from scipy.special import gammaln

    largest = int(np.max(n, initial=0))
    if largest < _LARGEST_LISTED:
        return _log_factorials(max(largest, 1023).bit_length()).take(np.asarray(n).astype(np.intp))
    return np.asarray(gammaln(np.add(n, 1.0)))


@cache
def _log_factorials(bits: int) -> Floats:
    from scipy.special import gammaln

    return np.asarray(gammaln(np.arange(1.0, 2**bits + 1)))


def _log_point(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    return log_choose(a + b, a) + log_choose(c + d, c) - log_choose(a + b + c + d, a + c)


def _log_tail(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    sums, terms = np.ones(len(a)), np.ones(len(a))
    active = np.flatnonzero((b > 0) & (c > 0))
    done, width = 0, 4
    while len(active):
        width = max(1, min(2 * width, _CELLS_PER_STEP // len(active)))
        step = np.arange(done, done + width, dtype=np.float64)[:, None]
        ratios = np.maximum(b[active] - step, 0) * (c[active] - step)
        ratios /= (a[active] + step + 1) * (d[active] + step + 1)
        ratios[0] *= terms[active]
        np.cumprod(ratios, axis=0, out=ratios)
        sums[active] += ratios.sum(axis=0)
        terms[active] = ratios[-1]
        active = active[ratios[-1] > 1e-16 * sums[active]]
        done += width
    return np.minimum(_log_point(a, b, c, d) + np.log(sums), 0)
