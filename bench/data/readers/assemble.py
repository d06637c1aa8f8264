"""The last step of every reader: checks that hold for all formats, then one canonical order."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.articles import Articles, find
from bench.data.context import Context
from bench.data.impressions import Impressions
from bench.data.ragged import Ragged
from bench.data.readers.refusal import Where, refuse
from bench.data.windows import Windows

MAX_CANDIDATES = 100_000
MAX_HISTORY = 100_000


def catalogue(table: pa.Table, where: Where, likely_cause: str) -> Articles:
    """Articles from rows that may repeat an id, as long as they agree on what it is."""
    ids = table["id"].combine_chunks()
    refuse(pc.equal(ids.fill_null(""), ""), where, "the article id is empty.")
    first = find(ids, ids)
    for field in sorted({"title", "category"} & set(table.column_names), reverse=True):
        column = table[field].combine_chunks().fill_null("")
        refuse(
            pc.not_equal(column, column.take(first)),
            where,
            lambda row: f"article {ids[row]} has a different {field} in {where(first[row])}. {likely_cause}",  # noqa: B023
        )
    return Articles.from_table(table.filter(first == np.arange(len(first))))


def assemble(
    articles: Articles,
    ids: pa.Array,
    users: pa.Array,
    times: np.ndarray,
    history: Ragged,
    candidates: Ragged,
    labels: np.ndarray | None,
    where: Where,
    context: Context | None = None,
    staged: np.ndarray | None = None,
) -> Impressions:
    """Impressions in time order with candidates in catalogue order, so that file order cannot matter.

    `staged` marks made-up impressions, which may share an id.
    """
    refuse(pc.equal(ids, ""), where, "the impression id is empty.")
    refuse(pc.equal(users, ""), where, "the user id is empty.")
    first = find(ids, ids)
    refuse(
        (first != np.arange(len(first))) & (True if staged is None else ~staged),
        where,
        lambda row: f"impression id {ids[row]} is already used in {where(first[row])}.",
    )
    refuse(candidates.lengths == 0, where, "the impression has no candidates. Is the file cut off?")
    refuse(candidates.lengths > MAX_CANDIDATES, where, f"more than {MAX_CANDIDATES:,} candidates.")
    refuse(history.lengths > MAX_HISTORY, where, f"a history of more than {MAX_HISTORY:,} clicks.")

    clicked = np.zeros(len(candidates.values), np.int8) if labels is None else labels
    rows, positions, answers = [], [], []
    for chunk in candidates.chunks(1 << 18):
        part = candidates.take(chunk)
        order = np.argsort(part.keys, kind="stable")
        rows.append(part.values[order].astype(np.int32))
        positions.append(part.positions[order].astype(np.int32))
        answers.append(candidates.with_values(clicked).take(chunk).values[order].astype(np.int8))
    in_file_order = Impressions(
        articles=articles,
        ids=ids,
        users=users,
        times=times,
        history=history
        if isinstance(history, Windows)
        else history.with_values(history.values.astype(np.int32, copy=False)),
        candidates=candidates.with_values(np.concatenate(rows)),
        labels=np.concatenate(answers),
        labelled=labels is not None,
        file_rows=np.arange(len(ids)),
        file_positions=np.concatenate(positions),
        staged=staged,
        _context=context,
    )
    del rows, positions, answers
    by_time = pc.sort_indices(pa.table({"time": times, "id": ids}), [("time", "ascending"), ("id", "ascending")])
    return in_file_order.take(by_time.to_numpy().astype(np.int64)).read_only()
