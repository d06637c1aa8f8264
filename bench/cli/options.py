"""Options that several commands share."""

import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from bench.report.grid import Table

POSITIVE = click.IntRange(min=1)


def combined[Command: Callable[..., Any]](*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _settings(_context: click.Context, _option: click.Parameter, assignments: tuple[str, ...]) -> dict[str, Any]:
    from bench.planning.overrides import parse_assignments

    return parse_assignments(assignments)


def _licence(context: click.Context, _option: click.Parameter, accepted: bool) -> None:
    if accepted:
        from unittest.mock import patch

        from bench.data.downloads import ACCEPTING

        context.with_resource(patch.dict(os.environ, {ACCEPTING: "1"}))


def _ask_for_licence(_context: click.Context, _option: click.Parameter, data: str | None) -> str | None:
    if data and data.startswith(("mind-", "ebnerd-")) and not Path(data).exists() and sys.stdin.isatty():
        from bench.data.downloads import ACCEPTING, RELEASES

        if (licence := RELEASES.get(data)) and not licence.is_accepted and ACCEPTING not in os.environ:
            click.confirm(f"{licence.text}\nDo you accept these terms?", abort=True, err=True)
            licence.accept()
    return data


def data(default: str | None = "demo", help: str = "demo, mind-small, ebnerd-demo and so on, or a path.") -> Any:
    return combined(
        click.option(
            "--data", default=default, show_default=True, callback=_ask_for_licence, metavar="DATA", help=help
        ),
        click.option(
            "--accept-licence",
            "--accept-license",
            is_flag=True,
            is_eager=True,
            expose_value=False,
            callback=_licence,
            help="Accept the dataset's licence without being asked.",
        ),
    )


results = click.option("--results", metavar="DIR", help="The results folder, if not the usual one.")
split = click.option("--split", default="default", show_default=True, metavar="NAME", help="default or paper.")
test_sample = click.option("--test-sample", type=POSITIVE, metavar="N", help="Score a fixed sample of N impressions.")
table_format = click.option("--format", default="text", metavar="FORMAT", help="text, latex, markdown, csv or json.")
metric = click.option("--metric", default="auc", show_default=True, metavar="NAME")
config = click.option("--config", metavar="FILE", help="Settings to read in place of ./bench.toml.")
settings = combined(
    click.option(
        "--set",
        "settings",
        multiple=True,
        callback=_settings,
        metavar="MODEL.KEY=VALUE",
        help="Override a setting of a model or group.",
    ),
    config,
)
jobs = combined(
    data(None, "demo (the default), mind-small, ebnerd-demo and so on, or a path."),
    click.option("--split", metavar="NAME", help="default or paper."),
    click.option("--seeds", type=POSITIVE, metavar="N", help="Train each model N times."),
    settings,
    results,
    click.option("--workers", type=POSITIVE, metavar="N", help="Run jobs in N local processes."),
    click.option("--scheduler", metavar="ADDRESS", help="Run jobs on this Dask scheduler."),
)


def command_line() -> str:
    """As typed, less the home folder, which has no place in a shared report."""
    home = str(Path.home()) + os.sep
    return shlex.join(["bench", *sys.argv[1:]]).replace(f" {home}", f" ~{os.sep}")


def show(tables: "list[Table]", format: str = "text") -> None:
    from rich.console import Console

    from bench.report.render import render

    click.echo(render(tables, format, Console()), nl=False)
