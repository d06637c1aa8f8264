"""Getting rows' jobs done: each once, each failure contained, each row entered when it is whole."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count

from filelock import Timeout

from bench.content import content_key
from bench.errors import BenchError, explain
from bench.execution import torchrun
from bench.execution.engine import Engine, LocalEngine
from bench.execution.experiment import Experiment
from bench.execution.forecast import announce
from bench.execution.observer import Observer
from bench.execution.row_work import RowWork, Supply, needing_validation, waves
from bench.execution.worker import where_it_runs
from bench.planning.jobs import Job, identify, job_of
from bench.planning.rows import Row
from bench.results.evaluator import Evaluator
from bench.store.records import PendingRow, SplitRecord
from bench.store.sealed import Damaged

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Compute:
    """Where jobs run: on this machine one by one, on `workers` local Dask workers, or on a Dask scheduler."""

    workers: int | None = None
    scheduler: str | None = None


@dataclass
class Execution:
    experiment: Experiment
    split: SplitRecord
    seeds: int | dict[str, int]
    """For all rows, or by row."""
    observer: Observer
    compute: Compute
    trials: bool = False
    """Tuning needs only scores, and the same number of seeds for each."""

    def __post_init__(self) -> None:
        self.store = self.experiment.store
        self.evaluator = Evaluator(self.store, self.split)
        self._exits, self._counting = ExitStack(), threading.Lock()
        self._leaving = False
        self._needing_weights: set[str] = set()

    @contextmanager
    def started(self) -> Iterator["Execution"]:
        with self.store.working(), self._exits:
            try:
                yield self
            finally:
                self._leaving = True

    def run(self, rows: list[Row], on_whole: Callable[[RowWork], None] = lambda work: None) -> list[RowWork]:
        """Do the rows' jobs, and their sources'. Failures are noted in what is returned, and change no stored row."""
        works: dict[str, RowWork] = {}
        asked, validated = {row.name for row in rows}, needing_validation(rows)
        for wave in waves(rows):
            for row in wave:
                supply = Supply(row, works, self.store)
                works[row.name] = self._work_on(supply, row.name in asked and not self.trials, row.name in validated)
            self._do_wave([works[row.name] for row in wave if not works[row.name].failure], on_whole)
        return [works[row.name] for row in rows]

    def _do_wave(self, works: list[RowWork], on_whole: Callable[[RowWork], None]) -> None:
        jobs = [[*work.jobs, *work.validations] for work in works]
        self.store.add_pending(
            [PendingRow(fits=[job.fit_key for job in row], scores=[job.score_key for job in row]) for row in jobs]
        )
        for work in works:
            if not work.waiting:
                self._finish(work, on_whole, reused=True)
        self._do(works, partial(self._finish, on_whole=on_whole, reused=False))
        for work in works:
            if not work.failure:
                work.waiting = [
                    job for job, test in zip(work.validations, work.jobs, strict=False) if self._lacks(test)
                ]
        self._do(works, lambda work: None)

    def _do(self, works: list[RowWork], on_done: Callable[[RowWork], None]) -> None:
        if waiting := [(work, job) for work in works for job in work.waiting if not work.failure]:
            engine = self._engine
            if not self.compute.scheduler:  # this machine's speed says nothing of a cluster's
                announce([job for _, job in waiting if not job.on_validation], self.experiment.split, self.store)
            # What another run is working on comes last, by when it may be done.
            for patient in (False, True):
                settled = _each(partial(self._attempt, on_done, patient), waiting, engine.jobs_at_once)
                waiting = [item for item, done in zip(waiting, settled, strict=True) if not done]

    def _work_on(self, supply: Supply, keeps_weights: bool, is_validated: bool) -> RowWork:
        row = supply.row
        wanted = (self.seeds.get(row.name, 1) if isinstance(self.seeds, dict) else self.seeds) if row.seeded else 1
        if supply.failure:
            return RowWork(row, failure=supply.failure)
        if supply.seeds is not None and supply.seeds < wanted:
            return RowWork(
                row, failure=f"It is asked for {wanted} seeds, but a row that it depends on has {supply.seeds}."
            )
        jobs = self._jobs_of(supply, wanted)
        work = RowWork(row, jobs, validations=[job.validating() for job in jobs] if is_validated else [])
        for job in jobs:
            if (keeps_weights and job.seed < wanted) or (is_validated and self._lacks(job)):
                self._needing_weights.add(job.score_key)
        work.waiting = [job for job in jobs if not self._is_done(job, warn=True)]
        return work

    def _jobs_of(self, supply: Supply, wanted: int) -> list[Job]:
        """Asking for fewer seeds drops none that an earlier run has finished, or that all sources have."""
        row, jobs = supply.row, list[Job]()
        identity = identify(row, self.store)
        most = wanted if self.trials or not row.seeded else supply.seeds
        for seed in count() if most is None else range(most):
            job = job_of(row, identity, seed, self.split, self.store, supply.of_seed(seed))
            if most is None and seed >= wanted and not self.store.scores(job.score_key).exists():
                break
            jobs.append(job)
        return jobs

    def _lacks(self, job: Job) -> bool:
        """Whether there are no validation scores from the weights that gave its test scores."""
        try:
            test, validation = (self.store.scores(one.score_key).verified() for one in (job, job.validating()))
        except Damaged:
            return True
        return test.fit.saved and test.weights != validation.weights

    def _is_done(self, job: Job, warn: bool = False) -> bool:
        scores, fit = self.store.scores(job.score_key), self.store.fit(job.fit_key)
        if not scores.exists():
            return False
        try:
            record = scores.verified()
            if not (job.score_key in self._needing_weights and record.fit.saved):
                return True
            # Large weights are read only if they were touched.
            return fit.exists() and fit.verified(digest=content_key).weights == record.weights
        except Damaged as damage:
            if warn:
                log.warning("%s is damaged; doing %s again.", damage.file, job)
            return False

    @cached_property
    def _engine(self) -> Engine:
        split = self.experiment.split
        if split.fingerprint != self.split.fingerprint:
            raise BenchError("The data changed while it was being read. Run the command again.")
        if self.compute == Compute():
            return LocalEngine(split, self.store)
        from bench.execution.cluster import Cluster

        return self._exits.enter_context(Cluster(split, self.store, self.compute.workers, self.compute.scheduler))

    def _attempt(self, on_done: Callable[[RowWork], None], patient: bool, work: RowWork, job: Job) -> bool:
        """False if another run holds the job."""
        if work.failure:
            return True
        try:
            with self.store.scores(job.score_key).lock().acquire(blocking=patient):
                if job.on_validation or not self._is_done(job):
                    self._engine.run(job, partial(self.observer.progress, str(job)))
        except Timeout:
            log.warning("Another run is working on %s; it will be waited for.", job)
            return False
        except Exception as error:
            if self._leaving:  # Ctrl-C has closed the cluster under this job, which is no fault of the model
                raise
            if torchrun.active():  # the other ranks may be stuck in this job; torchrun ends them
                raise BenchError(f"{job} failed: {explain(error)}") from error
            work.failure = explain(error)
            log.error("%s failed: %s", job, work.failure)
            log.debug("The full error:", exc_info=True)
            return True
        finally:
            self.observer.job_ended(str(job))
        with self._counting:
            work.waiting.remove(job)
            if not work.waiting:
                on_done(work)
        return True

    def _finish(self, work: RowWork, on_whole: Callable[[RowWork], None], reused: bool) -> None:
        on_whole(work)
        auc = partial(self.evaluator.mean, work.score_keys, "auc")
        report = None if reused else self.store.scores(work.score_keys[-1]).record().fit.model_extra
        self.observer.row_finished(work.row.name, self.split, reused, auc, where_it_runs(report or {}))


def _each(attempt: Callable[[RowWork, Job], bool], items: list[tuple[RowWork, Job]], at_once: int) -> list[bool]:
    if at_once == 1:
        return [attempt(work, job) for work, job in items]
    pool = ThreadPoolExecutor(at_once)
    try:
        return list(pool.map(lambda item: attempt(*item), items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def failures_of(works: list[RowWork]) -> dict[str, str]:
    return {work.row.name: work.failure for work in works if work.failure}
