"""Putting each impression's candidates in order."""

import numpy as np

from bench.data.ragged import Ragged


def best_first(scores: Ragged, tie_breaks: np.ndarray | None = None) -> np.ndarray:
    """The slots of each row by falling score, and among equal scores by `tie_breaks`."""
    order = np.empty(len(scores.values), np.int64)
    # Rows of one length sort as a matrix: no padding, and far quicker than one long sort.
    for _, slots in scores.blocks():
        falling = -scores.values[slots]
        places = np.argsort(falling, axis=1)
        if tie_breaks is not None:
            ranked = np.take_along_axis(falling, places, axis=1)
            tied = np.flatnonzero((ranked[:, 1:] == ranked[:, :-1]).any(axis=1))
            places[tied] = np.lexsort((tie_breaks[slots[tied]], falling[tied]), axis=1)
        order[slots] = slots[:, :1] + places
    return order


def ranks(scores: Ragged, tie_breaks: np.ndarray) -> np.ndarray:
    """Each candidate's rank in its impression, from 1."""
    result = np.empty(len(scores.values), np.int64)
    result[best_first(scores, tie_breaks)] = scores.positions + 1
    return result
