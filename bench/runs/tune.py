"""`bench tune`: the same number of trials for each model, judged on validation.

Trials are ordinary stored jobs and the search is seeded, so repeating the command replays the finished
trials and goes on from there.
"""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.data.sources import DEMO
from bench.errors import BenchError, missing_extra, unknown
from bench.evaluation.names import ACCURACY
from bench.files import write_text
from bench.model import Range
from bench.runs.plan import Planner, Row
from bench.runs.session import ValidationSession
from bench.runs.setup import Setup, runnable

try:
    import optuna
    import tomlkit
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


def _distribution(choices: Range | list[Any]) -> Any:
    if not isinstance(choices, Range):
        return optuna.distributions.CategoricalDistribution(choices)
    whole = isinstance(choices.low, int) and isinstance(choices.high, int)
    kind = optuna.distributions.IntDistribution if whole else optuna.distributions.FloatDistribution
    return kind(choices.low, choices.high, log=choices.log)


class _Search:
    """One model's trials. The first is the model as it stands, so tuning cannot lose on validation."""

    def __init__(self, planner: Planner, model: str, row: Row) -> None:
        self.planner, self.model, self.row = planner, model, row
        self.given = planner.settings_of(model)
        space = row.jobs[0].model.load().search_space
        self.space = {key: _distribution(choices) for key, choices in space.items() if key not in self.given}
        self.study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
        self.tried: list[tuple[dict[str, Any], float | None]] = []

    def propose(self, number: int) -> tuple[Any, dict[str, Any], Row]:
        trial = self.study.ask(self.space) if number else None
        settings = trial.params if trial else {key: self.row.jobs[0].description.config[key] for key in self.space}
        row, name = self.planner.row(self.model, settings), f"{self.row.name} trial {number + 1}"
        return trial, settings, replace(row, name=name, jobs=[replace(job, name=name) for job in row.jobs])

    def record(self, trial: Any, settings: dict[str, Any], value: float | None) -> None:
        if trial:
            self.study.tell(trial, value, optuna.trial.TrialState.FAIL if value is None else None)
        self.tried.append((settings, value))

    def winner(self) -> Winner:
        finished = [(settings, value) for settings, value in self.tried if value is not None]
        if not finished:
            raise BenchError(f"Every trial of {self.row.name} failed.")
        settings, value = max(finished, key=lambda trial: trial[1])
        return Winner(self.given | settings, value, self.tried[0][1])


def tune(
    models: str | list[str],
    data: str | Path = DEMO,
    *,
    trials: int = 20,
    metric: str = "auc",
    output: str | Path | None = None,
    validation_sample: int | None = None,
    **options: Any,
) -> tuple[dict[str, Winner], Path]:
    """Each model's winner, and the TOML file that holds them. Settings that you give are kept fixed."""
    if metric not in ACCURACY:
        raise unknown("metric", metric, ACCURACY)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    setup = Setup(data, **options)
    planner = setup.planner()
    rows = planner.rows(models)
    named = {row.name: str(model) for model, row in zip(planner.expand(models), rows, strict=True)}
    session = setup.session(validation_sample, ValidationSession)
    searches = [_Search(planner, named[row.name], row) for row in runnable(rows, session)]
    if fixed := [search.row.name for search in searches if not search.space]:
        log.warning("Nothing to tune in: %s.", ", ".join(fixed))
    if not (searches := [search for search in searches if search.space]):
        raise BenchError("None of these models has a search space left. See `search_space` in the docs.")
    with setup.execution(session) as execution:
        for start in range(0, trials, _ROUND):
            numbers = range(start, min(start + _ROUND, trials))
            proposals = [(search, *search.propose(number)) for search in searches for number in numbers]
            execution.run([row for *_, row in proposals], board=None)
            for search, trial, tried, row in proposals:
                for job in row.jobs:  # a trial's scores are all that is needed of it
                    session.store.fit(job.fit_key(session.info["training_fingerprint"])).remove()
                failed = row.name in execution.failures
                search.record(trial, tried, None if failed else session.mean(execution.entry(row)["jobs"], metric))
    winners = {search.row.name: search.winner() for search in searches}
    path = session.store.path.parent / "tuned.toml" if output is None else Path(output)
    source = f"{session.info['name']}{' (synthetic)' * session.info['synthetic']}"
    write_text(path, _to_toml(winners, planner, f"The best of {trials} trials by validation {metric} on {source}."))
    return winners, path


def _to_toml(winners: dict[str, Winner], planner: Planner, comment: str) -> str:
    document = tomlkit.document().add(tomlkit.comment(comment))
    for name, winner in winners.items():
        base = {"base": planner.overrides.bases[name]} if name in planner.overrides.bases else {}
        document[name] = base | {key: value for key, value in winner.settings.items() if value is not None}
    return tomlkit.dumps(document)
