"""From requests to the text and tokens of prompts."""

from collections.abc import Callable
from dataclasses import dataclass
from string import Formatter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer

from bench.data.articles import FIELDS, Articles
from bench.data.impressions import Requests
from bench.data.ragged import Ragged
from bench.data.tags import is_diverse
from bench.errors import BenchError
from bench.text.pretrained import tokenize
from bench.text.spelling import tidied
from pbnr.backbones.protocol import MAX_TOKENS
from pbnr.settings import AnswerSettings, PromptSettings

NOTHING = "nothing"


def fill(template: str, **columns: pa.Array) -> pa.Array:
    """`str.format` for whole columns."""
    parts: list[str | pa.Array] = []
    for literal, name, _, _ in Formatter().parse(template):
        parts += [literal] if name is None else [literal, columns[name]]
    return pc.binary_join_element_wise(*parts, "")


def describe(articles: Articles, rows: np.ndarray, description: str) -> pa.Array:
    used = {name for _, name, _, _ in Formatter().parse(description)}
    return fill(description, **{name: tidied(getattr(articles, name).take(rows)) for name in FIELDS if name in used})


def listing(names: pa.Array, rows: Ragged) -> pa.Array:
    joined = pc.binary_join(rows.to_arrow(names), ", ")
    return pc.if_else(rows.lengths == 0, NOTHING, joined)


def tagged(requests: Requests, tag: str, config: AnswerSettings) -> np.ndarray:
    """Per candidate, whether it is `popular` or `diverse`."""
    if tag == "popular":
        return requests.live.popular(config.popularity_percentile)
    categories = requests.articles.category_codes
    return is_diverse(requests.history, requests.candidates, categories, config.diversity_window)


@dataclass(frozen=True)
class _Parts:
    """The pieces of one prompt per candidate."""

    template: str
    read: pa.Array
    history: Ragged
    """Places in `read`."""
    profile: pa.Array
    candidate: pa.Array
    tag: pa.Array

    def text(self, rows: np.ndarray, clicks: int | np.ndarray, letters: np.ndarray | None = None) -> pa.Array:
        candidate = self.candidate.take(rows)
        if letters is not None:
            candidate = pa.array([text[:limit] for text, limit in zip(candidate.to_pylist(), letters, strict=True)])
        return fill(
            self.template,
            history=listing(self.read, self.history.take(rows).last(clicks)),
            profile=self.profile.take(rows),
            candidate=pc.binary_join_element_wise(candidate, self.tag.take(rows), ""),
        )


def _parts(requests: Requests, config: PromptSettings) -> _Parts:
    articles, owners = requests.articles, requests.candidates.owners
    recent = requests.history.last(config.history)
    profile = Ragged.empty(len(requests)) if requests.profile is None else requests.profile
    tag = pa.repeat("", len(owners))
    if config.tag != "none":
        tag = pc.if_else(tagged(requests, config.tag, config), f" ({config.tag})", " (personal)")
    return _Parts(
        config.template,
        describe(articles, recent.values, config.article),
        recent.with_values(np.arange(len(recent.values))).take(owners),
        listing(articles.category_names, profile).take(owners),
        describe(articles, requests.candidates.values, config.article),
        tag,
    )


def _most(fits: Callable[[np.ndarray], np.ndarray], limits: np.ndarray) -> np.ndarray:
    """By bisection, the largest count up to each limit that fits, or 0."""
    low, high = np.zeros_like(limits), limits
    while (low < high).any():
        middle = (low + high + 1) // 2
        fitting = fits(middle)
        low, high = np.where(fitting, middle, low), np.where(fitting, high, np.maximum(middle - 1, low))
    return low


@dataclass(frozen=True)
class Prompts:
    """The distinct prompts of some requests."""

    texts: pa.Array
    tokens: Ragged
    places: np.ndarray
    """Per candidate, its prompt."""

    @staticmethod
    def of(requests: Requests, config: PromptSettings, tokenizer: Tokenizer) -> "Prompts":
        parts = _parts(requests, config)
        encoded = parts.text(np.arange(len(parts.candidate)), config.history).dictionary_encode()
        texts, places = encoded.dictionary, encoded.indices.to_numpy()
        tokens = tokenize(tokenizer, texts.to_pylist())
        if (too_long := tokens.lengths > MAX_TOKENS).any():
            rows = np.unique(places, return_index=True)[1][too_long]
            texts = pc.replace_with_mask(texts, too_long, _shortened(parts, rows, tokenizer))
            tokens = tokenize(tokenizer, texts.to_pylist())
        if tokens.lengths.max() > MAX_TOKENS:
            raise BenchError(f"The template alone is longer than {MAX_TOKENS} tokens.")
        return Prompts(texts, tokens, places)


def _shortened(parts: _Parts, rows: np.ndarray, tokenizer: Tokenizer) -> pa.Array:
    """Drop the oldest clicks. Only a candidate that is too long by itself loses its end."""

    def fits(clicks: int | np.ndarray, letters: np.ndarray | None = None) -> np.ndarray:
        return tokenize(tokenizer, parts.text(rows, clicks, letters).to_pylist()).lengths <= MAX_TOKENS

    clicks = _most(fits, parts.history.lengths[rows])
    letters = pc.utf8_length(parts.candidate.take(rows)).to_numpy()
    if not (whole := fits(clicks)).all():
        letters = np.where(whole, letters, _most(lambda kept: fits(0, kept), letters))
    return parts.text(rows, clicks, letters)
