"""Where and in which precision torch computes."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from bench import onednn
from bench.errors import BenchError
from bench.isolation.serving import is_isolated

PADDING_DEVICES = {"cuda", "mps"}
_ATTENTION_FOR_ANY_SHAPE = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""All but cuDNN's, which builds a graph for each new shape."""


@cache
def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, so every step would fault all its tensors in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt, trim_threshold, mmap_threshold = ctypes.CDLL(None).mallopt, -1, -3
        if mallopt(mmap_threshold, 1 << 30):  # old versions refuse so high a value
            mallopt(trim_threshold, 1 << 30)


def _native_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and onednn.has_bfloat16()


def runs_padded(device: torch.device) -> bool:
    """A GPU waits for the host between operations, so it wants few and large ones. A CPU wants no wasted work."""
    return device.type in PADDING_DEVICES


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Copy without making the host wait for the device. Integers become int64, ready for indexing."""
    tensor = torch.from_numpy(array.astype(np.int64 if array.dtype.kind in "iu" else array.dtype))
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return (tensor.float() if device.type == "mps" and array.dtype == np.float64 else tensor).to(device)


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bfloat16: bool

    @staticmethod
    def choose(device: str = "auto", precision: str = "auto") -> "Hardware":
        """`auto` is never Apple's GPU, which a model must first be tried on."""
        if is_isolated():  # it cannot be undone, so the caller's own process is spared
            keep_freed_memory()
        onednn.limit_caches()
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
            elif self.device.type == "cpu" and not torch.is_grad_enabled() and onednn.is_quicker(self.bfloat16):
                exits.enter_context(onednn.PackedLinear())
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
