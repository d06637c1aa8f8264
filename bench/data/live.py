"""Live signals. A question about time t is answered from events strictly before t."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from bench.data.audiences import tastes_of
from bench.data.clicklog import WHOLE_WEIGHT, ClickLog
from bench.data.events import Events
from bench.data.ragged import Ragged, places_in
from bench.errors import BenchError, refuse_unknown

HOUR = 3600
_LONGEST_SECONDS = 1 << 40
_HISTORY_SEARCHED = 200
_AUDIENCE_INPUTS = {"clicks": "live", "shows": "history", "pages": "context"}


def is_read(articles: Ragged, history: Ragged) -> np.ndarray:
    """Whether each article is among the latest clicks of its request's history."""
    return places_in(np.sort(history.last(_HISTORY_SEARCHED).keys), articles.keys) >= 0


class _Lookup:
    """Some groups' events, each up to its own moment."""

    def __init__(self, events: Events, groups: np.ndarray, times: np.ndarray) -> None:
        self.events, self.groups, self.times = events, groups, times
        self.starts, self.ends = events.start(groups), events.end(groups, times)

    def total(self, hours: float | None) -> np.ndarray:
        if hours is None:
            return self.events.between(self.starts, self.ends)
        if not hours >= 0:
            raise BenchError(f"A live window reaches back from the request, so hours cannot be {hours}.")
        seconds = round(min(float(hours) * HOUR, _LONGEST_SECONDS))
        return self.events.between(self.events.end(self.groups, self.times - seconds), self.ends)

    def hours_since(self, places: np.ndarray, otherwise: float) -> np.ndarray:
        hours, seen = np.full(len(self.times), otherwise), self.ends > self.starts
        hours[seen] = (self.times[seen] - self.events.times(places[seen])) / HOUR
        return hours

    def since_last(self) -> np.ndarray:
        return self.hours_since(self.ends - 1, np.inf)


@dataclass(frozen=True, eq=False)
class Live:
    """One answer per candidate, each as of its own request's time. `hours` limits a count to [t - hours, t)."""

    _log: ClickLog
    _candidates: Ragged
    _times: np.ndarray
    _users: pa.Array
    _history: Ragged
    _inputs: frozenset[str]

    def _require(self, name: str, signals: str) -> None:
        if name not in self._inputs:
            raise BenchError(f'{signals} are given only to models that have "{name}" in their `inputs`.')

    def _lookup(self, events: Events, groups: np.ndarray) -> _Lookup:
        return _Lookup(events, groups, self._candidates.spread(self._times))

    @property
    def _click_log(self) -> ClickLog:
        self._require("live", "Live clicks")
        return self._log

    @property
    def has_showings(self) -> bool:
        """False for a log of clicks."""
        return self._log.has_showings

    @property
    def _show_log(self) -> ClickLog:
        if not self.has_showings:
            raise BenchError("It needs showings, and this log holds only clicks.")
        return self._log

    @cached_property
    def _readers(self) -> np.ndarray:
        self._require("user", "A reader's own signals")
        return self._log.readers(self._users)

    @cached_property
    def _clicks(self) -> _Lookup:
        return self._lookup(self._click_log.clicks, self._candidates.values)

    @cached_property
    def _shows(self) -> _Lookup:
        return self._lookup(self._show_log.shows, self._candidates.values)

    @cached_property
    def _weighted_shows(self) -> _Lookup:
        return self._lookup(self._show_log.weighted_shows, self._candidates.values)

    @cached_property
    def _own_shows(self) -> _Lookup:
        readers, events = self._candidates.spread(self._readers), self._show_log.own_shows
        return self._lookup(events, events.groups(readers, self._candidates.values))

    @cached_property
    def _own_clicks(self) -> _Lookup:
        readers, events = self._candidates.spread(self._readers), self._click_log.own_clicks
        return self._lookup(events, events.groups(readers, self._candidates.values))

    def clicks(self, hours: float | None = None) -> np.ndarray:
        return self._clicks.total(hours)

    def shows(self, hours: float | None = None) -> np.ndarray:
        return self._shows.total(hours)

    def weighted_shows(self, hours: float | None = None) -> np.ndarray:
        """Each showing counts 1 / the length of its list."""
        return self._weighted_shows.total(hours) / WHOLE_WEIGHT

    def age(self) -> np.ndarray:
        """Hours since the article was first shown; 0 if this is the first time."""
        return self._shows.hours_since(self._shows.starts, 0.0)

    def since_shown(self) -> np.ndarray:
        """Hours since it was last shown to anyone; infinite if never."""
        return self._shows.since_last()

    def since_first_click(self) -> np.ndarray:
        """Hours since anyone first clicked it; 0 if nobody has."""
        return self._clicks.hours_since(self._clicks.starts, 0.0)

    def since_click(self) -> np.ndarray:
        """Hours since anyone last clicked it; infinite if never."""
        return self._clicks.since_last()

    def popular(self, percentile: float) -> np.ndarray:
        """Whether the click count is above that percentile of the articles clicked so far."""
        if not 0 <= percentile <= 100:
            raise BenchError(f"A percentile lies between 0 and 100, so it cannot be {percentile}.")
        counts, milestones, times = self.clicks(), self._log.milestones, self._clicks.times
        clicked = milestones.before(np.ones_like(counts), times)
        with_fewer = clicked - milestones.before(counts, times)
        # A count exceeds the interpolated percentile exactly when it exceeds the lower of its two ends.
        return (counts > 0) & (with_fewer > np.floor(percentile * (clicked - 1) / 100))

    def own_shows(self, hours: float | None = None) -> np.ndarray:
        """Showings to this reader."""
        return self._own_shows.total(hours)

    def since_own_show(self) -> np.ndarray:
        """Hours since it was last shown to this reader; infinite if never."""
        return self._own_shows.since_last()

    def own_clicks(self, hours: float | None = None) -> np.ndarray:
        return self._own_clicks.total(hours)

    def since_visit(self) -> np.ndarray:
        """Hours since this reader's last impression; infinite if there was none."""
        return self._candidates.spread(_Lookup(self._log.visits, self._readers, self._times).since_last())

    def latest_clicks(self, count: int) -> Ragged:
        """Per request, oldest first: the end of the history, followed by the reader's live clicks that it lacks."""
        trail = _Lookup(self._click_log.trail_index, self._readers, self._times)
        lengths = np.minimum(trail.ends - trail.starts, count)
        places = Ragged.ranges(trail.ends - lengths, lengths)
        own = places.with_values(self._log.trails.articles[places.values])
        later = own.filter(~is_read(own, self._history))
        return self._history.last(count).followed_by(later).last(count)

    def clicks_after(self, earlier: Ragged, hours: float | None = None) -> np.ndarray:
        """How often any reader clicked the candidate next after one of the request's `earlier` articles."""
        return self._steps(earlier, hours, backwards=False)

    def clicks_before(self, later: Ragged, hours: float | None = None) -> np.ndarray:
        """How often any reader clicked one of the request's `later` articles next after the candidate."""
        return self._steps(later, hours, backwards=True)

    def _steps(self, others: Ragged, hours: float | None, backwards: bool) -> np.ndarray:
        steps, shown = self._click_log.steps, self._candidates
        pairs = others.take(shown.owners)
        ends = (pairs.values, pairs.spread(shown.values))
        groups = steps.groups(*(reversed(ends) if backwards else ends))
        known = pairs.with_values(groups).filter(groups >= 0)
        return known.sum(_Lookup(steps, known.values, known.spread(shown.spread(self._times))).total(hours))

    def audience(self, vectors: np.ndarray, of: str = "clicks") -> np.ndarray:
        """How like this reader the candidate's earlier readers were, given one vector per article.

        They are those who had it among their `clicks`, their `shows` or their `pages`.
        """
        refuse_unknown("audience", [of], _AUDIENCE_INPUTS)
        for name in ("history", _AUDIENCE_INPUTS[of]):
            self._require(name, f"Audiences of {of}")
        vectors, (histories, places) = np.asarray(vectors, np.float32), self._history.distinct()
        own = tastes_of(histories, vectors)[:, places]
        log = self._show_log if of == "shows" else self._log
        return log.audience(of).likeness(log.tastes(vectors), own, self._candidates, self._times)
