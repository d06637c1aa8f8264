"""PP-Rec's user encoder and scorer, which know live click rates."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from baselines.layers import code_embedding
from baselines.parts.self_attention import AttendedClicks, HeadSettings
from bench.data.impressions import Requests
from bench.model import Settings
from bench.training.batches import ReaderBatch, Sizes
from bench.training.parts import Scorer

BUCKETS = 100
"""Of half a percent for click rates, and of an hour for ages. The last holds all that is higher."""
_EMBEDDING = 100
_HIDDEN = 128
_FIRST_RATE_WEIGHT = 20.0


class RateSettings(Settings):
    hours: PositiveFloat = 24.0
    """The window of click rates."""
    prior_shows: PositiveFloat = 20.0
    """Showings without a click that are added to each rate, so that one lucky click counts little."""


def _click_rates(requests: Requests, config: Any) -> np.ndarray:
    return requests.live.clicks(config.hours) / (requests.live.shows(config.hours) + config.prior_shows)


def _bucket(values: np.ndarray) -> np.ndarray:
    """From 1, since code 0 is a zero vector."""
    return 1 + np.minimum(values, BUCKETS - 1).astype(np.int64)


def _mlp(size: int) -> nn.Module:
    return nn.Sequential(nn.Linear(size, _HIDDEN), nn.Tanh(), nn.Linear(_HIDDEN, 1), nn.Flatten(0))


class PopularityAwareClicks(AttendedClicks):
    """Self-attention over the clicks, pooled with keys that include each click's live click rate."""

    version = 1
    inputs = frozenset({"live"})
    needs_showings = True

    class Config(HeadSettings, RateSettings):
        pass

    def __init__(self, config: Any, sizes: Sizes) -> None:
        super().__init__(config, sizes, pooling_keys=_EMBEDDING)
        self.rates = code_embedding(BUCKETS + 1, _EMBEDDING)

    def forward(self, readers: ReaderBatch) -> Tensor:
        clicks = self.attended(readers)
        rates = _click_rates(replace(readers.requests, candidates=readers.requests.history), self.config)
        keys = torch.cat([clicks.table, self.rates(readers.like_history(_bucket(200 * rates)))], 1)
        return clicks.weighted_sum(clicks.softmax(self.pool.logits(keys)))


class PopularityGate(Scorer):
    """The dot product, mixed by a gate on the user with a popularity from content, age and live click rate."""

    version = 1
    Config = RateSettings
    inputs = frozenset({"live"})
    needs_showings = True

    def __init__(self, config: Any, sizes: Sizes) -> None:
        super().__init__(config, sizes)
        self.ages = code_embedding(BUCKETS + 1, _EMBEDDING)
        self.content, self.recency = _mlp(sizes.article), _mlp(_EMBEDDING)
        self.time_gate, self.user_gate = _mlp(sizes.article + _EMBEDDING), _mlp(sizes.article)
        self.rate_weight = nn.Parameter(torch.tensor(_FIRST_RATE_WEIGHT))

    def forward(self, users: Tensor, readers: ReaderBatch) -> Tensor:
        users, candidates = users.view(len(users), -1, self.sizes.article).mean(1), readers.candidates
        tensor = readers.history.layout.tensor
        ages = self.ages(tensor(_bucket(readers.requests.live.age())))
        rates = tensor(_click_rates(readers.requests, self.config).astype(np.float32))
        timely = self.time_gate(torch.cat([candidates, ages], 1)).float().sigmoid()
        popularity = (1 - timely) * self.content(candidates) + timely * self.recency(ages) + self.rate_weight * rates
        personal = self.user_gate(users).float().sigmoid()
        return personal * (users * candidates).sum(1) + (1 - personal) * popularity
