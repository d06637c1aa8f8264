"""Invented data in EB-NeRD's files, of any size. Articles rise and fade, and readers click the one of the hour."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

WEEK = 7 * 86_400
START = 1_684_393_200
FIRST_ID = 9_000_000
_ROWS_AT_ONCE = 500_000


def _lists(values, lengths):
    return pa.LargeListArray.from_arrays(np.concatenate([[0], np.cumsum(lengths)]), values)


def _times(seconds):
    return pa.array(seconds.astype("datetime64[s]").astype("datetime64[us]"))


def _write(file, tables):
    file.parent.mkdir(parents=True, exist_ok=True)
    first = next(tables)
    with pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _behaviors(rng, week, impressions, readers, articles, labelled):
    for start in range(0, impressions, _ROWS_AT_ONCE):
        count = min(_ROWS_AT_ONCE, impressions - start)
        seconds, lengths = rng.integers(0, WEEK, count) + week * WEEK, np.minimum(4 + rng.geometric(0.14, count), 40)
        newest = (articles // 2 + seconds * (articles // 6) // WEEK).astype(np.int32)
        places = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        shown = np.repeat(newest, lengths) - 2 * places - rng.integers(0, 2, len(places))
        clicked = shown[np.cumsum(lengths) - lengths + np.minimum(rng.geometric(0.4, count), lengths) - 1]
        columns = {
            "impression_id": np.arange(start, start + count, dtype=np.uint32) + 1 + week * 20_000_000,
            "article_id": pa.array(FIRST_ID + newest - 5, mask=rng.random(count) < 0.7),
            "impression_time": _times(START + seconds),
            "read_time": rng.random(count, np.float32),
            "device_type": rng.integers(1, 4, count, np.int8),
            "article_ids_inview": _lists((FIRST_ID + shown).astype(np.int32), lengths),
            "article_ids_clicked": _lists((FIRST_ID + clicked).astype(np.int32), np.ones(count, int)),
            "user_id": (readers * rng.random(count) ** 2).astype(np.uint32),
            "session_id": (seconds // 1800).astype(np.uint32),
        }
        yield pa.table(columns).drop_columns([] if labelled else ["article_ids_clicked"])


def _histories(rng, week, readers, articles, length):
    for start in range(0, readers, _ROWS_AT_ONCE // 10):
        users = np.arange(start, min(readers, start + _ROWS_AT_ONCE // 10), dtype=np.uint32)
        # The most active readers have the longest histories.
        lengths = 1 + rng.poisson(length * 0.55 / np.sqrt(0.01 + users / readers))
        seconds = START + week * WEEK - np.repeat(np.cumsum(lengths), lengths) * 60 + np.arange(lengths.sum()) * 60
        read = FIRST_ID + rng.integers(0, articles // 2, lengths.sum(), np.int32)
        columns = {"article_id_fixed": _lists(read, lengths), "impression_time_fixed": _lists(_times(seconds), lengths)}
        yield pa.table({"user_id": users} | columns)


def simulate(folder, periods, readers, articles=240, history=8, text=True):
    """`periods` gives the impressions of `train`, `validation` or `test`."""
    folder, numbers = Path(folder), np.arange(articles)
    for name, impressions in periods.items():
        week = ["train", "validation", "test"].index(name)
        rng = np.random.default_rng(week)
        _write(
            folder / name / "behaviors.parquet", _behaviors(rng, week, impressions, readers, articles, name != "test")
        )
        _write(folder / name / "history.parquet", _histories(rng, week, readers, articles, history))
    if text:
        columns = {
            "article_id": (FIRST_ID + numbers).astype(np.int32),
            "title": [f"keeper plans cup {number}" for number in numbers],
            "category_str": [f"section {number % 7}" for number in numbers],
            "published_time": _times(START + (numbers - articles // 2) * WEEK // (articles // 6) - 600),
        }
        pq.write_table(pa.table(columns), folder / "articles.parquet")
    return folder


def changed(file, change):
    pq.write_table(change(pq.read_table(file)), file)


def with_column(file, name, make):
    changed(
        file,
        lambda table: table.drop_columns([name] * (name in table.column_names)).append_column(
            name, pa.array(make(table))
        ),
    )
