"""Multi-head self-attention, over an article's words or over a user's clicks."""

from typing import Any

from pydantic import PositiveInt
from torch import Tensor, nn

from baselines.layers import AdditivePooling, SelfAttention
from baselines.parts.joined import JoinedFields
from bench.model import Settings
from bench.training.batches import ReaderBatch, Sizes
from bench.training.parts import UserEncoder
from bench.training.sequences import Sequences


class HeadSettings(Settings):
    heads: PositiveInt = 15
    """Attention heads."""


class _AttendAndPool(nn.Module):
    def __init__(self, size: int, heads: int, head_size: int, dropout: float) -> None:
        super().__init__()
        self.attend = SelfAttention(size, heads, head_size, dropout)
        self.pool = AdditivePooling(heads * head_size)

    def forward(self, sequences: Sequences) -> Tensor:
        return self.pool(self.attend(sequences))


class AttendedWords(JoinedFields):
    """Self-attention and additive pooling for each text, joined with the category embeddings and projected back."""

    version = 1
    earlier_names = {"0.": "", "1.": "project."}

    class Config(HeadSettings):
        head_size: PositiveInt = 20
        """Dimensions per head of the article encoder."""

    def __init__(self, config: Any, sizes: Sizes) -> None:
        heads, head_size = config.heads, config.head_size
        super().__init__(
            config, sizes, lambda: _AttendAndPool(sizes.word, heads, head_size, config.dropout), heads * head_size
        )
        self.project_to(heads * head_size)


class AttendedClicks(UserEncoder):
    """Self-attention over the clicks, then additive pooling."""

    version = 1
    timeless = True
    Config = HeadSettings

    def __init__(self, config: Any, sizes: Sizes, pooling_keys: int = 0) -> None:
        super().__init__(config, sizes)
        self.attend = SelfAttention(sizes.article, config.heads, -(-sizes.article // config.heads), dropout=0.0)
        self.pool = AdditivePooling(sizes.article + pooling_keys)
        # A user starts as a mix of the clicked articles, so that similar ones score high from the first step.
        nn.init.eye_(self.attend.project[2].get_parameter("weight"))

    def attended(self, readers: ReaderBatch) -> Sequences:
        """Where the heads do not divide the width, the last one's spare dimensions are dropped."""
        clicks = self.attend(readers.history)
        return clicks.with_values(clicks.table[:, : self.sizes.article])

    def forward(self, readers: ReaderBatch) -> Tensor:
        return self.pool(self.attended(readers))
