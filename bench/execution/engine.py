"""What does a job: by default, a fresh process on this machine."""

from dataclasses import dataclass
from typing import Protocol

from bench.data.splits import Split
from bench.execution.environment import environment
from bench.execution.worker import Progress, Worker
from bench.planning.jobs import Job
from bench.store.folder import Store


class Engine(Protocol):
    @property
    def jobs_at_once(self) -> int: ...

    def run(self, job: Job, progress: Progress) -> None:
        """Store the job's scores, or raise."""


@dataclass(frozen=True)
class LocalEngine:
    split: Split
    store: Store
    jobs_at_once = 1

    def run(self, job: Job, progress: Progress) -> None:
        with job.row.model.hosting() as host:
            host.hold(Worker, job, self.split.lean(job.row.description.inputs), self.store.absolute(), environment())
            host.call(Worker.run, progress=progress)
