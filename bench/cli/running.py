"""Commands that run jobs."""

import logging
from typing import TYPE_CHECKING, Any

import click

from bench.cli import options
from bench.errors import BenchError

if TYPE_CHECKING:
    from collections.abc import Callable

    from bench.commands.sweep import Series
    from bench.results.results import Results

log = logging.getLogger(__name__)
_MODELS = "Names, FILE.py:Class, or the groups all, paper, baselines, pbnr and modern; comma-separated."


def _watched(start: "Callable[..., Results]", show: "Callable[[Results], None]", *given: Any, **more: Any) -> None:
    """Run with progress bars, and show what finished even if some model failed."""
    from bench.cli.progress import TerminalObserver
    from bench.commands.run import ModelsFailed
    from bench.execution import torchrun

    failed = None
    try:
        with TerminalObserver() as observer:
            results = start(*given, **more, observer=observer, command=options.command_line())
    except ModelsFailed as error:
        failed, results = error, error.results
    if not torchrun.is_follower() and results.rows and results.split.labelled:
        show(results)
    if failed:
        raise failed


@click.command()
@click.option("--models", metavar="MODELS", help=_MODELS)
@options.test_sample
@options.jobs
def run(models: str | None, **arguments: Any) -> None:
    """Train and score models, and print the leaderboard."""
    import bench
    from bench.cli.showing import mention_other_splits
    from bench.report.leaderboards import overview

    def show(results: "Results") -> None:
        options.show([overview(results)])
        mention_other_splits(results)
        log.info("Results are in %s. See `bench table` and `bench report`.", results.store.path)

    _watched(bench.run, show, models, **arguments)


def _series(words: tuple[str, ...]) -> "list[Series]":
    """A word with `=` belongs to the name before it."""
    from bench.planning.overrides import parse_values

    series: list[Series] = []
    for word in words:
        key, equals, values = word.partition("=")
        if not equals:
            series.append(word)
        elif series and isinstance(series[-1], str):
            series[-1] = (series[-1], key, parse_values(values))
        else:
            raise BenchError(f"Name a model before {word}, as in: nrms {word}.")
    if len(series) > 1 and all(isinstance(one, str) for one in series):
        from bench.commands.sweep import studies

        if not studies().keys() & set(series):
            raise BenchError(f"Give the values too, as in {words[-1]}=0.1,0.2.")
    return series


@click.command()
@click.argument("words", metavar="MODELS KEY=v1,v2,... | STUDY | ROW ...", nargs=-1, required=True)
@click.option("--metric", metavar="[SLICE/]METRIC", help="Draw only this metric.")
@click.option("--against", metavar="[SLICE/]METRIC", help="Draw it against this metric, not against the setting.")
@click.option("--output", metavar="FILE", help="Where the figure goes; by default figures/ in the results folder.")
@options.test_sample
@options.jobs
def sweep(words: tuple[str, ...], output: str | None, **arguments: Any) -> None:
    """Run a setting over several values and draw the curve. Several series may follow each other.

    The paper's studies go by name: control, lambda, diversity-window and popularity-percentile.
    """
    import bench
    from bench.report.studies import plot, study_tables

    def show(study: "Results") -> None:
        options.show(study_tables(study))
        log.info("Saved %s", ", ".join(map(str, plot(study, output=output))))

    first, *beside = _series(words)
    _watched(bench.sweep, show, *([first] if isinstance(first, str) else first), beside=beside, **arguments)


@click.command()
@click.option("--models", required=True, metavar="MODELS", help=_MODELS)
@click.option("--trials", type=options.POSITIVE, default=20, show_default=True, metavar="N", help="Per model.")
@options.metric
@click.option("--validation-sample", type=options.POSITIVE, metavar="N", help="Judge trials on N impressions.")
@click.option("--output", metavar="FILE", help="By default tuned.toml in the results folder.")
@options.jobs
def tune(models: str, **arguments: Any) -> None:
    """Search each model's settings on validation, and write the winners for --config."""
    import bench
    from bench.cli.progress import TerminalObserver

    with TerminalObserver() as observer:
        winners, path = bench.tune(models, observer=observer, **arguments)
    for name, winner in winners.items():
        before = "failed" if winner.untuned is None else f"{winner.untuned:.4f}"
        log.info("%s: validation %s %.4f (untuned: %s)", name, arguments["metric"], winner.value, before)
    click.echo(path.read_text(encoding="utf-8"), nl=False)
    log.info("Use these with --config %s", path)


COMMANDS = [run, sweep, tune]
