"""What a figure's axis can show: any column of a table."""

from dataclasses import dataclass

import numpy as np

from bench.evaluation.lookup import MeasureLike
from bench.report.presets import Cost, find_column
from bench.results.results import Results

_LEAST_SECONDS = 0.01


@dataclass(frozen=True)
class Axis:
    title: str
    values: np.ndarray
    """One per row; NaN where it has none."""
    margins: np.ndarray | None = None
    is_logarithmic: bool = False


def _cost(results: Results, name: str) -> np.ndarray:
    return np.array([np.mean([job.costs.get(name, np.nan) for job in jobs]) for jobs in results.jobs.values()])


def axis_of(results: Results, given: MeasureLike) -> Axis:
    if isinstance(wanted := find_column(given), Cost):
        return Axis(wanted.title, _cost(results, wanted.name))
    column, part, metric = results.column(wanted.metric, wanted.slice), wanted.slice, wanted.metric
    title = metric.title if part.name == "all" else f"{metric.title} on {part.title}"
    return Axis(title if metric.higher_is_better else f"{title} (lower is better)", column.means, column.margins)


def seconds_axis(results: Results) -> Axis:
    seconds = _cost(results, "fit_seconds") + _cost(results, "score_seconds")
    return Axis("Seconds to fit and score", np.maximum(seconds, _LEAST_SECONDS), is_logarithmic=True)
