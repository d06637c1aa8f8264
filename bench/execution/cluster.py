"""Jobs on Dask. Each step of `Worker` is stored when done, so a lost worker costs only its step."""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from bench.data.splits import Split
from bench.errors import BenchError, missing_extra
from bench.evaluation.names import VIEWS
from bench.execution.environment import environment
from bench.execution.local_cluster import local_cluster
from bench.execution.shards import Shard
from bench.execution.worker import Progress, Worker
from bench.files import cache_folder, key_of, replacing
from bench.isolation.processes import Host, ProcessKilled
from bench.planning.jobs import Job
from bench.store.folder import MANIFEST, Store

try:
    import distributed
except ImportError:
    raise missing_extra("Running on several workers", "cluster") from None

log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LOOKS = 2.0
_NO_WORKERS = "The scheduler has no workers. Waiting for one; finished work and checkpoints are kept."
_A_WORKER_JOINED = "A worker has joined, and the run goes on."
_MOST_RESUBMISSIONS = 10


def _begin(worker: Worker) -> list[Shard]:
    """Fit, and return the shards to share out. Short scoring stays here, where the model is loaded."""
    shards = worker.shards()
    if len(shards) > len(VIEWS) and worker.can_be_shared():
        return shards
    worker.finish(shards)
    return []


_STEPS = (_begin, Worker.score, Worker.finish)


class _Station(distributed.WorkerPlugin):
    """Carries the split to each Dask worker once, and keeps the process of the job that it last worked on."""

    def __init__(self, split: Split, store: Store) -> None:
        self.name = f"newsbench-{os.urandom(8).hex()}"
        self.split, self.store = split, store.absolute()

    def setup(self, worker: Any) -> None:
        self._one_at_a_time, self._exits = threading.Lock(), ExitStack()
        self._hosts: dict[str, Host] = {}

    def teardown(self, worker: Any) -> None:
        def release_when_idle() -> None:
            with self._one_at_a_time:
                self._release()

        threading.Thread(target=release_when_idle, daemon=True).start()  # a step under way must not block Dask

    def step(self, step: Callable[..., Any], job: Job, *arguments: Any) -> Any:
        if not (self.store.path / MANIFEST).exists():
            raise BenchError(f"A worker cannot see {self.store.path}. The results folder must be on a shared disk.")
        with self._one_at_a_time:
            with suppress(ProcessKilled):  # like a lost worker, this earns another try
                return self._try(step, job, *arguments)
            return self._try(step, job, *arguments)

    def _try(self, step: Callable[..., Any], job: Job, *arguments: Any) -> Any:
        try:
            if job.score_key not in self._hosts:
                self._release()
                host = self._hosts[job.score_key] = self._exits.enter_context(job.row.model.hosting())
                host.hold(Worker, _with_files_here(job), self.split, self.store, environment())
            return self._hosts[job.score_key].call(step, *arguments)
        except BenchError:
            self._release()
            raise

    def _release(self) -> None:
        self._hosts.clear()
        self._exits.close()


def _with_files_here(job: Job) -> Job:
    """Where a user's model is not on this machine, its modules are written out from the job."""
    model, sources = job.row.model, job.row.code.sources
    if model.file is None or all((model.root / name).is_file() for name in sources):
        return job
    shipment = cache_folder("shipped", key_of({name: source.hex() for name, source in sources.items()}))
    root = shipment.joinpath(*model.root.parts[1:])  # as deep as the original, for modules above it
    for name, source in sources.items():
        with replacing(Path(os.path.normpath(root / name))) as scratch:
            scratch.write_bytes(source)
    return replace(job, row=replace(job.row, model=replace(model, file=root / model.file.name)))


def _step(station: str, step: Callable[..., Any], job: Job, *arguments: Any) -> Any:
    return distributed.get_worker().plugins[station].step(step, job, *arguments)


class Cluster:
    jobs_at_once = 128

    def __init__(self, split: Split, store: Store, workers: int | None, scheduler: str | None) -> None:
        if workers and scheduler:
            raise BenchError("Give either --workers or --scheduler, not both.")
        self.station, self.workers, self.scheduler = _Station(split, store), workers, scheduler

    def __enter__(self) -> Self:
        with ExitStack() as exits:
            address = self.scheduler or exits.enter_context(local_cluster(self.workers or 1))
            try:
                self.client = exits.enter_context(distributed.Client(address, timeout=15, set_as_default=False))
            except (OSError, ValueError) as error:
                raise BenchError(f"Could not reach a Dask scheduler at {self.scheduler}: {error}") from None
            self.client.register_plugin(self.station)
            exits.callback(self.client.unregister_worker_plugin, self.station.name)
            threading.Thread(target=self._mind_the_workers, args=[ended := threading.Event()], daemon=True).start()
            exits.callback(ended.set)
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def _start(self, step: Callable[..., Any], job: Job, *arguments: Any) -> Callable[[], Any]:
        """Submit a step. What is returned waits for its result."""
        # Finishing begun jobs first keeps each worker on the model that it has loaded.
        priority = _STEPS.index(step)
        call = partial(_step, self.station.name, step, job, *arguments)  # bound, so that Dask does not look inside
        submit = partial(self.client.submit, call, pure=False, priority=priority)
        return partial(self._awaited, submit(), submit)

    def _awaited(self, task: Any, submit_again: Callable[[], Any]) -> Any:
        """Dask gives a task up after losing a few workers to it, but a long training may outlive many wall times."""
        for _ in range(_MOST_RESUBMISSIONS):
            with suppress(distributed.KilledWorker):
                return task.result()
            task = submit_again()
        return task.result()

    def _mind_the_workers(self, ended: threading.Event) -> None:
        """In a thread of its own, since even fetching a finished result waits if its worker has just left."""
        had_workers = True
        with suppress(Exception):  # the tasks will say that the scheduler is lost
            while not ended.wait(_SECONDS_BETWEEN_LOOKS):
                has_workers = bool(self.client.nthreads())
                if has_workers != had_workers and not ended.is_set():
                    log.warning(_A_WORKER_JOINED if has_workers else _NO_WORKERS)
                had_workers = has_workers

    def run(self, job: Job, progress: Progress) -> None:
        if job.row.model.given:
            raise BenchError("Workers need a model as FILE.py:Class or by name, not as a class object.")
        progress("training", 0, 1)
        await_shards = self._start(_begin, job)
        shards = await_shards()
        for done, await_scores in enumerate([self._start(Worker.score, job, shard) for shard in shards]):
            progress("scoring", done, len(shards))
            await_scores()
        if shards:
            await_finish = self._start(Worker.finish, job, shards)
            await_finish()
