"""STUCCO (Bay and Pazzani, 2001): the conjunctions whose support differs between groups."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations

import numpy as np

from sqlmine.counting.itemset_query import TooMany
from sqlmine.measures.exact import reaches
from sqlmine.measures.interest import ratio
from sqlmine.measures.qualities import class_chi2, most_class_chi2
from sqlmine.miners.apriori import CANDIDATES_PER_BATCH
from sqlmine.miners.set_index import SetIndex
from sqlmine.miners.space import Space
from sqlmine.support.arrays import Flags, Floats, Ints, ranges, run_starts, slices, without_column

# The least expected count of a cell for which the chi-square test is trusted.
MIN_EXPECTED = 3
MAX_CANDIDATE_CELLS = 100_000_000


@dataclass(frozen=True)
class Contrasts:
    """The deviations of one length."""

    sets: Ints
    counts: Ints
    """A row for each group."""
    alpha: float


class Stucco:
    """A level-wise search. The candidates of a level are the sets whose every subset survived the last one."""

    def __init__(self, space: Space, min_difference: Fraction, alpha: float, surprising: bool) -> None:
        self._space, self._min_difference, self._alpha, self._surprising = (
            space,
            min_difference,
            alpha,
            surprising,
        )
        self._totals = space.totals[:, None]
        self._survivors = [SetIndex(np.empty((1, 0), np.int32), self._totals.T, len(space))]
        self.levels: list[dict[str, float]] = []
        """For each level: its candidates, its alpha, how many each prune took, and how many were reported."""

    def search(self, max_len: int) -> list[Contrasts]:
        found, alpha = [], self._alpha
        for length in range(1, max_len + 1):
            # To depart from its parts by the least difference, a set needs that share in half of its cells.
            if self._surprising and length > 2 and 2 ** (length - 1) * self._min_difference > 1:
                break
            sets, parents = self._candidates(length)
            if not len(sets):
                break
            alpha = min(self._alpha / (2**length * len(sets)), alpha)
            found.append(self._level(sets, parents, alpha))
        return found

    def _candidates(self, length: int) -> tuple[Ints, Ints]:
        """The sets, and the least count among the subsets that drop one condition."""
        space, level = self._space, self._survivors[-1]
        if length == 1:
            return np.arange(len(space), dtype=np.int32)[:, None], np.full(len(space), self._totals.sum())
        is_first, sizes = run_starts(level.sets[:, :-1]), level.counts.sum(axis=1)
        families = np.cumsum(is_first) - 1
        later = np.searchsorted(families, families, side="right") - np.arange(len(level)) - 1
        parts, size = [(np.empty((0, length), np.int32), np.empty(0, np.int64))], 0
        for part in slices(later, CANDIDATES_PER_BATCH):
            space.counter.engine.progress.show(f"joining sets of {length - 1}")
            places = np.arange(part.start, part.stop)
            first, second = np.repeat(places, later[part]), ranges(places + 1, later[part])
            fits = space.groups[level.sets[first, -1]] != space.groups[level.sets[second, -1]]
            first, second = first[fits], second[fits]
            sets = np.column_stack([level.sets[first], level.sets[second, -1]])
            least = np.minimum(sizes[first], sizes[second])
            for position in range(length - 2):
                found = level.find(without_column(sets, position))
                sets, least = sets[found >= 0], np.minimum(least, sizes[found])[found >= 0]
            parts.append((sets, least))
            if (size := size + len(sets)) * (length + len(self._totals)) > MAX_CANDIDATE_CELLS:
                raise TooMany
        return np.concatenate([sets for sets, _ in parts]), np.concatenate([least for _, least in parts])

    def _level(self, sets: Ints, parents: Ints, alpha: float) -> Contrasts:
        from scipy.special import chdtri

        totals, counts = self._totals, self._space.count(sets)
        total, smallest, sizes = int(totals.sum()), int(totals.min()), counts.sum(axis=0)
        critical = chdtri(len(totals) - 1, alpha)
        fewest = np.array([[-(-self._min_difference * each // 1)] for each in totals[:, 0].tolist()])
        prunes = {
            "minimum_deviation": (counts < fewest).all(axis=0),
            "expected_frequency": sizes * smallest < MIN_EXPECTED * float(total),
            "same_rows": sizes == parents,
            "chi2_bound": most_class_chi2(counts, totals) < critical,
        }
        is_alive, taken = np.ones(len(sets), bool), {}
        for name, is_pruned in prunes.items():
            taken[f"pruned_{name}"] = int((is_alive & is_pruned).sum())
            is_alive &= ~is_pruned
        self._survivors.append(SetIndex(sets[is_alive], counts.T[is_alive], len(self._space)))

        is_valid = (total - sizes) * float(smallest) >= MIN_EXPECTED * total
        kept = np.flatnonzero(is_alive & is_valid & (class_chi2(counts, totals) >= critical))
        kept = kept[self._is_large(counts[:, kept])]
        deviations = len(kept)
        if self._surprising and sets.shape[1] > 1:
            kept = kept[self._is_surprising(sets[kept], counts[:, kept], chdtri(len(totals), alpha))]
        summary = {"length": sets.shape[1], "candidates": len(sets), "alpha": alpha}
        self.levels.append(summary | taken | {"deviations": deviations, "reported": len(kept)})
        return Contrasts(sets[kept], counts[:, kept], alpha)

    def _is_large(self, counts: Ints) -> Flags:
        (high, high_total), (low, low_total) = extremes(counts, self._totals)
        if self._totals.max() ** 2.0 > 2.0**62:
            high, low = high.astype(object), low.astype(object)
        return reaches((high * low_total - low * high_total,), (high_total, low_total), self._min_difference)

    def _is_surprising(self, sets: Ints, counts: Ints, critical: float) -> Flags:
        """Whether the supports depart, by enough and significantly, from what the subsets predict."""
        is_surprising = np.zeros(len(sets), bool)
        step = max(1, (1 << 22) >> sets.shape[1]) // len(self._totals) + 1
        for start in range(0, len(sets), step):
            own, totals = counts[:, start : start + step], self._totals
            gaps = self._gaps(sets[start : start + step], own)
            is_large = (np.abs(gaps) >= float(self._min_difference) * totals * (1 - 1e-9)).any(axis=0)
            expected = own - gaps
            statistic = ratio(gaps**2, expected * (1 - expected / totals)).sum(axis=0)
            is_surprising[start : start + step] = is_large & (statistic >= critical)
        return is_surprising

    def _gaps(self, sets: Ints, counts: Ints) -> Floats:
        """Each count less that of the log-linear model that fits all the margins but the last."""
        length = sets.shape[1]
        cells = np.empty((1 << length, *counts.shape))
        cells[-1] = counts
        for size in range(length):
            for positions in combinations(range(length), size):
                level = self._survivors[size]
                cells[sum(1 << each for each in positions)] = level.counts[
                    level.find(sets[:, list(positions)])
                ].T
        for bit in range(length):
            halves = cells.reshape(-1, 2, 1 << bit, *counts.shape)
            halves[:, 0] -= halves[:, 1]
        # Keeping the margins leaves one unknown: what moves from the cells of the set's parity to the others.
        is_own = (np.bitwise_count(np.arange(1 << length)) & 1) == (length & 1)
        low, high = -cells[~is_own].min(axis=0), cells[is_own].min(axis=0)
        is_open = (np.maximum(-low, high) >= float(self._min_difference) * self._totals * (1 - 1e-9)).any(
            axis=0
        )
        own, other = cells[is_own][:, :, is_open], cells[~is_own][:, :, is_open]
        low, high = low[:, is_open], high[:, is_open]
        with np.errstate(divide="ignore", invalid="ignore"):
            for _ in range(48):
                middle = (low + high) / 2
                is_short = np.prod((own - middle) / (other + middle), axis=0) > 1
                low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
        gaps = np.zeros(counts.shape)
        gaps[:, is_open] = (low + high) / 2
        return gaps


def extremes(counts: Ints, totals: Ints) -> tuple[tuple[Ints, Ints], tuple[Ints, Ints]]:
    """The count and size of each set's group with the highest support, and of that with the lowest."""
    supports, places = counts / totals, np.arange(counts.shape[1])
    high, low = supports.argmax(axis=0), supports.argmin(axis=0)
    return (counts[high, places], totals[high, 0]), (counts[low, places], totals[low, 0])
