"""A tokenizer and initial word vectors. No vocabulary is ever built from the data."""

from functools import lru_cache
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor

from bench.files import content_key
from bench.training.glove import read_glove
from bench.training.pretrained import load_pretrained

GLOVE_SPREAD = 0.4


def word_vectors(source: str, size: int) -> tuple[Tokenizer, Tensor]:
    """From a GloVe text file, or from a pretrained encoder's embedding table."""
    path = Path(source)
    tokenizer, vectors = _load(source, size, content_key(path) if path.exists() else "")
    return tokenizer, vectors.clone()


@lru_cache(maxsize=1)
def _load(source: str, size: int, _content: str) -> tuple[Tokenizer, Tensor]:
    if Path(source).is_file():
        return read_glove(Path(source))
    model, tokenizer = load_pretrained(source)
    table = model.get_input_embeddings().weight.detach().double()
    table = table - table.mean(0)
    axes = torch.linalg.eigh(table.T @ table).eigenvectors.flip(1)[:, :size]
    reduced = table @ (axes * axes.sum(0).sign())  # an eigenvector's sign differs between machines
    return tokenizer, (reduced * GLOVE_SPREAD / reduced.std()).float()
