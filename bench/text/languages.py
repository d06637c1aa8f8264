"""Which encoders can read a catalogue's titles."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.articles import Articles
from bench.errors import BenchError
from bench.text.given_vectors import is_vector_file

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_MENDS = dict.fromkeys(("words", "encoder", "teacher"), MULTILINGUAL_ENCODER) | {"backbone": "google/mt5-small"}
"""The settings that name something with a tokenizer, and a value that reads most languages."""
_FOREIGN_LETTERS = 0.005
_FOREIGN_TITLES = 0.1
_LOST_PIECES = 0.02
_LOST_WORDS = 0.15
"""Even a list of the right language's words lacks many names."""
_TITLES_TRIED = 2000


def _sample(articles: Articles) -> pa.Array:
    titles = articles.title.filter(pc.not_equal(articles.title, ""))
    return titles.take(np.arange(0, len(titles), max(1, len(titles) // _TITLES_TRIED)))


def is_multilingual(articles: Articles) -> bool:
    """Whether letters outside the English alphabet are more than the odd name."""
    titles = _sample(articles)
    letters = pc.count_substring_regex(titles, r"\pL").to_numpy()
    foreign = pc.count_substring_regex(titles, r"[^\PLa-zA-Z]|\pM").to_numpy()  # an accent may stand apart
    return bool(foreign.sum() > _FOREIGN_LETTERS * letters.sum() and (foreign > 0).mean() > _FOREIGN_TITLES)


def _lost_share(source: str, titles: list[str]) -> float:
    from bench.text.glove import read_glove
    from bench.text.pretrained import load_tokenizer, tokenize

    if Path(source).is_file():
        return float((tokenize(read_glove(Path(source))[0], titles).values == 0).mean())
    tokenizer = load_tokenizer(source)
    # In a tokenizer over bytes, the unknown token never comes up.
    pieces = [piece for title in tokenizer(titles, add_special_tokens=False)["input_ids"] for piece in title]
    return pieces.count(tokenizer.unk_token_id) / max(len(pieces), 1)


def refuse_lost_text(name: str, config: Mapping[str, Any], articles: Articles) -> None:
    """A model that sees mostly unknown tokens would still give scores, and they would look right."""
    if not is_multilingual(articles):
        return
    for key, mend in _MENDS.items():
        source = config.get(key)
        if isinstance(source, str) and source and source != mend and not is_vector_file(source):
            lost = _lost_share(source, _sample(articles).to_pylist())
            if lost > (_LOST_WORDS if Path(source).is_file() else _LOST_PIECES):
                raise BenchError(
                    f"{source} cannot read these titles: {lost:.0%} of their tokens are unknown to it. "
                    f"Use one that can, as in --set {name}.{key}={mend}"
                )
