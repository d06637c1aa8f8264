"""`bench run`."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.data.sources import DEMO
from bench.errors import BenchError, missing_extra
from bench.runs import ranks, registry
from bench.runs.plan import Job
from bench.runs.results import Results
from bench.runs.session import Session
from bench.runs.setup import Setup, runnable

if TYPE_CHECKING:
    from bench.model import Recommender

log = logging.getLogger(__name__)


class ModelsFailed(BenchError):
    """Some models failed. The others have finished, and are in `results`."""

    def __init__(self, failures: dict[str, str], results: Results) -> None:
        super().__init__("\n".join(f"{name} failed: {reason}" for name, reason in failures.items()))
        self.failures, self.results = failures, results


def run(
    models: "str | Sequence[str | type[Recommender]]",
    data: str | Path = DEMO,
    *,
    test_sample: int | None = None,
    **options: Any,
) -> Results:
    """Train and score the models, reusing what is finished. The `options` are those of `Setup`."""
    setup = Setup(data, **options)
    rows, session = setup.planner().rows(models), setup.session(test_sample)
    if ranks.active() and (setup.workers or setup.scheduler):
        raise BenchError("Use either torchrun or --workers and --scheduler, not both.")
    with ranks.joined():
        if ranks.is_follower():
            ranks.follow(lambda job, checkpoints: _help_to_fit(session, job, checkpoints))
            return Results(session.store.path)
        if "all" in (models.split(",") if isinstance(models, str) else models):
            name_absent_extras()
        rows = runnable(rows, session)
        session.store.mark_latest()
        with setup.execution(session) as execution:
            execution.run(rows, command=setup.command)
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
