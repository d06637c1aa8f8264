"""The steps of a job: fit, score a shard, finish. Local runs and clusters both call these and nothing else."""

import logging
import time
from collections.abc import Callable

import numpy as np

from bench.data.impressions import Requests
from bench.data.splits import Split
from bench.errors import BenchError
from bench.evaluation.names import VIEWS
from bench.model import FitContext, Recommender
from bench.runs import ranks
from bench.runs.environment import environment
from bench.runs.memory import PeakMemory, release_memory
from bench.runs.plan import Job
from bench.runs.sealed import Damaged
from bench.runs.shards import PERSONAL, Shard, in_view
from bench.runs.store import Store
from bench.state import NotSavable

log = logging.getLogger(__name__)
Progress = Callable[[int, int], None]


def fit_model(model: Recommender, split: Split, context: FitContext) -> None:
    train, validation = (part.seen_by(model.inputs, split.training_log) for part in (split.train, split.validation))
    model.fit(train, validation, context)


class Worker:
    def __init__(self, split: Split, store: Store) -> None:
        self.split, self.store = split, store
        self._loaded: dict[str, Recommender] = {}

    def _score_key(self, job: Job) -> str:
        return job.score_key({name: getattr(self.split, name) for name in ("training_fingerprint", "fingerprint")})

    def fitted(self, job: Job, progress: Progress | None = None) -> Recommender:
        """The model as loaded from the store, so that what is scored is what was saved."""
        key = job.fit_key(self.split.training_fingerprint)
        if key not in self._loaded:
            if self._loaded:
                self._loaded.clear()
                release_memory()
            folder = self.store.fit(key)
            with folder.lock():
                try:
                    stored = folder.exists() and folder.verified()["saved"]
                except Damaged as damage:
                    log.warning("%s is damaged; fitting %s again.", damage.file, job)
                    stored = False
                model = None if stored else self._fit(job, key, progress)
                if model is None:
                    model = job.instance()
                    model.load(folder.path / "model")
                self._loaded[key] = model
        return self._loaded[key]

    def _fit(self, job: Job, key: str, progress: Progress | None) -> Recommender | None:
        """Fit and store the model. Return it only if it cannot be stored."""
        folder, model = self.store.fit(key), job.instance()
        folder.reset()
        context = FitContext(folder.unfinished, progress) if progress else FitContext(folder.unfinished)
        ranks.invite(job, model, folder.unfinished)
        with PeakMemory() as memory:
            start = time.perf_counter()
            fit_model(model, self.split, context)
            seconds = time.perf_counter() - start + context.report.pop("resumed_seconds", 0)
        (folder.path / "model").mkdir()
        try:
            model.save(folder.path / "model")
            saved = True
        except NotSavable as reason:
            log.warning("%s: only scores are kept, as %s. Define save() and load() to keep the model.", job, reason)
            saved = False
        folder.seal({"saved": saved, "fit_seconds": seconds, "peak_memory_mb": memory.megabytes} | context.report)
        return None if saved else model

    def _requests(self, model: Recommender, view: str, rows: np.ndarray | slice) -> Requests:
        return in_view(self.split.test.requests().take(rows).seen_by(model.inputs, self.split.log), view)

    def shards(self, job: Job, progress: Progress | None = None) -> list[Shard]:
        """Fit, and say what is to be scored. Hiding what a model never sees cannot change its scores."""
        model = self.fitted(job, progress)
        views = VIEWS if PERSONAL.intersection(model.inputs) else VIEWS[:1]
        return [Shard(view, rows) for view in views for rows in model.shards(self._requests(model, view, slice(None)))]

    def score(self, job: Job, shard: Shard) -> dict[str, np.ndarray]:
        def task() -> tuple[Recommender, Requests]:
            model = self.fitted(job)
            return model, self._requests(model, shard.view, shard.rows)

        return shard.scored(self.store.scores(self._score_key(job)).unfinished, task)

    def finish(self, job: Job, shards: list[Shard]) -> None:
        model, candidates = self.fitted(job), self.split.test.candidates
        fit_key = job.fit_key(self.split.training_fingerprint)
        fit = {key: value for key, value in self.store.fit(fit_key).record().items() if key != "files"}
        views = {view: np.full(len(candidates.values), np.nan) for view in {shard.view for shard in shards}}
        seconds, memory = 0.0, fit["peak_memory_mb"]
        for shard in shards:
            part = self.score(job, shard)
            views[shard.view][candidates.slots(shard.rows)] = part["scores"]
            seconds += float(part["seconds"]) * (shard.view == "all")
            memory = max(memory, float(part["memory"]))
        if any(np.isnan(scores).any() for scores in views.values()):
            raise BenchError("shards() left some requests out.")
        costs = {key: fit.get(key, 0) for key in ("fit_seconds", "train_seconds", "fit_examples", "parameters")}
        costs |= {"score_seconds": seconds, "scored_pairs": len(candidates.values), "peak_memory_mb": memory}
        record = {
            "model": job.name,
            "seed": job.seed,
            "config": job.description.config,
            "source": job.source,
            "split": self.split.fingerprint,
            "fit_key": fit_key,
            "fit": fit,
            "costs": costs,
            "facts": model.facts(self._requests(model, "all", slice(None))),
            "environment": environment(),
        }
        self.store.write_scores(self._score_key(job), {view: views.get(view, views["all"]) for view in VIEWS}, record)
