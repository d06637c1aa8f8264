"""The steps of one job, inside its process: fit, score a shard, finish. Every way of running calls these alone."""

import json
import logging
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bench import charges
from bench.data.impressions import Requests
from bench.data.splits import Split
from bench.errors import BenchError
from bench.evaluation.names import VIEWS
from bench.execution import torchrun
from bench.execution.job_model import JobModel
from bench.execution.memory import PeakMemory
from bench.execution.shards import PERSONAL, ScoredShard, Shard, in_view
from bench.execution.source_scores import SourceScores, total
from bench.files import key_of
from bench.model import FitContext, Recommender
from bench.planning.jobs import Job
from bench.state import NotSavable
from bench.store.folder import Store
from bench.store.records import Environment, FitRecord, FitReport, JobRecord
from bench.store.sealed import Damaged, Sealed
from bench.text.languages import refuse_lost_text

log = logging.getLogger(__name__)
Progress = Callable[[str, int, int], None]
"""Told the stage, and how much of it is done out of how much."""


def fit_model(
    model: Recommender, split: Split, context: FitContext, validation_scores: Mapping[str, np.ndarray] | None = None
) -> None:
    train, validation = (part.seen_by(model.inputs, split.training_log) for part in (split.train, split.validation))
    model.fit(train, validation.with_scores(validation_scores or {}), context)


def stored_weights(folder: Sealed[FitRecord], report: dict[str, Any]) -> FitRecord:
    """Seal a fit whose model has been saved, unless its report says that it could not be."""
    checked = FitReport(**json.loads(json.dumps(report, default=lambda value: np.asarray(value).tolist())))
    saved = sorted((folder.path / "model").rglob("*")) if checked.saved else []
    files = folder.checksums(file for file in saved if file.is_file())
    weights = key_of(files) if checked.saved else uuid.uuid4().hex
    folder.seal(record := FitRecord(files=files, weights=weights, report=checked))
    return record


def where_it_runs(report: Mapping[str, Any]) -> str:
    return "on {device} in {precision}".format_map(report) if {"device", "precision"} <= report.keys() else ""


def _silent(_stage: str, _done: int, _total: int) -> None: ...


@dataclass(frozen=True)
class _Fitted:
    model: Recommender
    record: FitRecord


class Worker:
    def __init__(self, job: Job, split: Split, store: Store, environment: Environment) -> None:
        charges.open_account()
        self.job, self.store, self.environment = job, store, environment
        self.split = split.validating() if job.on_validation else split.lean(job.row.description.inputs)
        self.given = SourceScores(job.sources, store, job.on_validation)
        self.views = list(VIEWS[:1]) if job.on_validation else self.given.views
        self.source = JobModel(job, store)
        self._fitted: _Fitted | None = None

    def run(self, progress: Progress = _silent) -> None:
        shards = self.shards(progress)
        for done, shard in enumerate(shards):
            progress("scoring", done, len(shards))
            self.score(shard)
        self.finish(shards)

    def shards(self, progress: Progress = _silent) -> list[Shard]:
        """Fit, and say what is to be scored: nothing, if these very weights have scored before."""
        fitted = self._fit_or_load(progress)
        if self._has_scores_of(fitted.record.weights):
            return []
        model = fitted.model
        is_personal = PERSONAL.intersection(model.inputs) or self.given.are_personal
        views = self.views if is_personal else self.views[:1]  # hiding what it never sees changes nothing
        return [Shard(view, rows) for view in views for rows in model.shards(self._requests(view, slice(None)))]

    def can_be_shared(self) -> bool:
        """Whether other processes can load this job's weights."""
        return self._fit_or_load().record.report.saved

    def score(self, shard: Shard) -> None:
        self._scored(shard)

    def finish(self, shards: list[Shard]) -> None:
        fitted, candidates = self._fit_or_load(), self.split.test.candidates
        if self._has_scores_of(fitted.record.weights):
            return
        fit = fitted.record.report
        views = {view: np.full(len(candidates.values), np.nan) for view in {"all", *(shard.view for shard in shards)}}
        seconds, megabytes = 0.0, fit.peak_memory_mb
        for shard in shards:
            part = self._scored(shard)
            views[shard.view][candidates.slots(shard.rows)] = part.scores
            seconds += part.seconds if shard.view == "all" else 0
            megabytes = max(megabytes, part.megabytes)
        if any(np.isnan(scores).any() for scores in views.values()):
            raise BenchError("shards() left some requests out.")
        costs = fit.model_dump(include={"fit_seconds", "train_seconds", "fit_examples", "parameters"})
        costs |= {"score_seconds": seconds, "scored_pairs": len(candidates.values), "peak_memory_mb": megabytes}
        if self.job.row.description.learns_from_scores:
            costs["fit_seconds"] += self.given.validation_seconds
        shares = self.given.shares(self.job.score_key, costs)
        record = JobRecord(
            model=self.job.row.name,
            seed=self.job.seed,
            config=self.job.row.description.config,
            split=self.split.fingerprint,
            fit_key=self.job.fit_key,
            weights=fitted.record.weights,
            fit=self.given.marked(fit),
            costs=total(shares),
            sources=list(self.job.sources),
            shares=shares if self.job.sources else {},
            facts=fitted.model.facts(self._requests("all", slice(None))),
            origin=self.source.origin(),
            environment=self.environment,
        )
        scores = {view: views.get(view, views["all"]) for view in self.views}
        self.store.write_scores(self.job.score_key, scores, record)

    def _has_scores_of(self, weights: str) -> bool:
        try:
            return self.store.scores(self.job.score_key).verified().weights == weights
        except Damaged:
            return False

    def _requests(self, view: str, rows: np.ndarray | slice) -> Requests:
        inputs = self._fit_or_load().model.inputs
        requests = self.split.test.requests().with_scores(self.given.of_test(view))
        return in_view(requests.take(rows).seen_by(inputs, self.split.log), view)

    def _scored(self, shard: Shard) -> ScoredShard:
        fitted = self._fit_or_load()
        folder = self.store.scores(self.job.score_key).unfinished / key_of(fitted.record.weights)
        return shard.scored(folder, fitted.model, partial(self._requests, shard.view))

    def _fit_or_load(self, progress: Progress = _silent) -> _Fitted:
        if self._fitted is None:
            about = self.job.row.description
            for articles in {self.split.articles, self.split.test.articles} if "text" in about.inputs else ():
                refuse_lost_text(self.job.row.name, {key: about.config[key] for key in about.paths}, articles)
            with self.store.fit(self.job.fit_key).lock():
                record = self._stored_fit()
                self._fitted = self._load(record) if record else self._fit(progress)
        return self._fitted

    def _stored_fit(self) -> FitRecord | None:
        folder = self.store.fit(self.job.fit_key)
        try:
            if folder.exists() and (record := folder.verified()).report.saved:
                return record
        except Damaged as damage:
            log.warning("%s is damaged; fitting %s again.", damage.file, self.job)
        return None

    def _load(self, record: FitRecord) -> _Fitted:
        """Even a model that was fitted a moment ago is loaded, so that what is scored is what was saved."""
        (folder := self.store.fit(self.job.fit_key).path / "model").mkdir(exist_ok=True)
        (model := self.source.for_scoring()).load(folder)
        return _Fitted(model, record)

    def _fit(self, progress: Progress) -> _Fitted:
        folder, model = self.store.fit(self.job.fit_key), self.source.for_fitting()
        folder.reset()
        learns = self.job.row.description.learns_from_scores
        context = FitContext(folder.unfinished)
        context.progress = lambda done, steps: progress(
            f"training {where_it_runs(context.report)}".strip(), done, steps
        )
        with torchrun.leading(self.job, model, folder.unfinished), PeakMemory() as memory:
            start = charges.clock()
            fit_model(model, self.split, context, self.given.of_validation() if learns else None)
            seconds = charges.clock() - start + context.report.pop("resumed_seconds", 0)
        saved = self._save(model)
        self.source.origin()
        measured = {"saved": saved, "fit_seconds": seconds, "peak_memory_mb": memory.megabytes}
        record = stored_weights(folder, measured | context.report)
        if saved:
            del model  # before its copy is loaded
            return self._load(record)
        model.config = self.source.for_scoring().config
        return _Fitted(model, record)

    def _save(self, model: Recommender) -> bool:
        (folder := self.store.fit(self.job.fit_key).path / "model").mkdir()
        try:
            model.save(folder)
        except NotSavable as reason:
            log.warning(
                "%s: only scores are kept, as %s. Define save() and load() to keep the model.", self.job, reason
            )
            return False
        return True
