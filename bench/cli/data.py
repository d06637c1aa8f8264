"""Commands about data."""

import logging
from pathlib import Path

import click

from bench.cli import options
from bench.errors import BenchError, unknown

log = logging.getLogger(__name__)


@click.group("data")
def group() -> None:
    """Describe or simulate data, or attach it to results."""


@group.command()
@options.data()
@options.split
@options.test_sample
@options.table_format
def stats(data: str, split: str, test_sample: int | None, format: str) -> None:
    """The paper's Table 1."""
    from bench.data.sources import load
    from bench.data.stats import statistics
    from bench.report.dataset import statistics_table

    dataset = load(data)
    for note in dataset.notes:
        log.warning("%s", note)
    parts = statistics(dataset.split(split, test_sample))
    options.show([statistics_table(dataset.name, dataset.synthetic, parts)], format)


@group.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--shape", default="demo", show_default=True, metavar="NAME", help="demo, mind-small or mind-large.")
@click.option(
    "--scale", type=click.FloatRange(min=0, min_open=True), default=1.0, metavar="X", help="Multiply the counts."
)
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="S")
def simulate(folder: Path, shape: str, scale: float, seed: int) -> None:
    """Write synthetic data in MIND's format."""
    from bench.data import simulate as simulation

    if shape not in simulation.SHAPES:
        raise unknown("shape", shape, simulation.SHAPES)
    if folder.exists() and any(folder.iterdir()):
        raise BenchError(f"{folder} is not empty. Name a new folder.")
    simulation.simulate(folder, simulation.SHAPES[shape].scaled(scale), seed)
    log.info("Wrote synthetic data. Use it with --data %s", folder)


@group.command()
@options.data(None, "Where the run's data lies now, if it has moved.")
@options.results
def attach(data: str | None, results: str | None) -> None:
    """Give a results folder what every metric needs. Nothing is trained."""
    import bench

    log.info("%s now gives every metric without the data.", bench.attach(bench.Results(results), data).store.path)


COMMANDS = [group]
