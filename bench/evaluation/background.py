"""What lies around the test impressions: whole histories, times and earlier clicks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from bench.data.clicklog import ClickLog, Stream
from bench.data.ragged import Ragged
from bench.data.splits import Split
from bench.data.windows import Windows


@dataclass(frozen=True, eq=False)
class Background:
    times: np.ndarray
    """Per test impression."""
    history: Ragged
    born: np.ndarray
    """Per article: when it was published, or else first shown."""
    clicked: np.ndarray
    """The article of every click in the data, in order of time."""
    click_times: np.ndarray

    @staticmethod
    def of(split: Split) -> "Background":
        periods = [part for part in (split.train, split.validation, split.stream) if part.labelled]
        born = split.test.context.published.copy()
        for part in periods:
            for chunk in part.candidates.chunks(1 << 20):
                shown = part.candidates.take(chunk)
                np.minimum.at(born, shown.values, shown.spread(part.times[chunk]))
        clicks = Ragged.concatenate([part.clicks for part in periods])
        click_times = clicks.spread(np.concatenate([part.times for part in periods]))
        return Background(split.test.times, split.test.history, born, clicks.values, click_times)

    @cached_property
    def log(self) -> ClickLog:
        """It knows the clicks, but not the showings."""
        clicks, nobody = Ragged.from_matrix(self.clicked[:, None]), pa.nulls(len(self.clicked), pa.string())
        labels = np.ones(len(clicks), np.int8)
        return ClickLog([Stream(self.click_times, nobody, clicks, labels, Ragged.empty(len(clicks)))])

    def to_arrays(self) -> dict[str, np.ndarray]:
        plain = {name: getattr(self, name) for name in ("times", "born", "clicked", "click_times")}
        return plain | Windows.of(self.history).to_arrays()

    @staticmethod
    def from_arrays(arrays: dict[str, np.ndarray]) -> "Background":
        history = Windows(arrays.pop("pool"), arrays.pop("begins"), arrays.pop("lengths"))
        return Background(history=history, **arrays)
