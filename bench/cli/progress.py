"""Showing a run on standard error: bars on a terminal, a line now and then elsewhere."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple, Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from bench.errors import printable
from bench.execution.forecast import duration
from bench.execution.observer import Observer
from bench.store.records import SplitRecord

log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LINES = 60


class _Bar(NamedTuple):
    stage: str
    task: TaskID


class TerminalObserver(Observer):
    def __init__(self) -> None:
        console = Console(stderr=True)
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not console.is_terminal,
            speed_estimate_period=600,
            refresh_per_second=2,
        )
        self.tasks: dict[str, _Bar] = {}
        self.last_line = time.monotonic()

    def __enter__(self) -> Self:
        self.bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.bars.disable:
            self.bars.stop()

    def progress(self, job: str, stage: str, done: int, total: int) -> None:
        if job not in self.tasks or self.tasks[job].stage != stage:
            self.job_ended(job)
            self.tasks[job] = _Bar(stage, self.bars.add_task(printable(f"{job}: {stage}"), total=total, completed=done))
        self.bars.update(task := self.tasks[job].task, completed=done, total=total)
        if self.bars.disable and time.monotonic() > self.last_line + _SECONDS_BETWEEN_LINES:
            self.last_line = time.monotonic()
            left = next(bar.time_remaining for bar in self.bars.tasks if bar.id == task)
            log.info("%s: %s, %d of %d%s", job, stage, done, total, f", {duration(left)} left" if left else "")

    def job_ended(self, job: str) -> None:
        if job in self.tasks:
            self.bars.remove_task(self.tasks.pop(job).task)

    def row_finished(self, name: str, split: SplitRecord, reused: bool, auc: Callable[[], float], ran_on: str) -> None:
        self.last_line = time.monotonic()
        outcome = "reused" if reused else "scored"
        if not reused and split.labelled and split.judged:
            outcome = f"AUC {auc():.4f}"
        log.info("%-24s %s%s%s", name, outcome, ran_on and f" {ran_on}", " (synthetic data)" if split.synthetic else "")
