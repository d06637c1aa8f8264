"""Where the clicks stand in a ranking, without deciding between tied candidates."""

from dataclasses import dataclass

import numpy as np

from bench.data.ragged import Ragged
from bench.evaluation.ranking import best_first


@dataclass(frozen=True)
class Ties:
    """The groups of equal scores that hold a click. Every impression needs a click and a non-click."""

    groups: Ragged
    """Per impression, best group first: the clicks in the group."""
    above: np.ndarray
    """Per group: the candidates with a higher score."""
    size: np.ndarray
    """Per group: its candidates."""
    clicks: np.ndarray
    """Per impression."""
    candidates: np.ndarray
    """Per impression."""

    @staticmethod
    def of(scores: Ragged, labels: np.ndarray) -> "Ties":
        order = best_first(scores)
        ranked = scores.values[order]
        opens = np.ones(len(ranked) + 1, bool)
        opens[1:-1] = ranked[1:] != ranked[:-1]
        opens[scores.starts] = True
        bounds = np.flatnonzero(opens)
        clicked = np.flatnonzero(labels[order])
        group, clicks = np.unique(np.searchsorted(bounds, clicked, side="right") - 1, return_counts=True)
        owners = np.searchsorted(scores.offsets, bounds[group], side="right") - 1
        groups = Ragged.from_lengths(clicks, np.bincount(owners, minlength=len(scores)))
        above, size = bounds[group] - scores.starts[owners], bounds[group + 1] - bounds[group]
        return Ties(groups, above, size, groups.sum(clicks), scores.lengths)

    def gain(self, per_rank: np.ndarray) -> np.ndarray:
        """The expected sum of `per_rank[rank - 1]` over clicks; ranks beyond it count nothing."""
        running = np.concatenate([[0], np.cumsum(per_rank)])
        start, end = (np.minimum(rank, len(per_rank)) for rank in (self.above, self.above + self.size))
        return self.groups.sum(self.groups.values * (running[end] - running[start]) / self.size)

    def first(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Candidates above, size and clicks of each impression's best group."""
        best = self.groups.starts
        return self.above[best], self.size[best], self.groups.values[best]


def misses(size: np.ndarray, clicks: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The chance that the first `draws` of a shuffled group hold none of its clicks."""
    log_factorial = np.concatenate([[0], np.cumsum(np.log(np.arange(1, size.max(initial=0) + 1)))])
    left = size - clicks - draws
    log_chance = (log_factorial[size - clicks] - log_factorial[np.maximum(left, 0)]) - (
        log_factorial[size] - log_factorial[size - draws]
    )
    return np.where(left < 0, 0.0, np.exp(np.minimum(log_chance, 0)))
