"""One file of a table, as CSV, JSON or Parquet, told apart by its content."""

import csv
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from bench.data.readers import files
from bench.data.readers.files import PARQUET_SIGNATURE, File, open_bytes, open_text, start_of
from bench.data.readers.lines import MAX_LINE, TITLE_LINES
from bench.errors import BenchError

IsHeader = Callable[[list[str]], bool]
_ROWS_AT_ONCE = 1 << 17
_SNIFFED_LINES = 200
_LONGEST_SAMPLE = 100_000


def database() -> Any:
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    connection.execute("set enable_progress_bar = false")
    return connection


@dataclass
class TableFile(ABC):
    file: File
    encoding: str | None
    is_header: IsHeader

    @staticmethod
    def of(file: File, encoding: str | None, is_header: IsHeader) -> "TableFile":
        if start_of(file).startswith(PARQUET_SIGNATURE):
            return _Parquet(file, encoding, is_header)
        with open_text(file, encoding) as text:
            start = text.read(4096)
        if not start.strip():
            raise BenchError(f"{file} is empty.")
        is_json = re.search(r'\A\s*(\[\s*)?\{|\n\{"\w', start)
        return (_Json if is_json else _Csv)(file, encoding, is_header)

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """Their names. Without a header, they are numbered from 0."""

    @abstractmethod
    def batches(self, columns: list[str]) -> Iterator[pa.RecordBatch]: ...

    def place(self, row: int) -> str:
        return f"{self.file}, row {row + 1}"


class _Parquet(TableFile):
    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with open_bytes(self.file) as stream:
            try:
                yield pyarrow.parquet.ParquetFile(stream if stream.seekable() else pa.BufferReader(stream.read()))
            except (pa.ArrowException, OSError) as error:
                raise BenchError(f"{self.file} cannot be read as Parquet. Is it cut off? ({error})") from None

    @cached_property
    def columns(self) -> list[str]:
        with self._opened() as parquet:
            return list(parquet.schema_arrow.names)

    def batches(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        with self._opened() as parquet:
            groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
            if sum(group.total_byte_size for group in groups) > (limit := files.MAX_UNPACKED):
                raise BenchError(f"{self.file} would unpack to more than the limit of {limit >> 30} GiB.")
            for group in range(parquet.num_row_groups):
                yield from parquet.iter_batches(_ROWS_AT_ONCE, [group], columns)


class _Text(TableFile):
    @contextmanager
    def _plain(self, first_line: int = 0, lines: int | None = None) -> Iterator[tuple[Any, str]]:
        """A database, and a copy of the text in the one form that it is sure to read: unpacked UTF-8."""
        import duckdb

        with tempfile.TemporaryDirectory() as folder, database() as connection:
            path = Path(folder, "table")
            with open_text(self.file, self.encoding) as text, path.open("w", encoding="utf-8", newline="\n") as copy:
                copy.writelines("\n" for _ in islice(text, first_line))  # so that line numbers stay true
                if lines is None:
                    shutil.copyfileobj(text, copy, 1 << 20)
                else:
                    copy.writelines(islice(text, lines))
            try:
                yield connection, str(path)
            except (duckdb.Error, OSError) as error:
                cause = str(error).partition("\n")[0].replace(f'"{path}"', self.file.name)[:300]
                raise BenchError(self._why_unreadable(cause)) from None

    def _why_unreadable(self, cause: str) -> str:
        return f"{self.file} cannot be read. Is it cut off? ({cause})"


class _Json(_Text):
    @cached_property
    def _is_array(self) -> bool:
        with open_text(self.file, self.encoding) as text:
            return text.read(4096).lstrip().startswith("[")

    def _why_unreadable(self, cause: str) -> str:
        if self._is_array:
            return super()._why_unreadable(cause)
        with open_text(self.file, self.encoding) as text:
            for number, line in enumerate(map(str.strip, text), 1):
                if line.startswith("{") and not line.endswith("}"):
                    break  # records may span lines, so no line can be judged alone
                if line and not line.startswith("{"):
                    return f"{self.file}, line {number}: {line[:40]!r} is no JSON record. Remove that line."
        return super()._why_unreadable(cause)

    @cached_property
    def _types(self) -> dict[str, str]:
        """All is read as text, or as lists of it, so that no id is taken for a number or a date."""
        with self._plain(lines=None if self._is_array else 100_000) as (connection, path):
            found = connection.sql("from read_json(?, sample_size = -1, map_inference_threshold = -1)", params=[path])
            kinds = ["varchar[]" if str(kind).endswith("[]") else "varchar" for kind in found.types]
            return dict(zip(found.columns, kinds, strict=True))

    @property
    def columns(self) -> list[str]:
        return list(self._types)

    def batches(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        wanted = {name: self._types[name] for name in columns}
        with self._plain() as (connection, path):
            found = connection.sql("from read_json(?, columns = ?, format = 'auto')", params=[path, wanted])
            yield from found.to_arrow_reader(_ROWS_AT_ONCE)

    def place(self, row: int) -> str:
        if self._is_array:
            return super().place(row)
        with open_text(self.file, self.encoding) as text:
            numbers = (number for number, line in enumerate(text, 1) if line.strip())
            return f"{self.file}, line {next(islice(numbers, row, None))}"


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    escape: str
    columns: list[str]
    first_line: int
    """The lines above the first row."""


def _sniffed(sample: str) -> str:
    """The delimiter. Quoted cells are masked, since any odd quote would make DuckDB give up."""
    lenient = "quote = '', comment = '', all_varchar = true, strict_mode = false, null_padding = true"
    with tempfile.TemporaryDirectory() as folder, database() as connection:
        (path := Path(folder, "sample")).write_text(re.sub(r'"[^"]*"|\x00', "x", sample), encoding="utf-8")
        query = f"select Delimiter, len(Columns) from sniff_csv(?, {lenient})"
        delimiter, width = connection.execute(query, [str(path)]).fetchone()
    return str(delimiter) if width > 1 else " "


def _cells_of(lines: list[str], delimiter: str) -> list[list[str]]:
    rows = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []) for line in lines[:TITLE_LINES])
    return [[cell.strip() for cell in cells] for cells in rows]


def _first_row(rows: list[list[str]]) -> int:
    """Of a table without a header. Above one of three columns or more, a lone cell is a title."""
    filled = [sum(map(bool, cells)) for cells in rows]
    least = 2 if sum(count > 2 for count in filled) > filled.count(1) else 1
    return next((at for at, count in enumerate(filled) if count >= least and not rows[at][0].startswith("sep=")), 0)


class _Csv(_Text):
    _quote = '"'

    @cached_property
    def _layout(self) -> _Layout:
        """Where the rows start is not left to DuckDB, which may skip some in silence."""
        with open_text(self.file, self.encoding) as text:
            lines = [line[:_LONGEST_SAMPLE] for line in islice(text, _SNIFFED_LINES)]
        escape = "\\" if re.search(r'\\"[^,;|\t\n]', "".join(lines)) else '"'
        delimiters = list(dict.fromkeys([_sniffed("".join(lines)), *",;\t|"]))
        for delimiter in sorted(delimiters, key=" ".__eq__):  # a lone heading may have a space in it
            for at, cells in enumerate(_cells_of(lines, delimiter)):
                if self.is_header(cells):
                    return _Layout(delimiter, escape, cells, at + 1)
        rows = _cells_of(lines, delimiters[0])
        at = _first_row(rows)
        filled = [place for cells in rows[at:] for place, cell in enumerate(cells[: len(rows[at])]) if cell]
        return _Layout(delimiters[0], escape, list(map(str, range(max(filled, default=0) + 1))), at)

    @property
    def columns(self) -> list[str]:
        return self._layout.columns

    def _scan(self, connection: Any, path: str, selected: str) -> Any:
        layout, names = self._layout, ", ".join(f"c{at}: 'varchar'" for at in range(len(self.columns)))
        dialect = f"delim = '{layout.delimiter}', quote = '{self._quote}', escape = '{self._quote and layout.escape}'"
        strict = f"auto_detect = false, header = false, store_rejects = true, max_line_size = {MAX_LINE}"
        source = path.replace("'", "''")
        return connection.sql(
            f"select {selected} from read_csv('{source}', {dialect}, {strict}, columns = {{{names}}})"
        )

    def _first_fault(self, connection: Any) -> tuple[int, str] | None:
        query = r"select line, error_type from reject_errors where regexp_matches(csv_line, '[^\s,;|]') order by line"
        fault: tuple[int, str] | None = connection.execute(query).fetchone()
        return fault

    def batches(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        selected = ", ".join(f"c{self.columns.index(name)}" for name in columns)
        with self._plain(self._layout.first_line) as (connection, path):
            if self._layout.delimiter == "\t":  # tab-separated files often have no quoting, and then a quote is text
                with database() as trial:
                    self._scan(trial, path, "count(*)").fetchall()
                    self._quote = "" if (self._first_fault(trial) or (0, ""))[1] == "UNQUOTED VALUE" else self._quote
            for batch in self._scan(connection, path, selected).to_arrow_reader(_ROWS_AT_ONCE):
                yield batch.rename_columns(columns)
            if fault := self._first_fault(connection):
                raise BenchError(f"{self.file}, line {self._true_line(fault[0])}: {self._in_words(fault[1])}")

    def _in_words(self, fault: str) -> str:
        count = len(self.columns)
        return {
            "MISSING COLUMNS": f"fewer than {count} cells. Is the file cut off, or is this line no row of the table?",
            "TOO MANY COLUMNS": f"more than {count} cells. Put quotes around a cell that holds the separator.",
            "UNQUOTED VALUE": "a quote that opens a cell does not close it. Is the file cut off?",
        }.get(fault, f"{fault.lower()}.")

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each one's first line, for a message: a quoted cell may span several."""
        layout = self._layout
        with open_text(self.file, self.encoding) as text:
            lines = (line[:_LONGEST_SAMPLE] for line in islice(text, layout.first_line, None))
            records, before = csv.reader(lines, delimiter=layout.delimiter, quotechar=self._quote or None), 0
            for cells in records:
                yield layout.first_line + before + 1, cells
                before = records.line_num

    def _true_line(self, record: int) -> int:
        return next(islice(self._records(), record - self._layout.first_line - 1, None), (record,))[0]

    def place(self, row: int) -> str:
        lines = (line for line, cells in self._records() if len(cells) >= len(self.columns))
        return f"{self.file}, line {next(islice(lines, row, None), row + 1)}"
