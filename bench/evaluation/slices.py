"""Which impressions each slice holds. The true history counts, also where a model did not see it."""

import numpy as np

from bench.evaluation.judged import Judged
from bench.evaluation.metric import Slice

_FRESH_HOURS = 6
_HEAD_PERCENTILE = 65


def _every_click(impressions: Judged, per_click: np.ndarray) -> np.ndarray:
    return impressions.clicks.sum(~per_click) == 0


class All(Slice):
    """Every test impression."""

    def holds(self, impressions: Judged) -> np.ndarray:
        return np.ones(len(impressions), bool)


class NoHistory(All):
    """The cold start: every test impression again, with history and user id hidden from the model."""

    view = "no-history"


class _ByHistory(Slice):
    shortest: int
    longest: float

    def holds(self, impressions: Judged) -> np.ndarray:
        return (impressions.history_lengths >= self.shortest) & (impressions.history_lengths <= self.longest)


class ColdUsers(_ByHistory):
    """Impressions whose history really is empty."""

    shortest, longest = 0, 0


class ShortHistory(_ByHistory):
    """Impressions with 1 to 5 clicks of history."""

    shortest, longest = 1, 5


class MiddleHistory(_ByHistory):
    """Impressions with 6 to 20 clicks of history."""

    shortest, longest = 6, 20


class LongHistory(_ByHistory):
    """Impressions with 21 or more clicks of history."""

    shortest, longest = 21, np.inf


class Diverse(Slice):
    """Impressions whose clicks all lie outside the categories of the last 4 clicks."""

    needs = frozenset({"categories"})

    def holds(self, impressions: Judged) -> np.ndarray:
        return _every_click(impressions, impressions.truth.diverse(impressions.clicks))


class Personal(Slice):
    """Impressions whose clicks all lie inside the categories of the last 4 clicks."""

    needs = frozenset({"categories"})

    def holds(self, impressions: Judged) -> np.ndarray:
        return _every_click(impressions, ~impressions.truth.diverse(impressions.clicks))


class NewArticles(Slice):
    """Impressions whose clicked articles never appear in training."""

    def holds(self, impressions: Judged) -> np.ndarray:
        return _every_click(impressions, ~impressions.truth.catalogue.trained[impressions.clicks.values])


class FreshArticles(Slice):
    """Impressions whose clicked articles are all under 6 hours old."""

    needs = frozenset({"background"})

    def holds(self, impressions: Judged) -> np.ndarray:
        return _every_click(impressions, impressions.age(impressions.clicks) < _FRESH_HOURS)


class HeadArticles(Slice):
    """Impressions whose clicked articles are all above the 65th percentile of the articles clicked so far."""

    needs = frozenset({"background"})

    def holds(self, impressions: Judged) -> np.ndarray:
        return _every_click(impressions, impressions.popular(impressions.clicks, _HEAD_PERCENTILE))


class TailArticles(Slice):
    """Impressions in which no clicked article is above the 65th percentile of the articles clicked so far."""

    needs = frozenset({"background"})

    def holds(self, impressions: Judged) -> np.ndarray:
        return _every_click(impressions, ~impressions.popular(impressions.clicks, _HEAD_PERCENTILE))
