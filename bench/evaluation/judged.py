"""Test impressions and their rankings, as metrics and slices are given them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from bench.data.live import HOUR, Live
from bench.data.ragged import Ragged, read_only, whole_groups
from bench.data.tags import CategoryCounts
from bench.data.users import user_numbers
from bench.evaluation.background import Background
from bench.evaluation.ranking import best_first
from bench.evaluation.ties import Ties
from bench.evaluation.truth import Truth

_CANDIDATES_AT_ONCE = 1 << 20
_SCORES_AT_ONCE = 1 << 23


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

    def pieces_by_user(self, rankings: int) -> Iterator["Judged"]:
        """No user is in two pieces. Each is small enough for that many rankings of it to be held at once."""
        rows = np.flatnonzero(self.truth.judgeable)
        users = user_numbers(self.truth.users)[rows]
        candidates = np.bincount(users, self.truth.candidates.lengths[rows]).astype(np.int64)
        size = min(_CANDIDATES_AT_ONCE, _SCORES_AT_ONCE // max(rankings, 1))
        return (Judged(self, rows[part]) for part in whole_groups(users, candidates, size) if len(part))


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
    def user_numbers(self) -> np.ndarray:
        return read_only(user_numbers(self.users).astype(np.int64))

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
        return Live(
            self._evidence.background().log, articles, self.times, self.users, self.history, frozenset({"live"})
        )

    def vector_sums(self, articles: Ragged) -> np.ndarray:
        return articles.vector_sums(self.vectors)

    @cached_property
    def history_vector_sums(self) -> np.ndarray:
        histories, places = self.history.distinct()
        return read_only(self.vector_sums(histories)[places])

    @cached_property
    def history_categories(self) -> CategoryCounts:
        histories, places = self.history.distinct()
        return CategoryCounts.of(histories, self.category_codes).take(places)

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
        self._places: dict[int, Ragged] = {}
        self._tops: dict[int, Ragged] = {}
        self._categories: dict[int, CategoryCounts] = {}
        self._values: dict[str, np.ndarray] = {}

    def remembered(self, metric: str, measure: Callable[["Ranking"], np.ndarray]) -> np.ndarray:
        """A metric's values are computed once, for all the slices."""
        if metric not in self._values:
            self._values[metric] = read_only(measure(self))
        return self._values[metric]

    @cached_property
    def _order(self) -> np.ndarray:
        return best_first(self.impressions.candidates.with_values(self.scores), self.impressions.tie_breaks)

    @cached_property
    def ties(self) -> Ties:
        return Ties.of(self.impressions.candidates.with_values(self.scores), self.impressions.labels)

    def places(self, k: int) -> Ragged:
        """Where the best k stand among the candidates, best first. Ties are broken alike for every model."""
        if k not in self._places:
            self._places[k] = self.impressions.candidates.with_values(self._order).first(k).read_only()
        return self._places[k]

    def top(self, k: int) -> Ragged:
        """The best k articles."""
        if k not in self._tops:
            places = self.places(k)
            self._tops[k] = places.with_values(self.impressions.candidates.values[places.values]).read_only()
        return self._tops[k]

    def categories(self, k: int) -> CategoryCounts:
        if k not in self._categories:
            self._categories[k] = CategoryCounts.of(self.top(k), self.impressions.category_codes)
        return self._categories[k]
