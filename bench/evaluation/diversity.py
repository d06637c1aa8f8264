"""Diversity of each impression's top k, over categories."""

import numpy as np

from bench.evaluation.accuracy import NDCG
from bench.evaluation.judged import Ranking
from bench.evaluation.metric import Metric, SliceMetric
from bench.evaluation.names import CUTOFFS
from bench.evaluation.truth import NEW_WINDOW


class _OverCategories(Metric):
    needs = frozenset({"categories"})
    has_cutoff = True


class Gini(_OverCategories):
    """Gini-Simpson: 1 minus the sum of squared category shares in the top k."""

    title = "Gini"

    def values(self, ranking: Ranking) -> np.ndarray:
        counts = ranking.categories(self.k).counts
        return 1 - counts.sum(counts.values**2) / counts.sum(counts.values) ** 2


class Topic(_OverCategories):
    """Distinct categories in the top k."""

    title = "Topic"

    def values(self, ranking: Ranking) -> np.ndarray:
        return ranking.categories(self.k).counts.lengths


class New(_OverCategories):
    """Articles in the top k whose category is not among those of the last 5 clicks."""

    title = "New"

    def values(self, ranking: Ranking) -> np.ndarray:
        top = ranking.top(self.k)
        return top.sum(ranking.impressions.truth.diverse(top, NEW_WINDOW))


class Diverse(_OverCategories):
    """Articles in the top k whose category is not among those of the last 4 clicks."""

    title = "Diverse"

    def values(self, ranking: Ranking) -> np.ndarray:
        top = ranking.top(self.k)
        return top.sum(ranking.impressions.truth.diverse(top))


class Entropy(_OverCategories):
    """The entropy of the category shares in the top k, divided by the log of the data's number of categories."""

    title = "Entropy"

    def values(self, ranking: Ranking) -> np.ndarray:
        listed, categories = ranking.categories(self.k), ranking.impressions.category_codes.max() + 1
        entropy = listed.counts.sum(listed.shares * np.log(1 / listed.shares))
        return entropy / (np.log(categories) if categories > 1 else np.nan)


class Calibration(_OverCategories):
    """The Jensen-Shannon distance (base 2) between the category shares of the top k and of the whole history."""

    title = "Calibration"
    needs = frozenset({"categories", "background"})
    higher_is_better = False

    def values(self, ranking: Ranking) -> np.ndarray:
        from scipy.special import rel_entr

        listed, history = ranking.categories(self.k), ranking.impressions.history_categories
        read = history.shares_of(listed.keys)
        middle = (read + listed.shares) / 2
        within = listed.counts.sum(rel_entr(read, middle) + rel_entr(listed.shares, middle)) / np.log(2)
        # Each category that was read but is not listed adds its share.
        divergence = (within + 1 - listed.counts.sum(read)) / 2
        return np.where(history.counts.lengths > 0, np.sqrt(divergence.round(14).clip(min=0)), np.nan)


class Tradeoff(SliceMetric):
    """The harmonic mean of mean NDCG@k and mean Gini@k, averaged over k = 5 and 10."""

    title = "Tradeoff"
    needs = frozenset({"categories"})

    def totals(self, ranking: Ranking, inside: np.ndarray) -> np.ndarray:
        parts = {f"{name}@{k}": kind(k) for name, kind in (("ndcg", NDCG), ("gini", Gini)) for k in CUTOFFS}
        sums = [ranking.remembered(name, part.measured) @ inside for name, part in parts.items()]
        return np.array([inside.sum(), *sums])

    def value(self, totals: np.ndarray) -> float:
        ndcg, gini = (totals[1:] / totals[0]).reshape(2, -1)
        return float(np.mean(2 * ndcg * gini / np.maximum(ndcg + gini, 1e-300)))
