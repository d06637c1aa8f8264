"""Facts derived from a history's categories."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.data.ragged import Ragged, places_in

DIVERSITY_WINDOW = 4
PROFILE_SIZE = 3


def is_diverse(history: Ragged, candidates: Ragged, categories: np.ndarray, window: int) -> np.ndarray:
    """Per candidate: its category is not among those of the last `window` clicks."""
    recent = history.last(window)
    wanted = categories[candidates.values]
    diverse = np.ones(len(wanted), bool)
    for column in recent.with_values(categories[recent.values]).padded(recent.lengths.max(initial=0), -1).T:
        diverse &= candidates.spread(column) != wanted
    return diverse


@dataclass(frozen=True)
class CategoryCounts:
    """How often each category comes up in each list of articles."""

    keys: np.ndarray
    """The pairs of a list and a category that occur, sorted."""
    counts: Ragged
    """For each list, the counts of its pairs."""

    @staticmethod
    def of(lists: Ragged, categories: np.ndarray) -> "CategoryCounts":
        keys, counts = np.unique(lists.with_values(categories[lists.values]).keys, return_counts=True)
        return CategoryCounts(keys, Ragged.from_lengths(counts, np.bincount(keys >> 32, minlength=len(lists))))

    def take(self, rows: np.ndarray) -> "CategoryCounts":
        categories = self.counts.with_values(self.keys.astype(np.int32)).take(rows)
        return CategoryCounts(categories.keys, self.counts.take(rows))

    @cached_property
    def shares(self) -> np.ndarray:
        return self.counts.values / self.counts.spread(self.counts.sum(self.counts.values))

    def shares_of(self, keys: np.ndarray) -> np.ndarray:
        """For any pairs, 0 where they do not occur."""
        return np.append(self.shares, 0)[places_in(self.keys, keys)]


def profile_of(history: Ragged, categories: np.ndarray) -> Ragged:
    """The most-read category codes of each history; equal counts go by name."""
    read = CategoryCounts.of(history, categories)
    order = np.lexsort((-read.counts.values, read.keys >> 32))
    return read.counts.with_values(read.keys[order].astype(np.int32)).first(PROFILE_SIZE)
