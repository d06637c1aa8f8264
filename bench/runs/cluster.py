"""Jobs on Dask. Each step of `Worker` is stored when done, so a lost worker costs only its step."""

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from bench.errors import BenchError, missing_extra
from bench.evaluation.names import VIEWS
from bench.files import cache_folder, replacing
from bench.runs.local_cluster import local_cluster
from bench.runs.plan import Job
from bench.runs.registry import ModelRef
from bench.runs.shards import Shard
from bench.runs.store import Store
from bench.runs.worker import Worker

try:
    import distributed
except ImportError:
    raise missing_extra("Running on several workers", "cluster") from None

_one_at_a_time = threading.Lock()
"""Torch's seed and a loaded model belong to the process, so threads of one worker must take turns."""


class _Host(distributed.WorkerPlugin):
    """Carries the split to each Dask worker once, including those that join later."""

    def __init__(self, worker: Worker) -> None:
        self.name = f"newsbench-{os.urandom(8).hex()}"
        self.split, self.folder = worker.split, worker.store.path.resolve()

    def setup(self, worker: Any) -> None:
        self.worker = Worker(self.split, Store(self.folder))


class _ModelFiles(distributed.WorkerPlugin):
    """Carries a user's model file, and the modules beside it that it imports, to each worker once."""

    def __init__(self, host: str, job: Job, file: Path) -> None:
        self.name, self.source = f"{host}-{job.source}", job.source
        local = [path for path, _ in job.model.files().values() if path.is_relative_to(file.parent)]
        harness = Path(__file__).parents[1]
        self.files = {
            path.relative_to(file.parent): path.read_bytes() for path in local if not path.is_relative_to(harness)
        }

    def setup(self, worker: Any) -> None:
        for name, content in self.files.items():
            with replacing(cache_folder("shipped", self.source) / name) as scratch:
                scratch.write_bytes(content)


def _begin(worker: Worker, job: Job) -> list[Shard]:
    """Fit, and return the shards to share out. Short scoring stays here, where the model is loaded."""
    shards = worker.shards(job)
    if len(shards) > len(VIEWS):
        return shards
    worker.finish(job, shards)
    return []


def _score(worker: Worker, job: Job, shard: Shard) -> None:
    worker.score(job, shard)  # scores go to the shared disk, not back through the scheduler


_STEPS = (_begin, _score, Worker.finish)


def _step(host: str, step: Callable[..., Any], job: Job, *arguments: Any) -> Any:
    worker = distributed.get_worker().plugins[host].worker
    if not (worker.store.path / "manifest.json").exists():
        raise BenchError(f"A worker cannot see {worker.store.path}. The results folder must be on a shared disk.")
    if isinstance(file := job.model.module, Path):
        job = replace(job, model=ModelRef(f"{cache_folder('shipped', job.source) / file.name}:{job.model.class_name}"))
    with _one_at_a_time:
        return step(worker, job, *arguments)


class Cluster:
    JOBS_AT_ONCE = 128

    def __init__(self, worker: Worker, workers: int | None, scheduler: str | None) -> None:
        if workers and scheduler:
            raise BenchError("Give either --workers or --scheduler, not both.")
        self.host, self.workers, self.scheduler = _Host(worker), workers, scheduler
        self._shipped: set[str] = set()
        self._shipping = threading.Lock()

    def __enter__(self) -> Self:
        with ExitStack() as exits:
            address = self.scheduler or exits.enter_context(local_cluster(self.workers or 1))
            try:
                self.client = exits.enter_context(distributed.Client(address, timeout=15, set_as_default=False))
            except (OSError, ValueError) as error:
                raise BenchError(f"Could not reach a Dask scheduler at {self.scheduler}: {error}") from None
            self._exits = exits.pop_all()
        self._register(self.host)
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def _register(self, plugin: Any) -> None:
        with self._shipping:
            if plugin.name not in self._shipped:
                self.client.register_plugin(plugin)
                self._shipped.add(plugin.name)
                self._exits.callback(self.client.unregister_worker_plugin, plugin.name)

    def _submit(self, step: Callable[..., Any], job: Job, *arguments: Any) -> Any:
        # Finishing begun jobs first keeps each worker on the model that it has loaded.
        priority = _STEPS.index(step)
        call = partial(_step, self.host.name, step, job, *arguments)  # bound, so that Dask does not look inside
        return self.client.submit(call, pure=False, priority=priority)

    def run(self, job: Job, progress: Callable[[Job, str, int, int], None]) -> None:
        if job.model.given:
            raise BenchError("Workers need a model as FILE.py:Class or by name, not as a class object.")
        if isinstance(file := job.model.module, Path):
            self._register(_ModelFiles(self.host.name, job, file))
        progress(job, "training", 0, 1)
        shards = self._submit(_begin, job).result()
        for done, task in enumerate([self._submit(_score, job, shard) for shard in shards]):
            progress(job, "scoring", done, len(shards))
            task.result()
        if shards:
            self._submit(Worker.finish, job, shards).result()
