"""Unit vectors of texts under a frozen sentence encoder, with that model's own pooling, dense layers and prompt."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from bench.data.articles import Articles
from bench.data.impressions import Impressions
from bench.errors import BenchError
from bench.text.given_vectors import given_vectors, is_vector_file
from bench.text.revisions import revision_of
from bench.text.spelling import tidied
from bench.text.vector_cache import MAX_TOKENS, VectorCache

_METHOD = "sentence-transformers, version 1"
"""Raise the version when the vectors change."""
_RECIPE = "modules.json"
_TEXTS_AT_ONCE = 128


class SentenceEncoder:
    """Any Hugging Face text encoder, loaded, like torch, only if some text is not in the cache."""

    def __init__(self, name: str, device: str) -> None:
        self.name, self.device, self.cache = name, device, VectorCache(name, _METHOD, self._compute)

    @cached_property
    def _model(self) -> Any:
        import torch
        from sentence_transformers import SentenceTransformer

        from bench.device import Hardware
        from bench.text.pretrained import loading

        revision = revision_of(self.name)
        with loading(self.name):
            if revision:
                _require_recipe(self.name, revision)
            device, float32 = str(Hardware.choose(self.device).device), {"dtype": torch.float32}
            model = SentenceTransformer(self.name, device=device, revision=revision, model_kwargs=float32)
        model.max_seq_length = min(model.max_seq_length or MAX_TOKENS, MAX_TOKENS)
        if model.tokenizer.pad_token is None:
            model.tokenizer.pad_token = model.tokenizer.eos_token
        return model

    def _compute(self, texts: list[str]) -> np.ndarray:
        from bench.device import frozen_float32

        with frozen_float32(self._model.device):
            options = {"batch_size": _TEXTS_AT_ONCE, "normalize_embeddings": True, "show_progress_bar": False}
            return np.asarray(self._model.encode(texts, **options), np.float32)


def _require_recipe(name: str, revision: str) -> None:
    """Without a connection, the library would take a recipe that was never downloaded for none, and use the mean."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

    if try_to_load_from_cache(name, _RECIPE, revision=revision) is not None:  # either there, or known not to exist
        return
    try:
        hf_hub_download(name, _RECIPE, revision=revision)
    except RemoteEntryNotFoundError:
        return
    except LocalEntryNotFoundError:
        raise BenchError(
            f"How {name} makes a sentence's vector is not known here, and huggingface.co cannot be reached. "
            "Run this once with a connection, or give the model's folder."
        ) from None


def typical_rows(train: Impressions) -> np.ndarray:
    """A few thousand training articles, enough to find the centre of all."""
    rows = np.flatnonzero(train.article_mask())
    return rows[:: max(1, len(rows) // 4000)]


@lru_cache(maxsize=1)
def _encoder(name: str, device: str, _folder: Path) -> SentenceEncoder:
    return SentenceEncoder(name, device)


class EncoderChoice(Protocol):
    """A model's settings."""

    @property
    def encoder(self) -> str: ...

    @property
    def device(self) -> str: ...


def article_vectors(
    config: EncoderChoice, articles: Articles, rows: np.ndarray, texts: pa.Array | None = None
) -> np.ndarray:
    """From a file of vectors by id, or else from an encoder that reads the titles or the given `texts`."""
    if is_vector_file(config.encoder):
        return given_vectors(config.encoder, articles.ids.take(rows))
    return sentence_vectors(config.encoder, articles.title.take(rows) if texts is None else texts, config.device)


def sentence_vectors(name: str, texts: pa.Array, device: str = "auto") -> np.ndarray:
    return _encoder(name, device, SentenceEncoder(name, device).cache.folder).cache.vectors(tidied(texts))
