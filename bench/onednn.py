"""oneDNN, the library through which torch multiplies bfloat16 matrices on a CPU."""

import os
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_FEWEST_NUMBERS = 1 << 15
"""For smaller inputs, making a kernel takes longer than it saves."""
_USUAL_ROWS = 4096


def limit_caches() -> None:
    """It keeps a kernel per shape, and ours differ in every batch. Its large caches fragment the heap without end.

    Both sizes are read at its first product.
    """
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "1")


def has_bfloat16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def is_quicker(bfloat16: bool) -> bool:
    """Whether `PackedLinear` pays. For float32 torch has Intel's MKL, which is slow on AMD's AVX-512."""
    capabilities = torch.cpu.get_capabilities()
    is_wide_amd = "AMD" in str(capabilities.get("cpu_name")) and bool(capabilities.get("avx512_f"))
    return torch.backends.mkldnn.is_available() and (has_bfloat16() if bfloat16 else is_wide_amd)


class PackedLinear(TorchFunctionMode):
    """Linear layers whose weights are laid out for oneDNN once. Only while no weight changes or wants a gradient."""

    def __init__(self) -> None:
        super().__init__()
        self._packed: dict[torch.dtype, dict[Tensor, Tensor]] = {torch.float32: {}, torch.bfloat16: {}}

    def __torch_function__(self, function: Any, _types: Any, given: Any = (), named: Any = None) -> Any:
        if function is nn.functional.linear and not named and self._suits(*given[:2]):
            return self._linear(*given)
        return function(*given, **(named or {}))

    def _suits(self, values: Tensor, weight: Tensor) -> bool:
        is_layer = isinstance(weight, nn.Parameter) and weight.dim() == 2 and weight.dtype == torch.float32
        return is_layer and values.numel() >= _FEWEST_NUMBERS and not torch.is_grad_enabled()

    def _linear(self, values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        dtype, operations = torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32, torch.ops.mkldnn
        if weight not in (packed := self._packed[dtype]):
            packed[weight] = operations._reorder_linear_weight(weight.to(dtype), _USUAL_ROWS)
        bias = None if bias is None else bias.to(dtype)
        return operations._linear_pointwise(values.to(dtype), packed[weight], bias, "none", [], "")
