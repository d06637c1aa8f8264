"""User encoders that take a mean of the clicks."""

from typing import Any

from torch import Tensor

from baselines.layers import AdditivePooling
from bench.training.batches import ReaderBatch, Sizes
from bench.training.parts import UserEncoder


class MeanClick(UserEncoder):
    """The plain mean, with nothing to learn."""

    version = 1
    timeless = True

    def forward(self, readers: ReaderBatch) -> Tensor:
        return readers.history.mean()


class PooledClicks(UserEncoder):
    """A mean weighted by additive attention."""

    version = 1
    timeless = True
    earlier_names = {"project.": "pool.project.", "query.": "pool.query."}

    def __init__(self, config: Any, sizes: Sizes) -> None:
        super().__init__(config, sizes)
        self.pool = AdditivePooling(sizes.article)

    def forward(self, readers: ReaderBatch) -> Tensor:
        return self.pool(readers.history)
