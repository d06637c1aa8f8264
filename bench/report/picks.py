"""The intervals and tests of every column, for the reader of the page to pick from."""

from typing import Any

from bench.evaluation.metric import Measure
from bench.evaluation.significance import ALPHA
from bench.report import latex_text, markdown
from bench.report.captions import kind_of
from bench.report.grid import p_text
from bench.report.longform import csv_cell
from bench.report.records import Contest, contests, finite
from bench.results.results import Results


def _column(contest: Contest) -> dict[str, Any]:
    """Rows run best first, and each has the tests against those before it."""
    order, column = contest.standings.order, contest.column
    found: dict[str, Any] = {
        "n": column.n,
        "tooSmall": contest.is_too_small,
        "rows": order,
        "means": [round(float(contest.means[at]), 8) for at in order],
    }
    if column.margins is not None:
        found["margins"] = [finite(round(column.margins[at], 6)) for at in order]
        p_holm = contest.standings.p_holm.tolist()
        found["p"] = [" ".join(p_text(p_holm[at][other]) for other in order[:place]) for place, at in enumerate(order)]
    return found


def picks(results: Results, more: list[Measure]) -> dict[str, Any]:
    metrics = {one.name: one for one in (*results.metrics, *(measure.metric for measure in more))}
    slices = {one.name: one for one in (*results.slices, *(measure.slice for measure in more))}
    every = contests(results, [Measure(part, metric) for part in slices.values() for metric in metrics.values()])
    filled = [contest for contest in every if contest.column.n]
    return {
        "alpha": ALPHA,
        "data": results.split.name + (" (synthetic)" if results.split.synthetic else ""),
        "rows": [
            {
                "text": row.label,
                "latex": latex_text.escape(row.label),
                "markdown": markdown.escape(row.label),
                "csv": csv_cell(row.label),
                "kind": kind_of(row),
                "cutShort": results.is_cut_short(name),
            }
            for name, row in results.rows.items()
        ],
        "metrics": {
            one.name: {"title": one.title, "definition": one.definition, "higher": one.higher_is_better}
            for one in (contest.measure.metric for contest in filled)
        },
        "slices": {
            one.name: {"title": one.title, "definition": one.definition} for one in (c.measure.slice for c in filled)
        },
        "columns": {contest.measure.name: _column(contest) for contest in filled},
    }
