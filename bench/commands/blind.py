"""What must not be exported for a test set without labels, because it would look right and be worthless."""

import numpy as np

from bench.data.ragged import Ragged
from bench.errors import BenchError
from bench.store.records import RowRecord

_MOST_TIED = 0.5


def _ways_out(name: str) -> str:
    suiting = "ranker-blind suits such a test set, since it uses showings, and so do models without live inputs."
    advice = "It had too little to learn from." if name == "ranker-blind" else suiting
    return f"{advice} To export this one anyway, add --force."


def refuse_missing_clicks(name: str, row: RowRecord) -> None:
    # Rows from before 0.4.0 do not say whether they learned.
    if "live" in row.inputs and row.learns_from_clicks is not False:
        raise BenchError(
            f"{name} was fitted with live clicks, but these impressions have no labels, so their clicks are "
            f"missing. {_ways_out(name)}"
        )


def refuse_arbitrary_ranks(name: str, scores: Ragged) -> None:
    highest, lowest = (extreme.reduceat(scores.values, scores.starts) for extreme in (np.maximum, np.minimum))
    is_list = scores.lengths > 1
    if (tied := (highest == lowest)[is_list].sum()) > _MOST_TIED * is_list.sum():
        raise BenchError(
            f"{name} gives all candidates the same score in {tied / is_list.sum():.0%} of these impressions, so "
            f"their ranks would be arbitrary. {_ways_out(name)}"
        )
