"""Where and in which precision torch computes."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from bench.errors import BenchError
from bench.isolation.serving import is_isolated

PADDING_DEVICES = {"cuda", "mps"}
_ATTENTION_FOR_ANY_SHAPE = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""All but cuDNN's, which builds a graph for each new shape."""
_WORTH_ONEDNN = 1 << 15


@cache
def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, so every step would fault all its tensors in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt, trim_threshold, mmap_threshold = ctypes.CDLL(None).mallopt, -1, -3
        if mallopt(mmap_threshold, 1 << 30):  # old versions refuse so high a value
            mallopt(trim_threshold, 1 << 30)


def _limit_kernel_caches() -> None:
    """oneDNN keeps a kernel per shape, and ours differ in every batch. Its large caches fragment the heap without end.

    Both sizes are read at the first bfloat16 product.
    """
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "1")


def _native_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def runs_padded(device: torch.device) -> bool:
    """A GPU waits for the host between operations, so it wants few and large ones. A CPU wants no wasted work."""
    return device.type in PADDING_DEVICES


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Copy without making the host wait for the device. Integers become int64, ready for indexing."""
    tensor = torch.from_numpy(array.astype(np.int64 if array.dtype.kind in "iu" else array.dtype))
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return (tensor.float() if device.type == "mps" and array.dtype == np.float64 else tensor).to(device)


@cache
def _mkl_is_slow() -> bool:
    """torch multiplies float32 matrices with Intel's MKL, which leaves AMD's AVX-512 units unused."""
    capabilities = torch.cpu.get_capabilities()
    is_amd = "AMD" in str(capabilities.get("cpu_name"))
    return bool(is_amd and capabilities.get("avx512_f") and torch.backends.mkldnn.is_available())


class _LinearByOneDNN(TorchFunctionMode):
    """Only where no gradient is wanted."""

    def __torch_function__(self, function: Any, _types: Any, given: Any = (), named: Any = None) -> Any:
        if function is functional.linear and not named and not torch.is_grad_enabled():
            values, weight, bias = given[0], given[1], given[2] if len(given) > 2 else None
            if values.dtype == weight.dtype == torch.float32 and weight.dim() == 2 and values.numel() >= _WORTH_ONEDNN:
                return torch.ops.mkldnn._linear_pointwise(values, weight.contiguous(), bias, "none", [], "")
        return function(*given, **(named or {}))


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bfloat16: bool

    @staticmethod
    def choose(device: str = "auto", precision: str = "auto") -> "Hardware":
        """`auto` is never Apple's GPU, which a model must first be tried on."""
        if is_isolated():  # it cannot be undone, so the caller's own process is spared
            keep_freed_memory()
        _limit_kernel_caches()
        if device in PADDING_DEVICES - {"cpu"} and not getattr(torch, device).is_available():
            raise BenchError(f'device is "{device}", but torch finds no such GPU.')
        if device in ("auto", "cuda") and torch.cuda.is_available():
            chosen = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
        else:
            chosen = torch.device("mps" if device == "mps" else "cpu")
        return Hardware(chosen, _native_bfloat16(chosen) if precision == "auto" else precision == "bfloat16")

    @contextmanager
    def autocast(self) -> Iterator[None]:
        """Compute in this precision, with the kernels that suit the device."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16), ExitStack() as exits:
            if self.device.type == "cuda":
                exits.enter_context(sdpa_kernel(_ATTENTION_FOR_ANY_SHAPE))
            elif self.device.type == "cpu" and not (self.bfloat16 or torch.is_grad_enabled()) and _mkl_is_slow():
                exits.enter_context(_LinearByOneDNN())
            yield

    def wait(self) -> None:
        """Until a GPU has done all that it was sent."""
        if self.device.type != "cpu":
            torch.accelerator.synchronize(self.device)

    def describe(self) -> dict[str, str | int]:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else self.device.type
        precision = "bfloat16" if self.bfloat16 else "float32"
        return {"device": name, "precision": precision, "threads": torch.get_num_threads()}


@contextmanager
def frozen_float32(device: torch.device) -> Iterator[None]:
    """For what is computed once and kept, whatever the model's own precision."""
    with torch.no_grad(), Hardware(device, bfloat16=False).autocast():
        yield
