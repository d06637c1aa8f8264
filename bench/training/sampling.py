"""Training examples: a click and some non-clicks of the same impression."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from bench.data.hashing import hash_rows, mix
from bench.data.impressions import Impressions, Requests
from bench.data.ragged import Ragged
from bench.errors import BenchError

_TELLING_CLICKS = 10


class ClickSampler:
    """Batch n depends on the seed and n alone, so training can resume anywhere.

    Up to `together` clicks of one reader follow each other, so that a batch holds fewer distinct articles.
    """

    def __init__(
        self, train: Impressions, wanted: np.ndarray, batch: int, negatives: int, seed: int, together: int = 1
    ) -> None:
        self.requests, self.batch, self.negatives, self.seed = train.requests(), batch, negatives, seed
        self.skipped = train.candidates.filter(train.labels == 0)
        clicks = train.candidates.filter(wanted)
        usable = clicks.spread(self.skipped.lengths > 0)
        self.clicked, self.impressions = clicks.values[usable], clicks.owners[usable]
        if not len(self.clicked):
            raise BenchError("The training data has no usable click with a non-click beside it.")
        self.steps_per_epoch = -(-len(self.clicked) // batch)
        self.together, self._epoch, self._order = together, -1, np.zeros(0, int)

    @cached_property
    def _readers(self) -> np.ndarray:
        """A number for each click's reader, who is known by the history since most models get no user ids."""
        histories, places = self.requests.history.distinct()
        latest = histories.last(_TELLING_CLICKS)
        hashes = np.concatenate([hash_rows(latest.take(chunk)) for chunk in latest.chunks(1 << 22)])[places]
        return np.where(self.requests.history.lengths > 0, hashes, mix(np.arange(len(hashes))))[self.impressions]

    def _shuffled(self, epoch: int) -> np.ndarray:
        rng = np.random.default_rng([self.seed, 0, epoch])
        order = rng.permutation(len(self.clicked))
        if self.together == 1:
            return order
        by_reader = order[np.argsort(self._readers[order], kind="stable")]
        turns = Ragged.from_lengths(by_reader, np.unique(self._readers, return_counts=True)[1]).positions
        groups = Ragged(by_reader, np.append(np.flatnonzero(turns % self.together == 0), len(order)))
        # By each group's first click, and not by its reader's number, which would depend on the catalogue.
        firsts = np.argsort(by_reader[groups.starts])
        return groups.take(firsts[rng.permutation(len(groups))]).values

    def examples(self, step: int) -> Requests:
        """Requests whose first candidate is the click and whose others are non-clicks."""
        epoch, place = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            self._epoch, self._order = epoch, self._shuffled(epoch)
        chosen = self._order[place * self.batch : (place + 1) * self.batch]
        rows = self.impressions[chosen]
        pool = self.skipped.take(rows)
        draws = np.random.default_rng([self.seed, 1, step]).random(len(pool.values))
        shuffled = pool.values[np.argsort(pool.owners + draws)]
        # Non-clicks repeat only where an impression has too few.
        picks = pool.starts[:, None] + np.arange(self.negatives) % pool.lengths[:, None]
        candidates = np.column_stack([self.clicked[chosen], shuffled[picks]])
        return replace(self.requests.take(rows), candidates=Ragged.from_matrix(candidates))
