"""Arrays that can be made again, in files whose damage shows."""

import zlib
from pathlib import Path

import numpy as np
from safetensors.numpy import load, save

from bench.files import replacing

SUFFIX = ".arrays"


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def write_arrays(file: Path, arrays: dict[str, np.ndarray]) -> None:
    content = save({name: np.asarray(array, order="C") for name, array in arrays.items()})
    with replacing(file) as scratch:
        scratch.write_bytes(_checksum(content) + content)


def read_arrays(file: Path) -> dict[str, np.ndarray] | None:
    """None if the file is damaged."""
    with file.open("rb") as stream:
        expected, content = stream.read(4), stream.read()
    return load(content) if content and _checksum(content) == expected else None
