"""Fastformer's layer, whose cost is linear in the length, over an article's words or over a user's clicks."""

from typing import Any

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from baselines.layers import AdditivePooling
from baselines.parts.joined import JoinedFields
from bench.model import Settings
from bench.training.batches import ReaderBatch, Sizes
from bench.training.dropout import Dropout
from bench.training.parts import UserEncoder
from bench.training.sequences import Sequences


class FastformerSettings(Settings):
    heads: PositiveInt = 16
    """Attention heads."""


class _Fastformer(nn.Module):
    """Positions, one layer, and additive pooling."""

    def __init__(self, given: int, size: int, length: int, config: Any) -> None:
        super().__init__()
        self.size, self.heads, head_size = size, config.heads, -(-size // config.heads)
        width = self.heads * head_size
        self.inward = nn.Identity() if given == size else nn.Linear(given, size)
        self.positions = nn.Parameter(torch.zeros(length, size))
        self.query, self.key, self.mix = nn.Linear(size, width), nn.Linear(size, width), nn.Linear(width, width)
        self.query_logit, self.key_logit = (nn.Parameter(torch.randn(self.heads, head_size) * 0.02) for _ in "qk")
        self.feed_forward = nn.Sequential(nn.Linear(size, size), nn.GELU(), nn.Linear(size, size))
        self.norms = nn.ModuleList(nn.LayerNorm(size) for _ in range(2))
        # Normalised vectors would start with dot products in the hundreds.
        nn.init.constant_(self.norms[1].get_parameter("weight"), size**-0.25)
        self.dropout, self.pool = Dropout(config.dropout), AdditivePooling(size)

    def _summary(self, sequences: Sequences, values: Tensor, logit: Tensor) -> Tensor:
        """Per head, the softmax-weighted mean of a sequence's values, repeated at each of its positions."""
        by_head, owners = values.unflatten(1, (self.heads, -1)), sequences.layout.owners
        # As one block-diagonal product, which is quicker than sixteen narrow ones.
        weights = sequences.softmax(values @ torch.block_diag(*logit).T * logit.shape[1] ** -0.5)
        totals = values.new_zeros(len(sequences.layout.rows), values.shape[1])
        return totals.index_add(0, owners, (weights[..., None] * by_head).flatten(1)).index_select(0, owners)

    def forward(self, sequences: Sequences) -> Tensor:
        table, places = self.inward(sequences.table), sequences.layout.tensor(sequences.layout.rows.positions)

        def projected(layer: nn.Linear) -> Tensor:
            """A linear layer needs only the distinct vectors and the positions, not every sum of them."""
            return sequences.expand(layer(table).float()) + (self.positions @ layer.weight.T).index_select(0, places)

        query, key = projected(self.query), projected(self.key)
        mixed_keys = self._summary(sequences, query, self.query_logit) * key
        attended = self.mix(self._summary(sequences, mixed_keys, self.key_logit) * query) + query
        states = sequences.expand(table.float()) + self.positions.index_select(0, places)
        states = self.norms[0](states + self.dropout(attended[:, : self.size]))
        states = self.norms[1](states + self.dropout(self.feed_forward(states)))
        return self.pool(sequences.with_values(states))


class FastformerWords(JoinedFields):
    """A Fastformer layer and additive pooling for each text, joined with the category embeddings and projected back."""

    version = 1

    class Config(FastformerSettings):
        width: PositiveInt = 256
        """The size of an article's vector."""

    def __init__(self, config: Any, sizes: Sizes) -> None:
        length = max(config.title_tokens, config.abstract_tokens)
        super().__init__(config, sizes, lambda: _Fastformer(sizes.word, config.width, length, config), config.width)
        self.project_to(config.width)


class FastformerClicks(UserEncoder):
    """A Fastformer layer over the clicks, then additive pooling."""

    version = 1
    timeless = True
    Config = FastformerSettings

    def __init__(self, config: Any, sizes: Sizes) -> None:
        super().__init__(config, sizes)
        self.layer = _Fastformer(sizes.article, sizes.article, config.history, config)

    def forward(self, readers: ReaderBatch) -> Tensor:
        return self.layer(readers.history)
