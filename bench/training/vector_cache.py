"""Vectors of texts under a frozen encoder, kept on disk by text and encoder."""

import hashlib
import uuid
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from filelock import FileLock
from tokenizers import Tokenizer

from bench.arrays import SUFFIX, read_arrays, write_arrays
from bench.data.articles import find
from bench.files import cache_folder, content_key, key_of
from bench.training.pretrained import tokenize

_TEXTS_PER_FILE = 4096
_MAX_TOKENS = 128


class VectorCache:
    """Computes each text's vector once, in float32. Finished files survive an interruption."""

    def __init__(self, encoder: str, code: list[Path], compute: Callable[[list[str]], np.ndarray]) -> None:
        weights = content_key(Path(encoder)) if Path(encoder).exists() else encoder
        self.folder = cache_folder("embeddings", key_of(weights, *map(content_key, [Path(__file__), *code])))
        self.compute = compute
        self._files: set[Path] = set()
        self._keys: list[np.ndarray] = []
        self._vectors: list[np.ndarray] = []

    def _catch_up(self) -> None:
        for file in sorted(set(self.folder.glob(f"*{SUFFIX}")) - self._files):
            if (stored := read_arrays(file)) is None:
                file.unlink()
                continue
            self._files.add(file)
            self._keys.append(stored["keys"])
            self._vectors.append(stored["vectors"])
        if len(self._keys) > 1:
            self._keys, self._vectors = [np.concatenate(self._keys)], [np.concatenate(self._vectors)]

    def _places(self, keys: np.ndarray) -> np.ndarray:
        return find(pa.array(keys), pa.array(self._keys[0])) if self._keys else np.full(len(keys), -1)

    def vectors(self, texts: pa.Array) -> np.ndarray:
        encoded = texts.dictionary_encode()
        distinct = encoded.dictionary.to_pylist()
        digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in distinct)
        keys = np.frombuffer(digests, np.uint64)
        if (self._places(keys) < 0).any():
            with FileLock(self.folder / "lock"):
                self._catch_up()
                missing = sorted(
                    np.flatnonzero(self._places(keys) < 0), key=lambda at: (len(distinct[at]), distinct[at])
                )
                for start in range(0, len(missing), _TEXTS_PER_FILE):
                    batch = missing[start : start + _TEXTS_PER_FILE]
                    vectors = self.compute([distinct[at] for at in batch])
                    write_arrays(self.folder / f"{uuid.uuid4().hex}{SUFFIX}", {"keys": keys[batch], "vectors": vectors})
                self._catch_up()
        return self._vectors[0][self._places(keys)[encoded.indices.to_numpy()]]


def by_length(tokenizer: Tokenizer, texts: list[str], encode: Callable[[np.ndarray], torch.Tensor]) -> np.ndarray:
    """Encode texts in matrices of tokens that need no padding."""
    tokens = tokenize(tokenizer, texts)
    order, parts = [], []
    with torch.no_grad(), torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
        for rows, slots in tokens.blocks():
            kept = np.column_stack([slots[:, :-1][:, : _MAX_TOKENS - 1], slots[:, -1]])  # the end token stays
            batches = np.array_split(tokens.values[kept], -(-kept.size // 4096))
            parts += [encode(batch).cpu().numpy() for batch in batches]
            order.append(rows)
    return np.concatenate(parts)[np.argsort(np.concatenate(order))]
