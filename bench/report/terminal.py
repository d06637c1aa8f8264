"""Tables as text."""

import re

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from bench.errors import printable
from bench.report.footnotes import LETTERS
from bench.report.grid import Cell, Table

_SUPERSCRIPTS = str.maketrans(LETTERS, "ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ")


def raised(marks: str) -> str:
    return marks.replace(",", "").translate(_SUPERSCRIPTS)


def _cell(cell: Cell, styled: bool) -> Text:
    style, symbol = ("bold", "*") if cell.best else ("underline", "_") if cell.second else ("", "")
    marks = ("" if styled else symbol) + raised(cell.marks)
    return Text.assemble((cell.number, style), (cell.aside, "dim"), marks or " ")


def _grid(table: Table, columns: range, styled: bool) -> rich.table.Table:
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    grid.add_column(table.corner)
    for at in columns:
        heading = table.headings[at]
        repeats = at != columns[0] and heading.group == table.headings[at - 1].group
        group = heading.group.replace(" ", "\n") + "\n" if heading.group and not repeats else ""
        grid.add_column(
            Text(printable(group + heading.title) + raised(heading.footnotes)), justify="right", no_wrap=True
        )
    for section, lines in table.sections:
        if section:
            grid.add_row(Text("\n" + re.sub(r"(?<=[;,]) | (?=\()", "\n", printable(section)), "italic"))
        for line in lines:
            label = Text(printable(line.label) + raised(line.footnotes))
            grid.add_row(label, *(_cell(line.cells[at], styled) for at in columns))
    return grid


def to_text(table: Table, terminal: Console | None = None) -> str:
    """For a terminal: with bold, and in several pieces if it is narrow. No number is ever cut."""
    styled = terminal is not None and terminal.is_terminal
    console = Console(width=10_000, force_terminal=styled, highlight=False, color_system="standard" if styled else None)
    limit = terminal.width if terminal and styled else console.width
    pieces, start = [], 0
    for end in range(2, len(table.headings) + 1):
        if console.measure(_grid(table, range(start, end), styled)).maximum > limit:
            pieces.append(range(start, start := end - 1))
    caption = table.caption
    if not styled:
        caption = caption.replace("Bold: best", "* after a value: best").replace("Underlined: second", "_: second")
    notes = [caption, *(f"{raised(letter)} {text}" for letter, text in table.footnotes.items())]
    with console.capture() as captured:
        console.print(Text(printable(table.title), "bold"))
        for piece in [*pieces, range(start, len(table.headings))]:
            console.print(_grid(table, piece, styled), "")
        console.print(Text(printable("\n".join(notes))), width=min(limit, 100))
    return "".join(line.rstrip() + "\n" for line in captured.get().splitlines())
