"""Non-clicks for a log that has none. They are drawn from what was being clicked, so that freshness wins nothing."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.events import Events
from bench.data.hashing import hash_strings, mix
from bench.data.ragged import pair_keys, places_in
from bench.data.users import user_numbers

NON_CLICKS = 20
_FIRST_WINDOW = 3600
_TRIES = (40, 320)
_CELLS_AT_ONCE = 1 << 19
_NONE = -1


@dataclass(frozen=True)
class Clicks:
    users: pa.Array
    times: np.ndarray
    articles: np.ndarray

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: np.ndarray) -> "Clicks":
        return Clicks(self.users.take(rows), self.times[rows], self.articles[rows])

    def identities(self, article_hashes: np.ndarray | None = None) -> np.ndarray:
        articles = mix(self.articles) if article_hashes is None else article_hashes[self.articles]
        return mix(mix(hash_strings(self.users) + self.times.astype(np.uint64)) ^ articles)

    def among(self, others: "Clicks") -> np.ndarray:
        return places_in(np.sort(others.identities()), self.identities()) >= 0

    def joined(self, others: "Clicks") -> "Clicks":
        """With those of the others that are not here already."""
        new = others.take(np.flatnonzero(~others.among(self)))
        times, articles = np.concatenate([self.times, new.times]), np.concatenate([self.articles, new.articles])
        return Clicks(pa.concat_arrays([self.users, new.users]), times, articles)

    def canonical(self) -> "Clicks":
        """In order of time, user and article. A reader's row that is repeated counts once."""
        table = pa.table({"time": self.times, "user": self.users, "article": self.articles})
        ordered = self.take(pc.sort_indices(table, [(name, "ascending") for name in table.column_names]).to_numpy())
        identities = ordered.identities()
        is_repeat = np.concatenate([[False], identities[1:] == identities[:-1]])
        return ordered.take(np.flatnonzero(~is_repeat | np.asarray(pc.equal(ordered.users, ""))))


def draw_non_clicks(clicks: Clicks, article_hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of canonical clicks, those that make an impression, and each one's non-clicks."""
    urn, drawn = _Urn(clicks, article_hashes), np.full((len(clicks), NON_CLICKS), _NONE, np.int32)
    usable, window = np.zeros(len(clicks), bool), _FIRST_WINDOW
    waiting = np.flatnonzero(urn.first_read(np.arange(len(clicks)), clicks.articles) == clicks.times)
    while len(waiting) and len(article_hashes) > NON_CLICKS:
        starts = urn.starts(waiting, window)
        hopeful = waiting[urn.ends[waiting] - starts >= NON_CLICKS]
        drawn[hopeful] = urn.draw(hopeful, window)
        done = waiting[is_done := drawn[waiting, -1] != _NONE]
        usable[done] = urn.counts(clicks.articles[done], clicks.times[done], window) > 0
        waiting, window = waiting[~is_done & (starts > 0)], 2 * window
    return np.flatnonzero(usable), drawn[usable]


class _Urn:
    """Draws without replacement, in proportion to clicks. Its randomness is a hash of the click."""

    def __init__(self, clicks: Clicks, article_hashes: np.ndarray) -> None:
        self.clicks, self.article_hashes, self.seeds = clicks, article_hashes, clicks.identities(article_hashes)
        self.ends, origin = np.searchsorted(clicks.times, clicks.times), int(clicks.times[0])
        self.events = Events(Events.keys_of(clicks.articles, clicks.times, origin), origin)
        self.readers = user_numbers(clicks.users)
        self.pairs, firsts = np.unique(pair_keys(self.readers, clicks.articles), return_index=True)
        self.first_times = np.append(clicks.times[firsts], np.iinfo(np.int64).max)

    def first_read(self, rows: np.ndarray, articles: np.ndarray) -> np.ndarray:
        """When the reader of each click first clicked the article."""
        pairs = pair_keys(self.readers[rows], articles)
        return self.first_times[places_in(self.pairs, pairs.ravel())].reshape(pairs.shape)

    def starts(self, rows: np.ndarray, window: int) -> np.ndarray:
        return np.searchsorted(self.clicks.times, self.clicks.times[rows] - window)

    def counts(self, articles: np.ndarray, times: np.ndarray, window: int) -> np.ndarray:
        return self.events.end(articles, times) - self.events.end(articles, times - window)

    def draw(self, rows: np.ndarray, window: int) -> np.ndarray:
        """Padded with _NONE where the window has too few."""
        drawn, short = np.full((len(rows), NON_CLICKS), _NONE, np.int32), np.arange(len(rows))
        for tries in _TRIES:
            for part in _parts(short, _CELLS_AT_ONCE // tries):
                drawn[part] = self._by_trying(rows[part], window, tries)
            short = short[drawn[short, -1] == _NONE]
        for part in _parts(short, 128):
            drawn[part] = self._completed(rows[part], window, drawn[part])
        return drawn

    def _by_trying(self, rows: np.ndarray, window: int, tries: int) -> np.ndarray:
        """The first distinct and unread articles among random clicks of the window."""
        starts = self.starts(rows, window)[:, None]
        random = mix(self.seeds[rows, None] + np.arange(tries, dtype=np.uint64)) >> np.uint64(1)
        tried = self.clicks.articles[starts + random.view(np.int64) % (self.ends[rows, None] - starts)]
        articles, turns = np.divmod(np.sort(tried.astype(np.int64) * tries + np.arange(tries), axis=1), tries)
        is_new = np.diff(articles, axis=1, prepend=_NONE) != 0
        is_unread = self.first_read(rows[:, None], articles) > self.clicks.times[rows, None]
        chosen = np.sort(np.where(is_new & is_unread, turns, tries), axis=1)[:, :NON_CLICKS]
        return np.take_along_axis(np.pad(tried, ((0, 0), (0, 1)), constant_values=_NONE), chosen, axis=1)

    def _completed(self, rows: np.ndarray, window: int, so_far: np.ndarray) -> np.ndarray:
        """Where trying is slow, every article of the window waits a random time, shorter the more clicks it has."""
        start, end = int(self.starts(rows[:1], window)[0]), int(self.ends[rows[-1]])
        pool = np.unique(self.clicks.articles[start:end])
        if len(pool) < NON_CLICKS:
            return so_far
        times = self.clicks.times[rows, None]
        counts = self.counts(np.tile(pool, len(rows)), times.repeat(len(pool)), window).reshape(len(rows), -1)
        chances = (mix(self.seeds[rows, None] ^ self.article_hashes[pool]) >> np.uint64(11)) / 2.0**53
        is_open = (counts > 0) & (self.first_read(rows[:, None], pool) > times)
        waits = np.where(is_open, -np.log1p(-chances) / np.maximum(counts, 1), np.inf)
        waits[np.nonzero(so_far != _NONE)[0], np.searchsorted(pool, so_far[so_far != _NONE])] = -1
        first = np.argsort(waits, axis=1, kind="stable")[:, :NON_CLICKS]
        return np.where(np.isfinite(np.take_along_axis(waits, first, axis=1)), pool[first], _NONE)


def _parts(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
