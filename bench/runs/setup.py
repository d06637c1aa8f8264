"""The options that `run`, `sweep` and `tune` share."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.data.sources import DEMO
from bench.errors import BenchError
from bench.runs.execute import Compute, Execution
from bench.runs.observer import Observer
from bench.runs.overrides import Overrides
from bench.runs.plan import Planner, Row
from bench.runs.session import Session

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Setup:
    """Named like the command line's options."""

    data: str | Path = DEMO
    split: str = "default"
    seeds: int = 1
    settings: Mapping[str, Any] | None = None
    """Values by "model.key"."""
    config: str | Path | None = None
    results: str | Path | None = None
    workers: int | None = None
    scheduler: str | None = None
    observer: Observer | None = None
    command: str | None = None
    """Stored with the rows, for the report."""

    def planner(self) -> Planner:
        if self.seeds < 1:
            raise BenchError("At least one seed is needed.")
        return Planner(Overrides.gather(self.config, self.settings), demo=self.data == DEMO, seeds=self.seeds)

    def session(self, sample: int | None, kind: type[Session] = Session) -> Session:
        return kind(self.data, self.split, sample, self.results)

    def execution(self, session: Session) -> Execution:
        return Execution(session, self.observer, Compute(self.workers, self.scheduler))


def runnable(rows: list[Row], session: Session) -> list[Row]:
    """Without article text, models that read it are left out, with the reason."""
    unable = [row.name for row in rows if not session.info["has_text"] and "text" in row.jobs[0].description.inputs]
    if unable:
        reason = f"{', '.join(unable)}: these read article text, and the data has no articles file."
        if len(unable) == len(rows):
            raise BenchError(f"Cannot run {reason}")
        log.warning("Skipping %s", reason)
    return [row for row in rows if row.name not in unable]
