"""LSTUR's user encoder."""

from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from baselines.recurrence import GRU
from bench.model import Settings
from bench.training.batches import ReaderBatch, Sizes
from bench.training.parts import UserEncoder


class LongAndShortTerm(UserEncoder):
    """A GRU over the clicks for short-term interests, and a user embedding for long-term ones."""

    version = 1
    timeless = True
    inputs = frozenset({"user"})

    class Config(Settings):
        mode: Literal["ini", "con"] = "ini"
        """Whether the user embedding starts the GRU or is joined to its result."""
        user_masking: float = Field(0.5, ge=0, le=1)
        """The chance that training hides the user embedding."""

    def __init__(self, config: Any, sizes: Sizes) -> None:
        super().__init__(config, sizes)
        self.state_size = sizes.article if config.mode == "ini" else sizes.article // 2
        long_term_size = sizes.article if config.mode == "ini" else sizes.article - self.state_size
        start = torch.zeros(sizes.user, long_term_size)
        self.long_term = nn.Embedding.from_pretrained(start, freeze=False, sparse=True)
        self.short_term = GRU(sizes.article, self.state_size)

    def forward(self, readers: ReaderBatch) -> Tensor:
        users = readers.users
        known = users > 0
        if self.training:
            known &= torch.rand(len(users), device=users.device) >= self.config.user_masking
        long_term = self.long_term(users) * known[:, None]
        if self.config.mode == "ini":
            return self.short_term(readers.history, long_term)
        short_term = self.short_term(readers.history, long_term.new_zeros(len(users), self.state_size))
        return torch.cat([short_term, long_term], 1)
