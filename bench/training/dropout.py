"""Dropout that costs one multiplication.

On a CPU, drawing a mask takes longer than most layers. So masks are windows, at random offsets, into one
long sequence that is drawn once.
"""

import numpy as np
import torch
from torch import Tensor, nn

from bench.device import runs_padded

_OFFSETS = 1 << 20
_sequences: dict[tuple[float, torch.dtype], Tensor] = {}


def _sequence(rate: float, dtype: torch.dtype, length: int) -> Tensor:
    if len(_sequences.get((rate, dtype), ())) < length:
        # A longer sequence starts like the shorter one, so a resumed run sees the same masks.
        kept = np.random.default_rng(0).random(length * 3 // 2, np.float32) >= rate
        _sequences[rate, dtype] = torch.from_numpy(kept).to(dtype) / (1 - rate)
    return _sequences[rate, dtype]


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    @property
    def p(self) -> float:
        """The rate by torch's name, which pretrained layers read."""
        return self.rate

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return values
        if runs_padded(values.device):
            return nn.functional.dropout(values, self.rate)
        start, size = int(torch.randint(_OFFSETS, ())), values.numel()
        return values * _sequence(self.rate, values.dtype, _OFFSETS + size)[start : start + size].view(values.shape)


def use_quick_dropout(network: nn.Module) -> None:
    for name, module in list(network.named_modules()):
        if type(module) is nn.Dropout:
            network.set_submodule(name, Dropout(module.p))
