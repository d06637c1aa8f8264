"""The candidates and labels of a test set. It holds no article text."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from bench.data.articles import find
from bench.data.hashing import hash_pairs, hash_strings
from bench.data.impressions import Impressions, is_judgeable
from bench.data.ragged import Ragged, Rows, rows_of
from bench.data.tags import DIVERSITY_WINDOW, is_diverse

NEW_WINDOW = 5


@dataclass(frozen=True, eq=False)
class Catalogue:
    ids: pa.Array
    categories: pa.Array
    trained: np.ndarray
    """Whether the article appears in training."""

    @staticmethod
    def from_table(table: pa.Table) -> "Catalogue":
        return Catalogue(**_columns_of(table))

    @cached_property
    def hashes(self) -> np.ndarray:
        return hash_strings(self.ids)

    @cached_property
    def codes(self) -> np.ndarray:
        return find(self.categories, self.categories.unique())

    @cached_property
    def has_categories(self) -> bool:
        return self.categories.unique().to_pylist() != [""]


@dataclass(frozen=True, eq=False)
class Truth:
    """One entry per impression. Scores line up with `candidates.values`."""

    catalogue: Catalogue
    ids: pa.Array
    users: pa.Array
    history_lengths: np.ndarray
    recent: Ragged
    candidates: Ragged
    labels: Ragged
    file_rows: np.ndarray
    file_positions: Ragged

    @staticmethod
    def of(test: Impressions, trained: np.ndarray | None = None) -> "Truth":
        articles, recent = test.articles, test.history.last(max(NEW_WINDOW, DIVERSITY_WINDOW))
        return Truth(
            Catalogue(articles.ids, articles.category, np.zeros(len(articles), bool) if trained is None else trained),
            test.ids,
            test.users,
            test.history.lengths,
            recent.with_values(recent.values),
            test.candidates,
            test.candidates.with_values(test.labels),
            test.file_rows,
            test.candidates.with_values(test.file_positions),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def _columns(self) -> dict[str, Ragged | np.ndarray | pa.Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    def take(self, rows: Rows) -> "Truth":
        return replace(self, **{name: rows_of(column, rows) for name, column in self._columns().items()})

    @cached_property
    def judgeable(self) -> np.ndarray:
        return is_judgeable(self.labels)

    def tie_breaks(self) -> np.ndarray:
        """An order for equal scores that is the same for every model and blind to file position."""
        return hash_pairs(self.ids, self.candidates, self.catalogue.hashes, seed=0)

    def diverse(self, articles: Ragged, window: int = DIVERSITY_WINDOW) -> np.ndarray:
        return is_diverse(self.recent, articles, self.catalogue.codes, window)

    def to_tables(self) -> tuple[pa.Table, pa.Table]:
        """Articles and impressions."""
        columns = {name: c.to_arrow() if isinstance(c, Ragged) else c for name, c in self._columns().items()}
        catalogue = {field.name: getattr(self.catalogue, field.name) for field in fields(Catalogue)}
        return pa.table(catalogue), pa.table(columns)

    @staticmethod
    def from_tables(articles: pa.Table, impressions: pa.Table) -> "Truth":
        return Truth(Catalogue.from_table(articles), **_columns_of(impressions))


def _columns_of(table: pa.Table) -> dict[str, Any]:
    return {name: _from_arrow(table[name].combine_chunks()) for name in table.column_names}


def _from_arrow(column: pa.Array) -> Ragged | np.ndarray | pa.Array:
    if pa.types.is_large_list(column.type):
        return Ragged.from_arrow(column)
    return column if pa.types.is_string(column.type) else column.to_numpy(zero_copy_only=False)
