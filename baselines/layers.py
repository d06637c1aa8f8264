"""Layers over `Sequences`. Whatever works position by position runs once per distinct word or article."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from baselines.attention import attend_within
from baselines.recurrence import GRU as GRU
from bench.data.ragged import Ragged
from bench.training.dropout import Dropout
from bench.training.sequences import Sequences
from bench.training.sums import row_sums

QUERY_SIZE = 200
CATEGORY_SIZE = 100


def _linear(inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.xavier_uniform_(layer.weight)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def code_embedding(count: int, size: int = CATEGORY_SIZE) -> nn.Embedding:
    """Code 0, unknown, stays a zero vector."""
    embedding = nn.Embedding(count, size, padding_idx=0)
    embedding.weight.data.mul_(0.1)
    return embedding


class AdditivePooling(nn.Module):
    """A weighted mean, with weights softmax(q · tanh(W x + b))."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.project, self.query = _linear(size, QUERY_SIZE), _linear(QUERY_SIZE, 1, bias=False)

    def logits(self, vectors: Tensor) -> Tensor:
        return self.query(self.project(vectors).tanh_()).squeeze(-1).float()

    def forward(self, sequences: Sequences, _users: Tensor | None = None) -> Tensor:
        return sequences.weighted_sum(sequences.softmax(sequences.expand(self.logits(sequences.table))))


class SelfAttention(nn.Module):
    """Multi-head attention without an output projection, as in NRMS."""

    def __init__(self, size: int, heads: int, head_size: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.ModuleList(_linear(size, heads * head_size, bias=False) for _ in "qkv")
        self.dropout = Dropout(dropout)

    def forward(self, sequences: Sequences) -> Sequences:
        table = functional.linear(sequences.table, torch.cat(list(self.project.parameters())))
        return sequences.with_values(self.dropout(attend_within(sequences, table, self.heads)))


def window_sums(sequences: Sequences, projected: Tensor) -> Tensor:
    """A convolution with window 3, from each table row's three projections: as left neighbour, itself and right one."""
    rows, bounds = 3 * sequences.rows, sequences.layout.rows.offsets
    windows = np.column_stack([np.roll(rows, 1), rows + 1, np.roll(rows, -1) + 2])
    windows[bounds[:-1], 0] = windows[bounds[1:] - 1, 2] = -1
    return row_sums(projected.reshape(3 * len(projected), -1), Ragged.from_matrix(windows).filter(windows.ravel() >= 0))


class Convolution(nn.Module):
    """A ReLU convolution with window 3: each word is projected once per offset, and neighbours are added."""

    def __init__(self, size: int, filters: int, dropout: float) -> None:
        super().__init__()
        self.project = _linear(size, 3 * filters, bias=False)
        self.bias = nn.Parameter(torch.zeros(filters))
        self.dropout = Dropout(dropout)

    def forward(self, sequences: Sequences) -> Sequences:
        # The middle offset carries the bias, since every position has one.
        bias = functional.pad(self.bias, (len(self.bias),) * 2)
        sums = window_sums(sequences, functional.linear(sequences.table, self.project.weight, bias))
        return sequences.with_values(self.dropout(sums.relu_()))


def convolved_text(size: int, filters: int, dropout: float) -> nn.Module:
    return nn.Sequential(Convolution(size, filters, dropout), AdditivePooling(filters))
