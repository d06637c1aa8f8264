"""NPA's attention, whose query comes from the user's own vector."""

from typing import Any

import torch
from torch import Tensor, nn

from baselines.layers import QUERY_SIZE, Convolution
from baselines.parts.convolution import ConvolutionSettings
from baselines.parts.joined import JoinedFields
from bench.training.batches import ArticleBatch, ReaderBatch, Sizes
from bench.training.parts import UserEncoder


class _Query(nn.Module):
    """tanh(W q + b), where q = ReLU(V u + v)."""

    def __init__(self, user_size: int, size: int) -> None:
        super().__init__()
        self.preference, self.project = nn.Linear(user_size, QUERY_SIZE), nn.Linear(QUERY_SIZE, size)

    def forward(self, user_vectors: Tensor) -> Tensor:
        return self.project(self.preference(user_vectors).relu()).tanh()


class PersonalWords(JoinedFields):
    """A convolution that all readers share, then each reader's own attention over the words."""

    version = 1
    Config = ConvolutionSettings
    reads = frozenset({"words", "user_vectors"})
    personal = True

    def __init__(self, config: Any, sizes: Sizes) -> None:
        super().__init__(config, sizes, lambda: Convolution(sizes.word, config.filters, config.dropout), config.filters)
        self.query = _Query(sizes.user_vector, config.filters)

    def parts(self, articles: ArticleBatch) -> dict[str, Tensor]:
        uses, parts = articles.uses, {}
        queries = self.query(uses.user_vectors)
        for name, convolve in self.texts.items():
            words = convolve(articles.texts[name])
            read = words.take(uses.articles)
            # One product for every word and reader is quicker than copying the words for each use.
            every = (words.table @ queries.T).float().flatten()
            slots = read.index * len(queries) + read.spread(read.layout.tensor(uses.readers))
            parts[name] = read.weighted_sum(read.softmax(every.index_select(0, slots)))
        used = torch.as_tensor(uses.articles, device=queries.device)
        return parts | {name: embed(articles.codes[name][used]) for name, embed in self.codes.items()}


class PersonalClicks(UserEncoder):
    """The reader's own attention over the clicks."""

    version = 1
    timeless = True
    reads = frozenset({"user_vectors"})

    def __init__(self, config: Any, sizes: Sizes) -> None:
        super().__init__(config, sizes)
        self.query = _Query(sizes.user_vector, sizes.article)

    def forward(self, readers: ReaderBatch) -> Tensor:
        clicks = readers.history
        logits = (clicks.values * clicks.spread(self.query(readers.user_vectors))).sum(1)
        return clicks.weighted_sum(clicks.softmax(logits))
