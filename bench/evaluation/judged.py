"""Test impressions and their rankings, as metrics and slices are given them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from bench.data.live import HOUR, Live
from bench.data.ragged import Ragged, read_only
from bench.data.tags import CategoryCounts
from bench.evaluation.background import Background
from bench.evaluation.ranking import best_first
from bench.evaluation.ties import Ties
from bench.evaluation.truth import Truth

_CANDIDATES_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class Evidence:
    """A test set. The larger parts are fetched only if something asks for them."""

    truth: Truth
    background: Callable[[], Background]
    vectors: Callable[[], np.ndarray]

    def pieces(self) -> Iterator["Judged"]:
        for chunk in self.truth.candidates.chunks(_CANDIDATES_AT_ONCE):
            if len(rows := chunk.start + np.flatnonzero(self.truth.judgeable[chunk])):
                yield Judged(self, rows)


class Judged:
    """Some test impressions, each with a click and a non-click. Articles are row numbers. All is read-only."""

    def __init__(self, evidence: Evidence, rows: np.ndarray) -> None:
        self._evidence, self.rows = evidence, rows
        self.truth = truth = evidence.truth.take(rows)
        self.ids: pa.Array = truth.ids
        self.users: pa.Array = truth.users
        self.candidates = truth.candidates.read_only()
        self.labels = read_only(truth.labels.values)
        self.history_lengths = read_only(truth.history_lengths)
        self.article_ids: pa.Array = truth.catalogue.ids
        self.article_categories: pa.Array = truth.catalogue.categories

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def category_codes(self) -> np.ndarray:
        return read_only(self.truth.catalogue.codes)

    @cached_property
    def clicks(self) -> Ragged:
        return self.candidates.filter(self.labels == 1).read_only()

    @cached_property
    def history(self) -> Ragged:
        """The true one, also where it was hidden from the model."""
        return self._evidence.background().history.take(self.rows).read_only()

    @cached_property
    def times(self) -> np.ndarray:
        return read_only(self._evidence.background().times[self.rows])

    @property
    def vectors(self) -> np.ndarray:
        """Per article, the unit sentence vector of its title."""
        return read_only(self._evidence.vectors())

    def age(self, articles: Ragged) -> np.ndarray:
        """For some candidates of each impression, the hours since publication, or else the first showing."""
        return (articles.spread(self.times) - self._evidence.background().born[articles.values]) / HOUR

    def popular(self, articles: Ragged, percentile: float) -> np.ndarray:
        """Whether their clicks so far are above that percentile of the articles clicked so far."""
        return self._live(articles).popular(percentile)

    @cached_property
    def earlier_clicks(self) -> np.ndarray:
        """Per candidate, its clicks before the impression."""
        return read_only(self._live(self.candidates).clicks())

    @cached_property
    def all_earlier_clicks(self) -> np.ndarray:
        """Per impression, the clicks on any article before it."""
        return read_only(np.searchsorted(self._evidence.background().click_times, self.times))

    def _live(self, articles: Ragged) -> Live:
        return Live(self._evidence.background().log, articles, self.times)

    def vector_sums(self, articles: Ragged) -> np.ndarray:
        from scipy.sparse import csr_array

        ones, shape = np.ones(len(articles.values), self.vectors.dtype), (len(articles), len(self.vectors))
        return np.asarray(csr_array((ones, articles.values, articles.offsets), shape) @ self.vectors)

    @cached_property
    def history_vector_sums(self) -> np.ndarray:
        return read_only(self.vector_sums(self.history))

    @cached_property
    def history_categories(self) -> CategoryCounts:
        return CategoryCounts.of(self.history, self.category_codes)

    @cached_property
    def tie_breaks(self) -> np.ndarray:
        return self.truth.tie_breaks()

    @cached_property
    def _slots(self) -> np.ndarray:
        return self._evidence.truth.candidates.slots(self.rows)

    def ranked_by(self, every_score: np.ndarray) -> "Ranking":
        """From scores for the whole test set."""
        return Ranking(self, read_only(every_score[self._slots].astype(np.float64)))


class Ranking:
    """One model's order of some judged impressions."""

    def __init__(self, impressions: Judged, scores: np.ndarray) -> None:
        self.impressions, self.scores = impressions, scores
        self._order = best_first(impressions.candidates.with_values(scores), impressions.tie_breaks)
        self._places: dict[int, Ragged] = {}
        self._categories: dict[int, CategoryCounts] = {}

    @cached_property
    def ties(self) -> Ties:
        return Ties.of(self.impressions.candidates.with_values(self.scores), self.impressions.labels, self._order)

    def places(self, k: int) -> Ragged:
        """Where the best k stand among the candidates, best first. Ties are broken alike for every model."""
        if k not in self._places:
            self._places[k] = self.impressions.candidates.with_values(self._order).first(k).read_only()
        return self._places[k]

    def top(self, k: int) -> Ragged:
        """The best k articles."""
        places = self.places(k)
        return places.with_values(self.impressions.candidates.values[places.values])

    def categories(self, k: int) -> CategoryCounts:
        if k not in self._categories:
            self._categories[k] = CategoryCounts.of(self.top(k), self.impressions.category_codes)
        return self._categories[k]
