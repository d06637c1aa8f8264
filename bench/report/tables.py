"""`bench table`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.errors import BenchError
from bench.evaluation.metric import Measure
from bench.evaluation.names import COSTS
from bench.report import paper
from bench.report.definition import Definition, define
from bench.report.footnotes import Footnotes
from bench.report.leaderboards import leaderboard
from bench.report.longform import LONG_FORMATS, render_records
from bench.report.presets import default_tables
from bench.report.records import Record, contests, job_records
from bench.report.render import render
from bench.report.selection import select
from bench.results.results import Results
from bench.store.records import LEADERBOARD

if TYPE_CHECKING:
    from rich.console import Console


def table(
    results: Results | Sequence[Results] | None = None,
    name: str | None = None,
    format: str = "text",
    *,
    config: str | Path | None = None,
    terminal: "Console | None" = None,
    **options: Any,
) -> str:
    """A built-in table or one of `[tables]` by name, or one with the `columns` that you give.

    Without either: Tables 2 and 3, or everything for `csv` and `json`. Several `results` stand side by side. The
    `options` are named like those of `bench table`, such as `columns`, `ours`, `models`, `rename` and `groups`.
    """
    definition = define(name, options, config)
    return rendered(datasets_of(definition, results), definition, format, terminal)


def datasets_of(definition: Definition, given: Results | Sequence[Results] | None = None) -> list[Results]:
    if given is None:
        folders: list[str | None] = [*definition.results] or [None]
        return [Results(folder, board=definition.sweep or LEADERBOARD) for folder in folders]
    every = [given] if isinstance(given, Results) else list(given)
    return [Results(one.store.path, board=definition.sweep) for one in every] if definition.sweep else every


def rendered(every: list[Results], definition: Definition, format: str, terminal: "Console | None" = None) -> str:
    if definition.with_paper and len(every) > 1:
        raise BenchError("The paper's figures fit beside one dataset only.")
    is_long = format in LONG_FORMATS
    if is_long and not (definition.table or definition.columns or definition.name):
        return render_records(_everything(every, definition), format)
    footnotes = Footnotes()
    return render(
        [leaderboard(every, one, footnotes, is_long) for one in spelled_out(every, definition)], format, terminal
    )


def spelled_out(every: list[Results], definition: Definition) -> list[Definition]:
    """One definition per table, each with its columns."""
    if definition.table or definition.columns:
        return [definition]
    if definition.name or definition.ablation or definition.label or definition.caption or len(every) > 1:
        return [definition.model_copy(update={"table": "mind"})]
    return [definition.model_copy(update={"table": name}) for name in default_tables(every[0])]


def _everything(every: list[Results], definition: Definition) -> list[Record]:
    records: list[Record] = []
    for results in select(every, definition).datasets.values():
        measures = [Measure(part, metric) for part in results.slices for metric in results.metrics]
        records += [one for contest in contests(results, measures, definition.reference) for one in contest.records()]
        records += job_records(results, "costs", COSTS) + job_records(results, "facts")
    renamed: list[Record] = [one | {"label": definition.rename.get(one["model"], one["label"])} for one in records]
    labels = {record["model"]: record["label"].partition(" [")[0] for record in renamed}
    return renamed + (paper.records(labels, "") if definition.with_paper else [])
