"""Impressions as columns: `Requests` without the answers, `Impressions` with them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.articles import Articles
from bench.data.clicklog import ClickLog, Stream
from bench.data.context import Context
from bench.data.hashing import hash_pairs, hash_strings
from bench.data.left_out import left_out_clicks
from bench.data.live import Live
from bench.data.ragged import Ragged, Rows, read_only, rows_of
from bench.data.tags import profile_of
from bench.data.windows import Windows
from bench.errors import BenchError


@dataclass(frozen=True, eq=False, kw_only=True)
class Requests:
    """What a model is asked to score."""

    articles: Articles
    ids: pa.Array
    users: pa.Array
    """User ids; empty where hidden."""
    times: np.ndarray
    """Seconds since 1970."""
    history: Ragged
    """Article rows, oldest first."""
    candidates: Ragged
    """Article rows."""
    profile: Ragged | None = None
    """Category codes, most read first, for models that declare the input `profile`."""
    _inputs: frozenset[str] = frozenset({"context"})
    _context: Context | None = None
    _log: ClickLog | None = None
    _scores: Mapping[str, np.ndarray] | None = None

    def __len__(self) -> int:
        return len(self.times)

    @property
    def live(self) -> Live:
        """Each candidate's signals from strictly before its request."""
        if self._log is None:
            raise BenchError('Live signals are given only to models that have "live" or "showings" in their `inputs`.')
        return Live(self._log, self.candidates, self.times, self.users, self.history, self._inputs)

    @property
    def context(self) -> Context:
        """Whatever of it the data has."""
        if "context" not in self._inputs:
            raise BenchError('The context is given only to models that have "context" in their `inputs`.')
        return self._context or Context.unknown(len(self), len(self.articles))

    @property
    def has_context(self) -> bool:
        return self._context is not None

    @property
    def scores(self) -> Mapping[str, np.ndarray]:
        """For each row that the model depends on, one score per candidate."""
        if not self._scores:
            raise BenchError("Other rows' scores are given for validation and test, to a model that `depends_on` them.")
        return self._scores

    def with_scores(self, scores: Mapping[str, np.ndarray]) -> Self:
        return replace(self, _scores={name: read_only(values) for name, values in scores.items()})

    def pair_hashes(self, seed: int) -> np.ndarray:
        """A hash of impression id and article id for each candidate."""
        return hash_pairs(self.ids, self.candidates, self.articles.id_hashes, seed)

    def take(self, rows: Rows) -> Self:
        given = (self._scores or {}).items()
        return replace(
            self.with_scores({name: self.candidates.with_values(scores).take(rows).values for name, scores in given}),
            ids=rows_of(self.ids, rows),
            users=rows_of(self.users, rows),
            times=self.times[rows],
            history=self.history.take(rows),
            candidates=self.candidates.take(rows),
            profile=None if self.profile is None else self.profile.take(rows),
            _context=self._context and self._context.take(rows),
        )

    def without(self, hidden: Collection[str]) -> Self:
        """With any of `history` and `user` hidden."""
        return replace(
            self,
            history=Ragged.empty(len(self)) if "history" in hidden else self.history,
            users=pa.repeat("", len(self)) if "user" in hidden else self.users,
            _context=self._context and self._context.anonymous() if "user" in hidden else self._context,
        ).read_only()

    def lean(self, inputs: Collection[str]) -> Self:
        """Without the histories, which are large, if a model with these inputs has no use for them."""
        return self if {"history", "profile"} & set(inputs) else self.without(["history"])

    def anonymous(self, hidden: np.ndarray) -> Self:
        """With the history and user of the marked requests hidden, to learn the cold start."""
        return replace(
            self,
            history=self.history.last(np.where(hidden, 0, self.history.lengths)),
            users=pc.if_else(hidden, "", self.users),
            _context=self._context and self._context.anonymous(hidden),
        )

    def read_only(self) -> Self:
        """With arrays that refuse writing. They are shared, and live counts are looked up by them."""
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: read_only(column) for name, column in columns.items() if isinstance(column, np.ndarray)}
        lists = {name: column.read_only() for name, column in columns.items() if isinstance(column, Ragged)}
        frozen: dict[str, Any] = arrays | lists
        return replace(self, **frozen)

    def seen_by(self, inputs: Collection[str], log: ClickLog) -> Self:
        """Just what a model with these declared inputs may see."""
        return replace(
            self.without({"history", "user"} - set(inputs)),
            profile=profile_of(self.history, self.articles.category_codes) if "profile" in inputs else None,
            _inputs=frozenset(inputs),
            _context=self._context if "context" in inputs else None,
            _log=log if "live" in inputs else log.without_clicks if "showings" in inputs else None,
        ).read_only()

    def distinct(self, clicks: int) -> tuple[np.ndarray, Ragged, Ragged]:
        """The articles among the latest `clicks` and the candidates, then both of those as places among them."""
        recent = replace(self, history=self.history.last(clicks))
        used = recent.article_mask()
        places = np.cumsum(used) - 1
        history, candidates = (rows.with_values(places[rows.values]) for rows in (recent.history, recent.candidates))
        return np.flatnonzero(used), history, candidates

    def article_mask(self) -> np.ndarray:
        """Which articles appear here, in a history or as a candidate."""
        mask = np.zeros(len(self.articles), bool)
        for rows in chain(self.history.occurring(), [self.candidates.values]):
            mask[rows] = True
        return mask


@dataclass(frozen=True, eq=False, kw_only=True)
class Impressions(Requests):
    """Requests with what was clicked, and where they stood in their file."""

    labels: np.ndarray
    """1 for a click and 0 for none, per candidate. All 0 unless `labelled`."""
    labelled: bool = True
    file_rows: np.ndarray
    file_positions: np.ndarray
    staged: np.ndarray | None = None
    """Marks impressions that were made up for a test set, and never shown to anyone."""
    left_out: pa.Array | None = None
    """Only where the non-clicks were drawn: per impression, the clicks after it that make none of their own."""

    @staticmethod
    def concatenate(parts: list["Impressions"]) -> "Impressions":
        """Labelled periods over one catalogue, in order of time."""
        contexts = [part._context for part in parts if part._context]
        return Impressions(
            articles=parts[0].articles,
            ids=pa.concat_arrays([part.ids for part in parts]),
            users=pa.concat_arrays([part.users for part in parts]),
            times=np.concatenate([part.times for part in parts]),
            history=Windows.concatenate([part.history for part in parts]),
            candidates=Ragged.concatenate([part.candidates for part in parts]),
            labels=np.concatenate([part.labels for part in parts]),
            file_rows=np.arange(sum(map(len, parts))),
            file_positions=np.concatenate([part.file_positions for part in parts]),
            left_out=None if parts[0].left_out is None else pa.concat_arrays([part.left_out for part in parts]),
            _context=Context.concatenate(contexts) if len(contexts) == len(parts) else None,
        )

    @property
    def clicks(self) -> Ragged:
        """The clicked article rows."""
        return self.candidates.filter(self.labels == 1)

    @property
    def judgeable(self) -> np.ndarray:
        return is_judgeable(self.candidates.with_values(self.labels))

    def requests(self) -> Requests:
        return Requests(**{field.name: getattr(self, field.name) for field in fields(Requests)})

    def take(self, rows: Rows) -> Self:
        return replace(
            super().take(rows),
            labels=self.candidates.with_values(self.labels).take(rows).values,
            file_rows=self.file_rows[rows],
            file_positions=self.candidates.with_values(self.file_positions).take(rows).values,
            staged=None if self.staged is None else self.staged[rows],
            left_out=None if self.left_out is None else rows_of(self.left_out, rows),
        )

    def trial(self, count: int, inputs: Collection[str]) -> Self:
        """The latest few, as a model sees them. Live signals count only these, since indexing all takes long."""
        few = self.take(slice(-count, None))
        return few.seen_by(inputs, click_log(few))

    def sample(self, size: int | None) -> Self:
        """One fixed sample of whole impressions. A smaller one is part of every larger one."""
        if size is None or size >= len(self):
            return self
        return self.take(np.sort(np.argsort(hash_strings(self.ids), kind="stable")[:size]))


def is_judgeable(labels: Ragged) -> np.ndarray:
    """Which impressions have both a click and a non-click."""
    clicks = labels.sum(labels.values)
    return (clicks > 0) & (clicks < labels.lengths)


def click_log(*parts: Impressions) -> ClickLog:
    """Showings go on where the labels stop."""
    streams = [stream for part in parts for stream in streams_of(part)]
    return ClickLog(streams, parts[0].articles.id_hashes if parts else None)


def streams_of(part: Impressions) -> list[Stream]:
    """What really happened: no list that was made up for a test set, and of drawn lists only the clicks."""
    if part.staged is not None:
        part = part.take(np.flatnonzero(~part.staged))
    if part.left_out is None:
        labels = part.labels if part.labelled else None
        return [Stream(part.times, part.users, part.candidates, labels, part.history, part._context)]
    others = left_out_clicks(part.left_out)
    return [
        Stream.of_clicks(part.times, part.users, part.clicks, part.history),
        Stream.of_clicks(others.times, others.users, Ragged.from_matrix(others.articles[:, None])),
    ]
