"""Sequences of vectors without padding and without repeats."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from bench.data.ragged import Ragged
from bench.device import to_device
from bench.training.sums import row_sums


class Layout:
    """Non-empty sequences laid end to end, longest first, so that equal lengths form dense blocks."""

    def __init__(self, rows: Ragged, device: torch.device) -> None:
        self.device = device
        self.order = np.argsort(-rows.lengths, kind="stable")
        self.rows = rows.take(self.order)

    def tensor(self, array: np.ndarray) -> Tensor:
        return to_device(array, self.device)

    @cached_property
    def index(self) -> Tensor:
        """Per position, the value that the layout was made from."""
        return self.tensor(self.rows.values)

    @cached_property
    def owners(self) -> Tensor:
        return self.tensor(self.rows.owners)

    @cached_property
    def original_owners(self) -> Tensor:
        """Per position, its sequence's place in the original order."""
        return self.tensor(self.rows.spread(self.order))

    @cached_property
    def starts(self) -> Tensor:
        return self.tensor(self.rows.starts)

    @cached_property
    def _places(self) -> Tensor:
        return self.tensor(np.argsort(self.order))

    def restore(self, per_sequence: Tensor) -> Tensor:
        """Back from longest first to the original order."""
        return per_sequence.index_select(0, self._places)

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        """How many sequences have each length, and that length."""
        lengths, counts = np.unique(self.rows.lengths, return_counts=True)
        return list(zip(counts[::-1].tolist(), lengths[::-1].tolist(), strict=True))

    def blocks(self, per_position: Tensor) -> list[Tensor]:
        """One view of shape (sequences, length, ...) for each length."""
        parts = per_position.split([count * length for count, length in self.shapes])
        return [part.unflatten(0, shape) for part, shape in zip(parts, self.shapes, strict=True)]

    @cached_property
    def _slots(self) -> np.ndarray:
        """Each sequence's positions, in the original order and padded with -1."""
        slots = self.rows.with_values(np.arange(len(self.rows.values))).take(np.argsort(self.order))
        return slots.padded(int(slots.lengths.max()), -1)

    @cached_property
    def mask(self) -> Tensor:
        """Shape (sequences, longest): True at real positions."""
        return self.tensor(self._slots >= 0)

    @cached_property
    def _padding(self) -> Tensor:
        return self.tensor(self._slots.clip(min=0).ravel())

    @cached_property
    def _unpadding(self) -> Tensor:
        return self.tensor(self.rows.spread(self.order) * self._slots.shape[1] + self.rows.positions)

    def padded(self, per_position: Tensor) -> tuple[Tensor, Tensor]:
        """Shape (sequences, longest, size) in the original order, and the mask."""
        return per_position.index_select(0, self._padding).unflatten(0, self._slots.shape), self.mask

    def unpadded(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self._unpadding)


@dataclass(frozen=True)
class Sequences:
    """Words of titles, or articles of histories. None is empty.

    `table` holds each distinct vector once, so a layer that works position by position should be applied
    to it. Encoders that want an ordinary tensor call `padded`.
    """

    layout: Layout
    table: Tensor
    shared: bool = True
    """Whether positions look up `table` through the layout's index, rather than having a row each."""

    @property
    def rows(self) -> np.ndarray:
        """Per position, its row of the table."""
        return self.layout.rows.values if self.shared else np.arange(len(self.table))

    @property
    def index(self) -> Tensor:
        return self.layout.index if self.shared else torch.arange(len(self.table), device=self.table.device)

    def expand(self, per_row: Tensor) -> Tensor:
        """From one entry per table row to one per position."""
        return per_row.index_select(0, self.layout.index) if self.shared else per_row

    def with_values(self, per_position: Tensor) -> "Sequences":
        return replace(self, table=per_position, shared=False)

    def with_table(self, table: Tensor) -> "Sequences":
        """The same sequences, after a layer that works row by row."""
        return replace(self, table=table)

    @property
    def values(self) -> Tensor:
        """One vector per position."""
        return self.expand(self.table)

    def spread(self, per_sequence: Tensor) -> Tensor:
        """From one entry per sequence, in the original order, to one per position."""
        return per_sequence.index_select(0, self.layout.original_owners)

    def take(self, sequences: np.ndarray) -> "Sequences":
        """These sequences, which may repeat, over the same table."""
        rows = self.layout.rows.with_values(self.rows).take(np.argsort(self.layout.order)[sequences])
        return Sequences(Layout(rows, self.layout.device), self.table)

    def softmax(self, logits: Tensor) -> Tensor:
        """Weights that add up to 1 within each sequence, from one logit, or one row of them, per position."""
        logits, owners = logits.float(), self.layout.owners
        zeros = logits.new_zeros(len(self.layout.rows), *logits.shape[1:])
        places = owners.view(-1, *[1] * (logits.dim() - 1)).expand_as(logits)
        highest = zeros.scatter_reduce(0, places, logits.detach(), "amax", include_self=False)
        weights = (logits - highest[owners]).exp()
        return weights / zeros.index_add(0, owners, weights).index_select(0, owners)

    def weighted_sum(self, weights: Tensor) -> Tensor:
        """One vector per sequence, in the original order, from one weight per position."""
        return self.layout.restore(row_sums(self.table, self.layout.rows.with_values(self.rows), weights)).float()

    def mean(self) -> Tensor:
        rows = self.layout.rows
        return self.weighted_sum(self.layout.tensor(rows.spread(1 / rows.lengths)))

    def padded(self) -> tuple[Tensor, Tensor]:
        """Shape (sequences, longest, size) with zeros as padding, and a mask that is True at real positions."""
        values, mask = self.layout.padded(self.values)
        return values * mask[..., None], mask
