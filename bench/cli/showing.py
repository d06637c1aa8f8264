"""Commands that show stored results."""

import logging
import re
from typing import TYPE_CHECKING, Any

import click

from bench.cli import options
from bench.errors import BenchError, printable

if TYPE_CHECKING:
    from bench.results.results import Results

log = logging.getLogger(__name__)


def mention_other_splits(results: "Results") -> None:
    if results.elsewhere:
        log.info("Not shown, since they ran on other data or another sample: %s.", ", ".join(results.elsewhere))


def _pairs(_context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """A sweep's rows have `=` within brackets, which does not count."""
    found = [re.fullmatch(r"((?:\[.*?\]|[^=])+)=(.*)", text, re.DOTALL) for text in given]
    if not all(found):
        raise BenchError(f"{option.opts[0]} takes {option.metavar}.")
    return {pair[1].strip(): pair[2].strip() for pair in found if pair}


_models = click.option("--models", metavar="MODELS", help="Only these rows, in this order; names or groups.")
_sweep = click.option("--sweep", metavar="NAME", help="A sweep's rows, in place of the leaderboard's.")


@click.command()
@click.option("--table", "name", metavar="NAME", help="accuracy (2), diversity (3), mind, slices, cost, or your own.")
@click.option("--columns", metavar="[SLICE/]METRIC,...", help="Any metrics; `bench metrics` lists them.")
@click.option("--metric", metavar="NAME", help="For the table of slices; by default auc.")
@options.table_format
@_models
@click.option("--with-inputs", metavar="INPUTS", help="Only rows that use these inputs.")
@click.option("--without-inputs", metavar="INPUTS", help="Only rows that use none of these, such as live.")
@click.option("--ours", metavar="NAME", help="Test this row against each other one, and give its improvement.")
@click.option("--ablation", metavar="NAME", help="This row and its variants, with their change from it.")
@click.option("--sort", metavar="[SLICE/]METRIC", help="Put the best rows first.")
@click.option("--group", "groups", multiple=True, callback=_pairs, metavar="TITLE=MODELS", help="Rows under a heading.")
@click.option("--rename", multiple=True, callback=_pairs, metavar="NAME=LABEL", help="Of a row or a dataset.")
@click.option("--caption", metavar="TEXT", help="The first sentence of the caption.")
@click.option("--label", metavar="TEXT", help="The LaTeX label.")
@click.option("--underline/--no-underline", default=None, help="The second best; on with --columns or --ours.")
@click.option("--with-paper", is_flag=True, default=None, help="Add the paper's figures, which come from other data.")
@click.option("--results", multiple=True, metavar="DIR", help="The results folder. Several stand side by side.")
@_sweep
@options.config
def table(name: str | None, format: str, config: str | None, results: tuple[str, ...], **chosen: Any) -> None:
    """Print tables; by default the paper's Tables 2 and 3."""
    from rich.console import Console

    from bench.report.definition import define
    from bench.report.tables import datasets_of, rendered

    definition = define(name, chosen | {"results": list(results)}, config)
    every = datasets_of(definition)
    click.echo(rendered(every, definition, format, Console()), nl=False)
    for stored in every:
        mention_other_splits(stored)


@click.command()
def metrics() -> None:
    """List the metrics and slices, with their definitions."""
    from bench.evaluation.lookup import every_metric, every_slice

    for metric in every_metric([1]):
        direction = "" if metric.higher_is_better else " Lower is better."
        click.echo(printable(f"{metric.name.replace('@1', '@k'):16}{metric.definition}{direction}"))
    click.echo("\nSlices, as in SLICE/METRIC:")
    for part in every_slice():
        click.echo(printable(f"{part.name:16}{part.definition}"))


@click.command()
@click.option("--output", metavar="FILE", help="By default standard output.")
@_models
@_sweep
@options.results
def recipe(output: str | None, models: str | None, sweep: str | None, results: str | None) -> None:
    """Write one file from which `bench run --config FILE` makes the shown rows again."""
    import bench

    stored = bench.Results(results, board=sweep) if sweep else bench.Results(results)
    made = bench.recipe(stored.only([name.strip() for name in models.split(",")]) if models else stored, output)
    if output is None:
        click.echo(made.text, nl=False)
    for warning in made.warnings:
        log.warning("%s", warning)
    if made.files:
        log.info("These files must go with it: %s", ", ".join(made.files))


@click.command()
@click.argument("a")
@click.argument("b")
@options.metric
@options.table_format
@options.results
def compare(a: str, b: str, metric: str, format: str, results: str | None) -> None:
    """Is model A better than model B, and where?"""
    import bench

    options.show([bench.compare(bench.Results(results), a, b, metric)], format)


@click.command()
@click.option("--output", metavar="FILE", help="By default report.html in the results folder.")
@click.option(
    "--examples", type=click.IntRange(min=0), default=0, metavar="N", help="Quote the titles of N impressions."
)
@click.option("--columns", metavar="[SLICE/]METRIC,...", help="More metrics and slices for the reader to pick.")
@options.config
@options.results
def report(output: str | None, examples: int, columns: str | None, config: str | None, results: str | None) -> None:
    """Write everything as one HTML page that works offline."""
    import bench

    click.echo(bench.write_report(bench.Results(results), output, examples, columns=columns, config=config))


COMMANDS = [table, metrics, compare, recipe, report]
