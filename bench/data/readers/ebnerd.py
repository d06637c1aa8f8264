"""EB-NeRD (Kruse et al. 2024). Its view counts, read times and scrolls tell of the future, and are never read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.articles import Articles, find
from bench.data.context import NO_DATE, UNKNOWN, UNLISTED_PAGE, Context
from bench.data.impressions import Impressions
from bench.data.ragged import Ragged, pair_keys
from bench.data.readers import locate
from bench.data.readers.assemble import assemble, catalogue
from bench.data.readers.cells import Cells, is_list
from bench.data.readers.files import File, named
from bench.data.readers.lines import is_tab_separated
from bench.data.readers.periods import PeriodReader, file_of
from bench.data.readers.refusal import Where, refuse
from bench.data.readers.tables import Table, located, read_table
from bench.data.readers.times import Clock, to_seconds
from bench.data.windows import Windows
from bench.errors import BenchError

_CLICK_TIMES = "impression_time_fixed"
_REQUEST = ["impression_id", "user_id", "impression_time", "article_ids_inview"]
_CONTEXT = ("device_type", "article_id", "session_id")
_CANDIDATES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class _Catalogue:
    articles: Articles
    published: np.ndarray


class EbnerdReader(PeriodReader):
    family = "ebnerd"

    @classmethod
    def find(cls, path: Path) -> "EbnerdReader | None":
        behaviors, telling = locate.some_behaviors(path), {"shown": "articleidsinview"}
        if behaviors is None or is_tab_separated(behaviors):
            return None
        return cls(path) if located(Table.open([behaviors], telling).columns, telling) else None

    def read_periods(self, folders: list[File]) -> tuple[list[Impressions], list[str]]:
        return _read(folders)


def _behaviors(folder: File) -> File:
    return file_of(folder, locate.BEHAVIORS, "behaviors.parquet")


def _history(folder: File) -> File:
    return file_of(folder, "history", "history.parquet")


def _read(folders: list[File]) -> tuple[list[Impressions], list[str]]:
    """Periods over one catalogue, and notes on what was missing. One period is in memory as a table at a time."""
    parents: list[Any] = [folder.parent for folder in folders]
    files = list({str(file): file for parent in parents if (file := named(parent, "articles"))}.values())
    articles, notes = _read_articles(files) if files else _ids_alone(folders), []
    if not files:
        notes.append("There is no articles.parquet: models that need text cannot run, and diversity is left out.")
    known, periods = _Catalogue(articles, _publication_times(files, articles)), []
    for folder in folders:
        impressions, skipped = _period(known, folder)
        periods.append(impressions)
        pa.default_memory_pool().release_unused()
        if skipped:
            notes.append(f"{folder}: skipped {skipped:,} history entries that are not in articles.parquet.")
    return periods, notes


def _ids_alone(folders: list[File]) -> Articles:
    ids = []
    for folder in folders:
        for file, column in ((_behaviors(folder), "article_ids_inview"), (_history(folder), "article_id_fixed")):
            ids.append(pc.unique(pc.list_flatten(_lists_in(read_table(file, [column]), column))).cast(pa.string()))
    return Articles.from_table(pa.table({"id": pc.unique(pa.concat_arrays(ids)).drop_null()}))


def _publication_times(files: list[File], articles: Articles) -> np.ndarray:
    published = np.full(len(articles), NO_DATE)
    for file in files:
        table = read_table(file, ["article_id"], ("published_time",))
        if "published_time" in table:
            dates = table["published_time"].combine_chunks()
            ids = table.ids("article_id").filter(dates.is_valid())
            published[find(ids, articles.ids)] = to_seconds(dates.drop_null())
    return published


def _read_articles(files: list[File]) -> Articles:
    tables = []
    for file in files:
        table = read_table(file, ["article_id", "title", "category_str"], ("subtitle", "subcategory", "ner_clusters"))
        columns = {"id": table.ids("article_id"), "title": table["title"]}
        columns["category"] = columns["subcategory"] = table["category_str"].cast(pa.string())
        if "subtitle" in table:
            columns["abstract"] = table["subtitle"]
        if "ner_clusters" in table:
            columns["entities"] = pc.binary_join(table["ner_clusters"].cast(pa.list_(pa.string())), ", ")
        if "subcategory" in table:  # a list of numbers, which mean nothing without the category
            number = pc.binary_join(pc.list_slice(table["subcategory"], 0, 1).cast(pa.list_(pa.string())), "")
            joined = pc.binary_join_element_wise(columns["category"], number.fill_null(""), " ")
            columns["subcategory"] = pc.utf8_rtrim_whitespace(joined)
        tables.append(Articles.from_table(pa.table(columns)).to_table())
    return catalogue(pa.concat_tables(tables), lambda _: str(files[-1]), "Are two releases mixed here?")


def _rows_of(ids: pa.Array, articles: Articles) -> np.ndarray:
    """Only the distinct ids are turned into text."""
    coded = ids.dictionary_encode(null_encoding="encode")
    return find(coded.dictionary.cast(pa.string()), articles.ids)[coded.indices.to_numpy()]


def _lists_in(table: Cells, name: str) -> pa.ChunkedArray:
    if not is_list(table[name]):
        raise BenchError(f"{table.where(0)}: {name} must hold lists. Use EB-NeRD's own Parquet files.")
    return table[name]


def _lists(column: pa.ChunkedArray, articles: Articles) -> Ragged:
    rows = [_rows_of(chunk.flatten(), articles) for chunk in column.chunks]
    return Ragged.from_lengths(np.concatenate(rows), pc.list_value_length(column).fill_null(0).to_numpy())


def _labels(table: Cells, shown: Ragged, articles: Articles, where: Where) -> np.ndarray:
    clicked, labels = _lists(_lists_in(table, "article_ids_clicked"), articles), np.zeros(len(shown.values), np.int8)
    in_view = np.zeros(len(clicked.values), bool)
    for chunk in shown.chunks(_CANDIDATES_AT_ONCE):
        clicks, offers = clicked.take(chunk), Ragged.ranges(shown.starts[chunk], shown.lengths[chunk])
        slots = offers.take(clicks.owners)
        matches = shown.values[slots.values] == slots.spread(clicks.values)
        labels[slots.values[matches]] = 1
        in_view[clicked.offsets[chunk.start] : clicked.offsets[chunk.stop]] = slots.sum(matches) > 0
    refuse(
        ~in_view,
        lambda slot: where(clicked.owners[slot]),
        lambda slot: f"the clicked article {pc.list_flatten(table['article_ids_clicked'])[slot]} was not in view.",
    )
    return labels


def _context(table: Cells, known: _Catalogue) -> Context | None:
    if not any(name in table for name in _CONTEXT) and (known.published == NO_DATE).all():
        return None

    def numbers(name: str, kind: pa.DataType) -> np.ndarray:
        column = table[name] if name in table else pa.nulls(len(table))
        return np.asarray(column.cast(kind).fill_null(UNKNOWN))

    pages = np.full(len(table), UNKNOWN, np.int32)
    if "article_id" in table:
        read = table["article_id"].combine_chunks()
        rows = _rows_of(read.drop_null(), known.articles)
        pages[np.asarray(read.is_valid())] = np.where(rows < 0, UNLISTED_PAGE, rows)
    return Context(numbers("device_type", pa.int8()), pages, numbers("session_id", pa.int64()), known.published)


def _period(known: _Catalogue, folder: File) -> tuple[Impressions, int]:
    histories = _Histories.read(_history(folder), known.articles)
    optional = ("article_ids_clicked", "is_beyond_accuracy", *_CONTEXT)
    table = read_table(_behaviors(folder), _REQUEST, optional)
    where = table.where
    shown = _lists(_lists_in(table, "article_ids_inview"), known.articles)
    refuse(
        shown.values < 0,
        lambda slot: where(shown.owners[slot]),
        lambda slot: f"candidate {pc.list_flatten(table['article_ids_inview'])[slot]} is not in articles.parquet.",
    )
    labels = _labels(table, shown, known.articles, where) if "article_ids_clicked" in table else None
    ids, users = table.ids("impression_id"), table.ids("user_id", may_be_empty=True)
    seconds, context = Clock().seconds(table["impression_time"].combine_chunks(), where), _context(table, known)
    # The test set's lists for measuring diversity were never shown, and all have the id 0.
    staged = np.asarray(pc.equal(ids, "0")) if labels is None else None
    if staged is not None and "is_beyond_accuracy" in table:
        staged = np.asarray(table["is_beyond_accuracy"].cast(pa.bool_()).fill_null(False))
    history, skipped = histories.before(users, seconds), histories.skipped
    table = histories = None  # type: ignore[assignment]
    pa.default_memory_pool().release_unused()
    return assemble(known.articles, ids, users, seconds, history, shown, labels, where, context, staged), skipped


@dataclass(frozen=True)
class _Histories:
    readers: pa.Array
    clicks: Ragged
    dates: np.ndarray
    skipped: int

    @staticmethod
    def read(file: File, articles: Articles) -> "_Histories":
        table = read_table(file, ["user_id", "article_id_fixed"], (_CLICK_TIMES,))
        readers, where = table.ids("user_id"), table.where
        refuse(find(readers, readers) != np.arange(len(readers)), where, "a second history of the same user.")
        clicks = _lists(_lists_in(table, "article_id_fixed"), articles)
        dates, listed = _click_dates(table, clicks, where), clicks.values >= 0
        if not listed.all():
            clicks, dates = clicks.filter(listed), dates[listed]
        falls = np.flatnonzero(dates[1:] < dates[:-1]) + 1
        if not np.isin(falls, clicks.offsets).all():
            order = np.lexsort((dates, clicks.owners))
            clicks, dates = clicks.with_values(clicks.values[order]), dates[order]
        return _Histories(readers, clicks, dates, len(listed) - len(dates))

    def before(self, users: pa.Array, times: np.ndarray) -> Windows:
        """Per impression, its reader's clicks from strictly before its time, oldest first."""
        readers = find(users, self.readers)  # a stranger's -1 finds the empty row at the end
        begins, ends = (
            self.clicks.offsets[readers],
            np.append(self.clicks.offsets[1:], self.clicks.offsets[-1])[readers],
        )
        if len(self.dates) and self.dates.max() >= times.min():
            moments = np.unique(times)
            keys = pair_keys(self.clicks.owners, np.searchsorted(moments, self.dates, side="right"))
            wanted = pair_keys(readers % (len(self.readers) + 1), np.searchsorted(moments, times))
            ends = np.searchsorted(keys, wanted, side="right")
        return Windows(self.clicks.values.astype(np.int32, copy=False), begins, ends - begins)


def _click_dates(histories: Cells, clicks: Ragged, where: Where) -> np.ndarray:
    """The second of each click in the histories. A file without dates is taken to lie wholly in the past."""
    if _CLICK_TIMES not in histories:
        return np.broadcast_to(np.iinfo(np.int64).min, len(clicks.values))
    lists = histories[_CLICK_TIMES]
    uneven = pc.list_value_length(lists).fill_null(0).to_numpy() != clicks.lengths
    refuse(uneven, where, f"{_CLICK_TIMES} and article_id_fixed differ in length.")
    dates = pc.list_flatten(lists)
    refuse(dates.is_null(), lambda slot: where(clicks.owners[slot]), f"an entry of {_CLICK_TIMES} is empty.")
    return np.concatenate([np.zeros(0, np.int64), *map(to_seconds, dates.chunks)])
