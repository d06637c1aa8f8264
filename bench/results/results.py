"""Reading a results folder. The data is not needed."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from bench.errors import BenchError, refuse_unknown, unknown
from bench.evaluation.judged import Evidence
from bench.evaluation.lookup import (
    MeasureLike,
    MetricLike,
    SliceLike,
    every_metric,
    every_slice,
    find_measure,
    find_metric,
)
from bench.evaluation.metric import AnyMetric, Metric, Slice
from bench.evaluation.names import VIEWS
from bench.evaluation.summary import Column, per_impression
from bench.evaluation.truth import Truth
from bench.planning import registry
from bench.planning.staleness import why_outdated, why_sources_outdated
from bench.results.evaluator import Evaluator
from bench.store.folder import Store
from bench.store.records import LEADERBOARD, Axes, JobRecord, Manifest, RowRecord, SplitRecord


def is_own(name: str, row: RowRecord) -> bool:
    """A user's class or variant, as against an installed model or imported predictions."""
    return not (row.imported or row.sweep or name in registry.registered())


def expanded(names: list[str], rows: dict[str, RowRecord]) -> list[str]:
    """The rows that these names and groups stand for, each once."""
    groups = registry.groups() | {"all": tuple(rows)}
    members = [[one for one in rows if one in groups[name]] if name in groups else [name] for name in names]
    found = list(dict.fromkeys(name for group in members for name in group))
    refuse_unknown("model in these results", found, rows)
    return found


class Results:
    """The rows of one split, by default those of the latest run."""

    def __init__(
        self, folder: str | Path | None = None, *, board: str = LEADERBOARD, fingerprint: str | None = None
    ) -> None:
        self._folder, self.board, self._fingerprint = folder, board, fingerprint

    @cached_property
    def store(self) -> Store:
        return Store.existing(self._folder)

    @cached_property
    def _manifest(self) -> Manifest:
        return self.store.manifest()

    @cached_property
    def split(self) -> SplitRecord:
        """The data and its split."""
        usual = self._manifest.current if self.board == LEADERBOARD else self.studies.get(self.board)
        if not (fingerprint := self._fingerprint or usual):
            raise unknown("sweep", self.board, self.studies)
        return self._manifest.splits[fingerprint]

    @property
    def is_sweep(self) -> bool:
        return self.board != LEADERBOARD

    @property
    def axes(self) -> Axes:
        return self._manifest.axes.get(self.board, Axes())

    @property
    def studies(self) -> dict[str, str]:
        """The folder's sweeps, and the split that each last ran on."""
        return self._manifest.studies

    @cached_property
    def rows(self) -> dict[str, RowRecord]:
        """By model name: the paper's rows, then the other installed models, then the user's own."""
        rows = self.split.boards.get(self.board, {})
        if self.is_sweep:
            return dict(rows)
        places = {name: place for place, name in enumerate(registry.registered())}

        def place(name: str) -> tuple[bool, bool, int, str]:
            return is_own(name, rows[name]), rows[name].section != "paper", places.get(name, len(places)), name

        return {name: rows[name] for name in sorted(rows, key=place)}

    def only(self, models: list[str]) -> "Results":
        """The same with fewer rows, given by name or group. Marks are corrected over the rows that remain."""
        fewer = Results(self.store.path, board=self.board, fingerprint=self.split.fingerprint)
        fewer.split, fewer._evaluator = self.split, self._evaluator
        fewer.rows = {name: self.rows[name] for name in expanded(models, self.rows)}
        return fewer

    def row(self, model: str) -> RowRecord:
        if model not in self.rows:
            raise unknown("model in these results", model, self.rows)
        return self.rows[model]

    @property
    def elsewhere(self) -> list[str]:
        """Models that this folder holds only for other splits."""
        boards = [split.boards.get(self.board, {}) for split in self._manifest.splits.values()]
        return sorted({name for rows in boards for name in rows} - self.split.boards.get(self.board, {}).keys())

    @cached_property
    def jobs(self) -> dict[str, list[JobRecord]]:
        """Per model and seed: config, costs, versions, commit and hardware."""
        return {name: [self.store.scores(key).record() for key in row.jobs] for name, row in self.rows.items()}

    def is_cut_short(self, model: str) -> bool:
        return any(job.fit.cut_short for job in self.jobs[model])

    @cached_property
    def outdated(self) -> dict[str, str]:
        """The rows whose model is no longer what made their scores, each with a sentence that says so."""
        addresses = {name: row.model for name, row in self.rows.items() if row.model}
        reasons = [(name, why_outdated(at, job)) for name, at in addresses.items() for job in self.jobs[name]]
        shown = self.split.boards.get(LEADERBOARD, {})
        inherited = [
            (name, why_sources_outdated(job, shown, self.store)) for name in self.rows for job in self.jobs[name]
        ]
        return {name: reason for name, reason in (*inherited, *reasons) if reason}

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self.store, self.split)

    @property
    def evidence(self) -> Evidence:
        return self._evaluator.evidence

    @property
    def truth(self) -> Truth:
        return self.evidence.truth

    def job_key(self, model: str, seed: int | None = None) -> str:
        keys = self.row(model).jobs
        if seed is not None and not 0 <= seed < len(keys):
            raise BenchError(f"{model} has no seed {seed}; it has {', '.join(map(str, range(len(keys))))}.")
        return keys[seed or 0]

    def scores(self, model: str, view: str = "all", seed: int | None = None) -> np.ndarray:
        """One score per entry of `truth.candidates.values`."""
        if view not in VIEWS:
            raise unknown("view", view, VIEWS)
        key = self.job_key(model, seed)
        if view not in self.store.scores(key).record().views:
            raise BenchError(f"{model} has no scores for the view {view}.")
        return self.store.read_scores(key, view)

    def require_metrics(self) -> None:
        if not self.split.labelled:
            raise BenchError(
                "The test impressions have no click labels, so there are no metrics. `bench export` works."
            )
        if not self.split.judged:
            raise BenchError("No test impression has both a click and a non-click, so there are no metrics.")
        if not self.rows:
            raise BenchError(f"{self.store.path} has no finished model for its current split.")

    @property
    def has_categories(self) -> bool:
        return "categories" in self._evaluator.at_hand

    @cached_property
    def metrics(self) -> list[AnyMetric]:
        """The installed metrics whose needs these results meet, at the usual cut-offs."""
        return [metric for metric in every_metric() if metric.needs <= self._evaluator.at_hand]

    @cached_property
    def slices(self) -> list[Slice]:
        return [part for part in every_slice() if part.needs <= self._evaluator.at_hand]

    def values(self, model: str, metrics: Sequence[Metric], view: str = "all") -> dict[str, np.ndarray]:
        """Per judged impression, averaged over seeds. NaN where a metric is undefined or the view was never scored."""
        self.require_metrics()
        refuse_unknown("view", [view], VIEWS)
        runs = [self._evaluator.run(key) for key in self.row(model).jobs]
        if any(view not in run for run in runs):
            return {metric.name: np.full(self.split.judged, np.nan) for metric in metrics}
        seeds = [per_impression(self.evidence, run[view], metrics) for run in runs]
        return {name: np.mean([seed[name] for seed in seeds], axis=0) for name in seeds[0]}

    def per_impression(self, model: str, view: str = "all", metrics: Sequence[MetricLike] | None = None) -> pa.Table:
        """Each judged impression's values, averaged over seeds. By default, of every metric that has them."""
        self.require_metrics()
        wanted = self.metrics if metrics is None else [find_metric(metric) for metric in metrics]
        if metrics is not None and (whole := [metric.name for metric in wanted if not isinstance(metric, Metric)]):
            raise BenchError(f"{whole[0]} has no value per impression.")
        values = self.values(model, [metric for metric in wanted if isinstance(metric, Metric)], view)
        judged = self.truth.judgeable
        ids = {"impression_id": self.truth.ids.filter(judged), "user_id": self.truth.users.filter(judged)}
        return pa.table(ids | {name: pa.array(column, mask=np.isnan(column)) for name, column in values.items()})

    def measure(self, measures: Sequence[MeasureLike]) -> list[Column]:
        """Means and tests of several columns, in one pass over the scores."""
        self.require_metrics()
        return self._evaluator.columns([row.jobs for row in self.rows.values()], list(map(find_measure, measures)))

    def column(self, metric: MetricLike, slice: SliceLike = "all") -> Column:
        measure = find_measure((slice, metric))
        (column,) = self.measure([measure])
        if not column.n:
            raise BenchError(
                f"This data gives no {measure.metric.name} on the slice {measure.slice.name}: "
                "there is no impression for which it is defined."
            )
        return column

    def value(self, model: str, metric: MetricLike = "auc", slice: SliceLike = "all") -> float:
        self.row(model)
        return float(self.column(metric, slice).means[list(self.rows).index(model)])
