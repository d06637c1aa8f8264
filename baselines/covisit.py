"""Which article readers click next after which."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from bench.data.impressions import Requests
from bench.model import Range, Recommender, Settings


class CoVisit(Recommender):
    """How often the candidate was clicked next after the reader's latest clicks."""

    label = "CoVisit"
    version = 1
    scoring_only = ("history", "hours")
    inputs = frozenset({"history", "user", "live"})
    seeded = False
    exact = True
    search_space = {"history": [1, 2, 3, 5, 10], "hours": Range(0.5, 96.0, log=True)}

    class Config(Settings):
        history: PositiveInt = 5
        """The reader's latest clicks that count, from the history and then live."""
        hours: PositiveFloat | None = None
        """Count only this far back."""

    def score(self, requests: Requests) -> np.ndarray:
        live = requests.live
        return live.clicks_after(live.latest_clicks(self.config.history), self.config.hours)
