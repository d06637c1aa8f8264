"""Getting a row's fitted model back, to score something new. Like a job, that happens in a process of its own."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bench.errors import BenchError, explain
from bench.execution.experiment import Experiment
from bench.model import Recommender, checked_scores
from bench.planning.loading import MODULE_NAME, instance_of, load_class
from bench.planning.registry import ModelRef
from bench.planning.staleness import why_outdated
from bench.planning.watch import Watch
from bench.results.results import Results
from bench.store import format1
from bench.store.folder import Store
from bench.store.records import JobRecord, SplitRecord
from bench.text.revisions import pin

_WITNESSES = 16


@dataclass(frozen=True)
class Trained:
    """Where one seed's weights lie, and what they were made from."""

    name: str
    model: ModelRef
    store: Store
    split: SplitRecord
    score_key: str
    job: JobRecord
    is_doubtful: bool
    """Its code or files may have changed, so it must first reproduce some of its stored scores."""
    sources: Mapping[str, "Trained"]
    """The rows whose scores it takes."""

    @staticmethod
    def find(results: Results, name: str, seed: int | None = None) -> "Trained":
        return Trained._of(results, name, results.row(name).model, results.job_key(name, seed))

    @staticmethod
    def _of(results: Results, name: str, address: str | None, key: str) -> "Trained":
        job = results.store.scores(key).record()
        if not (address and job.fit_key):
            raise BenchError(f"{name} was imported or given as a class object, so only its scores are stored.")
        if not job.fit.saved:
            raise BenchError(f"{name} could not be stored. Define its save() and load(), and run it again.")
        folder = results.store.fit(job.fit_key)
        if not folder.exists() or folder.verified().weights != job.weights:
            command = (name in results.rows and results.rows[name].command) or "bench run"
            seeds = f" with --seeds {job.seed + 1}" if job.seed else ""
            raise BenchError(
                f"The weights behind {name}'s scores are no longer in {results.store.path}. "
                f"Repeat `{command}`{seeds}, which fits it again."
            )
        model = ModelRef.find(address).given_settings(job.config)
        # A user's model may stand on any of our code, and no version vouches for all of that.
        upgraded = not model.is_built_in and job.origin.source != model.source()
        doubtful = upgraded or job.weights == format1.WEIGHTS or bool(why_outdated(address, job))
        sources = {one.name: Trained._of(results, one.row, one.model, one.scores) for one in job.sources}
        return Trained(name, model, results.store.absolute(), results.split, key, job, doubtful, sources)

    def use[Value](
        self, function: Callable[..., Value], *arguments: Any, progress: Callable[..., None] | None = None
    ) -> Value:
        """Call `function(self, *arguments)` in a process for the model."""
        with self.model.hosting() as host:
            return host.call(function, self, *arguments, progress=progress)

    @cached_property
    def experiment(self) -> Experiment:
        return Experiment.of_stored(self.store, self.split)

    def unfitted(self) -> Recommender:
        return instance_of(load_class(self.model), self.job.config, self.job.seed)

    def load(self) -> Recommender:
        origin = self.job.origin
        pin(origin.revisions)
        if not self.model.is_built_in:
            Watch(self.model, {}).start()
        try:
            fitted = self.unfitted()
            if self.model.file and origin.format1_source:  # the name that the model's own files may know it by
                sys.modules[f"newsbench_{origin.format1_source}"] = sys.modules[MODULE_NAME]
            fitted.load(self.store.fit(str(self.job.fit_key)).path / "model")
            if self.is_doubtful:
                self._reproduce(fitted)
        except Exception as error:
            raise BenchError(f"The fitted {self.name} cannot be used, so run it again. {explain(error)}") from error
        return fitted

    def _reproduce(self, model: Recommender) -> None:
        split = self.experiment.split
        rows = np.unique(np.linspace(0, len(split.test) - 1, _WITNESSES).astype(int))
        given = {name: self.store.read_scores(source.score_key, "all") for name, source in self.sources.items()}
        found = checked_scores(
            model, split.test.requests().with_scores(given).take(rows).seen_by(model.inputs, split.log)
        )
        expected = self.store.read_scores(self.score_key, "all")[split.test.candidates.slots(rows)]
        if np.abs(found - expected).max() > 0.02 * np.ptp(expected):  # room for bfloat16
            raise BenchError("Its code or a file that it reads has changed, and so have its scores.")
