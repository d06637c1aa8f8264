"""Refusing a file by its first bad row."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.errors import BenchError

Where = Callable[[int], str]
"""Names a row for a message, as in `dev/behaviors.tsv, line 7`."""


def refuse(bad: np.ndarray | pa.Array, where: Where, problem: str | Callable[[int], str]) -> None:
    """Raise for the first bad row, if there is one."""
    if len(rows := np.flatnonzero(np.asarray(bad))):
        row = int(rows[0])
        raise BenchError(f"{where(row)}: {problem if isinstance(problem, str) else problem(row)}")


def joined_places(places: Sequence[Where], lengths: Sequence[int]) -> Where:
    """For parts of these lengths that are laid end to end."""
    starts = np.cumsum([0, *lengths])

    def where(row: int) -> str:
        part = int(np.searchsorted(starts, row, side="right")) - 1
        return places[part](row - starts[part])

    return where


def plain_ids(ids: pa.Array, where: Where) -> pa.Array:
    """Undo what pandas does to numeric ids, and refuse what spreadsheets do to long ones."""
    refuse(
        pc.match_substring_regex(ids, r"^\d(\.\d+)?[Ee]\+\d+$"),
        where,
        lambda row: f"the id {ids[row]} was saved in scientific notation, which loses digits. Save ids as text.",
    )
    return pc.replace_substring_regex(ids, r"^(\d+)\.0+$", r"\1")
