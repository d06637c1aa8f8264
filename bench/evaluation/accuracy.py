"""Accuracy per impression, as the exact expectation over the orders of tied candidates."""

import numpy as np

from bench.data.ragged import Ragged
from bench.evaluation.judged import Ranking
from bench.evaluation.metric import Metric
from bench.evaluation.ties import Ties, misses


def _auc(ties: Ties) -> np.ndarray:
    beaten = ties.groups.spread(ties.candidates) - ties.above - (ties.size + 1) / 2
    among_clicks = ties.clicks * (ties.clicks - 1) / 2
    pairs = ties.clicks * (ties.candidates - ties.clicks)
    return (ties.groups.sum(ties.groups.values * beaten) - among_clicks) / pairs


def auc_of(candidates: Ragged, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For validation, where every impression has a click and a non-click."""
    return _auc(Ties.of(candidates.with_values(scores), labels))


def _ranks(ties: Ties, k: float = np.inf) -> np.ndarray:
    """1, 2, ..., k, or as far as any list goes."""
    return np.arange(1, min(k, ties.candidates.max(initial=0)) + 1)


def _clicks_within(ties: Ties, k: int) -> np.ndarray:
    return ties.gain(np.ones_like(_ranks(ties, k)))


class AUC(Metric):
    """The share of (click, non-click) pairs that are in the right order; a tie counts half."""

    title = "AUC"

    def values(self, ranking: Ranking) -> np.ndarray:
        return _auc(ranking.ties)


class MRR(Metric):
    """The mean of 1 / rank over all clicks, as in MIND's official scorer."""

    title = "MRR"

    def values(self, ranking: Ranking) -> np.ndarray:
        return ranking.ties.gain(1 / _ranks(ranking.ties)) / ranking.ties.clicks


class FirstMRR(Metric):
    """1 / rank of the first click."""

    title = "MRR (first)"

    def values(self, ranking: Ranking) -> np.ndarray:
        above, size, clicks = ranking.ties.first()
        skipped = Ragged.ranges(np.zeros_like(size), size - clicks + 1)
        above, size, clicks = (skipped.spread(column) for column in (above, size, clicks))
        chance = misses(size, clicks, skipped.values) * clicks / (size - skipped.values)
        return skipped.sum(chance / (above + skipped.values + 1))


class HitRate(Metric):
    """1 if any click is in the top k."""

    title = "HR"
    has_cutoff = True

    def values(self, ranking: Ranking) -> np.ndarray:
        above, size, clicks = ranking.ties.first()
        return 1 - misses(size, clicks, np.clip(self.k - above, 0, size))


class NDCG(Metric):
    """Binary gain with a log2 discount, against the best possible top k."""

    title = "NDCG"
    has_cutoff = True

    def values(self, ranking: Ranking) -> np.ndarray:
        ties = ranking.ties
        discounts = 1 / np.log2(_ranks(ties, self.k) + 1)
        return ties.gain(discounts) / np.cumsum(discounts)[np.minimum(ties.clicks, self.k) - 1]


class Recall(Metric):
    """Clicks in the top k, as a share of all the impression's clicks."""

    title = "Recall"
    has_cutoff = True

    def values(self, ranking: Ranking) -> np.ndarray:
        return _clicks_within(ranking.ties, self.k) / ranking.ties.clicks


class Precision(Metric):
    """Clicks in the top k, divided by k."""

    title = "Precision"
    has_cutoff = True

    def values(self, ranking: Ranking) -> np.ndarray:
        return _clicks_within(ranking.ties, self.k) / self.k
