"""Tables as Markdown."""

import re

from bench.errors import printable
from bench.report.grid import Cell, Table
from bench.report.terminal import raised


def escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", printable(text)).replace("\n", " ")


def _cell(cell: Cell) -> str:
    number = escape(cell.number)
    return (
        (f"**{number}**" if cell.best else f"<u>{number}</u>" if cell.second else number)
        + cell.aside
        + raised(cell.marks)
    )


def to_markdown(table: Table) -> str:
    titles = [escape(heading.full_title) + raised(heading.footnotes) for heading in table.headings]
    rows = [[table.corner, *titles], [":--", *["--:"] * len(titles)]]
    for section, lines in table.sections:
        if section:
            rows.append([f"*{escape(section)}*", *[""] * len(titles)])
        rows += [[escape(line.label) + raised(line.footnotes), *map(_cell, line.cells)] for line in lines]
    notes = [table.caption, *(f"{raised(letter)} {text}" for letter, text in table.footnotes.items())]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"### {escape(table.title)}\n\n{grid}\n\n{escape(' '.join(notes))}\n"
