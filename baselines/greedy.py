"""Greedy orders of many lists of one length at once. Scores have shape (lists, length), each list best first."""

import numpy as np
from scipy.linalg.lapack import dpstrf

_SMOOTHING = 0.01
_JITTER = 1e-6
"""Keeps the determinant of two equal titles above the rounding of their cosine."""


def marginal_relevance(scores: np.ndarray, cosines: np.ndarray, weight: float) -> np.ndarray:
    """The next article maximises (1 - weight) score - weight (its highest cosine with those chosen)."""
    lists, order = np.arange(len(scores)), np.zeros(scores.shape, int)
    relevance, closest = (1 - weight) * scores, np.full(scores.shape, -np.inf)
    for place in range(1, scores.shape[1]):
        last = order[:, place - 1]
        relevance[lists, last] = -np.inf
        np.maximum(closest, cosines[lists, last], out=closest)
        order[:, place] = (relevance - weight * closest).argmax(1)
    return order


def calibrated(scores: np.ndarray, categories: np.ndarray, read: np.ndarray, weight: float) -> np.ndarray:
    """The next article maximises (1 - weight) score - weight KL(history's shares, the list's smoothed shares).

    `read` is the history's share of each candidate's category. A choice changes only its own category's term.
    """
    lists, order = np.arange(len(scores)), np.zeros(scores.shape, int)
    relevance, counts = (1 - weight) * scores, np.zeros(scores.shape)
    floor = np.maximum(_SMOOTHING * read, 1e-30) / (1 - _SMOOTHING)
    for place in range(scores.shape[1]):
        gains = read * np.log(1 + 1 / (counts + (place + 1) * floor))
        order[:, place] = chosen = (relevance + weight * gains).argmax(1)
        relevance[lists, chosen] = -np.inf
        counts += categories == categories[lists, chosen, None]
    return order


def largest_determinant(scores: np.ndarray, cosines: np.ndarray, weight: float) -> np.ndarray:
    """The next article adds most to log det of diag(r) S diag(r). These are the pivots of a Cholesky factorisation."""
    places = np.arange(scores.shape[1])
    quality = np.exp((1 - weight) / (2 * weight) * (scores - scores[:, :1]))
    cosines += 1  # twice S, which has the same pivots
    cosines[:, places, places] = 2 * (1 + _JITTER)
    kernels = np.einsum("li,lij,lj->lij", quality, cosines, quality)
    order = np.empty(scores.shape, int)
    for row, kernel in zip(order, kernels, strict=True):
        _, pivots, rank, _ = dpstrf(kernel.T, tol=0.0, overwrite_a=True)
        row[:] = pivots - 1
        row[rank:].sort()  # what adds no volume follows in the order of its scores
    return order
