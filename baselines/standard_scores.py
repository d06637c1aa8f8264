"""Putting different models' scores on one scale."""

import numpy as np

from bench.data.ragged import Ragged


def standardised(candidates: Ragged, scores: np.ndarray) -> np.ndarray:
    """Mean 0 and standard deviation 1 within each impression; all 0 where the scores are equal."""
    # Equal scores become exact zeros, whose mean has no rounding error to blow up.
    shifted = scores - scores[candidates.spread(candidates.starts)]
    centred = shifted - candidates.spread(candidates.mean(shifted))
    spread = np.sqrt(candidates.mean(centred**2))
    return centred / candidates.spread(np.where(spread > 0, spread, 1))
