"""Some columns of a table, whose rows know where they came from."""

import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.readers.refusal import Where, plain_ids, refuse
from bench.errors import BenchError

MAX_TEXT = (1 << 31) - 1


def is_list(column: pa.Array | pa.ChunkedArray) -> bool:
    return hasattr(column.type, "value_type") and not pa.types.is_dictionary(column.type)


def _spelled(value: Any) -> str | None:
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        is_text = text.isprintable() and "\ufffd" not in text
        return text if is_text else str(uuid.UUID(bytes=value)) if len(value) == 16 else value.hex()
    return json.dumps(value, default=str) if isinstance(value, dict | list) else value and str(value)


def as_text(column: pa.Array, separator: str = ", ") -> pa.Array:
    """Any type as text, with nothing as empty text."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return as_text(column.dictionary_decode(), separator)
    if is_list(column):
        offsets = np.concatenate([[0], np.cumsum(pc.list_value_length(column).fill_null(0))]).astype(np.int32)
        return pc.binary_join(pa.ListArray.from_arrays(offsets, as_text(column.flatten())), separator)
    if pa.types.is_floating(kind):
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))
        integers = pc.if_else(whole, column, 0).cast(pa.int64()).cast(pa.string())
        return pc.if_else(whole, integers, pc.if_else(pc.is_nan(column), "", column.cast(pa.string()))).fill_null("")
    if "binary" in str(kind) or pa.types.is_struct(kind) or isinstance(kind, pa.BaseExtensionType):
        column = pa.array(map(_spelled, column.to_pylist()), pa.string())
    return column.cast(pa.string()).fill_null("")


@dataclass(frozen=True)
class Coded:
    """A column as its distinct values, and each row's place among them."""

    values: pa.Array
    codes: np.ndarray

    @staticmethod
    def of(column: pa.Array | pa.ChunkedArray) -> "Coded":
        chunks = [compacted(chunk) for chunk in (column.chunks if isinstance(column, pa.ChunkedArray) else [column])]
        every = pa.concat_arrays([chunk.dictionary for chunk in chunks]).dictionary_encode(null_encoding="encode")
        places, codes, entries, done = every.indices.to_numpy(), np.empty(len(column), np.int32), 0, 0
        for chunk in chunks:
            codes[done : (done := done + len(chunk))] = places[entries + chunk.indices.to_numpy()]
            entries += len(chunk.dictionary)
        is_used = np.bincount(codes, minlength=len(every.dictionary)) > 0
        return Coded(every.dictionary.filter(is_used), (np.cumsum(is_used, dtype=np.int32) - 1)[codes])

    def changed(self, change: Callable[[pa.Array], pa.Array]) -> "Coded":
        """Values that become equal are joined."""
        coded = change(self.values).dictionary_encode()
        return Coded(coded.dictionary, coded.indices.to_numpy()[self.codes])

    def first_place(self, where: Where) -> Where:
        """Names a value by its first row."""
        return lambda value: where(int(np.argmax(self.codes == value)))

    def at(self, row: int) -> str:
        return str(self.values[self.codes[row]])

    def take(self, rows: np.ndarray) -> pa.Array:
        return self.values.take(self.codes[rows])


def compacted(column: pa.Array) -> pa.Array:
    """With each distinct value held once."""
    if pa.types.is_dictionary(column.type):
        if not column.indices.null_count:
            return column
        column = column.dictionary_decode()
    is_plain = pa.types.is_primitive(column.type) or pa.types.is_string(column.type)
    return (column if is_plain else as_text(column)).dictionary_encode(null_encoding="encode")


@dataclass(frozen=True)
class Cells:
    table: pa.Table
    where: Where

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, name: str) -> bool:
        return name in self.table.column_names

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        return self.table[name]

    def text(self, name: str, separator: str = ", ", trimmed: bool = True) -> pa.Array:
        """Empty if the column is missing."""
        if name not in self:
            return pa.repeat("", len(self))
        chunks = [as_text(chunk, separator) for chunk in self[name].chunks]
        if sum(chunk.nbytes for chunk in chunks) > MAX_TEXT:
            raise BenchError(f"{self.where(0)}: the column {name} holds more than the limit of 2 GiB of text.")
        return pc.utf8_trim_whitespace(pa.concat_arrays(chunks)) if trimmed else pa.concat_arrays(chunks)

    def ids(self, name: str, may_be_empty: bool = False) -> pa.Array:
        if pa.types.is_integer(self[name].type) and not self[name].null_count:
            return self[name].combine_chunks().cast(pa.string())
        return self.coded_ids(name, may_be_empty).take(np.arange(len(self)))

    def coded_ids(self, name: str, may_be_empty: bool = False) -> Coded:
        """As text, whatever type they were stored with."""
        coded = Coded.of(self[name])
        where = coded.first_place(self.where)
        text = plain_ids(pc.utf8_trim_whitespace(as_text(coded.values)), where)
        if not may_be_empty:
            refuse(pc.equal(text, ""), where, f"{name} is empty.")
        return coded.changed(lambda _: text)
