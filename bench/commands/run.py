"""`bench run`."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

from bench.commands.options import RunOptions, linker, runnable
from bench.data.splits import Split
from bench.errors import BenchError, failures_in_words, missing_extra
from bench.execution import torchrun
from bench.execution.execute import failures_of
from bench.execution.experiment import Experiment
from bench.execution.job_model import JobModel
from bench.execution.row_work import RowWork
from bench.execution.worker import fit_model
from bench.model import FitContext
from bench.planning import registry
from bench.planning.planner import Models
from bench.results.results import Results
from bench.results.vectors import title_vectors
from bench.store.records import LEADERBOARD

log = logging.getLogger(__name__)


class ModelsFailed(BenchError):
    """Some models failed. The others have finished, and are in `results`."""

    def __init__(self, failures: dict[str, str], results: Results) -> None:
        super().__init__(failures_in_words(failures))
        self.failures, self.results = failures, results


def run(
    models: Models | None = None, data: str | Path | None = None, *, test_sample: int | None = None, **options: Any
) -> Results:
    """Train and score the models, reusing what is finished.

    `models` is a comma-separated text, or a list of names, groups, `FILE.py:Class` and classes. The `options` are
    `split`, `seeds`, `settings` (values by "model.key"), `config`, `results`, `workers` and `scheduler`.
    What is not given comes from `[run]` in the settings file; without that, the data is the demo.
    """
    given = RunOptions(data, **options)
    if models is None and not (models := given.overrides.run.models):
        raise BenchError("Name the models, as in --models all, or give a recipe as --config.")
    planner = given.planner()
    plan, experiment = planner.plan(models), given.experiment(test_sample)
    store = experiment.store
    if torchrun.active() and (given.workers or given.scheduler):
        raise BenchError("Use either torchrun or --workers and --scheduler, not both.")
    with torchrun.joined():
        if torchrun.is_follower():
            torchrun.follow(partial(_accept, experiment))
            return Results(store.path)
        if "all" in (models.split(",") if isinstance(models, str) else models):
            name_absent_extras()
        with given.execution(experiment).started() as execution:
            linked = map(linker(planner, plan.rows, execution).linked, plan.rows)
            fingerprint, rows = execution.split.fingerprint, runnable(list(linked), execution.split)

            def enter(work: RowWork) -> None:
                store.set_row(fingerprint, LEADERBOARD, work.row.name, work.record(given.command))

            store.mark_latest()
            failures = plan.failures | failures_of(execution.run(rows, enter))
    finished = Results(store.path, fingerprint=fingerprint)
    _store_vectors(finished)
    if failures:
        raise ModelsFailed(failures, finished)
    return finished


def _store_vectors(results: Results) -> None:
    """Beside models that download their own, the encoder costs little, and the folder then works on any machine."""
    split, store = results.split, results.store
    if store.vectors(split.fingerprint).exists() or not (split.labelled and split.has_text):
        return
    try:
        if any(jobs[0].origin.revisions for jobs in results.jobs.values()):
            title_vectors(store, split)
    except BenchError as error:  # asking for such a metric will try again, and say what is wrong
        log.debug("No title vectors were stored: %s", error)


def _accept(experiment: Experiment, invitation: torchrun.Invitation) -> None:
    with invitation.job.row.model.hosting() as host:
        host.call(_help_to_fit, invitation, experiment.split)


def _help_to_fit(invitation: torchrun.Invitation, split: Split) -> None:
    with torchrun.training_together(invitation.number):
        fit_model(JobModel(invitation.job).for_fitting(), split, FitContext(invitation.checkpoints))


def name_absent_extras() -> None:
    absent = {name: extra for name in registry.registered() if (extra := registry.absent_extra(name))}
    for extra in set(absent.values()):
        names = ", ".join(name for name in absent if absent[name] == extra)
        log.warning("%s", missing_extra(f"Left out: {names}. Running them", extra))
