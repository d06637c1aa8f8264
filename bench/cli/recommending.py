"""The command that gets recommendations out."""

import logging
from typing import Any

import click

from bench.cli import options
from bench.errors import BenchError, printable

log = logging.getLogger(__name__)


@click.command()
@click.option("--model", required=True, metavar="NAME")
@click.option("--user", metavar="ID", help="Start from this user's history.")
@click.option("--users", metavar="IDS", help="Lists for many: all, comma-separated ids, or a file of them.")
@click.option("--candidate-ids", metavar="IDS", help="Rank these articles: comma-separated ids, or a file of them.")
@click.option("--read", multiple=True, metavar="HEADLINE", help="Add to the history; `sports: Title` gives a section.")
@click.option(
    "--candidate", "candidates", multiple=True, metavar="HEADLINE", help="Rank these, not the latest articles."
)
@click.option("--want", metavar="WISH", help="diverse or similar, for PBNR.")
@click.option("--interests", default="", metavar="A,B", help="Categories for PBNR's profile.")
@click.option("--top", type=options.POSITIVE, default=10, show_default=True, metavar="N")
@click.option("--show-prompt", is_flag=True, help="Print what PBNR was given.")
@click.option("--format", metavar="FORMAT", help="csv, json or parquet. By default that of --output, or else csv.")
@click.option("--output", metavar="FILE", help="By default standard output.")
@options.results
def recommend(
    model: str,
    user: str | None,
    users: str | None,
    candidate_ids: str | None,
    read: tuple[str, ...],
    candidates: tuple[str, ...],
    interests: str,
    show_prompt: bool,
    format: str | None,
    output: str | None,
    results: str | None,
    **shared: Any,
) -> None:
    """Rank articles for one reader or many, or for headlines that you type."""
    import bench
    from bench.commands import lists
    from bench.data.readers.description import LOG_HEADINGS

    stored, wanted = bench.Results(results), [name.strip() for name in interests.split(",") if name.strip()]
    shared["candidate_ids"] = candidate_ids and lists.ids_in(candidate_ids, LOG_HEADINGS["article_id"] + "|id")
    if users or format or output:
        if read or candidates or wanted or show_prompt or (user and users):
            raise BenchError("Lists in a file take --user or --users, and no typed headlines, interests or prompts.")
        format = lists.format_of(format, output)
        asked = "all" if users == "all" else lists.ids_in(users, "userid|user|id") if users else [user or ""]
        with bench.load_model(model, stored) as fitted:
            lists.write_lists(fitted.recommend_many(asked, **shared), format, output)
    else:
        typed = {"read": read, "candidates": candidates, "interests": wanted}
        for rank, item in enumerate(bench.recommend(model, user=user, results=stored, **typed, **shared), 1):
            score = f"{item.score:8.3f}" if item.p_yes is None else f"P(yes) {item.p_yes:.3f}"
            prompt = f"\n      {item.prompt}" if show_prompt and item.prompt else ""
            click.echo(printable(f"{rank:3}. {score}  {item.id:8} {item.category:12} {item.title}{prompt}"))
    if stored.split.synthetic:
        log.info("This model was fitted on synthetic data.")


COMMANDS = [recommend]
