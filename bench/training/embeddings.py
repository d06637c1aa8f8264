"""Vectors of texts under a frozen encoder, kept on disk by text and encoder."""

import hashlib
import json
import uuid
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from filelock import FileLock
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from tokenizers import Tokenizer

from bench.data.articles import find
from bench.data.impressions import Impressions
from bench.files import cache_folder, content_key, key_of, replacing
from bench.training.device import Hardware, to_device
from bench.training.pretrained import load_pretrained, tokenize

_TEXTS_PER_FILE = 4096
_MAX_TOKENS = 128


class VectorCache:
    """Computes each text's vector once, in float32. Finished files survive an interruption."""

    def __init__(self, encoder: str, code: list[Path], compute: Callable[[list[str]], np.ndarray]) -> None:
        weights = content_key(Path(encoder)) if Path(encoder).exists() else encoder
        self.folder, self.compute = (
            cache_folder("embeddings", key_of(weights, *map(content_key, [Path(__file__), *code]))),
            compute,
        )
        self._files: set[Path] = set()
        self._keys: list[np.ndarray] = []
        self._vectors: list[np.ndarray] = []

    def _catch_up(self) -> None:
        for file in sorted(set(self.folder.glob("*.npz")) - self._files):
            try:
                with file.open("rb") as stream:
                    stored = dict(np.load(stream))
            except (zipfile.BadZipFile, ValueError, EOFError):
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
                    with (
                        replacing(self.folder / f"{uuid.uuid4().hex}.npz") as scratch,
                        scratch.open("wb") as file,
                    ):
                        np.savez(file, keys=keys[batch], vectors=vectors)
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


class SentenceEncoder:
    """Any Hugging Face text encoder, loaded only if some text is not in the cache."""

    def __init__(self, name: str) -> None:
        self.name, self.cache = name, VectorCache(name, [], self._compute)

    @cached_property
    def _loaded(self) -> tuple[torch.nn.Module, Tokenizer]:
        model, tokenizer = load_pretrained(self.name)
        return (model.encoder if model.config.is_encoder_decoder else model).to(Hardware.choose().device), tokenizer

    @cached_property
    def _first_token_pooling(self) -> bool:
        """Sentence-transformers models say how they pool; any other gets the mean."""
        file, local = "1_Pooling/config.json", Path(self.name)
        with suppress(FileNotFoundError, EntryNotFoundError):
            path = local / file if local.is_dir() else Path(hf_hub_download(self.name, file))
            pooling = json.loads(path.read_bytes())
            return bool(pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls")
        return False

    def _compute(self, texts: list[str]) -> np.ndarray:
        model, tokenizer = self._loaded

        def encode(tokens: np.ndarray) -> torch.Tensor:
            states = model(to_device(tokens, Hardware.choose().device)).last_hidden_state
            return torch.nn.functional.normalize(states[:, 0] if self._first_token_pooling else states.mean(1))

        return by_length(tokenizer, texts, encode)


def typical_rows(train: Impressions) -> np.ndarray:
    """A few thousand training articles, enough to find the centre of all."""
    rows = np.flatnonzero(train.article_mask())
    return rows[:: max(1, len(rows) // 4000)]


@lru_cache(maxsize=1)
def _encoder(name: str, _folder: Path) -> SentenceEncoder:
    return SentenceEncoder(name)


def sentence_vectors(name: str, texts: pa.Array) -> np.ndarray:
    """Unit vectors."""
    return _encoder(name, SentenceEncoder(name).cache.folder).cache.vectors(texts)
