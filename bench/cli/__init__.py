"""Thin commands over the Python API. Each imports what it needs when it runs, so that --help is instant."""

import errno
import io
import logging
import sys
from typing import Any

import click

from bench.cli import data, exchange, models, recommending, running, showing, upkeep
from bench.errors import BenchError, explain, printable


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar replaces the stream, to keep messages above itself.
        print(printable(self.format(record)), file=sys.stderr)


def _write_any_text() -> None:
    """Files and pipes get UTF-8, whatever the system's encoding. A terminal keeps its own, and escapes the rest."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            encoding=sys.stdout.encoding if sys.stdout.isatty() else "utf-8", errors="backslashreplace"
        )


class _Commands(click.Group):
    """Turns what a user can fix into a message and an exit status."""

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except KeyboardInterrupt:
            click.echo("\nStopped. Finished work is kept; the same command goes on from here.", err=True)
            context.exit(130)
        except (BenchError, MemoryError, OSError) as error:
            if context.params["debug"] or getattr(error, "errno", None) == errno.EPIPE:
                raise
            raise click.ClickException(printable(explain(error))) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="newsbench")
@click.option("--debug", is_flag=True, help="Show tracebacks.")
def main(debug: bool) -> None:
    """Benchmark news recommenders. Start with `bench run --models all`, then `bench table --format latex`."""
    _write_any_text()
    logger = logging.getLogger("bench")
    logger.handlers, logger.propagate = [_Messages()], False
    logger.setLevel(logging.DEBUG if debug else logging.INFO)


for _module in (data, exchange, models, recommending, running, showing, upkeep):
    for _command in _module.COMMANDS:
        main.add_command(_command)
