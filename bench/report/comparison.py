"""`bench compare`: is A better than B, and where?"""

from functools import cache

import numpy as np

from bench.errors import BenchError
from bench.evaluation.lookup import MetricLike, find_metric
from bench.evaluation.metric import Measure, Metric
from bench.evaluation.significance import ALPHA, holm
from bench.evaluation.summary import members
from bench.report import captions
from bench.report.grid import Cell, Heading, Line, Table, label_of
from bench.report.records import Record, context, finite, peeks
from bench.results.results import Results

_COLUMNS = {
    "n": ("n", 0),
    "a": ("A", 4),
    "b": ("B", 4),
    "difference": ("A − B", 4),
    "low": ("95% low", 4),
    "high": ("95% high", 4),
    "p": ("p", 4),
    "p_holm": ("Holm p", 4),
    "wins": ("Wins", 0),
    "ties": ("Ties", 0),
    "losses": ("Losses", 0),
    "detectable": ("Detectable", 4),
}


def compare(results: Results, a: str, b: str, metric: MetricLike = "auc") -> Table:
    for model in (a, b):
        results.row(model)
    pair, measured = results.only([a, b]), find_metric(metric)
    if not isinstance(measured, Metric):
        raise BenchError(f"{measured.name} has no value per impression, so it cannot be tested.")
    pair.column(measured)
    slices = sorted(pair.slices, key=lambda part: part.name != "all")
    columns, other = pair.measure([Measure(part, measured) for part in slices]), len(pair.rows) - 1
    sign = 1 if measured.higher_is_better else -1

    @cache
    def gains(view: str) -> np.ndarray:
        first, second = (pair.values(model, [measured], view)[measured.name] for model in (a, b))
        return sign * (first - second).round(12)

    records: list[Record] = []
    for part, column in zip(slices, columns, strict=True):
        if not np.isfinite(column.means).all() or peeks(pair, a, part.view) != peeks(pair, b, part.view):
            continue
        assert column.tests
        signs, difference = np.sign(gains(part.view)[members(pair.evidence, part)]), column.tests.difference[0, other]
        numbers = {
            "a": column.means[0],
            "b": column.means[other],
            "difference": difference,
            "low": difference - column.tests.margin[0, other],
            "high": difference + column.tests.margin[0, other],
            "p": column.tests.p[0, other],
            "p_plain": column.tests.plain_p[0, other],
            "detectable": column.tests.detectable[0, other],
        }
        records.append(
            {"model": a, "versus": b, "slice": part.name, "metric": measured.name, "n": column.n}
            | {key: finite(value) for key, value in numbers.items()}
            | {key: int((signs == outcome).sum()) for key, outcome in (("wins", 1), ("ties", 0), ("losses", -1))}
            | context(pair)
        )
    for record, corrected in zip(records, holm(np.array([record["p"] for record in records], float)), strict=True):
        record["p_holm"] = float(corrected)

    overall, labels = records[0], [pair.rows[model].label for model in (a, b)]
    direction = "higher" if sign > 0 else "lower, which is better"
    verdict = "Overall, this data does not tell them apart."
    if overall["p"] is not None and overall["p"] < ALPHA:
        verdict = f"Overall, {labels[sign * overall['difference'] < 0]} is significantly {direction}."
    caption = [
        verdict,
        captions.data_caption(pair.split),
        "p: paired two-sided t-test, clustered by user, with the variance between seeds; Holm's correction is over "
        "the slices. Wins, ties and losses count A's impressions. Detectable: the smallest true difference that the "
        "test would find four times in five.",
        *(
            f"{row.label}: one seed, so training noise is not covered."
            for row in pair.rows.values()
            if row.seeded and len(row.jobs) == 1
        ),
        *(f"{row.label}: {note}" for model, row in pair.rows.items() for note in captions.row_notes(pair, model)),
    ]
    return Table(
        "compare",
        f"{measured.title} of {labels[0]} (A) against {labels[1]} (B)",
        " ".join(caption),
        [Heading(title) for title, _ in _COLUMNS.values()],
        [
            Line(record["slice"], [Cell(record[key], digits) for key, (_, digits) in _COLUMNS.items()])
            for record in records
        ],
        records=records,
        corner="Slice",
        label=label_of(pair.split.name, a, b, measured.name),
    )
