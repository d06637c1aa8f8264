"""Results in long form: one record per model, slice and metric."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from bench.evaluation.metric import Measure
from bench.evaluation.standings import FEWEST_IMPRESSIONS, Standings
from bench.evaluation.summary import Column
from bench.results.results import Results

Record = dict[str, Any]
_TEST_FIELDS = ("difference", "low", "high", "p_plain", "p_clustered", "p_holm")


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def peeks(results: Results, model: str, view: str) -> bool:
    """A profile is made from the history that `no-history` hides."""
    return view == "no-history" and "profile" in results.rows[model].inputs


def _record(results: Results, model: str, slice_name: str, metric: str, runs: np.ndarray, n: int) -> Record:
    return {
        "model": model,
        "slice": slice_name,
        "metric": metric,
        "value": float(runs.mean()),
        "n": n,
        "std": float(runs.std(ddof=1)) if len(runs) > 1 else None,
        "seeds": len(runs),
        "label": results.rows[model].label,
        "settings_note": results.rows[model].settings_note,
        "live": results.rows[model].is_live,
        "cut_short": results.is_cut_short(model),
        "left_out": results.split.impressions - results.split.judged,
        "sampled_from": results.split.sampled_from,
        **context(results),
    }


def context(results: Results) -> Record:
    return {"data": results.split.name, "synthetic": results.split.synthetic, "split": results.split.fingerprint}


@dataclass(frozen=True)
class Contest:
    """One column of some results, ranked and tested."""

    results: Results
    measure: Measure
    column: Column
    reference: str | None = None
    """The row that each other one is tested against. Without one, all pairs are tested."""

    @cached_property
    def models(self) -> list[str]:
        return list(self.results.rows)

    @cached_property
    def means(self) -> np.ndarray:
        return self.column.means

    @cached_property
    def present(self) -> list[int]:
        return [int(at) for at in np.flatnonzero(np.isfinite(self.means))]

    @property
    def is_too_small(self) -> bool:
        return self.column.n < FEWEST_IMPRESSIONS

    @cached_property
    def standings(self) -> Standings:
        rivals = [at for at in self.present if not peeks(self.results, self.models[at], self.measure.slice.view)]
        anchor = self.models.index(self.reference) if self.reference else None
        return Standings.of(self.column, self.measure.metric.higher_is_better, rivals, anchor)

    def records(self, with_tests: bool = True) -> list[Record]:
        return [self._record(at) | (self._tests(at) if with_tests else {}) for at in self.present]

    def _record(self, at: int) -> Record:
        column, standings, measure, model = self.column, self.standings, self.measure, self.models[at]
        margin = np.nan if column.margins is None else column.margins[at]
        record = _record(self.results, model, measure.slice.name, measure.metric.name, column.seed_means[at], column.n)
        record |= {
            "low": finite(self.means[at] - margin),
            "high": finite(self.means[at] + margin),
            "higher_is_better": measure.metric.higher_is_better,
            "best": bool(standings.best[at]),
            "second": bool(standings.second[at]),
            "below_best": None if self.reference else bool(standings.worse[at]),
            "few_seeds": bool(standings.undecided[at]),
            "tested": column.tests is not None,
            "too_small": self.is_too_small,
            "outdated": model in self.results.outdated,
        }
        return record | self._against_reference(at) if self.reference else record

    def _against_reference(self, at: int) -> Record:
        anchor, standings = self.models.index(str(self.reference)), self.standings
        found: Record = {
            "reference": self.reference,
            "change": finite(self.means[at] - self.means[anchor]),
            "worse": bool(standings.worse[at]),
            "better": bool(standings.better[at]),
        }
        others = [row for row in standings.order if row != anchor]
        if at == anchor and anchor in standings.order and others and not self.is_too_small:
            rival, sign = self.means[others[0]], 1 if self.measure.metric.higher_is_better else -1
            found["best_other"] = self.models[others[0]]
            found["improvement"] = float(sign * (self.means[at] - rival) / abs(rival)) + 0.0 if rival else None
            found["improvement_p"] = finite(standings.p_holm[anchor, others[0]])
        return found

    def _tests(self, at: int) -> Record:
        if (tests := self.column.tests) is None:
            return {}
        difference, margin = tests.difference[at], tests.margin[at]
        interval = (difference - margin, difference + margin)
        numbers = np.array(
            [difference, *interval, tests.plain_p[at], tests.p[at], self.standings.p_holm[at]]
        ).T.tolist()
        versus = {
            self.models[other]: dict(zip(_TEST_FIELDS, map(finite, numbers[other]), strict=True))
            for other in self.present
            if other != at
        }
        return {"versus": versus}


def contests(results: Results, measures: list[Measure], reference: str | None = None) -> list[Contest]:
    columns = results.measure(measures)
    return [Contest(results, measure, column, reference) for measure, column in zip(measures, columns, strict=True)]


def job_records(results: Results, kind: Literal["costs", "facts"], names: Iterable[str] | None = None) -> list[Record]:
    """Means over seeds."""
    seeds = {model: [getattr(job, kind) for job in jobs] for model, jobs in results.jobs.items()}
    return [
        _record(results, model, "all", name, np.array([run[name] for run in runs]), results.split.impressions)
        for model, runs in seeds.items()
        for name in (runs[0] if names is None else names)
        if name in runs[0]
    ]
