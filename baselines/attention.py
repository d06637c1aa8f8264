"""Multi-head attention among the positions of each sequence."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bench.data.ragged import Ragged
from bench.device import runs_padded
from bench.training.sequences import Sequences
from bench.training.sums import summed_back

_POSITIONS_AT_ONCE = 768


def attend_within(sequences: Sequences, query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
    """One result per position, from a query, key and value for each row of the sequences' table."""
    if not runs_padded(query.device):
        return _InBlocks.apply(sequences, heads, query, key, value)
    layout = sequences.layout
    padded = [layout.padded(sequences.expand(table))[0] for table in (query, key, value)]
    by_head = (tensor.unflatten(2, (heads, -1)).transpose(1, 2) for tensor in padded)
    size = query.shape[1] // heads
    # The fused kernels want heads whose size is a multiple of 8.
    query, key, value = (functional.pad(tensor, (0, -size % 8)) for tensor in by_head)
    mixed = functional.scaled_dot_product_attention(query, key, value, layout.mask[:, None, None], scale=size**-0.5)
    return layout.unpadded(mixed[..., :size].transpose(1, 2).flatten(2))


class _Block:
    """Some sequences of one length, few enough to stay in the processor's cache."""

    def __init__(self, rows: Tensor, start: int, count: int, length: int, heads: int) -> None:
        self.span, self.count, self.length, self.heads = slice(start, start + count * length), count, length, heads
        self.pieces = (rows[self.span].view(count, 1, length) * heads + torch.arange(heads)[:, None]).flatten()

    def picked(self, table: Tensor) -> Tensor:
        """A matrix for each sequence and head, from the table's rows."""
        pieces = table.view(len(table) * self.heads, -1).index_select(0, self.pieces)
        return pieces.float().unflatten(0, (-1, self.length))

    def read(self, per_position: Tensor) -> Tensor:
        return self._by_head(per_position).contiguous().float().flatten(0, 1)

    def write(self, per_position: Tensor, matrices: Tensor) -> None:
        self._by_head(per_position).copy_(matrices.to(per_position.dtype).unflatten(0, (self.count, self.heads)))

    def _by_head(self, per_position: Tensor) -> Tensor:
        return per_position[self.span].view(self.count, self.length, self.heads, -1).transpose(1, 2)


def _blocks(sequences: Sequences, heads: int) -> Iterator[_Block]:
    rows, start = sequences.index, 0
    for count, length in sequences.layout.shapes:
        most = max(1, _POSITIONS_AT_ONCE // length)
        for done in range(0, count, most):
            yield (block := _Block(rows, start, min(most, count - done), length, heads))
            start = block.span.stop


class _InBlocks(torch.autograd.Function):
    """For a CPU, where heads this small are quickest in float32, unfused, and with the softmax down columns."""

    @staticmethod
    @torch.autocast("cpu", enabled=False)
    def forward(ctx: Any, sequences: Sequences, heads: int, *tables: Tensor) -> Tensor:
        ctx.rows, ctx.scale, ctx.blocks = sequences.rows, (tables[0].shape[1] // heads) ** -0.5, []
        query, key, value = ctx.tables = [table.contiguous() for table in tables]
        mixed = value.new_empty(len(ctx.rows), value.shape[1])
        for block in _blocks(sequences, heads):
            weights = torch.bmm(block.picked(key), block.picked(query).mul_(ctx.scale).mT).softmax(1)
            block.write(mixed, torch.bmm(weights.mT, block.picked(value)))
            if any(ctx.needs_input_grad):
                ctx.blocks.append((block, weights))
        return mixed

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (query, key, value), gradient = ctx.tables, gradient.contiguous()
        of_query, of_key, of_value = per_position = [torch.empty_like(gradient) for _ in "qkv"]
        for block, weights in ctx.blocks:
            of_mixed = block.read(gradient)
            of_logits = torch._softmax_backward_data(
                torch.bmm(block.picked(value), of_mixed.mT), weights, 1, torch.float32
            )
            block.write(of_value, torch.bmm(weights, of_mixed))
            block.write(of_key, torch.bmm(of_logits, block.picked(query)))
            block.write(of_query, torch.bmm(of_logits.mT, block.picked(key)))
        picks = Ragged.from_matrix(ctx.rows[:, None])
        of_query, of_key, of_value = (summed_back(part, picks, len(query)) for part in per_position)
        return None, None, of_query.mul_(ctx.scale), of_key.mul_(ctx.scale), of_value
