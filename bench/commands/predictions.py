"""Another tool's predictions, lined up with a test set: a list per impression, or a row per candidate."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.commands.prediction_files import Predicted, open_predictions
from bench.data.articles import find
from bench.data.ragged import Ragged, pair_keys, searched
from bench.data.readers.cells import Cells, as_text
from bench.data.readers.refusal import Where, joined_places, refuse
from bench.data.readers.times import NUMBER
from bench.errors import BenchError
from bench.evaluation.truth import Truth


@dataclass(frozen=True)
class _Block:
    """For each number in some rows: its row, its slot in the truth and its value."""

    cells: Cells
    rows: np.ndarray
    slots: np.ndarray
    values: np.ndarray


def read_predictions(path: Path, truth: Truth) -> np.ndarray:
    """Scores that line up with the truth. Rows may come in any order."""
    predicted = open_predictions(path)
    numbers, given = np.zeros(len(truth.candidates.values)), np.full(len(truth.candidates.values), -1)
    places, lengths = list[Where](), list[int]()
    for block in (_list_blocks if predicted.has_lists else _candidate_blocks)(predicted, truth):
        rows, earlier = sum(lengths) + block.rows, given[block.slots]
        places.append(block.cells.where)
        lengths.append(len(block.cells))
        new = np.flatnonzero(earlier < 0)[::-1]  # backwards, so that of equal slots the first stays
        given[block.slots[new]], numbers[block.slots[new]] = rows[new], block.values[new]
        if len(differing := np.flatnonzero(numbers[block.slots] != block.values)):
            where, slot = joined_places(places, lengths), block.slots[differing[0]]
            name = _name(truth, slot, predicted.has_lists)
            raise BenchError(f"{where(rows[differing[0]])}: {name} has other numbers in {where(given[slot])}.")
    if len(missing := np.flatnonzero(given < 0)):
        missing = np.intersect1d(missing, truth.candidates.starts) if predicted.has_lists else missing
        names = "; ".join(_name(truth, int(slot), predicted.has_lists) for slot in missing[:5])
        more = "; ..." if len(missing) > 5 else ""
        raise BenchError(f"{path} is missing {len(missing):,} of the split's lines: {names}{more}.")
    if predicted.meaning == "unsaid" and _are_ranks(truth.candidates.with_values(numbers)):
        raise BenchError(
            f"{path} numbers each impression's candidates 1, 2, ..., which may be ranks or scores. Give it a header "
            "that says which: impression_id, article_id, and then rank or score."
        )
    if predicted.meaning == "ranks" and ((numbers < 0) | (2 * numbers % 1 != 0)).any():
        raise BenchError(f"{path} is headed as ranks, but holds other numbers than 1, 2, ... Head scores as score.")
    return -numbers if predicted.meaning == "ranks" else numbers


def _are_ranks(lists: Ragged) -> bool:
    if not np.array_equal(whole := lists.values.clip(0, 1 << 30).astype(np.int64), lists.values):
        return False
    return np.array_equal(np.sort(lists.with_values(whole).keys) & 0xFFFFFFFF, lists.positions + 1)


def _name(truth: Truth, slot: int, whole: bool) -> str:
    impression = f"impression {truth.ids[int(np.searchsorted(truth.candidates.offsets, slot, side='right')) - 1]}"
    return impression if whole else f"{impression}, article {truth.catalogue.ids[truth.candidates.values[slot]]}"


def _impressions(cells: Cells, truth: Truth) -> np.ndarray:
    ids = cells.coded_ids("impression_id")
    rows = find(ids.values, truth.ids)
    where = ids.first_place(cells.where)
    refuse(rows < 0, where, lambda at: f"impression {ids.values[at]} is extra: it is not in this split's test set.")
    return rows[ids.codes]


def _numbers(column: pa.Array, where: Where) -> np.ndarray:
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        text, values = column, column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    else:
        text = pc.utf8_trim_whitespace(as_text(column))
        # A comma is a decimal mark only if no number has a point, and some could not be a thousand.
        is_decimal = pc.any(pc.match_substring_regex(text, r"^[+-]?0,|,(\d\d?|\d{4,})([eE].*)?$")).as_py()
        if is_decimal and not pc.any(pc.match_substring(text, ".")).as_py():
            text = pc.replace_substring(text, ",", ".")
        values = pc.if_else(pc.match_substring_regex(text, NUMBER), text, "nan").cast(pa.float64()).to_numpy()
    refuse(~np.isfinite(values), where, lambda at: f"{str(text[at])[:40]!r} is not a finite number like 0.25.")
    return values


def _list_blocks(predicted: Predicted, truth: Truth) -> Iterator[_Block]:
    for cells in predicted.batches:
        yield _list_block(cells, predicted.meaning, truth)


def _list_block(cells: Cells, meaning: str, truth: Truth) -> _Block:
    rows = _impressions(cells, truth)
    words = pc.ascii_split_whitespace(pc.ascii_trim(pc.replace_substring(cells.text("number"), ",", " "), "[] \t"))
    lengths, positions = words.value_lengths().to_numpy(), truth.file_positions.take(rows)
    listed = Ragged.from_lengths(np.empty(lengths.sum()), lengths)
    listed.values[:] = _numbers(words.flatten(), lambda slot: cells.where(listed.owners[slot]))
    refuse(
        listed.lengths != positions.lengths,
        cells.where,
        lambda row: f"{listed.lengths[row]} {meaning} for {positions.lengths[row]} candidates.",
    )
    if meaning == "ranks":
        outside = listed.sum((listed.values < 1) | (listed.values > listed.spread(listed.lengths)))
        refuse(outside > 0, cells.where, "the ranks are not between 1 and the number of candidates.")
    values = listed.values[listed.spread(listed.starts) + positions.values]
    return _Block(cells, listed.owners, truth.candidates.slots(rows), values)


def _candidate_blocks(predicted: Predicted, truth: Truth) -> Iterator[_Block]:
    keys = truth.candidates.keys  # sorted, since candidates are stored in catalogue order
    used = np.zeros(len(keys), np.int64)
    for cells in predicted.batches:
        yield _candidate_block(cells, truth, keys, used)


def _candidate_block(cells: Cells, truth: Truth, keys: np.ndarray, used: np.ndarray) -> _Block:
    rows, articles = _impressions(cells, truth), cells.coded_ids("article_id")
    wanted = pair_keys(rows, find(articles.values, truth.catalogue.ids)[articles.codes])
    slots, ends = searched(keys, wanted), searched(keys, wanted + 1)
    refuse(
        slots == ends,
        cells.where,
        lambda row: f"article {articles.at(row)} is extra: impression {truth.ids[rows[row]]} does not show it.",
    )
    for row in np.flatnonzero(ends - slots > 1):  # an impression that shows an article twice has two lines for it
        first = slots[row]
        slots[row] = min(first + used[first], ends[row] - 1)
        used[first] += 1
    return _Block(cells, np.arange(len(slots)), slots, _numbers(cells["number"].combine_chunks(), cells.where))
