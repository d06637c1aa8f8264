"""Clicks that make no impression but count as live clicks. Each rides with an impression, so that splits carry them."""

import numpy as np
import pyarrow as pa

from bench.data.drawing import Clicks
from bench.data.ragged import offsets_of


def left_out_lists(clicks: Clicks, times: np.ndarray) -> pa.Array:
    """For impressions at these times, the clicks up to the next one. Both are in order of time."""
    owners = np.maximum(np.searchsorted(times, clicks.times, side="right") - 1, 0)
    return _lists(clicks, offsets_of(np.bincount(owners, minlength=len(times))))


def _lists(clicks: Clicks, offsets: np.ndarray) -> pa.Array:
    entries = pa.StructArray.from_arrays([clicks.users, clicks.times, clicks.articles], ["user", "time", "article"])
    return pa.LargeListArray.from_arrays(offsets, entries)


def left_out_clicks(lists: pa.Array) -> Clicks:
    users, times, articles = lists.flatten().flatten()
    return Clicks(users, times.to_numpy(), articles.to_numpy())


def moved_left_out(lists: pa.Array, rows: np.ndarray) -> pa.Array:
    """For a catalogue in which the old articles have these rows."""
    clicks = left_out_clicks(lists)
    return _lists(
        Clicks(clicks.users, clicks.times, rows[clicks.articles]), offsets_of(lists.value_lengths().to_numpy())
    )
