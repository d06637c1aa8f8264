"""Lists that are stretches of one pool, so that a reader's history is held once however many impressions have it."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from bench.data.ragged import Ragged, Rows, offsets_of, read_only, stretches

_VALUES_AT_ONCE = 1 << 20


class Windows(Ragged):
    """Row i is `pool[begins[i]:begins[i] + lengths[i]]`. Rows are laid end to end only when `values` is asked for.

    The pool is private, since it holds a reader's later clicks too.
    """

    def __init__(self, pool: np.ndarray, begins: np.ndarray, lengths: np.ndarray) -> None:
        self._pool, self._begins, self._lengths = read_only(pool), begins, lengths

    @staticmethod
    def of(rows: Ragged) -> "Windows":
        return rows if isinstance(rows, Windows) else Windows(rows.values, rows.starts, rows.lengths)

    @staticmethod
    def concatenate(parts: list[Ragged]) -> "Windows":
        windows = [Windows.of(part) for part in parts]
        shifts = offsets_of(np.array([len(part._pool) for part in windows]))
        begins = [part._begins + shift for part, shift in zip(windows, shifts, strict=False)]
        pools, lengths = [part._pool for part in windows], [part.lengths for part in windows]
        return Windows(np.concatenate(pools), np.concatenate(begins), np.concatenate(lengths))

    def __len__(self) -> int:
        return len(self._begins)

    def __getitem__(self, row: int) -> np.ndarray:
        return self._pool[self._begins[row] : self._begins[row] + self._lengths[row]]

    @cached_property
    def lengths(self) -> np.ndarray:
        return read_only(self._lengths.astype(np.int64, copy=False))

    @cached_property
    def offsets(self) -> np.ndarray:
        return offsets_of(self._lengths)

    @cached_property
    def values(self) -> np.ndarray:
        return read_only(stretches(self._pool, self._begins, self.lengths))

    def pieces(self) -> Iterator[np.ndarray]:
        for chunk in self.chunks(_VALUES_AT_ONCE):
            yield stretches(self._pool, self._begins[chunk], self.lengths[chunk])

    def occurring(self) -> Iterator[np.ndarray]:
        """Each stretch of the pool once."""
        order = np.argsort(self._begins)
        begins = self._begins[order]
        reach = np.maximum.accumulate(begins + self._lengths[order])
        fresh = np.maximum(begins, np.concatenate([begins[:1], reach[:-1]]))
        adding = reach > fresh
        return Windows(self._pool, fresh[adding], (reach - fresh)[adding]).pieces()

    def distinct(self) -> tuple["Windows", np.ndarray]:
        coded = pa.array(self._begins * (self.lengths.max(initial=0) + 1) + self.lengths).dictionary_encode()
        places, rows = coded.indices.to_numpy(), np.empty(len(coded.dictionary), np.int64)
        rows[places] = np.arange(len(places))
        return self.take(rows), places

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The arguments that make it again, without a pool that is larger than the rows."""
        if self.lengths.sum() < len(self._pool):
            return {"pool": self.values, "begins": self.starts, "lengths": self.lengths}
        return {"pool": self._pool, "begins": self._begins, "lengths": self.lengths}

    def read_only(self) -> "Windows":
        return self

    def take(self, rows: Rows) -> "Windows":
        return Windows(self._pool, self._begins[rows], self._lengths[rows])

    def first(self, count: int | np.ndarray) -> "Windows":
        return Windows(self._pool, self._begins, np.minimum(self.lengths, count))

    def last(self, count: int | np.ndarray) -> "Windows":
        lengths = np.minimum(self.lengths, count)
        return Windows(self._pool, self._begins + self._lengths - lengths, lengths)
