"""Commands about single models."""

import json
import logging
from typing import Any

import click

from bench.cli import options
from bench.errors import printable

log = logging.getLogger(__name__)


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


@click.command()
@click.option("--model", required=True, metavar="NAME")
@click.option("--user", metavar="ID", help="Start from this user's history.")
@click.option("--read", multiple=True, metavar="HEADLINE", help="Add to the history; `sports: Title` gives a section.")
@click.option(
    "--candidate", "candidates", multiple=True, metavar="HEADLINE", help="Rank these, not the latest articles."
)
@click.option("--want", metavar="WISH", help="diverse or similar, for PBNR.")
@click.option("--interests", default="", metavar="A,B", help="Categories for PBNR's profile.")
@click.option("--top", type=options.POSITIVE, default=10, show_default=True, metavar="N")
@click.option("--show-prompt", is_flag=True, help="Print what PBNR was given.")
@options.results
def recommend(model: str, interests: str, show_prompt: bool, results: str | None, **arguments: Any) -> None:
    """Rank articles for a user, or for headlines that you type."""
    import bench

    stored, wanted = bench.Results(results), [name.strip() for name in interests.split(",") if name.strip()]
    for rank, item in enumerate(bench.recommend(model, interests=wanted, results=stored, **arguments), 1):
        score = f"{item.score:8.3f}" if item.p_yes is None else f"P(yes) {item.p_yes:.3f}"
        prompt = f"\n      {item.prompt}" if show_prompt and item.prompt else ""
        click.echo(printable(f"{rank:3}. {score}  {item.id:8} {item.category:12} {item.title}{prompt}"))
    if stored.split.synthetic:
        log.info("This model was fitted on synthetic data.")


COMMANDS = [models, audit, recommend]
