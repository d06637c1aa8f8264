"""One vector per text from T5's frozen encoder."""

from functools import cached_property

import numpy as np
import torch
from tokenizers import Tokenizer

from bench.data.ragged import Ragged
from bench.device import frozen_float32
from bench.text.pretrained import tokenize_within
from bench.text.vector_cache import MAX_TOKENS, VectorCache
from bench.training.sequences import Layout
from pbnr.backbones.t5 import T5
from pbnr.backbones.t5_weights import load_t5

_TOKENS_AT_ONCE = 4096
_METHOD = "mean of T5's encoder, version 1"
"""Raise the version when the vectors change."""


class PooledEncoder:
    """The mean of the encoder's states. T5 is loaded only if some text is not in the cache."""

    def __init__(self, backbone: str, device: torch.device) -> None:
        self.backbone, self.device = backbone, device
        self.cache = VectorCache(backbone, _METHOD, self._compute)

    @cached_property
    def pretrained(self) -> tuple[T5, Tokenizer]:
        t5, tokenizer = load_t5(self.backbone, dropout=0.0)
        return t5.eval().to(self.device), tokenizer

    def _compute(self, texts: list[str]) -> np.ndarray:
        t5, tokenizer = self.pretrained
        tokens = tokenize_within(tokenizer, texts, MAX_TOKENS)
        vectors = np.empty((len(texts), t5.shape.size), np.float32)
        with frozen_float32(self.device):
            for rows, slots in tokens.blocks():  # texts of one length need no padding
                for part in np.array_split(np.arange(len(rows)), -(-slots.size // _TOKENS_AT_ONCE)):
                    layout = Layout(Ragged.from_matrix(tokens.values[slots[part]]), self.device)
                    states = t5.encode(layout).view(len(part), slots.shape[1], -1)
                    without_end_token = states[:, : max(1, slots.shape[1] - 1)]
                    vectors[rows[part]] = without_end_token.mean(1).cpu().numpy()
        return vectors
