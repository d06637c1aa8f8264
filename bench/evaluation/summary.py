"""From scores to the means and tests of columns."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from bench.data.articles import find
from bench.errors import BenchError, explain
from bench.evaluation.judged import Evidence, Judged, Ranking
from bench.evaluation.metric import Measure, Metric, Slice, SliceMetric
from bench.evaluation.significance import Tests, paired_tests

Run = Mapping[str, np.ndarray]
"""One seed's scores, by view. Views with equal scores share an array, and one that was never scored is absent."""

_VALUES_AT_ONCE = 1 << 26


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
    """Metrics are taken a few at a time, to bound memory."""
    by_metric: dict[str, list[Measure]] = defaultdict(list)
    for measure in measures:
        by_metric[measure.metric.name].append(measure)
    arrays = {id(scores) for runs in rows for run in runs for scores in run.values()}
    at_once, groups = max(1, _VALUES_AT_ONCE // (len(arrays) * len(evidence.truth))), list(by_metric.values())
    columns: dict[str, Column] = {}
    for start in range(0, len(groups), at_once):
        batch = [measure for group in groups[start : start + at_once] for measure in group]
        tally = _Tally(evidence, rows, batch)
        columns |= {measure.name: tally.column(measure) for measure in batch}
    return [columns[measure.name] for measure in measures]


class _Tally:
    """One pass over the test set, in which all rows share what each piece has worked out."""

    def __init__(self, evidence: Evidence, rows: list[list[Run]], measures: list[Measure]) -> None:
        self.rows, truth = rows, evidence.truth
        self.users = find(truth.users, truth.users)[truth.judgeable]
        self.slices = {measure.slice.name: measure.slice for measure in measures}
        self.masks = {name: np.zeros(len(self.users), bool) for name in self.slices}
        self.values: dict[tuple[int, str], np.ndarray] = defaultdict(lambda: np.empty(len(self.users)))
        """By array of scores and metric."""
        self.totals: dict[tuple[int, str], Any] = defaultdict(int)
        """By array of scores and measure."""
        self._clusters: dict[bytes, np.ndarray] = {}
        start = 0
        for piece in evidence.pieces():
            self._add(piece, slice(start, start := start + len(piece)), measures)

    def _add(self, piece: Judged, span: slice, measures: list[Measure]) -> None:
        for name, part in self.slices.items():
            self.masks[name][span] = part.mask(piece)
        for run in (run for runs in self.rows for run in runs):
            for scores in {id(scores): scores for scores in run.values()}.values():
                if wanted := [measure for measure in measures if run.get(measure.slice.view) is scores]:
                    self._add_ranking(piece.ranked_by(scores), id(scores), span, wanted)

    def _add_ranking(self, ranking: Ranking, array: int, span: slice, measures: list[Measure]) -> None:
        for name, metric in {measure.metric.name: measure.metric for measure in measures}.items():
            if isinstance(metric, Metric):
                self.values[array, name][span] = metric.measured(ranking)
        for measure in measures:
            if isinstance(measure.metric, SliceMetric):
                try:
                    totals = measure.metric.totals(ranking, self.masks[measure.slice.name][span].copy())
                except Exception as error:
                    raise BenchError(f"{measure.metric.name} failed: {explain(error)}") from error
                self.totals[array, measure.name] = self.totals[array, measure.name] + totals

    def column(self, measure: Measure) -> Column:
        metric, inside = measure.metric, self.masks[measure.slice.name].copy()
        arrays = [[id(run[measure.slice.view]) for run in runs if measure.slice.view in run] for runs in self.rows]
        if isinstance(metric, Metric):
            for array in (array for seeds in arrays for array in seeds):
                inside &= ~np.isnan(self.values[array, metric.name])
        if not inside.any():
            return Column(0, [np.array([np.nan]) for _ in arrays])
        if isinstance(metric, SliceMetric):
            values = [[metric.value(self.totals[array, measure.name]) for array in seeds] for seeds in arrays]
            return Column(int(inside.sum()), [np.array(seeds or [np.nan]) for seeds in values])
        chosen = np.flatnonzero(inside)
        blank = [np.full(len(chosen), np.nan)]
        per_seed = [np.array([self.values[array, metric.name][chosen] for array in seeds] or blank) for seeds in arrays]
        return _tested(per_seed, self._users_in(inside))

    def _users_in(self, inside: np.ndarray) -> np.ndarray:
        if (key := np.packbits(inside).tobytes()) not in self._clusters:
            self._clusters[key] = np.unique(self.users[inside], return_inverse=True)[1]
        return self._clusters[key]


def _tested(rows: list[np.ndarray], users: np.ndarray) -> Column:
    """Each row has shape (seeds, impressions)."""
    seed_means = [values.mean(1) for values in rows]
    # Tested against a row of zeros, a model gets the interval of its own mean.
    matrix = np.array([*(values.mean(0) for values in rows), np.zeros(len(users))])
    tests = paired_tests(matrix, users, [*seed_means, np.zeros(1)])
    between = Tests(*(getattr(tests, field.name)[:-1, :-1] for field in fields(Tests)))
    return Column(len(users), seed_means, tests.margin[:-1, -1], between)
