"""Real-time popularity (Ji et al. 2020, "A Re-visit of the Popularity Baseline in Recommender Systems")."""

import numpy as np
from pydantic import PositiveFloat

from bench.data.impressions import Impressions, Requests
from bench.model import FitContext, Range, Recommender, Settings


class MostPop(Recommender):
    """Clicks so far."""

    label = "MostPop"
    version = 1
    inputs = frozenset({"live"})
    seeded = False
    exact = True

    def score(self, requests: Requests) -> np.ndarray:
        return requests.live.clicks()


class RecentPop(MostPop):
    """Clicks in the last hours."""

    label = "RecentPop"
    version = 1
    scoring_only = ("hours",)
    search_space = {"hours": Range(0.5, 96.0, log=True)}

    class Config(Settings):
        hours: PositiveFloat = 24.0
        """The length of the window."""

    def score(self, requests: Requests) -> np.ndarray:
        return requests.live.clicks(self.config.hours)


class ClickRate(MostPop):
    """Clicks per showing in the last hours, drawn towards the training data's overall rate."""

    label = "CTR"
    version = 1
    needs_showings = True
    scoring_only = ("hours", "prior_shows")
    search_space = {"hours": Range(0.5, 96.0, log=True), "prior_shows": Range(1.0, 200.0, log=True)}

    class Config(Settings):
        hours: PositiveFloat = 24.0
        """The length of the window."""
        prior_shows: PositiveFloat = 20.0
        """The overall rate weighs as much as this many showings."""

    def fit(self, train: Impressions, validation: Impressions, context: FitContext) -> None:
        self.overall = float(train.labels.sum() / max(len(train.labels), 1))

    def score(self, requests: Requests) -> np.ndarray:
        live, hours, prior = requests.live, self.config.hours, self.config.prior_shows
        return (live.clicks(hours) + prior * self.overall) / (live.shows(hours) + prior)
