"""Cutting a log into a training and a test period, and reading a further one beside it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from bench.data.articles import Articles, find
from bench.data.drawing import NON_CLICKS, Clicks
from bench.data.impressions import Impressions
from bench.data.readers.cells import Cells
from bench.data.readers.description import Description
from bench.data.readers.log_impressions import DrawnLists, clicks_in, shown_lists, with_histories
from bench.data.readers.log_rows import LogRows, articles_in_log, listed_articles
from bench.data.readers.reader import FurtherData
from bench.data.readers.times import Clock
from bench.data.splits import Dataset, moment
from bench.errors import BenchError

_DAY = 86_400


@dataclass(frozen=True)
class Log:
    name: str
    rows: LogRows
    articles: Articles
    description: Description
    notes: list[str]

    @staticmethod
    def of(name: str, log: Cells, listed: Cells | None, description: Description) -> "Log":
        every = LogRows.of(log, Clock(description.time_format, description.time_zone))
        articles, rows = listed_articles(listed) if listed else articles_in_log(log, every), every.with_an_article()
        notes = [f"Skipped {len(every) - len(rows):,} rows without an article."] if len(rows) < len(every) else []
        if not len(rows):
            raise BenchError(f"{log.where(0)}: article_id is empty, here and in every other row.")
        if not articles.has("title"):
            notes.append("There are no titles, so models that read text cannot run.")
        return Log(name, rows, articles, description, notes)

    @cached_property
    def _shown(self) -> Impressions:
        return shown_lists(self.rows, self.articles)

    @cached_property
    def _drawn(self) -> DrawnLists:
        return DrawnLists.of(self._clicks, self.articles, self.name)

    @cached_property
    def _clicks(self) -> Clicks:
        rows = self.rows
        if rows.has_non_clicks:
            return clicks_in(self._shown)
        return Clicks(rows.users.take(np.arange(len(rows))), rows.times, rows.article_rows(self.articles)).canonical()

    @cached_property
    def _test_start(self) -> int:
        times, given = (self._shown if self.rows.has_non_clicks else self._drawn.impressions).times, self.description
        start = int(times[int(len(times) * (1 - given.test_share))])
        if given.test_from is not None:
            start = int(Clock(zone=given.time_zone).seconds(pa.array([str(given.test_from)]), lambda _: "test_from")[0])
        if not times[0] < start <= times[-1]:
            raise BenchError(
                f"{self.name} cannot be split at {moment(start)} UTC: its impressions run from {moment(times[0])} "
                f"to {moment(times[-1])}."
            )
        return start

    def _refuse_unlabelled_lists(self) -> None:
        """If the column of labels went unnoticed, every article that was shown would pass for a click."""
        rows = self.rows
        if rows.labels is None and not self.description.clicks_only and len(np.unique(rows.times % _DAY)) > 2:
            named = find(rows.users.values, pa.array([""])) < 0
            keys = rows.moments[named[rows.users.codes]]
            if 2 * len(np.unique(keys)) <= len(keys) > 0:
                raise BenchError(
                    f"{self.name} has no column named clicked, yet it looks like lists that were shown: most rows "
                    "share their reader and second with another. In a description, name it under [columns] as "
                    'clicked = "YOUR COLUMN", or put clicks_only = true.'
                )

    def dataset(self) -> Dataset:
        self._refuse_unlabelled_lists()
        start, caption = self._test_start, ""
        if self.rows.has_non_clicks:
            cut = int(np.searchsorted(self._shown.times, start))
            periods = [self._shown.take(slice(0, cut)), self._shown.take(slice(cut, None))]
        else:
            is_test = self._clicks.times >= start
            periods = [self._drawn.part(~is_test), self._drawn.part(is_test)]
            caption = (
                f"The log holds only clicks, so each has {NON_CLICKS} non-clicks drawn from what others clicked just "
                f"before. {is_test.sum() - len(periods[1]):,} of the test period's {is_test.sum():,} clicks could not "
                "themselves have been drawn, and are left out."
            )
        # Histories stop where the test period starts, so that no test label reaches a model through them.
        train, dev = (with_histories(part, self._clicks, np.minimum(part.times, start)) for part in periods)
        return Dataset(self.name, train, dev, notes=tuple(self.notes), caption=caption)

    def further(self, run: "Log | None") -> FurtherData:
        """All of this log's impressions. Within the run's test period, they get the histories that the run had."""
        new = self.articles.to_table().filter(find(self.articles.ids, run.articles.ids) < 0) if run else None
        articles = Articles.from_table(pa.concat_tables([run.articles.to_table(), new])) if run else self.articles
        own, earlier = replace(self, articles=articles), run and replace(run, articles=articles)
        known: list[Impressions] = []
        if self.rows.has_non_clicks or (self.rows.labels is None and run and run.rows.has_non_clicks):
            asked, clicks = own._shown, clicks_in(own._shown)
            if earlier and earlier.rows.has_non_clicks:
                known = [earlier._shown]
            clicks = earlier._clicks.joined(clicks) if earlier else clicks
        else:
            clicks = earlier._clicks.joined(own._clicks).canonical() if earlier else own._clicks
            drawn, is_own = DrawnLists.of(clicks, articles, self.name), clicks.among(own._clicks)
            asked = drawn.part(is_own)
            known = [drawn.part(~is_own)] if (~is_own)[drawn.impressions.file_rows].any() else []

        def completed(part: Impressions) -> Impressions:
            frozen_at = np.where(part.times <= run.rows.times.max(), run._test_start, part.times) if run else part.times
            return with_histories(part, clicks, np.minimum(part.times, frozen_at))

        return FurtherData(completed(asked), list(map(completed, known)), self.notes)


def dataset_of(name: str, log: pa.Table, articles: pa.Table | None = None) -> Dataset:
    """For a reader of your own: a log and its articles, as Arrow tables with the documented columns."""
    listed = None if articles is None else Cells(articles, lambda row: f"The articles of {name}, row {row + 1}")
    return Log.of(name, Cells(log, lambda row: f"{name}, row {row + 1}"), listed, Description()).dataset()
