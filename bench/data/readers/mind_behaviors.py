"""MIND's behaviors file, as published and as pandas and spreadsheets save it again."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.articles import Articles, find
from bench.data.impressions import Impressions
from bench.data.ragged import Ragged
from bench.data.readers.assemble import assemble
from bench.data.readers.cells import Cells
from bench.data.readers.files import File
from bench.data.readers.lines import below_title, first_cells, is_tab_separated, read_lines
from bench.data.readers.refusal import Where, joined_places, plain_ids, refuse
from bench.data.readers.tables import Table, is_wordy, located
from bench.data.readers.times import Clock, to_seconds
from bench.errors import BenchError

_DATE = re.compile(r"\d{1,4}[/.-]\d\d?[/.-]\d{1,4}(\D|$)")
_MIND_TIME = r"^\d\d?/\d\d?/\d{4} \d\d?:\d\d:\d\d [AaPp][Mm]$"
_COLUMNS = "impression id, user id, time, history and candidates"
_HEADINGS = {
    "id": "imp(ression)?id|imprid|id|index|impression",
    "user": "userid|user|uid",
    "time": ".*time.*|date",
    "history": ".*hist.*|clickednews|clicks",
    "candidates": "impressions|imps|candidates?|impressionlogs?|impression",
}


def read_behaviors(file: File, articles: Articles) -> tuple[Impressions, list[str]]:
    """The impressions, and notes on anything that was skipped."""
    # One look-up finds both the article and its label.
    answers = pa.concat_arrays([pc.binary_join_element_wise(articles.ids, label, "-") for label in "01"])
    ids, users, times, histories, shown, places = [], [], [], [], [], []
    labelled, skipped = None, 0
    for cells in _tab_separated(file) if is_tab_separated(file) else _saved_otherwise(file):
        history, candidates = (_words_of(cells, name) for name in ("history", "candidates"))
        if labelled is None:
            first = pa.array(candidates[0].as_py().split(), pa.string())
            labelled = not (find(first, articles.ids) >= 0).any()
        read, _ = _look_up(history, articles.ids)
        skipped += int((read.values < 0).sum())
        histories.append(read.filter(read.values >= 0))
        shown.append(_candidates(candidates, answers if labelled else articles.ids, labelled, cells.where))
        ids.append(plain_ids(cells.text("id"), cells.where))
        users.append(cells.text("user"))
        times.append(_seconds(cells.text("time"), cells.where))
        places.append(cells.where)
    every, past = Ragged.concatenate(shown), Ragged.concatenate(histories)
    del shown, histories
    labels = (every.values >= len(articles)).astype(np.int8) if labelled else None
    np.remainder(every.values, len(articles), out=every.values)
    where = joined_places(places, list(map(len, ids)))
    impressions = assemble(
        articles, pa.concat_arrays(ids), pa.concat_arrays(users), np.concatenate(times), past, every, labels, where
    )
    notes = [f"{file}: skipped {skipped:,} history entries that are not in news.tsv."] if skipped else []
    return impressions, notes


def _words_of(cells: Cells, name: str) -> pa.Array:
    """pandas writes a list as `['N1', 'N2']`."""
    text = cells.text(name, " ")
    if pc.any(pc.starts_with(text, "[")).as_py():
        return pc.ascii_trim_whitespace(pc.replace_substring_regex(text, r"[][,'\"]", " "))
    return text


def _seconds(text: pa.Array, where: Where) -> np.ndarray:
    refuse(
        pc.match_substring_regex(text, r"^\d+[/.-]\d+[/.-]\d+([ T]\d\d?:\d\d( [AaPp][Mm])?)?$"),
        where,
        lambda row: f"the time {text[row].as_py()!r} is not whole. Spreadsheets often drop the seconds.",
    )
    if not pc.all(pc.match_substring_regex(text, _MIND_TIME)).as_py():
        return Clock().seconds(text, where)
    parsed = pc.strptime(text, "%m/%d/%Y %I:%M:%S %p", "s", error_is_null=True)
    days = pc.extract_regex(text, r"^\d+/(?P<day>\d+)").field("day").cast(pa.int64())
    wrong = pc.not_equal(days, pc.day(parsed)).fill_null(True)  # strptime turns 31 November into 1 December
    refuse(wrong, where, lambda row: f"cannot read the time {text[row].as_py()!r}. MIND writes the month first.")
    return to_seconds(parsed)


def _saved_otherwise(file: File) -> Iterator[Cells]:
    """By the headings, or else by position."""
    table = Table.open([file], _HEADINGS, or_else=lambda cells: is_wordy(cells) or cells[-2:] == ["3", "4"])
    if len(set(located(table.columns, _HEADINGS).values())) == len(_HEADINGS):
        return table.batches(_HEADINGS)
    columns = [name for name in table.columns if not name.startswith(("__index", "Unnamed"))]
    if len(columns) not in (5, 6):
        raise BenchError(f"{file}: the columns must be {_COLUMNS}. It has: {', '.join(table.columns)}.")
    _check_header(columns, file)
    return table.batches(table.by_position(_HEADINGS, columns[-5:]))


def _tab_separated(file: File) -> Iterator[Cells]:
    """The five columns, found by where the time stands."""
    blocks = read_lines(file)
    head = below_title(next(blocks))
    header = first_cells(head)
    if not any(_DATE.match(cell) or re.search(r"\w-[01]\b", cell) for cell in header):
        _check_header(header, file)
        head = head.skip(1) if len(head.text) > 1 else next(blocks, head.skip(1))
        if not len(head.text):
            raise BenchError(f"{file} has no impressions. Its columns are {_COLUMNS}.")
    cells = first_cells(head)
    time_at = next((at for at, cell in enumerate(cells) if _DATE.match(cell)), 2)
    if time_at == 1 and len(cells) == 4:
        raise BenchError(
            f"{file} is MIND's early four-column behaviors.tsv, which has no impression ids. "
            "Get the current release, or number the lines in a new first column."
        )
    if time_at not in (2, 3) or len(cells) < time_at + 3:
        raise BenchError(f"{head.where(0)}: the columns must be {_COLUMNS}, in that order. Is the file cut off?")
    for lines in chain([head], blocks):
        # No cell of this file has quotes of its own.
        columns = [pc.ascii_trim(column, ' "') for column in lines.columns(len(cells))[time_at - 2 : time_at + 3]]
        yield Cells(pa.table(columns, names=list(_HEADINGS)), replace(lines, text=None).where)


def _check_header(cells: list[str], file: File) -> None:
    """Columns are read by position, so a header must not put them elsewhere."""
    for word, distance in (("user", -1), ("hist", 1)):
        places = [[at for at, cell in enumerate(cells) if part in cell.lower()] for part in (word, "time")]
        if all(places) and places[1][0] + distance not in places[0]:
            raise BenchError(f"{file}: the header shows another order of columns than {_COLUMNS}.")


def _look_up(cells: pa.Array, known: pa.Array) -> tuple[Ragged, pa.Array]:
    """Each cell's space-separated words, as places among the known ones and as text."""
    words = pc.ascii_split_whitespace(pc.if_else(pc.equal(cells, ""), None, cells))
    flat = words.flatten()
    return Ragged.from_lengths(find(flat, known), words.value_lengths().fill_null(0).to_numpy()), flat


def _candidates(cells: pa.Array, known: pa.Array, labelled: bool, where: Where) -> Ragged:
    shown, words = _look_up(cells, known)

    def problem(slot: int) -> str:
        word = words[slot].as_py()[:40]
        if labelled == word.endswith(("-0", "-1")):
            return f"candidate {word[:-2] if labelled else word} is not in news.tsv."
        if labelled:
            return f"candidate {word!r} has no label -0 or -1, or is not in news.tsv. Is the file cut off?"
        return f"candidate {word!r} has a label, though earlier ones have none."

    refuse(shown.values < 0, lambda slot: where(shown.owners[slot]), problem)
    return shown
