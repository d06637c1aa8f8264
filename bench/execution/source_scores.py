"""What a job takes over from the jobs that it depends on: scores, costs and marks."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bench.errors import BenchError
from bench.evaluation.names import VIEWS
from bench.store.folder import Store
from bench.store.records import FitReport, JobRecord, SourceRecord

Costs = dict[str, float]
_ONCE = {"peak_memory_mb": max, "scored_pairs": max}


class SourceScores:
    def __init__(self, sources: Sequence[SourceRecord], store: Store, on_validation: bool) -> None:
        self.store = store
        self.scored = {one.name: str(one.validation) if on_validation else one.scores for one in sources}
        self.validated = {one.name: one.validation for one in sources if one.validation}
        self._planned = {one.scores: one.content for one in sources}
        self._arrays: dict[tuple[str, str], np.ndarray] = {}

    @cached_property
    def _records(self) -> dict[str, JobRecord]:
        records = {key: self.store.scores(key).record() for key in self.scored.values()}
        if any(record.content != self._planned.get(key, record.content) for key, record in records.items()):
            raise BenchError("Another run has changed the scores that it depends on. Run it again.")
        return records

    @property
    def views(self) -> list[str]:
        """Those that every source has."""
        return [view for view in VIEWS if all(view in record.views for record in self._records.values())]

    @property
    def are_personal(self) -> bool:
        return any(len(set(record.views.values())) > 1 for record in self._records.values())

    def _read(self, keys: dict[str, str], view: str) -> dict[str, np.ndarray]:
        for key in keys.values():
            if (key, view) not in self._arrays:
                self._arrays[key, view] = self.store.read_scores(key, view)
        return {name: self._arrays[key, view] for name, key in keys.items()}

    def of_test(self, view: str) -> dict[str, np.ndarray]:
        return self._read(self.scored, view)

    def of_validation(self) -> dict[str, np.ndarray]:
        return self._read(self.validated, "all")

    def shares(self, key: str, own: Costs) -> dict[str, Costs]:
        """The costs of this job and of each one behind it, which counts once however many ways lead to it."""
        behind = [record.shares or {other: record.costs} for other, record in self._records.items()]
        return {other: costs for shares in behind for other, costs in shares.items()} | {key: own}

    @property
    def validation_seconds(self) -> float:
        return sum(self.store.scores(key).record().costs["score_seconds"] for key in self.validated.values())

    def marked(self, fit: FitReport) -> FitReport:
        steps = [report.steps for report in (fit, *(one.fit for one in self._records.values())) if report.cut_short]
        return fit.model_copy(update={"cut_short": True, "steps": max(steps)}) if steps else fit


def total(shares: dict[str, Costs]) -> Costs:
    """Nothing, if some share is unknown."""
    parts = list(shares.values())
    return {name: _ONCE.get(name, sum)(part[name] for part in parts) for name in parts[-1]} if all(parts) else {}
