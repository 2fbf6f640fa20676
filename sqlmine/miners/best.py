"""The best k patterns found so far."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np

from sqlmine.miners.judge import Patterns
from sqlmine.support.arrays import Array, Flags, Floats, Ints


@dataclass(frozen=True)
class Ranked:
    """Patterns of any length. A row of `sets` is rising conditions, padded with -1."""

    scores: Floats
    ties: Floats
    """Among patterns of one score and length, the lowest comes first."""
    findings: Ints
    """Patterns with one number here, unless it is -1, say the same thing."""
    roots: Ints
    sets: Ints
    tallies: Array
    """A row for each pattern."""

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def lengths(self) -> Ints:
        return np.asarray(np.count_nonzero(self.sets >= 0, axis=1))

    @classmethod
    def joined(cls, parts: list["Ranked"]) -> "Ranked":
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))

    def take(self, places: Ints | Flags | slice) -> "Ranked":
        return Ranked(*(getattr(self, each.name)[places] for each in fields(self)))

    def in_order(self) -> Ints:
        """Best first. Ties go to the shorter pattern, then by `ties`, by conditions and by root."""
        return np.lexsort((self.roots, *self.sets.T[::-1], self.ties, self.lengths, -self.scores))

    def by_length(self) -> Iterator[tuple[Ints, Patterns]]:
        """The places of the patterns of each length, and those patterns."""
        lengths = self.lengths
        for length in np.unique(lengths).tolist():
            places = np.flatnonzero(lengths == length)
            yield places, Patterns(self.roots[places], self.sets[places, :length], self.tallies[places].T)


class Best:
    """Keeps the top k, and tells the search what can no longer enter them."""

    def __init__(self, k: int, max_len: int, empty_tallies: Array, least_score: float = -np.inf) -> None:
        self.k, self._max_len = k, max_len
        self.threshold, self._longest_tie = least_score, max_len
        none = np.empty(0, np.int64)
        self._parts = [
            Ranked(np.empty(0), np.empty(0), none, none, np.empty((0, max_len), np.int64), empty_tallies.T)
        ]
        self._waiting = 0

    def may_enter(self, scores: Floats, length: int) -> Flags:
        """Whether a pattern of at most this score, and at least this length, could."""
        return scores >= self.threshold if length <= self._longest_tie else scores > self.threshold

    def add(self, patterns: Patterns, scores: Floats, ties: Floats, findings: Ints) -> None:
        sets = np.full((len(patterns), self._max_len), -1)
        sets[:, : patterns.length] = np.sort(patterns.sets, axis=1)
        self._parts.append(Ranked(scores, ties, findings, patterns.roots, sets, patterns.tallies.T))
        self._waiting += len(patterns)
        # Sorting a long list for each few additions would take longer than the search.
        if self._waiting * 8 >= len(self._parts[0]):
            self.ranked()

    def ranked(self) -> Ranked:
        """The patterns, best first, with only the best of those that say the same thing."""
        merged = Ranked.joined(self._parts)
        order = merged.in_order()
        findings = merged.findings[order]
        is_kept = findings < 0
        is_kept[np.unique(findings, return_index=True)[1]] = True
        best = merged.take(order[is_kept][: self.k])
        self._parts, self._waiting = [best], 0
        if len(best) == self.k:
            self.threshold, self._longest_tie = float(best.scores[-1]), int(best.lengths[-1])
        return best
