"""Getting a plan's jobs done: each once, each failure contained, each row entered when it is whole."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from filelock import Timeout

from bench.errors import BenchError, explain
from bench.files import content_key
from bench.runs import ranks
from bench.runs.forecast import announce
from bench.runs.observer import Observer
from bench.runs.plan import Job, Row
from bench.runs.sealed import Damaged
from bench.runs.session import Session
from bench.runs.store import LEADERBOARD

if TYPE_CHECKING:
    from bench.runs.worker import Worker

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Compute:
    """Where jobs run: in this process, in `workers` local ones, or on a Dask scheduler."""

    workers: int | None = None
    scheduler: str | None = None


class Execution:
    def __init__(self, session: Session, observer: Observer | None = None, compute: Compute | None = None) -> None:
        self.session, self.observer, self.compute = session, observer or Observer(), compute or Compute()
        self.failures: dict[str, str] = {}
        self._exits, self._leaving = ExitStack(), False
        self._engine: tuple[Callable[[Job], None], int] | None = None

    def __enter__(self) -> "Execution":
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving = True
        self._exits.close()

    def _key(self, job: Job) -> str:
        return job.score_key(self.session.info)

    def _is_done(self, job: Job, warn: bool = False) -> bool:
        store = self.session.store
        scores, fit = store.scores(self._key(job)), store.fit(job.fit_key(self.session.info["training_fingerprint"]))
        try:
            if scores.exists() and fit.exists():
                fit.verified(digest=content_key)  # reads large weights only if they were touched
            return scores.exists() and bool(scores.verified())
        except Damaged as damage:
            if warn:
                log.warning("%s is damaged; doing %s again.", damage.file, job)
            return False

    def run(self, rows: list[Row], board: str | None = LEADERBOARD, command: str | None = None) -> None:
        """Do the rows' jobs and enter the rows on the board. Failures are collected, not raised."""
        self.board, self.command = board, command
        self.pending = {row.name: [job for job in row.jobs if not self._is_done(job, warn=True)] for row in rows}
        for row in rows:
            if not self.pending[row.name]:
                self._enter(row, reused=True)
        waiting = [(row, job) for row in rows for job in self.pending[row.name]]
        if not waiting:
            return
        self._engine = self._engine or self._start_engine()
        announce([job for _, job in waiting], self.session)
        # What another run is working on comes last, by when it may be done.
        for patient in (False, True):
            finished = self._map(partial(self._attempt, patient), waiting)
            waiting = [item for item, done in zip(waiting, finished, strict=True) if not done]

    def _map(self, function: Callable[..., bool], items: list[Any]) -> list[bool]:
        assert self._engine
        if self._engine[1] == 1:
            return list(map(function, items))
        pool = ThreadPoolExecutor(self._engine[1])
        try:
            return list(pool.map(function, items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _start_engine(self) -> tuple[Callable[[Job], None], int]:
        """What does a job, and how many it takes at once."""
        from bench.runs.worker import Worker

        worker = Worker(self.session.split, self.session.store)
        if self.session.split.fingerprint != self.session.info["fingerprint"]:
            raise BenchError("The data changed while it was being read. Run the command again.")
        if self.compute == Compute():
            return lambda job: self._run_here(worker, job), 1
        from bench.runs.cluster import Cluster

        cluster = self._exits.enter_context(Cluster(worker, self.compute.workers, self.compute.scheduler))
        return lambda job: cluster.run(job, self.observer.progress), cluster.JOBS_AT_ONCE

    def _run_here(self, worker: "Worker", job: Job) -> None:
        shards = worker.shards(job, lambda done, total: self.observer.progress(job, "training", done, total))
        for done, shard in enumerate(shards):
            self.observer.progress(job, "scoring", done, len(shards))
            worker.score(job, shard)
        worker.finish(job, shards)

    def _attempt(self, patient: bool, item: tuple[Row, Job]) -> bool:
        """False if another run holds the job."""
        row, job = item
        if row.name in self.failures:
            return True
        assert self._engine
        try:
            with self.session.store.scores(self._key(job)).lock().acquire(blocking=patient):
                if not self._is_done(job):
                    self._engine[0](job)
        except Timeout:
            log.warning("Another run is working on %s; it will be waited for.", job)
            return False
        except Exception as error:
            if self._leaving:  # Ctrl-C has closed the cluster under this job, which is no fault of the model
                raise
            if ranks.active():  # the other ranks may be stuck in this job; torchrun ends them
                raise BenchError(f"{job} failed: {explain(error)}") from error
            self.failures[row.name] = explain(error)
            log.error("%s failed: %s", job, self.failures[row.name])
            log.debug("The full error:", exc_info=True)
            if self.board:
                self.session.store.set_row(self.session.info["fingerprint"], self.board, row.name, None)
            return True
        finally:
            self.observer.job_ended(job)
        self.pending[row.name].remove(job)
        if not self.pending[row.name]:
            self._enter(row, reused=False)
        return True

    def entry(self, row: Row) -> dict[str, Any]:
        """The row as the manifest holds it."""
        job = row.jobs[0]
        return {
            "label": row.label,
            "section": row.section,
            "jobs": [self._key(job) for job in row.jobs],
            "target": None if job.model.given else job.model.target,
            "source": job.source,
            "inputs": job.description.inputs,
            "exact": job.description.exact,
            "seeded": job.description.seeded,
            "command": self.command,
        }

    def _enter(self, row: Row, reused: bool) -> None:
        if self.board:
            self.session.store.set_row(self.session.info["fingerprint"], self.board, row.name, self.entry(row))
        self.observer.row_finished(self.session, row, reused)
