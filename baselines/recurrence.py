"""A GRU (Cho et al. 2014) over `Sequences`."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bench.data.ragged import Ragged
from bench.device import runs_padded
from bench.training.sequences import Sequences
from bench.training.sums import row_sums


class GRU(nn.Module):
    """The last state of a GRU. Step t runs only on the sequences that are that long."""

    def __init__(self, size: int, state_size: int) -> None:
        super().__init__()
        self.from_input, self.from_state = nn.Linear(size, 3 * state_size), nn.Linear(state_size, 3 * state_size)

    def forward(self, sequences: Sequences, state: Tensor) -> Tensor:
        layout, positions = sequences.layout, sequences.layout.rows.positions
        by_step = Ragged.from_matrix(sequences.rows[np.argsort(positions, kind="stable"), None])
        counts, state = np.bincount(positions).tolist(), state.index_select(0, layout.tensor(layout.order))
        if runs_padded(state.device):
            return layout.restore(self._fused(row_sums(sequences.table, by_step), counts, state))
        inputs = row_sums(self.from_input(sequences.table), by_step)
        weights = (weight.to(inputs.dtype) for weight in self.from_state.parameters())
        return layout.restore(_Steps.apply(inputs, counts, state.float(), *weights))

    def _fused(self, inputs: Tensor, counts: list[int], state: Tensor) -> Tensor:
        weights = [self.from_input.weight, self.from_state.weight, self.from_input.bias, self.from_state.bias]
        with torch.autocast(state.device.type, enabled=False), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")
            sizes, learning = torch.tensor(counts), torch.is_grad_enabled()
            return torch.gru(inputs, sizes, state.float()[None], weights, True, 1, 0.0, learning, False)[1][0]


class _Steps(torch.autograd.Function):
    """For a CPU. Autograd would add up the weights' gradient from one small product per step; this takes one in all."""

    @staticmethod
    @torch.autocast("cpu", enabled=False)
    def forward(ctx: Any, inputs: Tensor, counts: list[int], first: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        last, ctx.steps, ctx.weight, ctx.counts = first.clone(), [], weight, counts
        sizes, turned = [2 * first.shape[1], first.shape[1]], weight.T.contiguous()
        for step in inputs.split(counts):
            state = last[: len(step)].clone()
            gates, old = torch.addmm(bias, state.to(weight.dtype), turned).float().split(sizes, 1)
            input_gates, new = step.float().split(sizes, 1)
            reset, update = gates.add_(input_gates).sigmoid_().chunk(2, 1)
            new = torch.addcmul(new, reset, old).tanh_()
            torch.lerp(new, state, update, out=last[: len(step)])
            if any(ctx.needs_input_grad):
                ctx.steps.append((state, reset, update, old, new))
        return last

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        weight, of_last, aten = ctx.weight, gradient.clone(), torch.ops.aten
        of_inputs, of_products = weight.new_empty(2, sum(ctx.counts), len(weight))
        steps = zip(ctx.steps, of_inputs.split(ctx.counts), of_products.split(ctx.counts), strict=True)
        for (state, reset, update, old, new), of_input, of_product in reversed(list(steps)):
            of_state = of_last[: len(state)]
            of_update = aten.sigmoid_backward(of_state * (state - new), update)
            of_new = aten.tanh_backward(of_state * (1 - update), new)
            of_reset = aten.sigmoid_backward(of_new * old, reset)
            of_input.copy_(torch.cat([of_reset, of_update, of_new], 1))
            of_product.copy_(of_input)[:, -state.shape[1] :] = of_new * reset
            of_state.mul_(update).add_(of_product @ weight)
        states = torch.cat([step[0] for step in ctx.steps]).to(weight.dtype)
        return of_inputs, None, of_last, of_products.T @ states, of_products.sum(0)
