"""The table and figure of a stored sweep or study."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from bench.report.axes import axis_of
from bench.report.definition import Definition
from bench.report.footnotes import Footnotes
from bench.report.grid import Table
from bench.report.leaderboards import leaderboard
from bench.results.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOTTED = ("mrr", "hr@5", "ndcg@5", "ndcg@10")
_ACCURACY = "ndcg@10"
_LONGEST_NAME = 120


def study_tables(study: Results, footnotes: Footnotes | None = None) -> list[Table]:
    axes, footnotes = study.axes, footnotes or Footnotes()
    if axes.against:
        columns = list(dict.fromkeys(["auc", axes.metric or _ACCURACY, axes.against]))
        definitions = [Definition(columns=columns, underline=False)]
    elif any(row.sweep for row in study.rows.values()):
        definitions = [Definition(table="mind")]
    else:
        definitions = [Definition(table="slices", metric=metric) for metric in (_ACCURACY, "diverse@10")]
    tables = [leaderboard([study], definition, footnotes) for definition in definitions]
    return [replace(table, title=f"{study.board}: {table.title}") for table in tables]


def study_figure(study: Results, metric: str | None = None, against: str | None = None) -> "Figure":
    from bench.report import figures

    metric, against = metric or study.axes.metric, against or study.axes.against
    points = [row.sweep for row in study.rows.values() if row.sweep]
    if against is None and study.is_sweep and not points and "/" not in (metric or ""):
        return figures.control_figure(study, metric or _ACCURACY)
    if against is None and len(points) == len(study.rows) and len({point.key for point in points}) == 1:
        is_one_series = len({point.series for point in points}) == 1
        shown = [metric] if metric else _PLOTTED if is_one_series else [_ACCURACY]
        return figures.sweep_figure(study, points, [axis_of(study, one) for one in shown])
    across = against or ("gini@10" if study.has_categories else "coverage@10")
    return figures.against_figure(study, axis_of(study, metric or _ACCURACY), axis_of(study, across))


def plot(
    results: Results, metric: str | None = None, against: str | None = None, output: str | Path | None = None
) -> list[Path]:
    """Save the figure of a sweep, or of any rows, as PDF, SVG and PNG."""
    from bench.report.figures import save_figure

    stem = results.store.path / "figures" / re.sub(r"[^\w.-]", "_", results.board)[:_LONGEST_NAME]
    if output is not None:
        stem = Path(re.sub(r"\.(pdf|svg|png)$", "", str(output)))
    return save_figure(study_figure(results, metric, against), stem)
