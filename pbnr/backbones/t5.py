"""T5 for short answers: transformers' weights and results, with only the work that an answer needs.

On a CPU, the encoder runs on prompts laid end to end, without padding. The decoder has one or two positions, so
its cross-attention projects those few queries instead of the encoder's many outputs.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.device import runs_padded
from bench.training.dropout import Dropout
from bench.training.sequences import Layout
from pbnr.backbones.protocol import MAX_TOKENS


@dataclass(frozen=True)
class Shape:
    vocabulary: int
    size: int
    heads: int
    head_size: int
    hidden: int
    encoder_layers: int
    decoder_layers: int
    buckets: int
    gated: bool
    """Flan-T5's feed-forward layers."""
    tied: bool
    """Whether the output layer is the embedding table."""
    output_scale: float
    epsilon: float
    start_token: int


def _weight(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape))


def _as_computed(values: Tensor) -> Tensor:
    """In autocast's precision, once, and not again in every layer."""
    kind = values.device.type
    return values.to(torch.get_autocast_dtype(kind)) if torch.is_autocast_enabled(kind) else values


class _Sublayer(nn.Module):
    def __init__(self, shape: Shape, dropout: float, inner: int, outer: int) -> None:
        super().__init__()
        self.shape = shape
        self.norm, self.inward, self.outward = (
            _weight(shape.size),
            _weight(inner, shape.size),
            _weight(shape.size, outer),
        )
        self.dropout = Dropout(dropout)

    def normed(self, states: Tensor) -> Tensor:
        return functional.rms_norm(states, self.norm.shape, self.norm, self.shape.epsilon)

    def added(self, states: Tensor, result: Tensor) -> Tensor:
        return states + self.dropout(functional.linear(result, self.outward))


class FeedForward(_Sublayer):
    def __init__(self, shape: Shape, dropout: float) -> None:
        super().__init__(shape, dropout, shape.hidden * (1 + shape.gated), shape.hidden)

    def forward(self, states: Tensor) -> Tensor:
        hidden = functional.linear(self.normed(states), self.inward)
        if self.shape.gated:
            gate, value = hidden.chunk(2, -1)
            return self.added(states, self.dropout(functional.gelu(gate, approximate="tanh") * value))
        return self.added(states, self.dropout(hidden.relu_()))


class Attention(_Sublayer):
    """`inward` holds the query, key and value projections in one matrix."""

    def __init__(self, shape: Shape, dropout: float) -> None:
        super().__init__(shape, dropout, 3 * shape.heads * shape.head_size, shape.heads * shape.head_size)

    def _attend(self, projected: Tensor, bias: Tensor) -> Tensor:
        """From (sequences, length, 3 * inner) to (sequences, length, inner)."""
        query, key, value = projected.unflatten(2, (3, self.shape.heads, -1)).permute(2, 0, 3, 1, 4)
        if runs_padded(query.device):
            rate = self.dropout.rate if self.training else 0.0
            mixed = functional.scaled_dot_product_attention(query, key, value, bias, rate, scale=1.0)
        else:  # the fused CPU kernel has no dropout and no gradient for the bias, and is slow in bfloat16
            bias = bias[..., : query.shape[2], : query.shape[2]]
            mixed = self.dropout((query @ key.contiguous().mT).add_(bias).softmax(-1)) @ value
        return mixed.transpose(1, 2).flatten(2)

    def within_prompts(self, states: Tensor, layout: Layout, bias: Tensor) -> Tensor:
        blocks = layout.blocks(functional.linear(self.normed(states), self.inward))
        return self.added(states, torch.cat([self._attend(block, bias).flatten(0, 1) for block in blocks]))

    def within_rows(self, states: Tensor, bias: Tensor) -> Tensor:
        """For shape (sequences, length, size)."""
        if states.shape[1] == 1:  # a lone position attends to itself
            return self.added(states, functional.linear(self.normed(states), self.inward.chunk(3)[2]))
        return self.added(states, self._attend(functional.linear(self.normed(states), self.inward), bias))

    def across(self, states: Tensor, memory: Tensor, hidden: Tensor) -> Tensor:
        """Cross-attention, using q·(K m) = (Kᵀ q)·m and Σ a (V m) = V Σ a m. `hidden` is -inf at padding."""
        to_query, to_key, to_value = self.inward.to(memory.dtype).unflatten(0, (3, self.shape.heads, -1))
        query = functional.linear(self.normed(states), to_query.flatten(0, 1)).unflatten(2, to_key.shape[:2])
        folded = torch.einsum("bshk,hkd->bshd", query, to_key).flatten(1, 2)
        if runs_padded(states.device):
            rate, rows = self.dropout.rate if self.training else 0.0, memory[:, None]
            read = functional.scaled_dot_product_attention(
                folded[:, None], rows, rows, hidden[:, None], rate, scale=1.0
            )
        else:
            read = self.dropout(((folded @ memory.mT).float() + hidden).softmax(-1)) @ memory
        read = read.reshape(len(states), -1, self.shape.heads, self.shape.size)
        return self.added(states, torch.einsum("bshd,hkd->bshk", read, to_value).flatten(2))


class _Stack(nn.Module):
    buckets: Tensor

    def __init__(self, shape: Shape, dropout: float, layers: int, cross: bool) -> None:
        super().__init__()
        self.attention = nn.ModuleList(Attention(shape, dropout) for _ in range(layers))
        self.cross = nn.ModuleList(Attention(shape, dropout) for _ in range(layers * cross))
        self.feed_forward = nn.ModuleList(FeedForward(shape, dropout) for _ in range(layers))
        self.bias, self.norm = _weight(shape.buckets, shape.heads), nn.RMSNorm(shape.size, shape.epsilon)
        self.register_buffer("buckets", torch.zeros(2 * MAX_TOKENS - 1, dtype=torch.long))
        self.dropout = Dropout(dropout)

    def layers(self) -> list[nn.Module]:
        sublayers = [stack for stack in (self.attention, self.cross, self.feed_forward) if stack]
        return [nn.ModuleList(layer) for layer in zip(*sublayers, strict=True)]

    def position_bias(self, length: int) -> Tensor:
        """Shape (1, heads, query, key)."""
        by_distance = self.bias.index_select(0, self.buckets[MAX_TOKENS - length : MAX_TOKENS + length - 1])
        return by_distance.T.unfold(1, length, 1).flip(1).contiguous()[None]


class Encoder(_Stack):
    def forward(self, embedded: Tensor, layout: Layout) -> Tensor:
        states, bias = self.dropout(embedded), _as_computed(self.position_bias(int(layout.rows.lengths[0])))
        if is_padded := runs_padded(states.device):
            states, mask = layout.padded(states)
            bias = bias.masked_fill(~mask[:, None, None], -torch.inf)
        layers: Any = zip(self.attention, self.feed_forward, strict=True)
        for attention, feed_forward in layers:
            attended = (
                attention.within_rows(states, bias) if is_padded else attention.within_prompts(states, layout, bias)
            )
            states = feed_forward(attended)
        return self.dropout(self.norm(layout.unpadded(states) if is_padded else states))


class Decoder(_Stack):
    def forward(self, embedded: Tensor, memory: Tensor, mask: Tensor) -> Tensor:
        length = embedded.shape[1]
        future = torch.full((length, length), -torch.inf, device=embedded.device).triu(1)
        states, bias = self.dropout(embedded), _as_computed(self.position_bias(length) + future)
        memory = _as_computed(memory)
        hidden = memory.new_zeros(mask.shape).masked_fill_(~mask, -torch.inf)[:, None]
        layers: Any = zip(self.attention, self.cross, self.feed_forward, strict=True)
        for attention, cross, feed_forward in layers:
            states = feed_forward(cross.across(attention.within_rows(states, bias), memory, hidden))
        return self.dropout(self.norm(states))


class T5(nn.Module):
    def __init__(self, shape: Shape, dropout: float) -> None:
        super().__init__()
        self.shape = shape
        self.embedding = _weight(shape.vocabulary, shape.size)
        self.untied = None if shape.tied else _weight(shape.vocabulary, shape.size)
        self.encoder = Encoder(shape, dropout, shape.encoder_layers, cross=False)
        self.decoder = Decoder(shape, dropout, shape.decoder_layers, cross=True)

    @property
    def output(self) -> Tensor:
        return self.embedding if self.untied is None else self.untied

    def encode(self, prompts: Layout) -> Tensor:
        """One state per position."""
        return self.encoder(functional.embedding(prompts.index, self.embedding), prompts)

    def decode(self, prompts: Layout, answers: Tensor) -> Tensor:
        """Final states after each of `answers` (prompts, positions), ready for the output layer."""
        memory, mask = prompts.padded(self.encode(prompts))
        return self.decoder(functional.embedding(answers, self.embedding), memory, mask) * self.shape.output_scale
