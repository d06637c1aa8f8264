"""The one reader of tables as people save them: CSV in any dialect, JSON or Parquet, in one file or many."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.readers.cells import Cells, as_text, compacted
from bench.data.readers.files import File
from bench.data.readers.refusal import Where, joined_places
from bench.data.readers.table_files import IsHeader, TableFile
from bench.errors import BenchError

Headings = Mapping[str, str]
"""For each of our names, a pattern for the plain headings that mean it. Earlier alternatives win."""


def plain(heading: str) -> str:
    """`ImpressionId`, `Impression ID` and RecBole's `impression_id:token` are all `impressionid`."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", heading.lower())


def located(columns: Sequence[str], headings: Headings) -> dict[str, str]:
    """The column for each of our names that has one."""
    found: dict[str, str] = {}
    for name, pattern in headings.items():
        meant = [one for option in pattern.split("|") for one in columns if re.fullmatch(option, plain(one))]
        if meant:
            found[name] = meant[0]
    return found


def _names_some(headings: Headings, cells: list[str]) -> bool:
    return len(set(located(cells, headings).values())) >= min(2, len(headings))


def is_wordy(cells: list[str]) -> bool:
    """Whether a line looks like some header: several cells, none of which begins with a digit."""
    return sum(map(bool, cells)) > 2 and not any(re.match(r"[-+.]?\d", cell) for cell in cells)


@dataclass(frozen=True)
class Table:
    files: list[TableFile]

    @staticmethod
    def open(
        files: Sequence[File], headings: Headings, encoding: str | None = None, or_else: IsHeader = lambda _: False
    ) -> "Table":
        """A text file's header is its first line with two of the headings, or else its first that `or_else` takes."""
        opened = [TableFile.of(file, encoding, partial(_names_some, headings)) for file in files]
        known = [_names_some(headings, one.columns) for one in opened]
        return Table(
            [
                one if named else TableFile.of(one.file, encoding, or_else)
                for one, named in zip(opened, known, strict=True)
            ]
        )

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for file in self.files for name in file.columns))

    @staticmethod
    def by_position(names: Iterable[str], columns: Iterable[str]) -> Headings:
        return {name: plain(column) for name, column in zip(names, columns, strict=False)}

    def batches(self, headings: Headings, required: Sequence[str] = ()) -> Iterator[Cells]:
        """Under our names. A column that only some of the files have is empty in the others."""
        names, empty = list(located(self.columns, headings)), True
        for file in self.files:
            found, done = _columns_of(file, headings, required), 0
            for batch in file.batches(list(dict.fromkeys(found.values()))):
                nothing, rows = pa.nulls(len(batch), pa.string()), np.flatnonzero(_are_rows(batch))
                table = pa.table({name: batch[found[name]] if name in found else nothing for name in names})
                if len(rows):
                    empty, is_whole = False, len(rows) == len(batch)
                    yield Cells(table if is_whole else table.take(rows), _where(file, done, None if is_whole else rows))
                done += len(batch)
        if empty:
            raise BenchError(f"{self.files[0].file} has no rows.")

    def read(self, headings: Headings, required: Sequence[str] = (), compact: bool = False) -> Cells:
        """With `compact`, each batch holds its distinct values once."""
        columns: dict[str, list[pa.Array]] = {}
        places, lengths = list[Where](), list[int]()
        for cells in self.batches(headings, required):
            places.append(cells.where)
            lengths.append(len(cells))
            for name in cells.table.column_names:
                columns.setdefault(name, []).extend(
                    map(compacted, cells[name].chunks) if compact else cells[name].chunks
                )
        return Cells(
            pa.table({name: _joined(parts) for name, parts in columns.items()}), joined_places(places, lengths)
        )


def _columns_of(file: TableFile, headings: Headings, required: Sequence[str]) -> dict[str, str]:
    found = located(file.columns, headings)
    if missing := [name for name in required if name not in found]:
        raise BenchError(f"{file.file} needs a column named {missing[0]!r}. It has: {', '.join(file.columns)}.")
    if twice := [name for name in found.values() if list(map(plain, file.columns)).count(plain(name)) > 1]:
        raise BenchError(f"{file.file} has two columns named {twice[0]!r}. Rename one.")
    return found


def _where(file: TableFile, first: int, rows: np.ndarray | None) -> Where:
    return lambda row: file.place(first + int(row if rows is None else rows[row]))


def _are_rows(batch: pa.RecordBatch) -> np.ndarray:
    """Spreadsheets leave rows of empty cells, and files that were joined repeat their header."""
    if not all(pa.types.is_string(kind) for kind in batch.schema.types):
        return np.ones(len(batch), bool)
    blank, header = np.ones((2, len(batch)), bool)
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if blank.any() or header.any():
            text = pc.ascii_trim_whitespace(column).fill_null("")
            blank &= np.asarray(pc.equal(text, ""))
            header &= np.asarray(pc.equal(text, name)) & (not name.isdecimal())
    return ~(blank | header)


def _joined(parts: list[pa.Array]) -> pa.ChunkedArray:
    """Files may differ in a column's type."""
    return pa.chunked_array(parts if len({part.type for part in parts}) == 1 else list(map(as_text, parts)))


def read_table(file: File, required: Sequence[str], optional: Sequence[str] = ()) -> Cells:
    """One file's columns of just these names."""
    headings = {name: plain(name) for name in (*required, *optional)}
    return Table.open([file], headings, or_else=is_wordy).read(headings, required)
