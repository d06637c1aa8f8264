"""Telling what a file of predictions holds: lists or single numbers, and ranks or scores."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from bench.data.readers.cells import Cells, is_list
from bench.data.readers.files import (
    PARQUET_SIGNATURE,
    File,
    files_in,
    is_table_name,
    is_zip,
    matching,
    open_text,
    open_zip,
    start_of,
)
from bench.data.readers.lines import read_lines
from bench.data.readers.refusal import refuse
from bench.data.readers.tables import Table, is_wordy, located, plain
from bench.errors import BenchError

Meaning = Literal["scores", "ranks", "unsaid"]
_RANK_LINE = r"^\s*(?P<impression_id>[^\s,;\"{]+)\s*(?P<number>\[[^\]]*\])\s*$"
_IDS = {
    "impression_id": "impr?(ession)?id|impr?(ession)?index|impr?(ession)?|requestid|queryid|qid|id",
    "article_id": "article(id)?|news(id)?|item(id)?|candidate(id)?|doc(id)?|nid",
}
_WORDS: dict[Meaning, str] = {
    "scores": "scores?|preds?|predicted|predictions?|prob[as]?|probability|probabilities|logits?",
    "ranks": "ranks?|ranked|rankings?|positions?|pos|order|place",
}
_NO_PREDICTION = "(unnamed)?0?|index.*|user.*|.*time.*|labels?|clicked|click|y(true)?|target|model"


@dataclass(frozen=True)
class Predicted:
    batches: Iterator[Cells]
    """With `impression_id`, `number` and, unless the numbers are lists, `article_id`."""
    has_lists: bool
    meaning: Meaning


def open_predictions(path: Path) -> Predicted:
    if not (files := files_in(open_zip(path)) if is_zip(path) else matching(path)):
        raise BenchError(f"There is no file {path}.")
    if is_zip(path):  # a submission may have a note or code beside it
        files = [file for file in files if is_table_name(file.name, "predictions?|scores")] or files
    if _has_rank_lines(files[0]):
        return Predicted(chain.from_iterable(map(_rank_lines, files)), True, "ranks")
    table = Table.open(files, _IDS | _WORDS, or_else=lambda cells: is_wordy(cells) or cells[-3:] == ["0", "1", "2"])
    ids = located(table.columns, _IDS)
    if "impression_id" not in ids:
        ids = _by_position(table, path)
    column, meaning = _number_column([name for name in table.columns if name not in ids.values()], path)
    headings = {name: plain(heading) for name, heading in (ids | {"number": column}).items()}
    first = next(batches := table.batches(headings, list(headings)))
    if has_lists := is_list(first["number"]) or "article_id" not in ids:
        meaning = "ranks" if meaning == "unsaid" else meaning  # as in a submission
    return Predicted(chain([first], batches), has_lists, meaning)


def _has_rank_lines(file: File) -> bool:
    if start_of(file).startswith(PARQUET_SIGNATURE):
        return False
    with open_text(file) as text:
        return bool(re.match(r"\s*[^\s,;\"{[]+\s*\[", text.read(4096)))


def _rank_lines(file: File) -> Iterator[Cells]:
    for lines in read_lines(file):
        parts = pc.extract_regex(lines.text, _RANK_LINE)
        refuse(parts.is_null(), lines.where, "not an impression id and its ranks, as in `7 [2,3,1]`. Is it cut off?")
        yield Cells(pa.Table.from_struct_array(parts), replace(lines, text=None).where)


def _by_position(table: Table, path: Path) -> dict[str, str]:
    """pandas may have put its index first."""
    if len(columns := table.columns) not in (3, 4):
        raise BenchError(
            f"{path} needs the columns impression_id, article_id and score. It has: {', '.join(table.columns)}."
        )
    return dict(zip(_IDS, columns[-3:-1], strict=True))


def _number_column(columns: list[str], path: Path) -> tuple[str, Meaning]:
    """A score wins over a rank beside it, which may be the place on the page."""
    said: dict[str, list[Meaning]] = {}
    for column in columns:
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", column)
        said[column] = [
            one for one, pattern in _WORDS.items() if any(re.fullmatch(pattern, word.lower()) for word in words)
        ]
    choices: list[tuple[Meaning, list[str]]] = [
        (one, [name for name in columns if said[name] == [one]]) for one in _WORDS
    ]
    choices.append(("unsaid", [name for name in columns if not re.fullmatch(_NO_PREDICTION, plain(name))]))
    for meaning, found in choices:
        if len(found) > 1:
            raise BenchError(f"{path} has several columns that may be the predictions: {', '.join(found)}. Keep one.")
        if found:
            return found[0], meaning
    raise BenchError(f"{path} needs a column headed score or rank. Besides the ids it has: {', '.join(columns)}.")
