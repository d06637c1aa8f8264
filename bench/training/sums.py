"""Sums of a table's rows, which is how words reach titles and articles reach histories.

On a CPU, torch's own gradients of these scatter row by row. Here they are sums of rows too, the other way round.
"""

from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional

from bench.data.ragged import Ragged
from bench.device import runs_padded, to_device


def _summed(table: Tensor, picks: Ragged, weights: Tensor | None) -> Tensor:
    rows, starts = (to_device(array, table.device) for array in (picks.values, picks.starts))
    return functional.embedding_bag(rows, table, starts, mode="sum", per_sample_weights=weights)


def summed_back(gradient: Tensor, picks: Ragged, rows: int, weights: Tensor | None = None) -> Tensor:
    """For each row of the table, the gradients of the sums that it is part of."""
    slots = np.arange(len(picks.values))
    turned = csr_array((slots, picks.values, picks.offsets), (len(picks), rows)).tocsc()
    return _summed(gradient, Ragged(turned.indices, turned.indptr), None if weights is None else weights[turned.data])


def row_products(table: Tensor, picks: Ragged, vectors: Tensor) -> Tensor:
    """The dot product of each picked row with its list's vector, without a copy of the rows. It has no gradient."""
    places = [to_device(array, table.device) for array in (picks.values, picks.starts, picks.owners)]
    return torch.ops.aten._embedding_bag_per_sample_weights_backward(vectors, table, *places, 0)


class _RowSums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, picks: Ragged, weights: Tensor | None) -> Tensor:
        ctx.picks, ctx.rows = picks, len(table)
        ctx.save_for_backward(None if weights is None else table, weights)
        return _summed(table, picks, weights)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor | None]:
        (table, weights), picks, gradient, of_weights = ctx.saved_tensors, ctx.picks, gradient.contiguous(), None
        if ctx.needs_input_grad[2]:
            of_weights = row_products(table, picks, gradient)
        return summed_back(gradient, picks, ctx.rows, weights), None, of_weights


def row_sums(table: Tensor, picks: Ragged, weights: Tensor | None = None) -> Tensor:
    """For each list of row numbers, the sum of those rows, with one weight for each number."""
    if runs_padded(table.device):  # there torch's gradient is quick, but not of bfloat16
        return _summed(table.float(), picks, None if weights is None else weights.float())
    return _RowSums.apply(table.contiguous(), picks, None if weights is None else weights.to(table.dtype))
