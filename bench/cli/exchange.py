"""Commands that move predictions out and in."""

import logging
from typing import Any

import click

from bench.cli import options

log = logging.getLogger(__name__)


@click.command()
@click.option("--model", required=True, metavar="NAME")
@click.option(
    "--format", default="scores", show_default=True, metavar="FORMAT", help="scores, or mind or ebnerd for ranks."
)
@click.option("--output", metavar="FILE", help="By default standard output, or prediction.zip.")
@click.option("--view", default="all", show_default=True, metavar="VIEW", help="all or no-history.")
@click.option("--seed", type=int, metavar="S", help="By default the first, 0.")
@options.data(None, "Score these impressions with the stored model instead.")
@click.option("--refit", is_flag=True, help="First train again on all earlier labelled data, as long as before.")
@click.option("--force", is_flag=True, help="Export also where a test set without labels does not suit the model.")
@options.results
def export(model: str, results: str | None, **arguments: Any) -> None:
    """Write a model's scores, or its submission to a leaderboard."""
    import bench
    from bench.cli.progress import TerminalObserver

    with TerminalObserver() as observer:
        path = bench.export(bench.Results(results), model, observer=observer, **arguments)
    if path:
        log.info("Wrote %s", path)


@click.command("import")
@click.argument("file")
@click.option("--name", required=True, help="The row's name.")
@click.option("--no-history", metavar="FILE", help="Predictions made with histories and user ids hidden.")
@options.data(None, "The data that was predicted; by default that of the latest run.")
@options.split
@options.test_sample
@options.results
def import_(
    file: str,
    name: str,
    no_history: str | None,
    data: str | None,
    split: str,
    test_sample: int | None,
    results: str | None,
) -> None:
    """Add another tool's predictions as a row: a submission, or a table of scores or ranks."""
    import bench
    from bench.execution.experiment import Experiment
    from bench.report.leaderboards import overview

    if data is None and (split != "default" or test_sample):
        raise bench.BenchError("--split and --test-sample describe --data. Give it too.")
    stored = bench.Results(results)
    if data is not None:
        experiment = Experiment(data, split, test_sample, results)
        stored = bench.Results(experiment.store.path, fingerprint=experiment.register().fingerprint)
    imported = bench.import_predictions(stored, file, name, no_history)
    if imported.split.labelled:
        options.show([overview(imported)])


COMMANDS = [export, import_]
