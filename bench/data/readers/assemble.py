"""The last step of every reader: checks that hold for all formats, then one canonical order."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.articles import FIELDS, Articles, find
from bench.data.context import Context
from bench.data.impressions import Impressions
from bench.data.ragged import Ragged
from bench.data.readers.cells import MAX_TEXT
from bench.data.readers.refusal import Where, refuse
from bench.data.windows import Windows
from bench.errors import BenchError

MAX_CANDIDATES = 100_000
MAX_HISTORY = 100_000


def catalogue(table: pa.Table, where: Where, likely_cause: str) -> Articles:
    """Articles from rows that may repeat an id, as long as they agree on what it is."""
    ids = table["id"].combine_chunks()
    refuse(pc.equal(ids.fill_null(""), ""), where, "the article id is empty.")
    first = find(ids, ids)
    for field in FIELDS:
        if field in table.column_names and table[field].filter(first == np.arange(len(ids))).nbytes > MAX_TEXT:
            raise BenchError(f"{where(0)}: the column {field} holds more than the limit of 2 GiB of text.")
        if field in table.column_names and field.endswith("category"):
            table = table.drop_columns(field).append_column(field, _in_one_case(table[field].combine_chunks()))
    for field in sorted({"title", "category"} & set(table.column_names), reverse=True):
        column = table[field].combine_chunks().fill_null("")
        differs = np.array(pc.not_equal(column, column.take(first)))
        differs[differs] = pc.not_equal(_as_seen(column.filter(differs)), _as_seen(column.take(first[differs])))
        refuse(
            differs,
            where,
            lambda row: f"article {ids[row]} has a different {field} in {where(first[row])}. {likely_cause}",  # noqa: B023
        )
    return Articles.from_table(table.filter(first == np.arange(len(first))))


def _as_seen(texts: pa.Array) -> pa.Array:
    """Without what a reader cannot see: spaces at the ends, and how accents and spaces are encoded."""
    return pc.utf8_trim_whitespace(pc.utf8_normalize(texts, "NFKD"))


def _in_one_case(names: pa.Array) -> pa.Array:
    """`Sport` and `sport` are one category, which keeps its commonest spelling."""
    counted = pa.Table.from_struct_array(pc.value_counts(names := names.fill_null("")))
    spellings = counted.sort_by([("counts", "descending"), ("values", "descending")])["values"].combine_chunks()
    folded = pc.utf8_rtrim(pc.utf8_lower(_as_seen(spellings)), ".")
    return spellings.take(find(folded, folded)[find(names, spellings)])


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
    first = find(ids, ids)
    refuse(
        (first != np.arange(len(first))) & (True if staged is None else ~staged),
        where,
        lambda row: f"impression id {ids[row]} is already used in {where(first[row])}.",
    )
    refuse(candidates.lengths == 0, where, "the impression has no candidates. Is the file cut off?")
    refuse(candidates.lengths > MAX_CANDIDATES, where, f"more than {MAX_CANDIDATES:,} candidates.")
    refuse(history.lengths > MAX_HISTORY, where, f"a history of more than {MAX_HISTORY:,} clicks.")

    by_time = pc.sort_indices(pa.table({"time": times, "id": ids}), [("time", "ascending"), ("id", "ascending")])
    order = by_time.to_numpy().astype(np.int64)
    shown, positions, answers = _in_catalogue_order(candidates, labels, order)
    if not isinstance(history, Windows):
        history = history.with_values(history.values.astype(np.int32, copy=False))
    return Impressions(
        articles=articles,
        ids=ids.take(order),
        users=users.take(order),
        times=times[order],
        history=history.take(order),
        candidates=shown,
        labels=answers,
        labelled=labels is not None,
        file_rows=order,
        file_positions=positions,
        staged=None if staged is None else staged[order],
        _context=context and context.take(order),
    ).read_only()


def _in_catalogue_order(
    candidates: Ragged, labels: np.ndarray | None, rows: np.ndarray
) -> tuple[Ragged, np.ndarray, np.ndarray]:
    """These rows' candidates, with each one's place in its list as the file had it, and its label."""
    count = len(candidates.values)
    shown = Ragged.from_lengths(np.empty(count, np.int32), candidates.lengths[rows])
    positions = np.empty(count, np.min_scalar_type(candidates.lengths.max(initial=0)))
    answers = np.zeros(count, np.int8)
    for chunk in shown.chunks(1 << 16):
        slots = Ragged.ranges(candidates.starts[rows[chunk]], shown.lengths[chunk])
        listed, span = candidates.values[slots.values], slice(shown.offsets[chunk.start], shown.offsets[chunk.stop])
        order = np.argsort(slots.with_values(listed).keys, kind="stable")
        shown.values[span], positions[span] = listed[order], slots.positions[order]
        if labels is not None:
            answers[span] = labels[slots.values[order]]
    return shown, positions, answers
