"""How like a reader the earlier readers of an article were, judged by their histories."""

from dataclasses import dataclass

import numpy as np

from bench.data.events import Events
from bench.data.ragged import Ragged, offsets_of

_UNIT = 127
"""Tastes are whole numbers, so that their sums do not depend on what else is asked."""
_CLICKS_READ = 1000
_PRIOR_READERS = 5


def tastes_of(histories: Ragged, vectors: np.ndarray) -> np.ndarray:
    """Shape (dimensions, histories): the direction of the sum of each history's article vectors."""
    sums = histories.last(_CLICKS_READ).vector_sums(vectors)
    sums *= _UNIT / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)
    return np.ascontiguousarray(sums.round().astype(np.int8).T)


@dataclass(frozen=True)
class Audience:
    """The readers who met each article in one way, such as by clicking it."""

    events: Events
    histories: np.ndarray
    """Per event, the number of its reader's history."""

    def likeness(self, tastes: np.ndarray, own: np.ndarray, candidates: Ragged, times: np.ndarray) -> np.ndarray:
        """The mean cosine of each request's `own` taste with those of the candidate's earlier readers."""
        counts = self.events.before(candidates.values, candidates.spread(times))
        articles, places = np.unique(candidates.values, return_inverse=True)
        most = np.zeros(len(articles), np.int64)
        np.maximum.at(most, places, counts)
        needed = Ragged.ranges(self.events.start(articles), most)
        histories, starts = self.histories[needed.values], needed.starts[places]
        ends, total = starts + counts, np.zeros(len(counts), np.int64)
        for theirs, mine in zip(tastes, own, strict=True):
            running = offsets_of(theirs[histories])
            total += candidates.spread(mine) * (running[ends] - running[starts])
        return total / _UNIT**2 / (counts + _PRIOR_READERS)
