"""The state of an unfinished training, in one file that is replaced whole."""

import json
import logging
import zlib
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from bench.files import replacing

Weights = dict[str, Tensor]


def snapshot(network: nn.Module) -> Weights:
    return {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in network.state_dict().items()}


def _checksum(tensors: Weights, progress: str) -> str:
    total = zlib.crc32(progress.encode())
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, total)
    return str(total)


def save(file: Path, network: nn.Module, optimizers: list[Optimizer], best: Weights, progress: dict[str, Any]) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in snapshot(network).items()}
    tensors |= {f"best/{name}": tensor for name, tensor in best.items()}
    for number, optimizer in enumerate(optimizers):
        for parameter, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{number}/{parameter}/{key}": torch.as_tensor(value).cpu() for key, value in state.items()}
    text = json.dumps(progress)
    with replacing(file) as scratch:
        try:
            save_file(tensors, scratch, {"progress": text, "checksum": _checksum(tensors, text)})
        except SafetensorError as error:
            raise OSError(f"Could not write {file}: {error}") from None


def restore(file: Path, network: nn.Module, optimizers: list[Optimizer]) -> tuple[Weights, dict[str, Any]] | None:
    """Load the network and optimisers; return the best weights and the progress, if there is a checkpoint."""
    if not file.exists():
        return None
    try:
        with safe_open(file, "pt") as stored:
            metadata = stored.metadata()
            tensors = {name: stored.get_tensor(name).clone() for name in stored.keys()}  # noqa: SIM118
        intact = metadata["checksum"] == _checksum(tensors, metadata["progress"])
    except (SafetensorError, KeyError):
        intact = False
    if not intact:
        logging.getLogger(__name__).warning("%s is damaged; this training starts again.", file)
        return None

    def under(prefix: str) -> Weights:
        return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}

    network.load_state_dict(under("network/"))
    for number, optimizer in enumerate(optimizers):
        state: dict[int, Weights] = {}
        for name, tensor in under(f"{number}/").items():
            parameter, key = name.split("/")
            state.setdefault(int(parameter), {})[key] = tensor
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return under("best/"), json.loads(metadata["progress"])
