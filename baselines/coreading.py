"""Article vectors from who read what, which need no text."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds

from bench.data.articles import find
from bench.data.impressions import Impressions

_DIMENSIONS = 48
_MOST_READERS = 50_000
_CLICKS_READ = 1000
_PRIOR_READS = 5


def coreading_vectors(train: Impressions) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the articles in the readers' latest histories, and their leading singular vectors."""
    latest = len(train) - 1 - np.unique(find(train.users[::-1], train.users[::-1]))[:_MOST_READERS]
    histories = train.history.take(latest).last(_CLICKS_READ)
    rows, places, reads = np.unique(histories.values, return_inverse=True, return_counts=True)
    weights = 1 / np.sqrt(reads + _PRIOR_READS)
    count = min(_DIMENSIONS + 1, int(np.count_nonzero(histories.lengths)) // 4, len(rows) // 4)
    if count < 2:
        return rows[:0], np.zeros((0, 1), np.float32)
    entries = weights[places] / np.sqrt(histories.spread(histories.lengths))
    matrix = csr_array((entries, places, histories.offsets), (len(histories), len(rows)))
    _, values, axes = svds(matrix, count, v0=np.ones(min(matrix.shape)))
    vectors = axes[np.argsort(-values)[1:]].T * weights[:, None]  # the first only tells how popular an article is
    return rows, (vectors - np.average(vectors, 0, reads)).astype(np.float32)
