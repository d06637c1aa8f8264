"""Training examples: a click and some non-clicks of the same impression."""

from dataclasses import replace

import numpy as np

from bench.data.impressions import Impressions, Requests
from bench.data.ragged import Ragged
from bench.errors import BenchError


class ClickSampler:
    """Batch n depends on the seed and n alone, so training can resume anywhere."""

    def __init__(self, train: Impressions, wanted: np.ndarray, batch: int, negatives: int, seed: int) -> None:
        self.requests, self.batch, self.negatives, self.seed = train.requests(), batch, negatives, seed
        self.skipped = train.candidates.filter(train.labels == 0)
        clicks = train.candidates.filter(wanted)
        usable = clicks.spread(self.skipped.lengths > 0)
        self.clicked, self.impressions = clicks.values[usable], clicks.owners[usable]
        if not len(self.clicked):
            raise BenchError("The training data has no usable click with a non-click beside it.")
        self.steps_per_epoch = -(-len(self.clicked) // batch)
        self._epoch, self._order = -1, np.zeros(0, int)

    def examples(self, step: int) -> Requests:
        """Requests whose first candidate is the click and whose others are non-clicks."""
        epoch, place = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = np.random.default_rng([self.seed, 0, epoch]).permutation(len(self.clicked))
        chosen = self._order[place * self.batch : (place + 1) * self.batch]
        rows = self.impressions[chosen]
        pool = self.skipped.take(rows)
        draws = np.random.default_rng([self.seed, 1, step]).random(len(pool.values))
        shuffled = pool.values[np.argsort(pool.owners + draws)]
        # Non-clicks repeat only where an impression has too few.
        picks = pool.starts[:, None] + np.arange(self.negatives) % pool.lengths[:, None]
        candidates = np.column_stack([self.clicked[chosen], shuffled[picks]])
        return replace(self.requests.take(rows), candidates=Ragged.from_matrix(candidates))
