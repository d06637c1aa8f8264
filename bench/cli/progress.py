"""Showing a run on standard error: bars on a terminal, a line now and then elsewhere."""

import logging
import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from bench.errors import printable
from bench.runs.forecast import duration
from bench.runs.observer import Observer
from bench.runs.plan import Job, Row
from bench.runs.session import Session

log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LINES = 60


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
        self.tasks: dict[str, tuple[str, TaskID]] = {}
        self.last_line = time.monotonic()

    def __enter__(self) -> Self:
        self.bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.bars.disable:
            self.bars.stop()

    def progress(self, job: Job | str, stage: str, done: int, total: int) -> None:
        if self.tasks.get(str(job), ("",))[0] != stage:
            self.job_ended(job)
            self.tasks[str(job)] = (
                stage,
                self.bars.add_task(printable(f"{job}: {stage}"), total=total, completed=done),
            )
        self.bars.update(task := self.tasks[str(job)][1], completed=done, total=total)
        if self.bars.disable and time.monotonic() > self.last_line + _SECONDS_BETWEEN_LINES:
            self.last_line = time.monotonic()
            left = next(bar.time_remaining for bar in self.bars.tasks if bar.id == task)
            log.info("%s: %s, %d of %d%s", job, stage, done, total, f", {duration(left)} left" if left else "")

    def job_ended(self, job: Job | str) -> None:
        if str(job) in self.tasks:
            self.bars.remove_task(self.tasks.pop(str(job))[1])

    def row_finished(self, session: Session, row: Row, reused: bool) -> None:
        self.last_line, info = time.monotonic(), session.info
        outcome = "reused" if reused else "scored"
        if not reused and info["labelled"] and info["judged"]:
            outcome = f"AUC {session.mean([job.score_key(info) for job in row.jobs], 'auc'):.4f}"
        log.info("%-24s %s%s", row.name, outcome, " (synthetic data)" * info["synthetic"])
