"""A tokenizer and initial word vectors. No vocabulary is ever built from the data."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
from torch import Tensor

from bench.data.lines import read_lines
from bench.data.refusal import refuse
from bench.errors import BenchError
from bench.files import content_key
from bench.training.pretrained import load_pretrained

GLOVE_SPREAD = 0.4
GLOVE_WORDS = 400_000


def word_vectors(source: str, size: int) -> tuple[Tokenizer, Tensor]:
    """From a GloVe text file, or from a pretrained encoder's embedding table."""
    path = Path(source)
    tokenizer, vectors = _load(source, size, content_key(path) if path.exists() else "")
    return tokenizer, vectors.clone()


@lru_cache(maxsize=1)
def _load(source: str, size: int, _content: str) -> tuple[Tokenizer, Tensor]:
    if Path(source).is_file():
        return _glove(Path(source))
    model, tokenizer = load_pretrained(source)
    table = model.get_input_embeddings().weight.detach().double()
    table = table - table.mean(0)
    axes = torch.linalg.eigh(table.T @ table).eigenvectors.flip(1)[:, :size]
    reduced = table @ (axes * axes.sum(0).sign())  # an eigenvector's sign differs between machines
    return tokenizer, (reduced * GLOVE_SPREAD / reduced.std()).float()


def _glove(file: Path) -> tuple[Tokenizer, Tensor]:
    words, vectors, size = ["[UNK]"], [], 0
    for lines in read_lines(file):
        text = pc.ascii_rtrim_whitespace(lines.text)
        size = size or text[0].as_py().count(" ")
        cells = pc.split_pattern(text, " ", max_splits=size, reverse=True)  # a few GloVe words hold spaces
        refuse(pc.not_equal(cells.value_lengths(), size + 1), lines.where, f"not a word and {size} numbers.")
        word = pc.list_element(cells, 0)
        lower = pc.equal(word, pc.utf8_lower(word))
        try:
            vectors.append(pc.list_slice(cells.filter(lower), 1).flatten().cast(pa.float32()).to_numpy())
        except pa.ArrowInvalid as error:
            raise BenchError(f"{file} is not a GloVe text file: {error}") from None
        words += word.filter(lower).to_pylist()
        if len(words) > GLOVE_WORDS:
            break
    if size < 2:
        raise BenchError(f"{file} is not a GloVe text file: each line must be a word and its numbers.")
    table = np.concatenate([np.zeros(size, np.float32), *vectors]).reshape(-1, size)[: GLOVE_WORDS + 1]
    tokenizer = Tokenizer(models.WordLevel({word: row for row, word in enumerate(words[: len(table)])}, "[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer, torch.from_numpy(table)
