"""What the rankers know about a candidate, by name. A stored ranker holds the names that it was fitted on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from bench.data.articles import find
from bench.data.context import NO_DATE, UNKNOWN
from bench.data.impressions import Requests
from bench.data.live import HOUR, is_read
from bench.data.ragged import Ragged
from bench.data.tags import CategoryCounts
from bench.text.similarity import centred, compare, soft_maximum

_PRIOR_SHOWS = 20
_SIMILARITIES = ("soft", "highest", "mean", "latest")
_DIGITS = 4
"""Rounding keeps the last bits, which vary with the batch, from choosing a branch."""

Embedded = tuple[np.ndarray, Ragged, Ragged]


def _hours(window: str) -> float | None:
    """A window is in minutes; an empty one is all time."""
    return int(window) / 60 if window else None


def _log_hours(hours: np.ndarray) -> np.ndarray:
    return np.log(np.clip(hours, 1 / HOUR, 1e6))


@dataclass
class Features:
    """A feature is `method` or `method:argument`. Counts are logarithms, so that taking off the impression's mean
    removes the level of traffic."""

    requests: Requests
    overall_rate: float
    categories: list[str]
    embedded: Callable[[], Embedded]
    sharpness: float
    topics: np.ndarray | None = None
    """The main axes of the title vectors."""
    coreading: np.ndarray | None = None
    """One vector per article."""

    def __post_init__(self) -> None:
        self.shown, self.live = self.requests.candidates, self.requests.live
        self._known: dict[str, np.ndarray] = {}

    def column(self, name: str) -> np.ndarray:
        if name not in self._known:
            method, _, argument = name.partition(":")
            self._known[name] = getattr(self, method)(argument)
        return self._known[name]

    def table(self, names: list[str]) -> np.ndarray:
        table = np.empty((len(names), len(self.shown.values)), np.float32)
        for row, name in zip(table, names, strict=True):
            row[:] = self.column(name).round(_DIGITS)
            if name.startswith(("relative", "rank")):
                del self._known[name]
        return table.T

    def relative(self, name: str) -> np.ndarray:
        """Against the mean of the impression's candidates."""
        values = self.column(name)
        return values - self.shown.spread(self.shown.mean(values))

    def below_highest(self, name: str) -> np.ndarray:
        return self.shown.spread(np.maximum.reduceat(self.column(name), self.shown.starts)) - self.column(name)

    def above_lowest(self, name: str) -> np.ndarray:
        return self.column(name) - self.shown.spread(np.minimum.reduceat(self.column(name), self.shown.starts))

    def rank(self, name: str) -> np.ndarray:
        """The share of the impression's candidates with a lower value; equal ones count half."""
        values = np.round(self.column(name) * 10**_DIGITS).astype(np.int64)
        keys = self.shown.with_values(values - values.min()).keys
        _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
        middles = np.cumsum(counts) - counts / 2
        return (middles[places] - self.shown.spread(self.shown.starts)) / self.shown.spread(self.shown.lengths)

    def category(self, _: str) -> np.ndarray:
        return find(self.requests.articles.category, pa.array(self.categories, pa.string()))[self.shown.values]

    def history_length(self, _: str) -> np.ndarray:
        return self.shown.spread(self.requests.history.lengths)

    def list_length(self, _: str) -> np.ndarray:
        return self.shown.spread(self.shown.lengths)

    def in_history(self, _: str) -> np.ndarray:
        return is_read(self.shown, self.requests.history).astype(float)

    @cached_property
    def _embedded(self) -> Embedded:
        return self.embedded()

    def _compared(self, vectors: np.ndarray) -> np.ndarray:
        def reduce(similarities: np.ndarray, mask: np.ndarray) -> np.ndarray:
            latest = mask & (np.arange(mask.shape[1]) >= mask.sum(1, keepdims=True) - 5)
            means = [(similarities * among).sum(1) / among.sum(1) for among in (mask, latest)]
            highest = np.where(mask, similarities, -1).max(1)
            return np.column_stack([soft_maximum(similarities, mask, self.sharpness), highest, *means])

        return compare(vectors, *self._embedded[1:], reduce, width=len(_SIMILARITIES))

    @cached_property
    def _similarities(self) -> np.ndarray:
        return self._compared(self._embedded[0])

    @cached_property
    def _topic_similarities(self) -> np.ndarray:
        assert self.topics is not None
        return self._compared(centred(self._embedded[0] @ self.topics, np.zeros(1, np.float32)))

    def similarity(self, kind: str) -> np.ndarray:
        return self._similarities[:, _SIMILARITIES.index(kind)]

    def topic_similarity(self, kind: str) -> np.ndarray:
        return self._topic_similarities[:, _SIMILARITIES.index(kind)]

    def audience(self, of: str) -> np.ndarray:
        assert self.coreading is not None
        return self.live.audience(self.coreading, of)

    def affinity(self, field: str) -> np.ndarray:
        """The share of the history that lies in the candidate's category or subcategory."""
        sections = getattr(self.requests.articles, field)
        codes = find(sections, sections)
        return CategoryCounts.of(self.requests.history, codes).shares_of(
            self.shown.with_values(codes[self.shown.values]).keys
        )

    def show_count(self, window: str) -> np.ndarray:
        return self.live.shows(_hours(window))

    def click_count(self, window: str) -> np.ndarray:
        return self.live.clicks(_hours(window))

    def weight(self, window: str) -> np.ndarray:
        return self.live.weighted_shows(_hours(window))

    def shows(self, window: str) -> np.ndarray:
        return np.log1p(self.column(f"show_count:{window}"))

    def clicks(self, window: str) -> np.ndarray:
        return np.log1p(self.column(f"click_count:{window}"))

    def weighted_shows(self, window: str) -> np.ndarray:
        return np.log(self.column(f"weight:{window}") + 0.05)

    def rate(self, window: str) -> np.ndarray:
        clicks, shows = self.column(f"click_count:{window}"), self.column(f"show_count:{window}")
        return np.log((clicks + _PRIOR_SHOWS * self.overall_rate) / (shows + _PRIOR_SHOWS))

    def lift(self, window: str) -> np.ndarray:
        """Clicks against those that a random choice from the same lists would have given."""
        return np.log((self.column(f"click_count:{window}") + 1) / (self.column(f"weight:{window}") + 1))

    def prominence(self, window: str) -> np.ndarray:
        """1 / the usual length of its lists. Short lists lie near the top of a page."""
        return np.log((self.column(f"weight:{window}") + 0.1) / (self.column(f"show_count:{window}") + 1))

    def depth(self, window: str) -> np.ndarray:
        """This list's length against that usual one."""
        return self.column(f"prominence:{window}") + np.log(self.column("list_length"))

    def trend(self, windows: str) -> np.ndarray:
        short, long = windows.split("/")
        return self.column(f"weighted_shows:{short}") - self.column(f"weighted_shows:{long}")

    def age(self, _: str) -> np.ndarray:
        return np.log1p(self.live.age())

    def since_shown(self, _: str) -> np.ndarray:
        return _log_hours(self.live.since_shown())

    def own_shows(self, window: str) -> np.ndarray:
        return np.log1p(self.live.own_shows(_hours(window)))

    def since_own_show(self, _: str) -> np.ndarray:
        return _log_hours(self.live.since_own_show())

    def since_visit(self, _: str) -> np.ndarray:
        return _log_hours(self.live.since_visit())

    def in_last_visit(self, _: str) -> np.ndarray:
        since = self.live.since_own_show()
        return (np.isfinite(since) & (since == self.live.since_visit())).astype(float)

    def own_clicks(self, _: str) -> np.ndarray:
        return np.log1p(self.live.own_clicks())

    def after_latest(self, count: str) -> np.ndarray:
        return np.log1p(self.live.clicks_after(self.live.latest_clicks(int(count))))

    def rise(self, windows: str) -> np.ndarray:
        short, long = windows.split("/")
        return self.column(f"clicks:{short}") - self.column(f"clicks:{long}")

    def after_share(self, count_and_window: str) -> np.ndarray:
        """The share of its clicks that came next after one of the reader's latest."""
        count, window = count_and_window.split("/")
        steps = self.live.clicks_after(self.live.latest_clicks(int(count)), _hours(window))
        return np.log((steps + 0.3) / (self.column(f"click_count:{window}") + 3))

    def before_share(self, count_and_window: str) -> np.ndarray:
        count, window = count_and_window.split("/")
        steps = self.live.clicks_before(self.live.latest_clicks(int(count)), _hours(window))
        return np.log((steps + 0.3) / (self.column(f"click_count:{window}") + 3))

    def since_first_click(self, _: str) -> np.ndarray:
        return np.log1p(self.live.since_first_click())

    def since_click(self, _: str) -> np.ndarray:
        return _log_hours(self.live.since_click())

    def clicks_so_far(self, _: str) -> np.ndarray:
        return self.shown.spread(self.live.latest_clicks(20).lengths)

    def latest_age(self, _: str) -> np.ndarray:
        """Of the article that the reader clicked last; -1 if there is none."""
        latest = self.live.latest_clicks(1)
        ages = np.log1p(replace(self.requests, candidates=latest).live.since_first_click())
        return self.shown.spread(latest.sum(ages + 1) - 1)

    def newer_than_latest(self, _: str) -> np.ndarray:
        """Whether the reader could have seen it at their last click, and passed it by."""
        return self.column("since_visit") - _log_hours(self.live.since_first_click())

    def beside_latest(self, _: str) -> np.ndarray:
        """Its share of the clicks around the reader's last one, against now."""
        hours = np.minimum(self.live.since_visit(), 1e4)[self.shown.starts]
        then = replace(self.requests, times=self.requests.times - np.round(hours * HOUR).astype(np.int64))
        return np.log1p(then.live.clicks(0.5)) - self.column("clicks:30")

    def after_page(self, _: str) -> np.ndarray:
        return np.log1p(self.live.clicks_after(self.requests.context.page_lists))

    def device(self, _: str) -> np.ndarray:
        return self.shown.spread(self.requests.context.devices)

    def on_page(self, _: str) -> np.ndarray:
        """0 away from any article, 2 for the article being read, and 1 for the other candidates there."""
        pages = self.shown.spread(self.requests.context.pages)
        return (pages != UNKNOWN) * 1 + (pages == self.shown.values)

    def published(self, _: str) -> np.ndarray:
        """A date after the request would tell of a later edit, so it counts as unknown."""
        dates, now = self.requests.context.published[self.shown.values], self.shown.spread(self.requests.times)
        return _log_hours(np.where((dates == NO_DATE) | (dates > now), np.inf, (now - dates) / HOUR))
