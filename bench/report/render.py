"""Choosing a format, and the three that need little code."""

import csv
import io
import json
import re
from typing import TYPE_CHECKING, Any

from bench.errors import printable, unknown
from bench.report.latex import to_latex
from bench.report.table import Cell, Table
from bench.report.terminal import raised, to_text

if TYPE_CHECKING:
    from rich.console import Console

FORMATS = ("text", "latex", "markdown", "csv", "json")


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", printable(text)).replace("\n", " ")


def _markdown_cell(cell: Cell) -> str:
    return (f"**{cell.number}**" if cell.best else cell.number) + cell.deviation + raised(cell.marks)


def to_markdown(table: Table) -> str:
    titles = [_markdown_text(": ".join(filter(None, (heading.group, heading.title)))) for heading in table.headings]
    rows = [[table.corner, *titles], [":--", *["--:"] * len(titles)]]
    for section, lines in table.sections:
        rows += [[f"*{_markdown_text(section)}*", *[""] * len(titles)]] * bool(section)
        rows += [
            [_markdown_text(line.label) + raised(line.footnotes), *map(_markdown_cell, line.cells)] for line in lines
        ]
    notes = [table.caption, *(f"{raised(letter)} {text}" for letter, text in table.footnotes.items())]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"### {_markdown_text(table.title)}\n\n{grid}\n\n{_markdown_text(' '.join(notes))}\n"


def _csv_cell(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


def to_csv(records: list[dict[str, Any]]) -> str:
    """Nested tests are left to JSON, except the one against the column's best row."""
    best = {(record["slice"], record["metric"]): record["model"] for record in records if record.get("best")}
    flat = []
    for record in records:
        row = {key: value for key, value in record.items() if not isinstance(value, dict)}
        if isinstance(record.get("versus"), dict):
            test = record["versus"].get(best.get((record["slice"], record["metric"])), {})
            row |= {f"versus_best_{key}": value for key, value in test.items()}
        flat.append({key: _csv_cell(value) for key, value in row.items()})
    writer = csv.DictWriter(output := io.StringIO(), list({key: 0 for row in flat for key in row}), lineterminator="\n")
    writer.writeheader()
    writer.writerows(flat)
    return output.getvalue()


def render_records(records: list[dict[str, Any]], format: str) -> str:
    return to_csv(records) if format == "csv" else "[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n"


def render(tables: list[Table], format: str = "text", terminal: "Console | None" = None) -> str:
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if format in ("csv", "json"):
        return render_records([record for table in tables for record in table.records], format)
    renderer = {"latex": to_latex, "markdown": to_markdown, "text": lambda table: to_text(table, terminal)}[format]
    return "\n".join(map(renderer, tables))
