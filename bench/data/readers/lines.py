"""Text files as Arrow columns that remember their line numbers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.readers.files import PARQUET_SIGNATURE, File, open_text, start_of
from bench.data.readers.refusal import refuse
from bench.errors import BenchError

MAX_LINE = 1 << 22
TITLE_LINES = 20
"""The most lines above a table."""
_BLOCK = 1 << 23


@dataclass(frozen=True)
class Lines:
    """Some non-blank lines of a file."""

    file: File
    numbers: np.ndarray
    text: pa.Array

    def where(self, row: int) -> str:
        return f"{self.file}, line {self.numbers[row]}"

    def skip(self, count: int) -> "Lines":
        return Lines(self.file, self.numbers[count:], self.text[count:])

    def columns(self, width: int) -> list[pa.Array]:
        """Split at tabs; every line must have `width` cells."""
        cells = pc.split_pattern(self.text, "\t")
        found = cells.value_lengths().to_numpy()
        refuse(
            found != width,
            self.where,
            lambda row: (
                f"{found[row]} tab-separated columns where {width} are expected. "
                "Is the file cut off, or does a cell hold a tab or a line break?"
            ),
        )
        return [pc.list_element(cells, column) for column in range(width)]


def read_lines(file: File) -> Iterator[Lines]:
    """The file in blocks of whole lines, so that memory does not grow with it."""
    done, empty = 0, True
    with open_text(file) as stream:
        while block := stream.read(_BLOCK):
            block += stream.readline(MAX_LINE + 1)
            text = pc.split_pattern(pa.array([block.removesuffix("\n")]), "\n").flatten()
            numbers = done + 1 + np.arange(len(text))
            too_long = pc.greater(pc.binary_length(text), MAX_LINE)
            refuse(too_long, Lines(file, numbers, text).where, f"longer than the limit of {MAX_LINE >> 20} MiB.")
            done += len(text)
            filled = np.asarray(pc.not_equal(pc.ascii_ltrim_whitespace(text), ""))
            if filled.any():
                empty = False
                yield Lines(file, numbers[filled], text.filter(filled))
    if empty:
        raise BenchError(f"{file} is empty.")


def read_all_lines(file: File) -> Lines:
    blocks = list(read_lines(file))
    numbers = np.concatenate([block.numbers for block in blocks])
    return Lines(file, numbers, pa.concat_arrays([block.text for block in blocks]))


def first_cells(lines: Lines) -> list[str]:
    """The first line's cells, from which a reader learns the layout."""
    return [cell.strip(' "') for cell in lines.text[0].as_py().split("\t")]


def below_title(lines: Lines) -> Lines:
    """Without the lines of at most two cells that spreadsheets put above a table."""
    is_row = np.asarray(pc.match_substring_regex(lines.text[:TITLE_LINES], r"[^\t]\t+[^\t]+\t+[^\t]"))
    return lines.skip(int(is_row.argmax()))


def is_tab_separated(file: File) -> bool:
    if start_of(file).startswith(PARQUET_SIGNATURE):
        return False
    with open_text(file) as stream:
        start = stream.read(1 << 14)
    return not start.strip() or any(line.count("\t") > 1 for line in start.lstrip("\n").split("\n")[:TITLE_LINES])
