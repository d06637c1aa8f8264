"""Pretrained models and their tokenizers, by Hugging Face name or folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from bench.data.ragged import Ragged
from bench.errors import BenchError
from bench.text.revisions import revision_of


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Quietly, and with a message that says what to do if it fails."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        # Whether a model is loaded or cached must not shift the caller's random numbers.
        with torch.random.fork_rng(devices=[]):
            yield
    except (OSError, ValueError, RuntimeError) as error:
        raise BenchError(
            f"Could not load the pretrained model {name!r}: {str(error).strip().splitlines()[0]}\n"
            "Check the name and your connection to huggingface.co, or download it elsewhere and give its folder."
        ) from None


def _load(name: str, kind: str, **options: Any) -> Any:
    import transformers

    revision = revision_of(name) or "main"
    with loading(name):
        return getattr(transformers, kind).from_pretrained(name, revision=revision, **options)


def load_config(name: str) -> Any:
    return _load(name, "AutoConfig")


def load_tokenizer(name: str) -> Any:
    return _load(name, "AutoTokenizer")


def load_model(name: str, model_class: str, **changed_config: Any) -> Any:
    model, report = _load(name, model_class, dtype=torch.float32, output_loading_info=True, **changed_config)
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise BenchError(f"{name!r} is not the kind of model needed here: it has no weights for {missing[0]}.")
    return model.eval()


def fast_tokenizer(pretrained: Any) -> Tokenizer:
    """What a tokenizer of transformers wraps, set neither to pad nor to cut."""
    if not pretrained.is_fast:
        raise BenchError(f"{pretrained.name_or_path!r} has no tokenizer that the library `tokenizers` can run.")
    tokenizer: Tokenizer = pretrained.backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def load_pretrained(name: str, model_class: str = "AutoModel") -> tuple[Any, Tokenizer]:
    return load_model(name, model_class), fast_tokenizer(load_tokenizer(name))


def tokenize(tokenizer: Tokenizer, texts: list[str], special_tokens: bool = True) -> Ragged:
    ids = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts, add_special_tokens=special_tokens)]
    lengths = np.fromiter(map(len, ids), np.int64, len(ids))
    return Ragged.from_lengths(np.fromiter(chain.from_iterable(ids), np.int32), lengths)


def tokenize_within(tokenizer: Tokenizer, texts: list[str], limit: int) -> Ragged:
    """With special tokens, and cut to the limit. The end token stays."""
    tokens = tokenize(tokenizer, texts).or_else(0)
    return tokens.filter((tokens.positions < limit - 1) | (tokens.positions == tokens.spread(tokens.lengths) - 1))
