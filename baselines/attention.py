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


def attend_within(sequences: Sequences, table: Tensor, heads: int) -> Tensor:
    """One result per position. `table` has a query, key and value side by side for each row of the sequences' table."""
    if not runs_padded(table.device):
        return _InBlocks.apply(table.contiguous(), sequences, heads)
    padded, mask = sequences.layout.padded(sequences.expand(table))
    size = table.shape[1] // (3 * heads)
    # The fused kernels want heads whose size is a multiple of 8.
    query, key, value = functional.pad(padded.unflatten(2, (3, heads, size)), (0, -size % 8)).permute(2, 0, 3, 1, 4)
    mixed = functional.scaled_dot_product_attention(query, key, value, mask[:, None, None], scale=size**-0.5)
    return sequences.layout.unpadded(mixed[..., :size].transpose(1, 2).flatten(2))


class _Block:
    """Some sequences of one length, few enough to stay in the processor's cache.

    It takes and gives matrices of shape (parts, sequences * heads, length, head size), in float32.
    """

    def __init__(self, rows: Tensor, start: int, count: int, length: int, heads: int) -> None:
        self.span, self.count, self.length, self.heads = slice(start, start + count * length), count, length, heads
        self.pieces = rows[self.span].view(count, 1, length) * 3 * heads + torch.arange(3 * heads).view(3, 1, heads, 1)

    def picked(self, table: Tensor) -> Tensor:
        """The queries, the keys and the values."""
        pieces = table.view(len(table) * 3 * self.heads, -1).index_select(0, self.pieces.view(-1))
        return pieces.float().view(3, self.count * self.heads, self.length, -1)

    def read(self, per_position: Tensor) -> Tensor:
        return self._by_head(per_position, 1).contiguous().float().flatten(1, 2)

    def write(self, per_position: Tensor, matrices: Tensor) -> None:
        place = self._by_head(per_position, len(matrices))
        place.copy_(matrices.to(place.dtype).view(place.shape))

    def _by_head(self, per_position: Tensor, parts: int) -> Tensor:
        return per_position[self.span].view(self.count, self.length, parts, self.heads, -1).permute(2, 0, 3, 1, 4)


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
    def forward(ctx: Any, table: Tensor, sequences: Sequences, heads: int) -> Tensor:
        width, ctx.table, ctx.rows, ctx.blocks = table.shape[1] // 3, table, sequences.rows, []
        mixed, ctx.scale = table.new_empty(len(ctx.rows), width), (width // heads) ** -0.5
        for block in _blocks(sequences, heads):
            query, key, value = block.picked(table)
            weights = torch.bmm(key, query.mT).mul_(ctx.scale).softmax(1)
            block.write(mixed, torch.bmm(weights.mT, value)[None])
            if ctx.needs_input_grad[0]:
                ctx.blocks.append((block, weights))
        return mixed

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        gradient, per_position = gradient.contiguous(), ctx.table.new_empty(len(ctx.rows), ctx.table.shape[1])
        for block, weights in ctx.blocks:
            query, key, value = picked = block.picked(ctx.table)
            (of_mixed,), of_picked = block.read(gradient), torch.empty_like(picked)
            of_logits = torch._softmax_backward_data(torch.bmm(value, of_mixed.mT), weights, 1, torch.float32)
            torch.bmm(of_logits.mul_(ctx.scale).mT, key, out=of_picked[0])
            torch.bmm(of_logits, query, out=of_picked[1])
            torch.bmm(weights, of_mixed, out=of_picked[2])
            block.write(per_position, of_picked)
        return summed_back(per_position, Ragged.from_matrix(ctx.rows[:, None]), len(ctx.table)), None, None
