"""The table model that every format renders."""

import re
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any


def label_of(*parts: str) -> str:
    """For LaTeX. Different tables of one paper are to get different ones."""
    ascii_only = "-".join(parts).encode("ascii", "backslashreplace").decode().lower()
    return "tab:" + re.sub(r"[^a-z0-9]+", "-", ascii_only).strip("-")


def p_text(p: float) -> str:
    """Rounded so that a significant p never reads as 0.05."""
    return "<0.001" if p < 0.001 else "0.049" if 0.049 < p < 0.05 else f"{p:.3f}"


@dataclass(frozen=True)
class Cell:
    value: float | None = None
    digits: int = 4
    spread: float | None = None
    """The standard deviation over seeds."""
    best: bool = False
    second: bool = False
    mark: str = ""
    """The outcome of its test."""
    footnotes: str = ""
    change: float | None = None
    """From the base of an ablation."""
    text: str = ""
    """In place of the plain number."""

    @property
    def number(self) -> str:
        return self.text or ("–" if self.value is None else f"{self.value:,.{self.digits}f}")

    @property
    def aside(self) -> str:
        """What follows the number in smaller type."""
        deviation = "" if self.spread is None else f"±{self.spread:,.{self.digits}f}"
        return deviation + ("" if self.change is None else f" ({self.change:+,.{self.digits}f})")

    @property
    def marks(self) -> str:
        return self.mark + self.footnotes


@dataclass(frozen=True)
class Line:
    label: str
    cells: list[Cell]
    section: str = ""
    footnotes: str = ""
    is_apart: bool = False
    """Set off by rules."""
    is_summary: bool = False
    """It is no row of the results."""


@dataclass(frozen=True)
class Heading:
    title: str
    group: str = ""
    footnotes: str = ""

    @property
    def full_title(self) -> str:
        return f"{self.group}: {self.title}" if self.group else self.title


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    caption: str
    headings: list[Heading]
    lines: list[Line]
    footnotes: dict[str, str] = field(default_factory=dict)
    records: list[dict[str, Any]] = field(default_factory=list)
    """The same content in long form, for CSV and JSON."""
    corner: str = "Model"
    label: str = ""
    """What a LaTeX document refers to it by."""
    key: dict[str, str] = field(default_factory=dict)
    """What the headings mean."""

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Each run of headings with one group, and its width; empty if none has a group."""
        runs = [(group, len(list(run))) for group, run in groupby(self.headings, lambda heading: heading.group)]
        return runs if any(group for group, _ in runs) else []

    @property
    def sections(self) -> list[tuple[str, list[Line]]]:
        """Runs of lines between rules, each with its heading, if it has one."""
        runs = groupby(self.lines, lambda line: (line.section, line.is_summary, line.is_apart and not line.section))
        return [(section, list(lines)) for (section, _, _), lines in runs]
