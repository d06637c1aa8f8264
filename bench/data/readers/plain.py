"""A publisher's own log: one row per article shown, in CSV or Parquet."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.articles import FIELDS, Articles, find
from bench.data.impressions import Impressions
from bench.data.ragged import Ragged, pair_keys
from bench.data.readers.assemble import assemble, catalogue
from bench.data.readers.refusal import Where, refuse
from bench.data.readers.tabular import id_column, read_table
from bench.data.readers.times import parse_times, to_seconds
from bench.data.windows import Windows
from bench.errors import BenchError

TEST_SHARE = 0.2
HISTORY_KEPT = 200


def table_in(folder: Path, stem: str) -> Path | None:
    files = [file for suffix in (".csv", ".parquet") if (file := folder / f"{stem}{suffix}").is_file()]
    if len(files) > 1:
        raise BenchError(f"{folder} holds both {stem}.csv and {stem}.parquet. Keep one of them there.")
    return files[0] if files else None


def read_plain(file: Path) -> tuple[list[Impressions], list[str]]:
    """The earlier and the latest impressions of a log, and notes on what was missing."""
    table, where = read_table(file, ["impression_id", "user_id", "time", "article_id", "clicked"])
    ids, users, shown = (id_column(table, name, where) for name in ("impression_id", "user_id", "article_id"))
    times, labels = _times(table["time"].combine_chunks(), where), _labels(table, where)
    articles, notes = _articles(file.parent, shown)
    rows = find(shown, articles.ids)
    refuse(rows < 0, where, lambda row: f"article {shown[row]} is not in the articles file.")
    first = find(ids, ids)
    refuse(
        (times != times[first]) | np.asarray(pc.not_equal(users, users.take(first))),
        where,
        lambda row: f"impression {ids[row]} has another user or time in {where(first[row])}.",
    )
    once = np.zeros(len(rows), bool)
    once[np.unique(pair_keys(first, rows), return_index=True)[1]] = True
    refuse(~once, where, lambda row: f"impression {ids[row]} lists article {shown[row]} a second time.")

    heads, lengths = np.unique(first, return_counts=True)
    test_start = np.sort(times[heads])[int(len(heads) * (1 - TEST_SHARE))]
    if test_start == times.min():
        raise BenchError(f"{file} cannot be split by time: it has no impressions before its latest ones.")
    # Histories stop where the test period starts, so that no test label reaches a model through them.
    readers = find(users, users)
    clicks = np.flatnonzero(labels)
    history = _histories(
        readers[clicks], times[clicks], rows[clicks], readers[heads], np.minimum(times[heads], test_start)
    )
    order = np.argsort(first, kind="stable")
    candidates = Ragged.from_lengths(rows[order], lengths)
    every = assemble(
        articles,
        ids.take(heads),
        users.take(heads),
        times[heads],
        history,
        candidates,
        labels[order],
        lambda row: where(heads[row]),
    )
    cut = int(np.searchsorted(every.times, test_start))
    return [every.take(slice(0, cut)), every.take(slice(cut, None))], notes


def _times(column: pa.Array, where: Where) -> np.ndarray:
    refuse(column.is_null(), where, "time is empty.")
    if pa.types.is_timestamp(column.type):
        return to_seconds(column)
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    refuse(
        pc.match_substring(text, "/"),
        where,
        lambda row: f"day and month are in doubt in {text[row].as_py()[:40]!r}. Write 2024-03-01 15:27:42.",
    )
    return parse_times(text, where)


def _labels(table: pa.Table, where: Where) -> np.ndarray:
    text = pc.utf8_lower(id_column(table, "clicked", where))
    answers = find(text, pa.array(["0", "1", "false", "true", "no", "yes"]))
    refuse(answers < 0, where, lambda row: f"clicked must be 0 or 1, not {text[row].as_py()[:40]!r}.")
    return answers % 2


def _articles(folder: Path, shown: pa.Array) -> tuple[Articles, list[str]]:
    if (file := table_in(folder, "articles")) is None:
        note = "There is no articles file: models that read text cannot run, and diversity is left out."
        return Articles.from_table(pa.table({"id": pc.unique(shown)})), [note]
    table, where = read_table(file, ["article_id", "title"], FIELDS)
    for name in set(FIELDS) & set(table.column_names):
        trimmed = pc.utf8_trim_whitespace(table[name].cast(pa.string()))
        table = table.drop_columns(name).append_column(name, trimmed)
    if "subcategory" not in table.column_names and "category" in table.column_names:
        table = table.append_column("subcategory", table["category"])
    return catalogue(table.append_column("id", id_column(table, "article_id", where)), where, "Keep one row."), []


def _histories(
    clickers: np.ndarray, click_times: np.ndarray, clicked: np.ndarray, readers: np.ndarray, until: np.ndarray
) -> Ragged:
    """Each reader's latest clicks strictly before `until`."""
    moments = np.unique(np.concatenate([click_times, until]))
    keys = pair_keys(clickers, np.searchsorted(moments, click_times))
    order = np.lexsort((clicked, keys))
    ends = np.searchsorted(keys[order], pair_keys(readers, np.searchsorted(moments, until)))
    starts = np.maximum(np.searchsorted(keys[order], pair_keys(readers, np.zeros_like(readers))), ends - HISTORY_KEPT)
    return Windows(clicked[order].astype(np.int32), starts, ends - starts)
