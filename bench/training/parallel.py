"""One training shared by the processes that `torchrun` starts. With one process, nothing here does anything."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn

from bench.data.impressions import Requests
from bench.training.optimizers import sparse_tables

Loss = Callable[[Requests], Tensor]


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def from_leader(value: Any) -> Any:
    """Rank 0's value, on every rank."""
    box = [value]
    if size() > 1:
        dist.broadcast_object_list(box)
    return box[0]


class _Objective(nn.Module):
    def __init__(self, network: nn.Module, loss: Loss) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def forward(self, examples: Requests) -> Tensor:
        return self.loss(examples)


def shared(network: nn.Module, loss: Loss) -> Loss:
    """A loss whose gradient is that of the whole batch, while each rank computes its part."""
    if size() == 1:
        return loss
    # NCCL is quicker between GPUs but cannot add up sparse gradients.
    use_nccl = next(network.parameters()).is_cuda and not sparse_tables(network)
    if use_nccl:
        torch.cuda.set_device(next(network.parameters()).device)
    parallel = nn.parallel.DistributedDataParallel(
        _Objective(network, loss),
        process_group=dist.new_group(backend="nccl") if use_nccl else None,
        find_unused_parameters=True,
    )

    def part(examples: Requests) -> Tensor:
        mine = np.arange(rank(), len(examples), size())
        # A rank left without examples still has to join the exchange, with weight 0.
        return parallel(examples.take(mine if len(mine) else slice(0, 1))) * (len(mine) * size() / len(examples))

    return part
