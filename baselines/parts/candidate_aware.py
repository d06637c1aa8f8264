"""CAUM's user encoder."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from baselines.attention import attend_within
from baselines.layers import window_sums
from baselines.parts.self_attention import HeadSettings
from bench.training.batches import ReaderBatch, Sizes
from bench.training.parts import UserEncoder

_HIDDEN = (400, 256)


class CandidateAware(UserEncoder):
    """Convolution, self-attention and pooling over the clicks, each of which also sees the candidate.

    Every dense layer over a click and a candidate is the sum of a part for each, so those parts run once.
    """

    version = 1
    Config = HeadSettings
    per_candidate = True

    def __init__(self, config: Any, sizes: Sizes) -> None:
        super().__init__(config, sizes)
        size = sizes.article
        width = config.heads * -(-size // config.heads)
        self.local_clicks, self.local_candidate = nn.Linear(size, 3 * size, bias=False), nn.Linear(size, size)
        self.global_clicks, self.global_candidate = nn.Linear(size, size, bias=False), nn.Linear(size, size)
        self.query, self.key, self.value = (nn.Linear(size, width, bias=False) for _ in "qkv")
        self.from_local, self.from_global = nn.Linear(size, size), nn.Linear(width, size, bias=False)
        self.weigh_mixed, self.weigh_candidate = nn.Linear(size, _HIDDEN[0], bias=False), nn.Linear(size, _HIDDEN[0])
        self.weigh = nn.Sequential(nn.Tanh(), nn.Linear(*_HIDDEN), nn.Tanh(), nn.Linear(_HIDDEN[1], 1, bias=False))
        # A user starts as a mix of the clicked articles, so that similar ones score high from the first step.
        nn.init.eye_(self.local_clicks.weight[size : 2 * size])
        nn.init.eye_(self.from_local.weight)
        for layer in (self.local_candidate, self.global_candidate):
            nn.init.zeros_(layer.weight)

    def forward(self, readers: ReaderBatch) -> Tensor:
        history, candidates, pairs = readers.history, readers.candidates, readers.history_per_candidate()
        clicks, shown = self.global_clicks(history.table), self.global_candidate(candidates)
        query, key, value = (
            pairs.expand(history.expand(layer(clicks))) for layer in (self.query, self.key, self.value)
        )
        # The candidate's part of a key is the same for all clicks, so the softmax ignores it.
        table = torch.cat([query + pairs.spread(self.query(shown)), key, value], 1)
        attended = attend_within(pairs.with_values(table), table, self.config.heads)

        # m = from_local(local) + from_global(global), as its parts for the click, for the candidate and for the pair.
        of_click = functional.linear(window_sums(history, self.local_clicks(history.table)), self.from_local.weight)
        of_candidate = self.from_local(self.local_candidate(candidates)) + self.from_global(self.value(shown))
        hidden = functional.linear(attended, self.weigh_mixed.weight @ self.from_global.weight)
        hidden = hidden + pairs.expand(self.weigh_mixed(of_click))
        hidden = hidden + pairs.spread(self.weigh_mixed(of_candidate) + self.weigh_candidate(candidates))
        weights = pairs.softmax(self.weigh(hidden).squeeze(1))
        of_pairs = self.from_global(pairs.with_values(attended).weighted_sum(weights))
        return pairs.with_table(of_click).weighted_sum(weights) + of_candidate + of_pairs
