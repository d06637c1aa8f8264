"""What lies around the test impressions: whole histories, times and earlier clicks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from bench.data.clicklog import ClickLog, Stream
from bench.data.impressions import streams_of
from bench.data.ragged import Ragged
from bench.data.splits import Split
from bench.data.windows import Windows


@dataclass(frozen=True, eq=False)
class Background:
    times: np.ndarray
    """Per test impression."""
    history: Ragged
    born: np.ndarray
    """Per article: when it was published, or else first shown or clicked."""
    clicked: np.ndarray
    """The article of every click in the data, in order of time."""
    click_times: np.ndarray

    @staticmethod
    def of(split: Split) -> "Background":
        parts = [part for part in (split.train, split.validation, split.stream) if part.labelled]
        streams, born = [stream for part in parts for stream in streams_of(part)], split.test.context.published.copy()
        for stream in streams:
            for chunk, shown in stream.pieces(clicked=False):
                np.minimum.at(born, shown.values, shown.spread(stream.times[chunk]))
        clicks = Ragged.concatenate([stream.lists("clicks") for stream in streams])
        click_times = clicks.spread(np.concatenate([stream.times for stream in streams]))
        order = np.argsort(click_times, kind="stable")
        return Background(split.test.times, split.test.history, born, clicks.values[order], click_times[order])

    @cached_property
    def log(self) -> ClickLog:
        """It knows the clicks, but not the showings."""
        clicks, nobody = Ragged.from_matrix(self.clicked[:, None]), pa.nulls(len(self.clicked), pa.string())
        return ClickLog([Stream.of_clicks(self.click_times, nobody, clicks)])

    def to_arrays(self) -> dict[str, np.ndarray]:
        plain = {name: getattr(self, name) for name in ("times", "born", "clicked", "click_times")}
        return plain | Windows.of(self.history).to_arrays()

    @staticmethod
    def from_arrays(arrays: dict[str, np.ndarray]) -> "Background":
        history = Windows(arrays.pop("pool"), arrays.pop("begins"), arrays.pop("lengths"))
        return Background(history=history, **arrays)
