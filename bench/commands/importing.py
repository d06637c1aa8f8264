"""`bench import`: another tool's predictions as a row, if they cover exactly the split."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.commands.exporting import SUBMISSIONS
from bench.data.articles import find
from bench.data.hashing import fingerprint
from bench.data.ragged import Ragged, pair_keys
from bench.data.readers.lines import File, Lines, first_cells, open_zip, read_lines
from bench.data.readers.refusal import plain_ids, refuse
from bench.errors import BenchError
from bench.evaluation.truth import Truth
from bench.execution.environment import environment
from bench.files import key_of
from bench.planning import registry
from bench.results.results import Results
from bench.store.records import LEADERBOARD, JobRecord, RowRecord

_RANKS = r"^\s*(?P<id>\S+)\s+\[\s*(?P<ranks>\d{1,9}(?:\s*,\s*\d{1,9})*)\s*\]\s*$"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def import_predictions(results: Results, file: str | Path, name: str, no_history: str | Path | None = None) -> Results:
    """Add the row. `no_history` may give a second file, for the view with histories hidden."""
    taken = name in (*registry.registered(), *registry.groups()) or (
        name in results.rows and not results.rows[name].imported
    )
    if taken or not name.strip() or not name.isprintable():
        raise BenchError(f"{name!r} cannot name this row: it is empty, unprintable or a model's. Choose another.")
    files = {"all": file} | ({"no-history": no_history} if no_history else {})
    views = {view: read_predictions(Path(path), results.truth) for view, path in files.items()}
    store, split = results.store, results.split.fingerprint
    key = key_of(split, name, fingerprint(*views.values()))
    with store.scores(key).lock():
        store.write_scores(key, views, JobRecord(model=name, split=split, environment=environment()))
    store.set_row(split, LEADERBOARD, name, RowRecord(label=name, jobs=[key], imported=True))
    store.mark_latest()
    return Results(store.path, fingerprint=split)


def _inside(path: Path) -> File:
    if not path.is_file():
        raise BenchError(f"There is no file {path}.")
    if path.suffix.lower() != ".zip":
        return path
    archive = open_zip(path)
    wanted = [*SUBMISSIONS.values(), "scores.tsv"]
    names = [name for name in archive.root.namelist() if name.rpartition("/")[2] in wanted]
    if len(names) != 1:
        raise BenchError(f"{path} must hold one {' or '.join(wanted)}.")
    return archive / names[0]


def read_predictions(path: Path, truth: Truth) -> np.ndarray:
    """Scores that line up with the truth, from either format. Lines may come in any order."""
    blocks = read_lines(_inside(path))
    head = next(blocks)
    is_ranks = "[" in head.text[0].as_py()
    scores, given = np.zeros(len(truth.candidates.values)), np.zeros(len(truth.candidates.values), np.int64)
    parsed = (
        (_rank_block(lines, truth) for lines in chain([head], blocks)) if is_ranks else _scores(head, blocks, truth)
    )
    for block in parsed:
        lines, rows, slots = block.lines, block.rows, block.slots
        places = lines.numbers[rows]
        earlier = given[slots]
        given[slots[::-1]] = places[::-1]  # of equal slots, the first line stays
        first = np.where(earlier > 0, earlier, given[slots])
        if len(repeated := np.flatnonzero(first != places)):
            at = repeated[0]
            raise BenchError(f"{lines.where(rows[at])}: {_name(truth, slots[at], is_ranks)} repeats line {first[at]}.")
        scores[slots] = block.values
    if len(missing := np.flatnonzero(given == 0)):
        missing = np.intersect1d(missing, truth.candidates.starts) if is_ranks else missing
        names = "; ".join(_name(truth, slot, is_ranks) for slot in missing[:5])
        more = "; ..." if len(missing) > 5 else ""
        raise BenchError(f"{path} is missing {len(missing):,} of the split's lines: {names}{more}.")
    return scores


def _name(truth: Truth, slot: int, whole: bool) -> str:
    impression = f"impression {truth.ids[int(np.searchsorted(truth.candidates.offsets, slot, side='right')) - 1]}"
    return impression if whole else f"{impression}, article {truth.catalogue.ids[truth.candidates.values[slot]]}"


def _impressions(ids: pa.Array, lines: Lines, truth: Truth) -> np.ndarray:
    rows = find(plain_ids(ids, lines.where), truth.ids)
    refuse(rows < 0, lines.where, lambda row: f"impression {ids[row]} is extra: it is not in this split's test set.")
    return rows


@dataclass(frozen=True)
class Block:
    """Some lines, and for each score in them its line, its slot in the truth and its value."""

    lines: Lines
    rows: np.ndarray
    slots: np.ndarray
    values: np.ndarray


def _rank_block(lines: Lines, truth: Truth) -> Block:
    parts = pc.extract_regex(lines.text, _RANKS)
    refuse(parts.is_null(), lines.where, "not an impression id and its ranks, as in `7 [2,3,1]`. Is the file cut off?")
    rows = _impressions(parts.field("id"), lines, truth)
    listed = pc.split_pattern(pc.replace_substring_regex(parts.field("ranks"), r"\s", ""), ",")
    ranks, positions = Ragged.from_arrow(listed.cast(pa.list_(pa.int64()))), truth.file_positions.take(rows)
    refuse(
        ranks.lengths != positions.lengths,
        lines.where,
        lambda row: f"{ranks.lengths[row]} ranks for {positions.lengths[row]} candidates.",
    )
    in_order = np.sort(ranks.keys) & 0xFFFFFFFF
    refuse(ranks.sum(in_order != ranks.positions + 1) > 0, lines.where, "the ranks are not 1, 2, ..., each once.")
    return Block(
        lines,
        ranks.owners,
        truth.candidates.slots(rows),
        -ranks.values[ranks.spread(ranks.starts) + positions.values],
    )


def _scores(head: Lines, rest: Iterator[Lines], truth: Truth) -> Iterator[Block]:
    cells = first_cells(head)
    width = len(cells)
    while cells and not cells[-1]:
        cells.pop()
    if len(cells) not in (3, 4):
        raise BenchError(f"{head.where(0)}: the columns must be impression id, article id and score.")
    is_header = cells[-3:] == ["0", "1", "2"] or not any(map(str.isdigit, "".join(cells)))
    if is_header and cells[-3] not in truth.ids.to_pylist():
        if re.search("rank|label", cells[-1], re.IGNORECASE):
            raise BenchError(f"{head.where(0)}: the last column must hold scores, higher first, not {cells[-1]!r}.")
        head = head.skip(1)
    # Candidates are stored in catalogue order, so these keys are sorted.
    keys = truth.candidates.keys
    used = np.zeros(len(keys), np.int64)
    for lines in chain([head], rest):
        yield _score_block(lines, lines.columns(width)[len(cells) - 3 : len(cells)], truth, keys, used)


def _score_block(lines: Lines, columns: list[pa.Array], truth: Truth, keys: np.ndarray, used: np.ndarray) -> Block:
    ids, articles, numbers = (pc.ascii_trim(column, ' "') for column in columns)
    wanted = pair_keys(_impressions(ids, lines, truth), find(articles, truth.catalogue.ids))
    slots, ends = np.searchsorted(keys, wanted), np.searchsorted(keys, wanted, side="right")
    refuse(
        slots == ends,
        lines.where,
        lambda row: f"article {articles[row]} is extra: impression {ids[row]} does not show it.",
    )
    for row in np.flatnonzero(ends - slots > 1):  # an impression that shows an article twice has two lines for it
        first = slots[row]
        slots[row] = min(first + used[first], ends[row] - 1)
        used[first] += 1
    is_number = pc.match_substring_regex(numbers, _NUMBER)
    values = pc.if_else(is_number, numbers, "nan").cast(pa.float64()).to_numpy()
    refuse(
        ~np.isfinite(values),
        lines.where,
        lambda row: f"the score {numbers[row].as_py()[:40]!r} is not a finite number like 0.25.",
    )
    return Block(lines, np.arange(len(slots)), slots, values)
