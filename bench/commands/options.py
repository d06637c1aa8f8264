"""The options that `run`, `sweep` and `tune` share."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bench.data.sources import DEMO
from bench.errors import BenchError
from bench.execution.execute import Compute, Execution
from bench.execution.experiment import Experiment, TuningExperiment
from bench.execution.observer import Observer
from bench.planning.overrides import Overrides
from bench.planning.planner import Planner
from bench.planning.rows import Row
from bench.planning.sources import Linker
from bench.store.folder import Store
from bench.store.records import SplitRecord

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunOptions:
    """Named like the command line's options. Where one is None, `[run]` in the settings file or its default holds."""

    data: str | Path | None = None
    split: str | None = None
    seeds: int | None = None
    settings: Mapping[str, Any] | None = None
    """Values by "model.key"."""
    config: str | Path | None = None
    results: str | Path | None = None
    workers: int | None = None
    scheduler: str | None = None
    observer: Observer | None = None
    command: str | None = None
    """Stored with the rows, for the report."""

    def __post_init__(self) -> None:
        if self.seeds is not None and self.seeds < 1:
            raise BenchError("At least one seed is needed.")

    @cached_property
    def overrides(self) -> Overrides:
        return Overrides.gather(self.config, self.settings)

    @property
    def _data(self) -> str | Path:
        return self.data or self.overrides.run.data or DEMO

    def planner(self) -> Planner:
        return Planner(self.overrides, demo=self._data == DEMO)

    def experiment(self, sample: int | None, kind: type[Experiment] = Experiment) -> Experiment:
        if sample is None and kind is Experiment:
            sample = self.overrides.run.test_sample
        return kind(self._data, self.split or self.overrides.run.split, sample, self.results)

    def execution(self, experiment: Experiment) -> Execution:
        """This enters the split in the results folder."""
        compute, trials = Compute(self.workers, self.scheduler), isinstance(experiment, TuningExperiment)
        split, defaults = experiment.register(), self.overrides.run
        if not trials and defaults.fingerprint not in (None, split.fingerprint):
            log.warning("This is not the data, split or sample that the recipe was made from, so numbers will differ.")
        return Execution(experiment, split, self.seeds or defaults.seeds, self.observer or Observer(), compute, trials)


def linker(planner: Planner, rows: list[Row], execution: Execution) -> Linker:
    """Tuning has a folder of its own, but its models' sources are the leaderboard's."""
    store = Store(execution.store.path.parent) if execution.trials else execution.store
    return Linker(planner, rows, store, execution.split)


def runnable(rows: list[Row], split: SplitRecord) -> list[Row]:
    """Models that need what the data lacks are left out, with the reason."""
    lacking = {
        "read article text, and the data has no articles file with titles": [
            row.name for row in rows if row.needs_text and not split.has_text
        ],
        "need showings, and the log holds only clicks": [
            row.name for row in rows if row.needs_showings and not split.has_showings
        ],
    }
    reasons = [f"{', '.join(names)}: these {reason}." for reason, names in lacking.items() if names]
    able = [row for row in rows if not any(row.name in names for names in lacking.values())]
    if reasons and not able:
        raise BenchError(f"Cannot run {' '.join(reasons)}")
    for reason in reasons:
        log.warning("Skipping %s", reason)
    return able
