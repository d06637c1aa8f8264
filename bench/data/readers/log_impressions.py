"""From a log's rows to impressions with histories."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.articles import Articles, find
from bench.data.drawing import NON_CLICKS, Clicks, draw_non_clicks
from bench.data.impressions import Impressions
from bench.data.left_out import left_out_lists
from bench.data.ragged import Ragged, pair_keys
from bench.data.readers.assemble import assemble
from bench.data.readers.log_rows import LogRows
from bench.data.readers.refusal import refuse
from bench.data.windows import Windows
from bench.errors import BenchError

HISTORY_KEPT = 200


def shown_lists(rows: LogRows, articles: Articles) -> Impressions:
    """Without impression ids, an impression is what one reader was shown in one second. Histories are still empty."""
    groups = rows.impressions.codes if rows.impressions else np.unique(rows.moments, return_inverse=True)[1]
    shown, labels = rows.article_rows(articles), np.zeros(len(rows), np.int8) if rows.labels is None else rows.labels
    order = np.argsort(groups, kind="stable").astype(np.min_scalar_type(-len(rows)))
    lists = Ragged.from_lengths(order, (counts := np.bincount(groups))[counts > 0])
    heads, kept = order[lists.starts], np.ones(len(rows), bool)
    for chunk in lists.chunks(1 << 18):
        kept[lists.offsets[chunk.start] : lists.offsets[chunk.stop]] = _first_mentions(rows, lists.take(chunk), labels)
    lists, users, times = lists if kept.all() else lists.filter(kept), rows.users.take(heads), rows.times[heads]
    return assemble(
        articles,
        rows.impressions.take(heads) if rows.impressions else _numbers(users, times),
        users,
        times,
        Ragged.empty(len(heads)),
        lists.with_values(shown[lists.values]),
        None if rows.labels is None else labels[lists.values],
        lambda row: rows.where(heads[row]),
    )


def _numbers(users: pa.Array, times: np.ndarray) -> pa.Array:
    order = pc.sort_indices(pa.table({"time": times, "user": users}), [("time", "ascending"), ("user", "ascending")])
    return pa.array(np.argsort(order.to_numpy()) + 1).cast(pa.string())


def _first_mentions(rows: LogRows, lists: Ragged, labels: np.ndarray) -> np.ndarray:
    """A row that is repeated counts once. The rows of an impression must agree."""
    own, heads = lists.values, lists.spread(lists.values[lists.starts])

    def impression(slot: int) -> str:
        return f"impression {rows.impressions.at(own[slot])}" if rows.impressions else "this impression"

    refuse(
        (rows.times[own] != rows.times[heads]) | (rows.users.codes[own] != rows.users.codes[heads]),
        lambda slot: rows.where(own[slot]),
        lambda slot: f"{impression(slot)} has another user or time in {rows.where(heads[slot])}.",
    )
    _, firsts, places = np.unique(lists.with_values(rows.articles.codes[own]).keys, True, True)
    earlier = own[firsts[places]]
    refuse(
        labels[own] != labels[earlier],
        lambda slot: rows.where(own[slot]),
        lambda slot: f"{impression(slot)} has this article with another label in {rows.where(earlier[slot])}.",
    )
    return own == earlier


@dataclass(frozen=True)
class DrawnLists:
    """Every click of a log, and the impressions that some of them make."""

    clicks: Clicks
    impressions: Impressions
    """Each one's `file_rows` is its click."""

    @staticmethod
    def of(clicks: Clicks, articles: Articles, source: str) -> "DrawnLists":
        chosen, others = draw_non_clicks(clicks, articles.id_hashes)
        if len(chosen) < 2:
            raise BenchError(
                f"{source} is a log of clicks, so each click needs {NON_CLICKS} other articles that were clicked "
                f"before it, but not by its reader. With {len(articles):,} articles and {len(clicks):,} clicks, "
                "there are too few."
            )
        lists = np.column_stack([clicks.articles[chosen], others])
        labels = np.tile(np.eye(1, NON_CLICKS + 1, dtype=np.int8)[0], len(chosen))
        ids, users, times = pa.array(chosen + 1).cast(pa.string()), clicks.users.take(chosen), clicks.times[chosen]
        made = assemble(articles, ids, users, times, Ragged.empty(len(ids)), Ragged.from_matrix(lists), labels, str)
        # Exported in the catalogue's order, since the order of drawing would tell the click.
        positions = np.tile(np.arange(NON_CLICKS + 1, dtype=np.uint8), len(chosen))
        return DrawnLists(clicks, replace(made, file_rows=chosen[made.file_rows], file_positions=positions))

    def part(self, inside: np.ndarray) -> Impressions:
        """The impressions of the marked clicks, which carry those that make none."""
        rows = np.flatnonzero(inside[self.impressions.file_rows])
        if not len(rows):
            raise BenchError("None of these clicks could have been drawn as a non-click, so none makes an impression.")
        is_stretch = rows[-1] - rows[0] + 1 == len(rows)
        part, left = self.impressions.take(slice(rows[0], rows[-1] + 1) if is_stretch else rows), inside.copy()
        left[part.file_rows] = False
        return replace(part, left_out=left_out_lists(self.clicks.take(np.flatnonzero(left)), part.times))


def clicks_in(impressions: Impressions) -> Clicks:
    clicked = impressions.clicks
    return Clicks(impressions.users.take(clicked.owners), clicked.spread(impressions.times), clicked.values)


def with_histories(impressions: Impressions, clicks: Clicks, until: np.ndarray) -> Impressions:
    """Each reader's latest clicks from strictly before `until`. An anonymous reader has none."""
    known = pc.unique(clicks.users.filter(pc.not_equal(clicks.users, "")))
    clickers, readers = find(clicks.users, known), find(impressions.users, known)
    moments = np.unique(np.concatenate([clicks.times, until]))
    keys = pair_keys(clickers, np.searchsorted(moments, clicks.times))
    order = np.lexsort((clicks.articles, keys))
    ends = np.searchsorted(keys[order], pair_keys(readers, np.searchsorted(moments, until)))
    earliest = np.searchsorted(keys[order], pair_keys(readers, np.zeros_like(readers)))
    starts = np.maximum(earliest, ends - HISTORY_KEPT)
    history = Windows(clicks.articles[order].astype(np.int32), starts, np.where(readers < 0, 0, ends - starts))
    return replace(impressions, history=history).read_only()
