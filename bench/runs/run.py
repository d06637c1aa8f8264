"""`bench run`."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.data.sources import DEMO
from bench.errors import BenchError, missing_extra
from bench.runs import ranks, registry
from bench.runs.execute import Compute, Execution, Observer
from bench.runs.overrides import Overrides
from bench.runs.plan import Job, Planner, Row
from bench.runs.results import Results
from bench.runs.session import Session

if TYPE_CHECKING:
    from bench.model import Recommender

log = logging.getLogger(__name__)


class ModelsFailed(BenchError):
    """Some models failed. The others have finished, and are in `results`."""

    def __init__(self, failures: dict[str, str], results: Results) -> None:
        super().__init__("\n".join(f"{name} failed: {reason}" for name, reason in failures.items()))
        self.failures, self.results = failures, results


def planner_for(data: str | Path, seeds: int, settings: Mapping[str, Any] | None, config: str | Path | None) -> Planner:
    if seeds < 1:
        raise BenchError("At least one seed is needed.")
    return Planner(Overrides.gather(config, settings), demo=data == DEMO, seeds=seeds)


def runnable(rows: list[Row], has_text: bool) -> list[Row]:
    """Without article text, models that read it are left out, with the reason."""
    unable = [row.name for row in rows if not has_text and "text" in row.jobs[0].description.inputs]
    if unable:
        reason = f"{', '.join(unable)}: these read article text, and the data has no articles file."
        if len(unable) == len(rows):
            raise BenchError(f"Cannot run {reason}")
        log.warning("Skipping %s", reason)
    return [row for row in rows if row.name not in unable]


def run(
    models: "str | Sequence[str | type[Recommender]]",
    data: str | Path = DEMO,
    *,
    split: str = "default",
    seeds: int = 1,
    test_sample: int | None = None,
    settings: Mapping[str, Any] | None = None,
    config: str | Path | None = None,
    results: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    observer: Observer | None = None,
    command: str | None = None,
) -> Results:
    """Train and score the models, reusing what is finished. `settings` maps "model.key" to a value."""
    rows = planner_for(data, seeds, settings, config).rows(models)
    session = Session(data, split, test_sample, results)
    if ranks.active() and (workers or scheduler):
        raise BenchError("Use either torchrun or --workers and --scheduler, not both.")
    with ranks.joined():
        if ranks.is_follower():
            ranks.follow(lambda job, checkpoints: _help_to_fit(session, job, checkpoints))
            return Results(session.store.path)
        if "all" in (models.split(",") if isinstance(models, str) else models):
            name_absent_extras()
        rows = runnable(rows, session.info["has_text"])
        session.store.mark_latest()
        with Execution(session, observer, Compute(workers, scheduler)) as execution:
            execution.run(rows, command=command)
    finished = Results(session.store.path, fingerprint=session.info["fingerprint"])
    if execution.failures:
        raise ModelsFailed(execution.failures, finished)
    return finished


def _help_to_fit(session: Session, job: Job, checkpoints: Path) -> None:
    from bench.model import FitContext
    from bench.runs.worker import fit_model

    fit_model(job.instance(), session.split, FitContext(checkpoints))


def name_absent_extras() -> None:
    absent = {name: extra for name in registry.registered() if (extra := registry.absent_extra(name))}
    for extra in set(absent.values()):
        names = ", ".join(name for name in absent if absent[name] == extra)
        log.warning("%s", missing_extra(f"Left out: {names}. Running them", extra))
