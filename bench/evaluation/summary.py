"""From scores to the means and tests of columns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from bench.data.ragged import Ragged, read_only
from bench.evaluation.judged import Evidence, Judged, Ranking
from bench.evaluation.metric import Measure, Metric, Slice, SliceMetric
from bench.evaluation.significance import Moments, Tests, paired_tests

Run = Mapping[str, np.ndarray]
"""One seed's scores, by view. Views with equal scores share an array, and one that was never scored is absent."""


@dataclass(frozen=True)
class Column:
    """One metric on one slice, for each row in order. A row that lacks the view has NaN."""

    n: int
    seed_means: list[np.ndarray]
    margins: np.ndarray | None = None
    """Half the width of each row's own 95% interval."""
    tests: Tests | None = None

    @property
    def means(self) -> np.ndarray:
        return np.array([runs.mean() for runs in self.seed_means])

    def to_arrays(self) -> dict[str, np.ndarray]:
        seeds = np.array([len(runs) for runs in self.seed_means])
        arrays = {"n": np.array(self.n), "seeds": seeds, "seed_means": np.concatenate(self.seed_means)}
        return arrays if self.margins is None else arrays | {"margins": self.margins} | vars(self.tests)

    @staticmethod
    def from_arrays(arrays: dict[str, np.ndarray]) -> "Column":
        seed_means = np.split(arrays["seed_means"], np.cumsum(arrays["seeds"])[:-1])
        tests = Tests(*(arrays[field.name] for field in fields(Tests))) if "margins" in arrays else None
        return Column(int(arrays["n"]), seed_means, arrays.get("margins"), tests)


def per_impression(evidence: Evidence, scores: np.ndarray, metrics: Sequence[Metric]) -> dict[str, np.ndarray]:
    """One value per judged impression: one with both a click and a non-click."""
    rankings = (piece.ranked_by(scores) for piece in evidence.pieces())
    parts = [[metric.measured(ranking) for metric in metrics] for ranking in rankings]
    return {metric.name: np.concatenate([part[at] for part in parts]) for at, metric in enumerate(metrics)}


def members(evidence: Evidence, part: Slice) -> np.ndarray:
    """A mask over the judged impressions."""
    return np.concatenate([part.mask(piece) for piece in evidence.pieces()])


def summarise(evidence: Evidence, rows: list[list[Run]], measures: Sequence[Measure]) -> list[Column]:
    """One pass over the test set, in which all rows share what each piece has worked out."""
    tallies = {one.name: (_MeanTally if isinstance(one.metric, Metric) else _TotalTally)(one, rows) for one in measures}
    slices = {one.slice.name: one.slice for one in measures}
    arrays = {id(scores): scores for tally in tallies.values() for scores in tally.arrays}
    for piece in evidence.pieces_by_user(len(arrays)):
        masks = {name: read_only(part.mask(piece)) for name, part in slices.items()}
        rankings = {key: piece.ranked_by(scores) for key, scores in arrays.items()}
        for tally in tallies.values():
            tally.add(piece, rankings, masks[tally.measure.slice.name])
    return [tallies[one.name].column() for one in measures]


class _Tally(ABC):
    """Running sums for one column."""

    def __init__(self, measure: Measure, rows: list[list[Run]]) -> None:
        self.measure, view = measure, measure.slice.view
        self.metric: Any = measure.metric
        self.arrays = [run[view] for runs in rows for run in runs if view in run]
        self.places = Ragged.from_lengths(
            np.arange(len(self.arrays)), np.array([sum(view in run for run in runs) for runs in rows])
        )
        """Where each row's seeds stand among the arrays."""
        self.n = 0

    @abstractmethod
    def add(self, piece: Judged, rankings: Mapping[int, Ranking], inside: np.ndarray) -> None:
        """`rankings` are by the identity of their scores."""

    @abstractmethod
    def _filled_column(self) -> Column: ...

    def column(self) -> Column:
        return self._filled_column() if self.n else Column(0, [np.array([np.nan])] * len(self.places))

    def _by_row(self, per_array: np.ndarray) -> list[np.ndarray]:
        seeds = (self.places[row] for row in range(len(self.places)))
        return [per_array[places] if len(places) else np.array([np.nan]) for places in seeds]


class _TotalTally(_Tally):
    metric: SliceMetric
    totals: Any = 0

    def add(self, piece: Judged, rankings: Mapping[int, Ranking], inside: np.ndarray) -> None:
        with self.metric.blamed():
            totals = np.array([self.metric.totals(rankings[id(scores)], inside.copy()) for scores in self.arrays])
        self.n, self.totals = self.n + int(inside.sum()), self.totals + totals

    def _filled_column(self) -> Column:
        return Column(self.n, self._by_row(np.array([self.metric.value(totals) for totals in self.totals])))


class _MeanTally(_Tally):
    metric: Metric
    sums: Any = 0
    moments: Moments | None = None

    def add(self, piece: Judged, rankings: Mapping[int, Ranking], inside: np.ndarray) -> None:
        values = [rankings[id(scores)].remembered(self.metric.name, self.metric.measured) for scores in self.arrays]
        for undefined in map(np.isnan, values):
            inside = inside & ~undefined
        chosen = np.flatnonzero(inside)
        if not len(chosen):
            return
        values = [column[chosen] for column in values]
        # Tested against a last row of zeros, a model gets the interval of its own mean.
        means = np.zeros((len(self.places) + 1, len(chosen)))
        for row, column in zip(self.places.owners, values, strict=True):
            means[row] += column / self.places.lengths[row]
        means[np.flatnonzero(self.places.lengths == 0)] = np.nan
        moments = Moments.of(means, piece.user_numbers[chosen])
        self.n, self.sums = self.n + len(chosen), self.sums + np.array([column.sum() for column in values])
        self.moments = self.moments + moments if self.moments else moments

    def _filled_column(self) -> Column:
        assert self.moments
        seed_means = self._by_row(self.sums / self.n)
        tests = paired_tests(self.moments, [*seed_means, np.zeros(1)])
        between = Tests(*(getattr(tests, field.name)[:-1, :-1] for field in fields(Tests)))
        return Column(self.n, seed_means, tests.margin[:-1, -1], between)
