"""How varied, unexpected, rare and fresh the articles of each top k are."""

import numpy as np

from bench.evaluation.judged import Ranking
from bench.evaluation.metric import Metric, SliceMetric


def _distance(cosine_sums: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return 1 - cosine_sums / np.where(pairs > 0, pairs, np.nan)


class IntraListDistance(Metric):
    """The mean of 1 minus the cosine of two titles' sentence vectors, over the pairs in the top k."""

    title = "ILD"
    needs = frozenset({"vectors"})
    has_cutoff = True

    def values(self, ranking: Ranking) -> np.ndarray:
        top = ranking.top(self.k)
        sums = ranking.impressions.vector_sums(top)
        # The square of a sum of unit vectors holds every pair twice, and a 1 for each vector.
        return _distance(np.vecdot(sums, sums) - top.lengths, top.lengths * (top.lengths - 1))


class Serendipity(Metric):
    """The mean of 1 minus the cosine of the titles, over the pairs of one in the top k and one in the history."""

    title = "Serendipity"
    needs = frozenset({"vectors", "background"})
    has_cutoff = True

    def values(self, ranking: Ranking) -> np.ndarray:
        top, impressions = ranking.top(self.k), ranking.impressions
        cosines = np.vecdot(impressions.vector_sums(top), impressions.history_vector_sums)
        return _distance(cosines, top.lengths * impressions.history.lengths)


class Novelty(Metric):
    """The mean over the top k of -log2 of (the article's earlier clicks + 1) / (all earlier clicks + 1)."""

    title = "Novelty"
    needs = frozenset({"background"})
    has_cutoff = True

    def values(self, ranking: Ranking) -> np.ndarray:
        places, impressions = ranking.places(self.k), ranking.impressions
        own = places.mean(np.log2(impressions.earlier_clicks[places.values] + 1))
        return np.log2(impressions.all_earlier_clicks + 1) - own


class Freshness(Metric):
    """The mean age of the top k in hours, since publication or else the first showing."""

    title = "Freshness"
    needs = frozenset({"background"})
    has_cutoff = True
    higher_is_better = False

    def values(self, ranking: Ranking) -> np.ndarray:
        top = ranking.top(self.k)
        return top.mean(ranking.impressions.age(top))


class Coverage(SliceMetric):
    """The distinct articles in any top k, as a share of the distinct candidates."""

    title = "Coverage"
    has_cutoff = True

    def totals(self, ranking: Ranking, inside: np.ndarray) -> np.ndarray:
        lists, articles = (ranking.top(self.k), ranking.impressions.candidates), len(ranking.impressions.article_ids)
        occurs = np.zeros((2, articles), np.int32)
        for row, one in zip(occurs, lists, strict=True):
            row[one.values[one.spread(inside)]] = 1
        return occurs

    def value(self, totals: np.ndarray) -> float:
        listed, shown = np.count_nonzero(totals, axis=1)
        return float(listed / shown)
