"""What there is to recommend at the end of a dataset, and to whom."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.articles import Articles, find
from bench.data.clicklog import ClickLog
from bench.data.context import Context
from bench.data.impressions import click_log, streams_of
from bench.data.ragged import Ragged, places_in
from bench.data.splits import Dataset
from bench.errors import BenchError

POOL = 200


class Shelf:
    def __init__(self, dataset: Dataset) -> None:
        self.periods, self.articles = (dataset.train, dataset.dev), dataset.dev.articles
        self.streams = [stream for period in self.periods for stream in streams_of(period) if len(stream.times)]
        self.now = max(int(stream.times[-1]) for stream in self.streams) + 1
        users = pc.unique(pa.chunked_array([stream.users for stream in self.streams]))
        self.readers = users.filter(pc.not_equal(users, "")).sort()

    @cached_property
    def log(self) -> ClickLog:
        return click_log(*self.periods)

    @cached_property
    def pool(self) -> np.ndarray:
        """The articles that were shown last or, in a log of clicks, clicked last."""
        stream = streams_of(self.periods[-1])[0]
        newest_first = stream.shown.take(slice(-100 * POOL, None)).values[::-1]
        return np.sort(newest_first[np.sort(np.unique(newest_first, return_index=True)[1])][:POOL])

    @cached_property
    def _clicks(self) -> Ragged:
        """Per reader, oldest first. The last row, which a stranger's -1 finds, is empty."""
        lists = Ragged.concatenate([stream.lists("clicks") for stream in self.streams])
        readers = lists.spread(find(pa.concat_arrays([stream.users for stream in self.streams]), self.readers))
        times = lists.spread(np.concatenate([stream.times for stream in self.streams]))
        order = np.lexsort((lists.values, times, readers))[np.count_nonzero(readers < 0) :]
        return Ragged.from_lengths(lists.values[order], np.bincount(readers[order], minlength=len(self.readers) + 1))

    @cached_property
    def _last_rows(self) -> list[np.ndarray]:
        """Per period, each reader's last impression, or -1."""
        backwards = [np.append(find(self.readers, period.users[::-1]), -1) for period in self.periods]
        return [np.where(at < 0, -1, len(period) - 1 - at) for at, period in zip(backwards, self.periods, strict=True)]

    def histories(self, users: pa.Array) -> Ragged:
        """All that each has read: the histories that the data gives, and then every click."""
        readers = find(users, self.readers) % (len(self.readers) + 1)
        read = self._clicks.take(readers)
        for period, rows in zip(reversed(self.periods), reversed(self._last_rows), strict=True):
            given = period.history.take(rows[readers].clip(min=0))
            given = given.last(np.where(rows[readers] < 0, 0, given.lengths))
            read = given.filter(~among(given, read)).followed_by(read)
        return read

    def context(self, requests: int, articles: int) -> Context | None:
        """Of a reader's situation nothing is known, but the dates of publication are."""
        if not self.periods[-1].has_context:
            return None
        known = self.periods[-1].context.take(slice(0, 0)).moved(np.arange(len(self.articles)), articles)
        return replace(Context.unknown(requests, articles), published=known.published)


def among(articles: Ragged, others: Ragged) -> np.ndarray:
    return places_in(np.sort(others.keys), articles.keys) >= 0


def with_typed(articles: Articles, headlines: Sequence[str]) -> Articles:
    """Add headlines at the end. `sports: Some title` names a known category or subcategory first."""
    parents = dict(zip(articles.subcategory.to_pylist(), articles.category.to_pylist(), strict=True))
    parents |= {category: category for category in articles.category_names.to_pylist()}
    spellings, rows = {name.lower(): name for name in parents}, []
    for number, headline in enumerate(headlines, 1):
        start, colon, rest = headline.partition(":")
        section = spellings.get(start.strip().lower(), "") if colon else ""
        if not (title := (rest if section else headline).strip()):
            raise BenchError("A headline is empty.")
        known = {"title": title, "category": parents.get(section, ""), "subcategory": section}
        rows.append({"id": f"typed-{number}", "abstract": "", "entities": ""} | known)
    table = articles.to_table()
    return Articles.as_given(pa.concat_tables([table, pa.Table.from_pylist(rows, table.schema)]))
