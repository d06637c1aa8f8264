"""`bench tune`: the same number of trials for each model, judged on validation.

Trials are ordinary stored jobs and the search is seeded, so repeating the command replays the finished
trials and goes on from there.
"""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomlkit

from bench.commands.options import RunOptions, linker, runnable
from bench.errors import BenchError, missing_extra
from bench.evaluation.lookup import find_measure
from bench.evaluation.metric import Measure
from bench.execution.execute import Execution
from bench.execution.experiment import TuningExperiment
from bench.files import write_text
from bench.planning.description import SearchRange
from bench.planning.planner import Planner
from bench.planning.rows import Row
from bench.planning.sources import Linker

try:
    import optuna
except ImportError:
    raise missing_extra("Tuning", "tune") from None

log = logging.getLogger(__name__)
_ROUND = 4
"""Trials proposed at once. It is fixed, so that the number of workers cannot change the search."""


@dataclass(frozen=True)
class Winner:
    settings: dict[str, Any]
    value: float
    untuned: float | None


def _distribution(choices: SearchRange | list[Any]) -> Any:
    if not isinstance(choices, SearchRange):
        return optuna.distributions.CategoricalDistribution(choices)
    whole = isinstance(choices.low, int) and isinstance(choices.high, int)
    kind = optuna.distributions.IntDistribution if whole else optuna.distributions.FloatDistribution
    return kind(choices.low, choices.high, log=choices.log)


@dataclass
class _Trial:
    settings: dict[str, Any]
    row: Row
    proposal: Any
    """Optuna's trial; None for the first."""
    value: float | None = None
    """None if it failed."""


class _Search:
    """One model's trials. The first is the model as it stands, so tuning cannot lose on validation."""

    def __init__(self, planner: Planner, linker: Linker, model: str, row: Row, measure: Measure) -> None:
        self.planner, self.linker, self.model, self.row = planner, linker, model, row
        self.sign = 1 if measure.metric.higher_is_better else -1
        self.given = planner.settings_of(model)
        space = row.description.search_space
        self.space = {key: _distribution(choices) for key, choices in space.items() if key not in self.given}
        direction = "maximize" if self.sign > 0 else "minimize"
        self.study = optuna.create_study(direction=direction, sampler=optuna.samplers.TPESampler(seed=0))
        self.trials: list[_Trial] = []

    def propose(self) -> _Trial:
        proposal = self.study.ask(self.space) if self.trials else None
        settings = proposal.params if proposal else {key: self.row.description.config[key] for key in self.space}
        row = replace(self.planner.row(self.model, settings), name=f"{self.row.name} trial {len(self.trials) + 1}")
        self.trials.append(trial := _Trial(settings, self.linker.linked(row), proposal))
        return trial

    def record(self, trial: _Trial, value: float | None) -> None:
        trial.value = value
        if trial.proposal:
            self.study.tell(trial.proposal, value, optuna.trial.TrialState.FAIL if value is None else None)

    def winner(self) -> Winner:
        finished = [(trial.value, trial.settings) for trial in self.trials if trial.value is not None]
        if not finished:
            raise BenchError(f"Every trial of {self.row.name} failed.")
        value, settings = max(finished, key=lambda pair: self.sign * pair[0])
        return Winner(self.given | settings, value, self.trials[0].value)


def _round(execution: Execution, searches: list[_Search], size: int, measure: Measure) -> list[str]:
    """Run some trials of each model, and return the score keys of their jobs."""
    proposed = [(search, search.propose()) for search in searches for _ in range(size)]
    works = execution.run([trial.row for _, trial in proposed])
    for (search, trial), work in zip(proposed, works, strict=True):
        search.record(trial, None if work.failure else execution.evaluator.mean(work.score_keys, measure))
        if not work.failure:  # its scores are all that is needed of it
            for job in work.jobs:
                execution.store.fit(job.fit_key).remove()
    return [key for work in works for key in work.score_keys]


def tune(
    models: str | list[str],
    data: str | Path | None = None,
    *,
    trials: int = 20,
    metric: str = "auc",
    output: str | Path | None = None,
    validation_sample: int | None = None,
    **options: Any,
) -> tuple[dict[str, Winner], Path]:
    """Each model's winner, and the TOML file that holds them. Settings that you give are kept fixed."""
    measure = find_measure(metric)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    given = RunOptions(data, **options)
    planner = given.planner()
    rows = planner.rows(models)
    named = {row.name: str(model) for model, row in zip(planner.expand(models), rows, strict=True)}
    with given.execution(given.experiment(validation_sample, TuningExperiment)).started() as execution:
        links = linker(planner, rows, execution)
        rows = runnable([links.linked(row) for row in rows], execution.split)
        searches = [_Search(planner, links, named[row.name], row, measure) for row in rows]
        if fixed := [search.row.name for search in searches if not search.space]:
            log.warning("Nothing to tune in: %s.", ", ".join(fixed))
        if not (searches := [search for search in searches if search.space]):
            raise BenchError("None of these models has a search space left. See `search_space` in the docs.")
        tried: set[str] = set()
        for start in range(0, trials, _ROUND):
            tried.update(_round(execution, searches, min(_ROUND, trials - start), measure))
        winners = {search.row.name: search.winner() for search in searches}
        with execution.store.editing() as manifest:
            manifest.pending = [row for row in manifest.pending if not tried.issuperset(row.scores)]
    path = execution.store.path.parent / "tuned.toml" if output is None else Path(output)
    source = f"{execution.split.name} (synthetic)" if execution.split.synthetic else execution.split.name
    write_text(path, _to_toml(winners, planner, f"The best of {trials} trials by validation {metric} on {source}."))
    return winners, path


def _to_toml(winners: dict[str, Winner], planner: Planner, comment: str) -> str:
    document = tomlkit.document().add(tomlkit.comment(comment))
    for name, winner in winners.items():
        base = {"base": planner.overrides.bases[name]} if name in planner.overrides.bases else {}
        document[name] = base | {key: value for key, value in winner.settings.items() if value is not None}
    return tomlkit.dumps(document)
