"""What was shown to whom and clicked, and when. Each index is built when it is first asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.articles import find
from bench.data.audiences import Audience, tastes_of
from bench.data.context import Context
from bench.data.events import Events, PairEvents
from bench.data.hashing import fingerprint
from bench.data.ragged import Ragged, pair_keys

WHOLE_WEIGHT = 1 << 32
"""A list's weight is shared among its articles in whole numbers."""
_CANDIDATES_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Stream:
    """One period's impressions."""

    times: np.ndarray
    users: pa.Array
    shown: Ragged
    labels: np.ndarray | None
    """None where clicks are unknown."""
    history: Ragged
    context: Context | None = None
    was_shown: bool = True
    """False in a log of clicks, whose lists hold only those."""

    @staticmethod
    def of_clicks(times: np.ndarray, users: pa.Array, clicks: Ragged, history: Ragged | None = None) -> "Stream":
        labels = np.ones(len(clicks.values), np.int8)
        return Stream(times, users, clicks, labels, history or Ragged.empty(len(times)), was_shown=False)

    def lists(self, kind: str) -> Ragged:
        """Per impression, the articles of its `clicks`, its `shows` or its `pages`."""
        if kind == "clicks" and self.labels is not None:
            return self.shown.filter(self.labels == 1)
        if kind == "pages" and self.context:
            return self.context.page_lists
        return self.shown if kind == "shows" else Ragged.empty(len(self.times))

    def pieces(self, clicked: bool) -> Iterator[tuple[slice, Ragged]]:
        for chunk in self.shown.chunks(_CANDIDATES_AT_ONCE):
            shown = self.shown.take(chunk)
            if not clicked:
                yield chunk, shown
            elif self.labels is not None:
                yield chunk, shown.filter(self.shown.with_values(self.labels).take(chunk).values == 1)


@dataclass(frozen=True)
class ReaderEvents:
    """One entry per showing or click."""

    readers: np.ndarray
    times: np.ndarray
    articles: np.ndarray


class ClickLog:
    def __init__(self, streams: list[Stream], article_hashes: np.ndarray | None = None) -> None:
        """The hashes put a reader's clicks of one second in an order that no catalogue can change."""
        self._streams, self._hashes = [stream for stream in streams if len(stream.times)], article_hashes
        self._origin = min((int(stream.times.min()) for stream in self._streams), default=0)
        self.has_showings = all(stream.was_shown for stream in streams)
        self._audiences: dict[str, Audience] = {}
        self._tastes: dict[str, np.ndarray] = {}

    @cached_property
    def without_clicks(self) -> "ClickLog":
        """The lists of a log of clicks would tell them, so nothing is left of those."""
        blind = ClickLog([replace(one, labels=None) for one in self._streams if one.was_shown], self._hashes)
        blind.has_showings = self.has_showings
        return blind

    def _by_article(self, clicked: bool, weights: np.ndarray | None = None) -> Events:
        labels = [stream.labels for stream in self._streams if stream.labels is not None]
        count = sum(map(np.count_nonzero, labels)) if clicked else sum(len(one.shown.values) for one in self._streams)
        keys, done = np.empty(count, np.int64), 0
        for stream in self._streams:
            for chunk, lists in stream.pieces(clicked):
                piece = Events.keys_of(lists.values, lists.spread(stream.times[chunk]), self._origin)
                keys[done : (done := done + len(piece))] = piece
        return Events(keys, self._origin, weights)

    @cached_property
    def clicks(self) -> Events:
        return self._by_article(clicked=True)

    @cached_property
    def shows(self) -> Events:
        return self._by_article(clicked=False)

    @cached_property
    def weighted_shows(self) -> Events:
        shares = [one.shown.spread(WHOLE_WEIGHT // one.shown.lengths.clip(min=1)) for one in self._streams]
        return self._by_article(False, np.concatenate([np.zeros(0, np.int64), *shares]))

    @cached_property
    def milestones(self) -> Events:
        """Group c holds the times at which some article got its c-th click."""
        places = np.arange(len(self.clicks.keys))
        counts = places - self.clicks.start(self.clicks.keys >> 32) + 1
        return Events(Events.keys_of(counts, self.clicks.times(places), self._origin), self._origin)

    @cached_property
    def _known_users(self) -> pa.Array:
        users = pc.unique(pa.chunked_array([stream.users for stream in self._streams], pa.string()))
        return users.filter(pc.not_equal(users, ""))

    def readers(self, users: pa.Array) -> np.ndarray:
        """A number for each user; -1 for one who is hidden or new."""
        return find(users, self._known_users)

    @cached_property
    def _stream_readers(self) -> list[np.ndarray]:
        return [self.readers(stream.users) for stream in self._streams]

    def _by_reader(self, clicked: bool) -> ReaderEvents:
        columns = [(np.zeros(0, np.int32), np.zeros(0, np.int64), np.zeros(0, np.int32))]
        for stream, readers in zip(self._streams, self._stream_readers, strict=True):
            for chunk, lists in stream.pieces(clicked):
                known = lists.filter(lists.spread(readers[chunk] >= 0))
                columns.append((known.spread(readers[chunk]), known.spread(stream.times[chunk]), known.values))
        return ReaderEvents(*map(np.concatenate, zip(*columns, strict=True)))

    @cached_property
    def own_shows(self) -> PairEvents:
        shows = self._by_reader(clicked=False)
        return PairEvents(pair_keys(shows.readers, shows.articles), shows.times, self._origin)

    @cached_property
    def own_clicks(self) -> PairEvents:
        clicks = self.trails
        return PairEvents(pair_keys(clicks.readers, clicks.articles), clicks.times, self._origin)

    @cached_property
    def visits(self) -> Events:
        """Each reader's impressions."""
        pairs = zip(self._streams, self._stream_readers, strict=True)
        keys = [Events.keys_of(readers, one.times, self._origin)[readers >= 0] for one, readers in pairs]
        return Events(np.concatenate([np.zeros(0, np.int64), *keys]), self._origin)

    @cached_property
    def trails(self) -> ReaderEvents:
        """The clicks, by reader and then by time."""
        clicks = self._by_reader(clicked=True)
        ties = clicks.articles if self._hashes is None else self._hashes[clicks.articles]
        order = np.lexsort((ties, clicks.times, clicks.readers))
        return ReaderEvents(clicks.readers[order], clicks.times[order], clicks.articles[order])

    @cached_property
    def trail_index(self) -> Events:
        """Its places are those of `trails`."""
        return Events(Events.keys_of(self.trails.readers, self.trails.times, self._origin), self._origin)

    @cached_property
    def steps(self) -> PairEvents:
        """Each click, paired with every click of its reader's last moment before it."""
        trails, index = self.trails, self.trail_index
        ends = index.end(trails.readers, trails.times)
        has_earlier = ends > index.start(trails.readers)
        starts = np.where(has_earlier, index.end(trails.readers, trails.times[np.maximum(ends - 1, 0)]), ends)
        earlier = Ragged.ranges(starts, ends - starts)
        pairs = pair_keys(trails.articles[earlier.values], earlier.spread(trails.articles))
        return PairEvents(pairs, earlier.spread(trails.times), self._origin)

    @cached_property
    def _histories(self) -> list[tuple[Ragged, np.ndarray]]:
        return [stream.history.distinct() for stream in self._streams]

    def audience(self, kind: str) -> Audience:
        if kind not in self._audiences:
            keys, histories, earlier = [np.zeros(0, np.int64)], [np.zeros(0, np.int32)], 0
            for stream, (distinct, places) in zip(self._streams, self._histories, strict=True):
                lists = stream.lists(kind)
                keys.append(Events.keys_of(lists.values, lists.spread(stream.times), self._origin))
                histories.append(lists.spread((earlier + places).astype(np.int32)))
                earlier += len(distinct)
            order = np.argsort(joined := np.concatenate(keys))
            self._audiences[kind] = Audience(Events(joined, self._origin), np.concatenate(histories)[order])
        return self._audiences[kind]

    def tastes(self, vectors: np.ndarray) -> np.ndarray:
        """Of the histories that audiences number."""
        if (name := fingerprint(vectors)) not in self._tastes:
            every = [Ragged.empty(0), *(distinct for distinct, _ in self._histories)]
            self._tastes[name] = np.hstack([tastes_of(histories, vectors) for histories in every])
        return self._tastes[name]
