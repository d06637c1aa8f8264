"""One training shared by the processes that `torchrun` starts. With one process, nothing here does anything."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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


def _suits_nccl(network: nn.Module) -> bool:
    """NCCL is quicker between GPUs, but cannot add up sparse gradients or serve two ranks on one GPU."""
    has_own_gpu = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) <= torch.cuda.device_count()
    answers: list[Any] = [None] * size()
    dist.all_gather_object(answers, has_own_gpu and next(network.parameters()).is_cuda)
    return all(answers) and not sparse_tables(network)


@contextmanager
def _group(network: nn.Module) -> Iterator[Any]:
    if not _suits_nccl(network):
        yield None
        return
    torch.cuda.set_device(next(network.parameters()).device)
    group: Any = dist.new_group(backend="nccl")
    try:
        yield group
    finally:
        dist.destroy_process_group(group)


@contextmanager
def shared(network: nn.Module, loss: Loss) -> Iterator[Loss]:
    """A loss whose gradient is that of the whole batch, while each rank computes its part."""
    if size() == 1:
        yield loss
        return
    with _group(network) as group:
        objective = _Objective(network, loss)
        parallel = nn.parallel.DistributedDataParallel(objective, process_group=group, find_unused_parameters=True)

        def part(examples: Requests) -> Tensor:
            mine = np.array_split(np.arange(len(examples)), size())[rank()]
            # A rank left without examples still has to join the exchange, with weight 0.
            return parallel(examples.take(mine if len(mine) else slice(0, 1))) * (len(mine) * size() / len(examples))

        yield part
