"""What lies around the test impressions: whole histories, times and earlier clicks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.data.clicklog import ClickLog
from bench.data.ragged import Ragged
from bench.data.splits import Split


@dataclass(frozen=True, eq=False)
class Background:
    times: np.ndarray
    """Per test impression."""
    history: Ragged
    first_shown: np.ndarray
    """Per article."""
    clicked: np.ndarray
    """The article of every click in the data, in order of time."""
    click_times: np.ndarray

    @staticmethod
    def of(split: Split) -> "Background":
        periods = [part for part in (split.train, split.validation, split.stream) if part.labelled]
        first_shown = np.full(len(split.articles), np.iinfo(np.int64).max)
        for part in periods:
            for chunk in part.candidates.chunks(1 << 20):
                shown = part.candidates.take(chunk)
                np.minimum.at(first_shown, shown.values, shown.spread(part.times[chunk]))
        clicks = Ragged.concatenate([part.clicks for part in periods])
        click_times = clicks.spread(np.concatenate([part.times for part in periods]))
        return Background(split.test.times, split.test.history, first_shown, clicks.values, click_times)

    @cached_property
    def log(self) -> ClickLog:
        """It knows the clicks, but not the showings."""
        return ClickLog([(self.click_times, Ragged.from_matrix(self.clicked[:, None]), np.ones(len(self.clicked)))])

    def to_arrays(self) -> dict[str, np.ndarray]:
        plain = {name: getattr(self, name) for name in ("times", "first_shown", "clicked", "click_times")}
        return plain | {"history": self.history.values, "history_offsets": self.history.offsets}

    @staticmethod
    def from_arrays(arrays: dict[str, np.ndarray]) -> "Background":
        history = Ragged(arrays.pop("history"), arrays.pop("history_offsets"))
        return Background(history=history, **arrays)
