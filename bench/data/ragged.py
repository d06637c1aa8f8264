"""Lists of different lengths, held as values plus offsets."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa

Rows = np.ndarray | slice


def chunks_of(lengths: np.ndarray, size: int) -> Iterator[slice]:
    """Consecutive rows whose lengths add up to about `size`, to bound memory."""
    cuts = np.flatnonzero(np.diff((np.cumsum(lengths) - lengths) // size, prepend=-1))
    return (slice(start, stop) for start, stop in pairwise([*cuts.tolist(), len(lengths)]))


def whole_groups(group_of: np.ndarray, weights: np.ndarray, size: int) -> list[np.ndarray]:
    """The rows in pieces that split no group, and whose groups' weights add up to about `size`."""
    piece_of = ((np.cumsum(weights) - weights) // size)[group_of]
    order = np.argsort(piece_of, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(piece_of[order])) + 1)


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that refuses writing."""
    view = array.view()
    view.flags.writeable = False
    return view


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """The running sums, from 0."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return read_only(offsets)


def pair_keys(major: np.ndarray, minor: np.ndarray) -> np.ndarray:
    """One integer per pair of 32-bit numbers, which sorts like the pair."""
    return major.astype(np.int64, copy=False) << 32 | minor


def searched(ordered: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Like `searchsorted`. In a large array it pays to ask in order, since the search then stays in the cache."""
    if len(ordered) < 1 << 18:
        return np.searchsorted(ordered, wanted)
    order, places = np.argsort(wanted), np.empty(len(wanted), np.int64)
    places[order] = np.searchsorted(ordered, wanted[order])
    return places


def places_in(ordered: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted number stands among the sorted ones, or -1."""
    if not len(ordered):
        return np.full(len(wanted), -1)
    places = searched(ordered, wanted).clip(max=len(ordered) - 1)
    return np.where(ordered[places] == wanted, places, -1)


@dataclass(frozen=True, eq=False)
class Ragged:
    """Row i is `values[offsets[i]:offsets[i + 1]]`."""

    values: np.ndarray
    offsets: np.ndarray

    @staticmethod
    def from_lengths(values: np.ndarray, lengths: np.ndarray) -> "Ragged":
        return Ragged(values, offsets_of(lengths))

    @staticmethod
    def from_arrow(lists: pa.Array) -> "Ragged":
        lengths = lists.value_lengths().fill_null(0).to_numpy()
        return Ragged.from_lengths(lists.flatten().to_numpy(zero_copy_only=False), lengths)

    @staticmethod
    def from_matrix(matrix: np.ndarray) -> "Ragged":
        return Ragged(matrix.ravel(), np.arange(len(matrix) + 1) * matrix.shape[1])

    @staticmethod
    def ranges(starts: np.ndarray, lengths: np.ndarray) -> "Ragged":
        """Row i counts up from `starts[i]`."""
        offsets = offsets_of(lengths)
        values = np.repeat(starts - offsets[:-1], lengths)
        values += np.arange(len(values))
        return Ragged(values, offsets)

    @staticmethod
    def empty(rows: int) -> "Ragged":
        return Ragged(np.zeros(0, np.int32), np.zeros(rows + 1, np.int64))

    @staticmethod
    def concatenate(parts: list["Ragged"]) -> "Ragged":
        values = np.concatenate([part.values for part in parts])
        return Ragged.from_lengths(values, np.concatenate([part.lengths for part in parts]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    @cached_property
    def lengths(self) -> np.ndarray:
        return read_only(np.diff(self.offsets))

    @property
    def starts(self) -> np.ndarray:
        return self.offsets[:-1]

    @property
    def owners(self) -> np.ndarray:
        """The row of each value."""
        return self.spread(np.arange(len(self)))

    @property
    def positions(self) -> np.ndarray:
        """Each value's place in its row."""
        return np.arange(len(self.values)) - self.spread(self.starts)

    @property
    def keys(self) -> np.ndarray:
        """Per value, a number that sorts by row and then by value."""
        return pair_keys(self.owners, self.values)

    def spread(self, per_row: np.ndarray) -> np.ndarray:
        """Repeat one entry per row for each of the row's values."""
        return np.repeat(per_row, self.lengths, axis=0)

    def pieces(self) -> Iterator[np.ndarray]:
        """The values in order, without needing them all at once."""
        yield self.values

    def occurring(self) -> Iterator[np.ndarray]:
        """Every value at least once."""
        return self.pieces()

    def distinct(self) -> tuple["Ragged", np.ndarray]:
        """Without the rows that are known to repeat another, and each row's place among the rest."""
        return self, np.arange(len(self))

    def with_values(self, values: np.ndarray) -> "Ragged":
        """The same rows with other values."""
        return Ragged(values, self.offsets)

    def read_only(self) -> "Ragged":
        return Ragged(read_only(self.values), read_only(self.offsets))

    def sum(self, per_value: np.ndarray) -> np.ndarray:
        """Add up one number per value, row by row."""
        totals = np.zeros(len(self), np.result_type(per_value, np.int64))
        filled = self.lengths > 0
        totals[filled] = np.add.reduceat(per_value, self.starts[filled], dtype=totals.dtype)
        return totals

    def mean(self, per_value: np.ndarray) -> np.ndarray:
        return self.sum(per_value) / self.lengths

    def vector_sums(self, vectors: np.ndarray) -> np.ndarray:
        """Add up the vectors that each row's values index."""
        from scipy.sparse import csr_array

        sums = np.empty((len(self), vectors.shape[1]), vectors.dtype)
        for chunk in self.chunks(1 << 22):
            part = self.take(chunk)
            ones, shape = np.ones(len(part.values), vectors.dtype), (len(part), len(vectors))
            sums[chunk] = csr_array((ones, part.values, part.offsets), shape) @ vectors
        return sums

    def slots(self, rows: np.ndarray) -> np.ndarray:
        """Where these rows' values lie."""
        return Ragged.ranges(self.starts[rows], self.lengths[rows]).values

    def take(self, rows: Rows) -> "Ragged":
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self))
            offsets = self.offsets[start : stop + 1]
            return Ragged(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])
        rows = np.asarray(rows, np.int64)
        return self._cut(starts := self.offsets[rows], self.offsets[rows + 1] - starts)

    def filter(self, keep: np.ndarray) -> "Ragged":
        """Only the values marked in `keep`; every row stays."""
        return Ragged.from_lengths(self.values[keep], self.sum(keep))

    def first(self, count: int | np.ndarray) -> "Ragged":
        return self._cut(self.starts, np.minimum(self.lengths, count))

    def last(self, count: int | np.ndarray) -> "Ragged":
        lengths = np.minimum(self.lengths, count)
        return self._cut(self.offsets[1:] - lengths, lengths)

    def _cut(self, starts: np.ndarray, lengths: np.ndarray) -> "Ragged":
        return Ragged.from_lengths(stretches(self.values, starts, lengths), lengths)

    def followed_by(self, other: "Ragged") -> "Ragged":
        """Each row, and then the other's row."""
        values = np.insert(self.values, other.spread(self.offsets[1:]), other.values)
        return Ragged.from_lengths(values, self.lengths + other.lengths)

    def or_else(self, value: int) -> "Ragged":
        """Empty rows become `[value]`."""
        values = np.insert(self.values, self.starts[self.lengths == 0], value)
        return Ragged.from_lengths(values, np.maximum(self.lengths, 1))

    def padded(self, width: int, fill: float) -> np.ndarray:
        """A matrix, padded on the right. No row may be longer than `width`."""
        matrix = np.full((len(self), width), fill, self.values.dtype)
        matrix[np.arange(width) < self.lengths[:, None]] = self.values
        return matrix

    def chunks(self, size: int) -> Iterator[slice]:
        return chunks_of(self.lengths, size)

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each length, the rows that have it and the matrix of their slots."""
        order = np.argsort(self.lengths, kind="stable")
        lengths, firsts = np.unique(self.lengths[order], return_index=True)
        for length, rows in zip(lengths, np.split(order, firsts[1:]), strict=False):
            yield rows, self.starts[rows, None] + np.arange(length)

    def to_arrow(self, names: pa.Array | None = None) -> pa.Array:
        """An Arrow list array of the values, or of the `names` that they index."""
        values = pa.array(self.values) if names is None else names.take(self.values)
        return pa.LargeListArray.from_arrays(self.offsets, values)


def stretches(pool: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """These parts of the pool, end to end. The index is made in pieces that fit the processor's cache."""
    found, done = np.empty(lengths.sum(), pool.dtype), 0
    for chunk in chunks_of(lengths, 1 << 16) if len(found) > 1 << 16 else [slice(None)]:
        slots = Ragged.ranges(starts[chunk], lengths[chunk]).values
        found[done : (done := done + len(slots))] = pool[slots]
    return found


def rows_of[Column: (Ragged, np.ndarray, pa.Array)](column: Column, rows: Rows) -> Column:
    """The same rows of any kind of column."""
    if isinstance(column, Ragged):
        return column.take(rows)
    return column[rows] if isinstance(rows, slice) else column.take(rows)
