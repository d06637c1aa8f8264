"""Re-rankers: each builds a list greedily from another row's scores, trading them against a kind of diversity."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field

from baselines import greedy
from baselines.standard_scores import standardised
from bench.data.impressions import Requests
from bench.data.ragged import pair_keys
from bench.data.tags import CategoryCounts
from bench.errors import BenchError
from bench.evaluation.ranking import best_first
from bench.model import Device, NameOrPath, Recommender, Settings
from bench.text.languages import ENGLISH_ENCODER
from bench.text.sentences import article_vectors

_CANDIDATES_AT_ONCE = 1 << 14
Choice = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From the scores and slots of some lists of one length, each best first, to the places in their new order."""


class RerankerSettings(Settings):
    of: str = "nrms"
    """The row that is re-ranked."""
    weight: float = Field(0.5, ge=0, le=1)
    """How much diversity counts. At 0 the row's own scores come back."""


class Reranker(Recommender):
    """A candidate's score is minus its place in the new list."""

    Config: ClassVar[type[Settings]] = RerankerSettings
    config: RerankerSettings
    seeded = False
    defining = ("of", "weight")

    def depends_on(self) -> list[str]:
        return [self.config.of]

    @abstractmethod
    def choice(self, requests: Requests) -> Choice: ...

    def score(self, requests: Requests) -> np.ndarray:
        shown, given = requests.candidates, requests.scores[self.config.of]
        if self.config.weight == 0:
            return given
        scores, choose, result = standardised(shown, given), self.choice(requests), np.empty(len(given))
        # Equal gains then go to the better score, and equal scores to the same hash as in the metrics.
        own_order = best_first(shown.with_values(given), requests.pair_hashes(0))
        for _, block in shown.blocks():
            for part in np.array_split(block, min(len(block), -(-block.size // _CANDIDATES_AT_ONCE))):
                slots = own_order[part]
                result[np.take_along_axis(slots, choose(scores[slots], slots), 1)] = -np.arange(slots.shape[1])
        return result


class SimilaritySettings(RerankerSettings):
    encoder: NameOrPath = ENGLISH_ENCODER
    """The sentence encoder under which titles are compared."""
    device: Device = "auto"
    """Where the encoder runs. `auto` is a CUDA GPU if there is one."""


class _BySimilarity(Reranker):
    Config: ClassVar[type[Settings]] = SimilaritySettings
    config: SimilaritySettings
    added_settings = ("device",)
    inputs = frozenset({"text"})

    def by_cosines(self, requests: Requests, order: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Choice:
        rows, _, candidates = requests.distinct(0)
        vectors = article_vectors(self.config, requests.articles, rows)

        def choose(scores: np.ndarray, slots: np.ndarray) -> np.ndarray:
            listed = vectors[candidates.values[slots]]
            return order(scores, listed @ listed.mT)

        return choose


class MMR(_BySimilarity):
    """Maximal marginal relevance (Carbonell and Goldstein 1998): a title loses by its likeness to those above it."""

    label = "MMR"
    version = 1

    def choice(self, requests: Requests) -> Choice:
        return self.by_cosines(requests, partial(greedy.marginal_relevance, weight=self.config.weight))


class DPP(_BySimilarity):
    """A determinantal point process (Chen et al. 2018): the list is to span as much room as it can."""

    label = "DPP"
    version = 1

    def choice(self, requests: Requests) -> Choice:
        return self.by_cosines(requests, partial(greedy.largest_determinant, weight=self.config.weight))


class Calibrated(Reranker):
    """Calibration (Steck 2018): the list's categories are to match those of the history."""

    label = "Calibrated"
    version = 1
    inputs = frozenset({"history"})

    def choice(self, requests: Requests) -> Choice:
        if not requests.articles.has("category"):
            raise BenchError("This data has no article categories to calibrate.")
        shown, codes = requests.candidates, requests.articles.category_codes
        categories = codes[shown.values]
        read = CategoryCounts.of(requests.history, codes).shares_of(pair_keys(shown.owners, categories))
        return lambda scores, slots: greedy.calibrated(scores, categories[slots], read[slots], self.config.weight)
