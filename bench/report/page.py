"""`bench report`: one HTML file that needs nothing else."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bench.commands.recipe import recipe
from bench.errors import BenchError
from bench.evaluation.lookup import MeasureLike, find_measure
from bench.files import write_text
from bench.planning import registry
from bench.planning.describe import describe
from bench.report import captions, figures
from bench.report.axes import axis_of, seconds_axis
from bench.report.dataset import statistics_table
from bench.report.definition import Definition, define, stored_definitions
from bench.report.examples import examples_of
from bench.report.findings import findings, without_live
from bench.report.footnotes import Footnotes
from bench.report.grid import Table
from bench.report.leaderboards import leaderboard
from bench.report.picks import picks
from bench.report.presets import default_tables
from bench.report.render import render
from bench.report.studies import study_figure, study_tables
from bench.report.tables import datasets_of, spelled_out
from bench.results.results import Results

log = logging.getLogger(__name__)
_PLOT_INCHES = (7.2, 5.0)
_END = "END_OF_RECIPE"


@dataclass(frozen=True)
class _Study:
    name: str
    tables: list[Table]
    figure: Markup
    commands: str


def write_report(
    results: Results,
    output: str | Path | None = None,
    examples: int = 0,
    *,
    columns: str | Sequence[MeasureLike] | None = None,
    config: str | Path | None = None,
) -> Path:
    """Write the page. It holds article text only if `examples` asks for some.

    `columns` adds metrics and slices for the reader to pick. The tables of `config` or bench.toml are shown too.
    """
    split, footnotes = results.split, Footnotes()
    sweeps = [study for name in results.studies if (study := Results(results.store.path, board=name)).rows]
    board = _board(results, define(None, {"columns": columns}), config, footnotes) if results.rows or not sweeps else {}
    jobs = [job for part in (results, *sweeps) for seeds in part.jobs.values() for job in seeds]
    templates = Environment(loader=PackageLoader("bench.report"), autoescape=True, undefined=StrictUndefined)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters["copies"] = lambda table: {form: render([table], form) for form in ("latex", "markdown", "csv")}
    page = templates.get_template("page.html").render(
        info=split,
        summary=captions.data_caption(split),
        statistics=statistics_table(split.name, split.synthetic, split.statistics),
        board=board,
        studies=[_study(study, number, footnotes) for number, study in enumerate(sweeps, 1)],
        examples=examples_of(results, examples) if examples else [],
        environments=list({job.environment.model_dump_json(): job.environment for job in jobs}.values()),
    )
    write_text(path := results.store.path / "report.html" if output is None else Path(output), page)
    return path


def _board(results: Results, more: Definition, config: str | Path | None, footnotes: Footnotes) -> dict[str, Any]:
    def table(name: str, **options: Any) -> Table:
        return leaderboard([results], Definition(table=name, **options), footnotes)

    # First, so that one pass over the scores serves every table.
    picked = picks(results, [find_measure(column) for column in more.columns])
    rankings = {"All rows": table("mind", sort="auc", caption="Leaderboard")}
    if 0 < len(without_live(results)) < len(results.rows):
        blind = {"models": without_live(results), "without_inputs": ["live"]}
        rankings["Without live inputs"] = table("mind", sort="auc", caption="Leaderboard without live inputs", **blind)
    return {
        "findings": findings(results),
        "rankings": rankings,
        "own": _own_tables(results, config, footnotes),
        "paper": [table(name) for name in default_tables(results)],
        "slices": table("slices"),
        "cost": table("cost"),
        "picks": picked,
        "tradeoffs": _tradeoffs(results),
        "curves": {
            results.rows[model].label: Markup(figures.to_svg(figures.learning_figure(results, model)))
            for model, jobs in results.jobs.items()
            if len(jobs[0].fit.curve) > 1
        },
        "models": {row.label: _description(results, name) for name, row in results.rows.items()},
        "commands": _commands(results, "again"),
    }


def _own_tables(results: Results, config: str | Path | None, footnotes: Footnotes) -> list[Table]:
    tables = []
    for name in stored_definitions(config):
        try:
            definition = define(name, {}, config)
            every = datasets_of(definition, None if definition.results else results)
            tables += [leaderboard(every, one, footnotes) for one in spelled_out(every, definition)]
        except BenchError as error:  # it may be meant for other results
            log.warning("The table %s is left out. %s", name, error)
    return tables


def _tradeoffs(results: Results) -> dict[str, Markup]:
    axes = {"Accuracy against diversity": axis_of(results, "gini@10")} if results.has_categories else {}
    if np.isfinite((seconds := seconds_axis(results)).values).any():
        axes["Accuracy against cost"] = seconds
    accuracy = axis_of(results, "ndcg@10")
    return {
        title: Markup(figures.to_svg(figures.against_figure(results, accuracy, across, _PLOT_INCHES)))
        for title, across in axes.items()
    }


def _description(results: Results, name: str) -> str:
    row, summary = results.rows[name], results.rows[name].summary
    if not summary and row.model in registry.registered():  # rows before 0.4.0 hold none
        with suppress(BenchError):
            summary = describe(registry.ModelRef.find(str(row.model)), name, {}, demo=False)[0].summary
    if row.imported:
        return "Imported predictions; what they were made from is unknown."
    inputs = f"Inputs: {', '.join(row.inputs) or 'none'}."
    return " ".join(filter(None, (summary or "A model without a docstring.", row.settings_note, inputs)))


def _study(study: Results, number: int, footnotes: Footnotes) -> _Study:
    try:
        tables, figure = study_tables(study, footnotes), Markup(figures.to_svg(study_figure(study)))
    except BenchError as error:  # such as a metric's file that has gone
        log.warning("The figure of %s is left out. %s", study.board, error)
        tables, figure = [leaderboard([study], Definition(table="mind", caption=study.board), footnotes)], Markup()
    return _Study(study.board, tables, figure, _commands(study, f"again-{number}"))


def _commands(results: Results, name: str) -> str:
    """For a shell. They depend on no earlier run and no bench.toml."""
    made = recipe(results)
    lines = [f"cat > {name}.toml <<'{_END}'", made.text + _END]
    if made.rows:
        lines.append(f"bench run --config {name}.toml --results results/{name}")
        lines.append(f"bench table --results results/{name} --table mind --sort auc")
    return "\n".join(lines)
