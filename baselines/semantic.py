"""Similarity to the history under a frozen sentence encoder (Reimers and Gurevych 2019, "Sentence-BERT")."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from bench.data.impressions import Impressions, Requests
from bench.data.ragged import Ragged
from bench.data.splits import Split
from bench.model import Device, FitContext, NameOrPath, Range, Recommender, Settings
from bench.text.given_vectors import is_vector_file
from bench.text.languages import ENGLISH_ENCODER
from bench.text.sentences import article_vectors, typical_rows
from bench.text.similarity import centred, compare, soft_maximum
from bench.timing import seconds_of

_TITLES_TIMED = 512


class SemanticSettings(Settings):
    encoder: NameOrPath = ENGLISH_ENCODER
    """Any Hugging Face text encoder, by name or folder, or a Parquet file of article vectors."""
    history: PositiveInt = 200
    """The latest clicks that are compared."""
    sharpness: float = Field(6.0, gt=0, le=100)
    """Near 0, every click counts alike; the higher, the more only the closest does."""
    device: Device = "auto"
    """Where the encoder runs. `auto` is a CUDA GPU if there is one."""


class Semantic(Recommender):
    """A soft maximum of the cosines between the candidate's title and the clicked ones. Nothing is trained."""

    label = "Semantic"
    version = 1
    added_settings: ClassVar[tuple[str, ...]] = ("device",)
    scoring_only = ("history", "sharpness")
    Config: ClassVar[type[Settings]] = SemanticSettings
    config: SemanticSettings
    inputs = frozenset({"history", "text"})
    seeded = False
    defining = ("encoder",)
    search_space = {"sharpness": Range(0.5, 30.0, log=True), "history": [20, 50, 200]}

    def __init__(self, config: Any = None, seed: int = 0) -> None:
        super().__init__(config, seed)
        if is_vector_file(self.config.encoder):
            self.needs_text = False

    def fit(self, train: Impressions, validation: Impressions, context: FitContext) -> None:
        self.centre = article_vectors(self.config, train.articles, typical_rows(train)).mean(0)

    def embedded(self, requests: Requests) -> tuple[np.ndarray, Ragged, Ragged]:
        """Title vectors, and the histories and candidates as places among them."""
        rows, history, candidates = requests.distinct(self.config.history)
        vectors = article_vectors(self.config, requests.articles, rows)
        return centred(vectors, self.centre), history, candidates

    def score(self, requests: Requests) -> np.ndarray:
        return compare(*self.embedded(requests), partial(soft_maximum, sharpness=self.config.sharpness))[:, 0]

    def expected_seconds(self, split: Split) -> tuple[float, float]:
        if len(split.articles) < 2 * _TITLES_TIMED:
            return 0.0, 0.0
        encode = partial(article_vectors, self.config, split.articles)
        rows = np.random.default_rng(0).permutation(len(split.articles))[: _TITLES_TIMED + 8]
        loading, timed = seconds_of(encode, rows[:8]), seconds_of(encode, rows[8:])
        return loading + timed * len(split.articles) / _TITLES_TIMED, 0.0
