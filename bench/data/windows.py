"""Lists that are stretches of one pool, so that a reader's history is held once however many impressions have it."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from bench.data.ragged import Ragged, Rows, offsets_of, read_only

_VALUES_AT_ONCE = 1 << 22


class Windows(Ragged):
    """Row i is `pool[begins[i]:begins[i] + lengths[i]]`. Rows are laid end to end only when `values` is asked for."""

    def __init__(self, pool: np.ndarray, begins: np.ndarray, lengths: np.ndarray) -> None:
        self.pool, self.begins, self._lengths = read_only(pool), begins, lengths

    @staticmethod
    def of(rows: Ragged) -> "Windows":
        return rows if isinstance(rows, Windows) else Windows(rows.values, rows.starts, rows.lengths)

    @staticmethod
    def concatenate(parts: list[Ragged]) -> "Windows":
        windows = [Windows.of(part) for part in parts]
        shifts = offsets_of(np.array([len(part.pool) for part in windows]))
        begins = [part.begins + shift for part, shift in zip(windows, shifts, strict=False)]
        pools, lengths = [part.pool for part in windows], [part.lengths for part in windows]
        return Windows(np.concatenate(pools), np.concatenate(begins), np.concatenate(lengths))

    def __len__(self) -> int:
        return len(self.begins)

    def __getitem__(self, row: int) -> np.ndarray:
        return self.pool[self.begins[row] : self.begins[row] + self._lengths[row]]

    @cached_property
    def lengths(self) -> np.ndarray:
        return read_only(self._lengths.astype(np.int64, copy=False))

    @cached_property
    def offsets(self) -> np.ndarray:
        return offsets_of(self._lengths)

    @cached_property
    def values(self) -> np.ndarray:
        return read_only(np.concatenate([self.pool[:0], *self.pieces()]))

    def pieces(self) -> Iterator[np.ndarray]:
        for chunk in self.chunks(_VALUES_AT_ONCE):
            yield self.pool[Ragged.ranges(self.begins[chunk], self.lengths[chunk]).values]

    def occurring(self) -> Iterator[np.ndarray]:
        """Each stretch of the pool once."""
        order = np.argsort(self.begins)
        begins = self.begins[order]
        reach = np.maximum.accumulate(begins + self._lengths[order])
        fresh = np.maximum(begins, np.concatenate([begins[:1], reach[:-1]]))
        adding = reach > fresh
        return Windows(self.pool, fresh[adding], (reach - fresh)[adding]).pieces()

    def read_only(self) -> "Windows":
        return self

    def take(self, rows: Rows) -> "Windows":
        return Windows(self.pool, self.begins[rows], self._lengths[rows])

    def first(self, count: int | np.ndarray) -> "Windows":
        return Windows(self.pool, self.begins, np.minimum(self.lengths, count))

    def last(self, count: int | np.ndarray) -> "Windows":
        lengths = np.minimum(self.lengths, count)
        return Windows(self.pool, self.begins + self._lengths - lengths, lengths)
