"""MINER's user encoder and scorer, in which a user has several interests."""

from typing import Any

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional

from baselines.layers import QUERY_SIZE
from bench.text.sentences import sentence_vectors
from bench.training.batches import LossBatch, ReaderBatch, Sizes
from bench.training.parts import Scorer, UserEncoder
from bench.training.sources import SentenceSettings


class Interests(UserEncoder):
    """Learned codes each pool the clicks, leaning towards those whose category is like the candidate's."""

    version = 1
    per_candidate = True

    class Config(SentenceSettings):
        interests: int = Field(32, ge=2)
        """The vectors per user."""
        category_weight: NonNegativeFloat = 1.0
        """The weight of the cosine between the names of a click's category and the candidate's."""
        disagreement: NonNegativeFloat = 0.8
        """The weight in the loss of the mean cosine between a user's interests."""

    def __init__(self, config: Any, sizes: Sizes) -> None:
        super().__init__(config, sizes)
        self.project = nn.Linear(sizes.article, QUERY_SIZE, bias=False)
        self.codes = nn.Linear(QUERY_SIZE, config.interests, bias=False)
        nn.init.xavier_uniform_(self.codes.weight)

    def forward(self, readers: ReaderBatch) -> Tensor:
        history, pairs, requests = readers.history, readers.history_per_candidate(), readers.requests
        names = sentence_vectors(self.config.encoder, requests.articles.category_names, self.config.device)
        # The last row stands for the learned click of an empty history, which has no category.
        cosines = history.layout.tensor(np.vstack([names @ names.T, np.zeros(len(names), np.float32)]))
        categories = requests.articles.category_codes
        clicked = pairs.expand(readers.like_history(categories[requests.history.values], len(names)))
        shown = pairs.spread(history.layout.tensor(categories[requests.candidates.values]))
        logits = pairs.expand(history.expand(self.codes(self.project(history.table).tanh()).float()))
        weights = pairs.softmax(logits + self.config.category_weight * cosines[clicked, shown][:, None])
        blocks = zip(pairs.layout.blocks(weights), pairs.layout.blocks(pairs.values), strict=True)
        return pairs.layout.restore(torch.cat([weight.mT @ clicks for weight, clicks in blocks]))

    def extra_loss(self, batch: LossBatch) -> Tensor:
        # Over all pairs of unit vectors, the products add up to the squared length of their sum.
        count, total = self.config.interests, functional.normalize(batch.user_results, dim=2).sum(1)
        return self.config.disagreement * ((total.square().sum(1) - count) / (count * (count - 1))).mean()


class TargetAttention(Scorer):
    """Each interest's dot product with the candidate, weighted by attention from the candidate."""

    version = 1

    def __init__(self, config: Any, sizes: Sizes) -> None:
        super().__init__(config, sizes)
        self.project = nn.Linear(sizes.article, sizes.article, bias=False)

    def forward(self, users: Tensor, readers: ReaderBatch) -> Tensor:
        interests, candidates = users.view(len(users), -1, self.sizes.article), readers.candidates[:, None]
        weights = (functional.gelu(self.project(interests)) * candidates).sum(2).softmax(1)
        return (weights * (interests * candidates).sum(2)).sum(1)
