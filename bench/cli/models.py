"""Commands about single models."""

import json
from typing import Any

import click

from bench.cli import options
from bench.errors import printable


@click.command()
@click.argument("names", nargs=-1)
@options.settings
def models(names: tuple[str, ...], settings: dict[str, Any], config: str | None) -> None:
    """List the models and their inputs. Name some to see what their settings mean."""
    import textwrap

    from bench.commands.run import name_absent_extras
    from bench.planning.overrides import Overrides
    from bench.planning.planner import Planner
    from bench.plugins import installed

    asked = ",".join(names or ["all", *installed("bases")])
    for row in Planner(Overrides.gather(config, settings), demo=False).rows(asked):
        about = row.description
        lines = [f"{row.name}  ({', '.join(about.inputs) or 'no inputs'})", f"    {about.summary}"]
        if names:
            lines += [
                f"    {key} = {json.dumps(value)}\n        {about.documentation[key]}"
                for key, value in about.config.items()
            ]
        elif about.config:
            lines.append(textwrap.indent(textwrap.fill("Settings: " + ", ".join(about.config), 96), "    "))
        click.echo(printable("\n".join(lines)))
    name_absent_extras()


@click.command()
@click.argument("model")
@options.settings
@click.pass_context
def audit(context: click.Context, model: str, **arguments: Any) -> None:
    """Try a model against the contract that makes its scores comparable."""
    import bench

    findings = bench.audit(model, **arguments)
    for finding in findings:
        click.echo(
            printable(f"FAIL  {finding.rule}: {finding.problem}" if finding.problem else f"ok    {finding.rule}")
        )
    context.exit(any(finding.problem for finding in findings))


COMMANDS = [models, audit]
