"""MIND's news file, as published and as pandas and spreadsheets save it again."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.articles import Articles
from bench.data.readers.assemble import catalogue
from bench.data.readers.cells import Cells, is_list
from bench.data.readers.files import File
from bench.data.readers.lines import Lines, below_title, first_cells, is_tab_separated, read_all_lines
from bench.data.readers.refusal import Where, joined_places, refuse
from bench.data.readers.tables import Table, plain
from bench.errors import BenchError

_POSITIONS = {"id": 0, "category": 1, "subcategory": 2, "title": 3, "abstract": 4, "entities": 6}
_HEADINGS = {
    "id": r"(news|article|item|doc|n)?id|news",
    "category": r"category|vert(ical)?|topic",
    "subcategory": r"sub(category|vert(ical)?|topic)",
    "title": r"title|headline",
    "abstract": r"abstract|ab|abs|summary",
    "entities": r"titleentit(y|ies)",
}
_WRAPPED = r'^"([^"]|"")*"$'


def read_news(files: list[File]) -> Articles:
    """One catalogue from the news files of several periods."""
    parts = [_tidied(_tab_separated(file) if is_tab_separated(file) else _saved_otherwise(file)) for file in files]
    where = joined_places([part.where for part in parts], list(map(len, parts)))
    cause = "MINDdemo, MINDsmall and MINDlarge give the same ids to different articles: are they mixed here?"
    return catalogue(pa.concat_tables([part.table for part in parts]), where, cause)


def _saved_otherwise(file: File) -> Cells:
    table = Table.open([file], {name: name for name in ("category", "title")}, or_else=_is_header)
    columns = [name for name in table.columns if not name.startswith("__index")]
    if not (named := _named_columns(columns)):
        shift = not columns[0] or len(columns) == 9
        named = {field: at + shift for field, at in _POSITIONS.items() if at + shift < len(columns)}
    cells = table.read({field: plain(columns[at]) for field, at in named.items()})
    fields = {field: cells.text(field, trimmed=False) for field in _POSITIONS}
    if "entities" in cells and is_list(cells["entities"]):
        fields["entities"] = pc.replace_substring_regex(fields["entities"], r"^(\{.*\})$", r"[\1]")
    return Cells(pa.table(fields), cells.where)


def _is_numbered(cells: list[str]) -> bool:
    """pandas heads columns that have no names with their numbers."""
    return cells[-1].isdecimal() and cells[-4:] == [str(int(cells[-1]) - back) for back in (3, 2, 1, 0)]


def _is_header(cells: list[str]) -> bool:
    return bool(cells) and (bool(_named_columns(cells)) or _is_numbered(cells))


def _tab_separated(file: File) -> Cells:
    lines = below_title(read_all_lines(file))
    first = first_cells(lines)
    if len(first) < 4:
        raise BenchError(f"{lines.where(0)}: news.tsv needs id, category, subcategory and title columns.")
    named, numbered = _named_columns(first), _is_numbered(first)
    if named or numbered:
        lines = lines.skip(1)
    columns = _unquote(lines.columns(len(first)), lines)
    if not named:
        shift = (numbered and not first[0]) or _starts_with_index(columns)
        named = {field: at + shift for field, at in _POSITIONS.items() if at + shift < len(columns)}
    table = {field: columns[named[field]] if field in named else pa.repeat("", len(lines.text)) for field in _POSITIONS}
    return Cells(pa.table(table), lines.where)


def _tidied(cells: Cells) -> Cells:
    table = {field: cells[field].combine_chunks() for field in _POSITIONS}
    table |= {field: cells.text(field) for field in ("id", "category", "subcategory")}
    _require_ids(table["id"], cells.where)
    blank = pc.and_(pc.equal(table["category"], ""), pc.equal(table["title"], ""))
    refuse(blank, cells.where, "no category and no title, so this is not an article.")
    return Cells(pa.table(table | {"entities": _entity_labels(table["entities"], cells.where)}), cells.where)


def _require_ids(ids: pa.Array, where: Where) -> None:
    """No impression can name an id with a space or a bracket, so a column full of them holds something else."""
    unusable = np.asarray(pc.match_substring_regex(ids, r"[\s[]"))
    refuse(
        unusable & (unusable.mean() > 0.5),
        where,
        lambda row: (
            f"{ids[row].as_py()[:40]!r} is no article id. Put the columns in MIND's order, which begins with id, "
            "category, subcategory and title, or name them in a header."
        ),
    )


def _named_columns(cells: list[str]) -> dict[str, int]:
    """Where a header puts each field; empty if these cells are no header."""
    names = [re.sub("[^a-z]", "", cell.lower()) for cell in cells]
    found = {
        field: at
        for field, heading in _HEADINGS.items()
        for at, name in reversed(list(enumerate(names)))
        if re.fullmatch(heading, name)
    }
    if not {"title", "category"} <= found.keys():
        return {}
    # A heading that we do not know stands where MIND has it, counted from the category.
    usual = {field: at + found["category"] - 1 for field, at in _POSITIONS.items()}
    return {field: at for field, at in usual.items() if 0 <= at < len(cells) and at not in found.values()} | found


def _starts_with_index(columns: list[pa.Array]) -> bool:
    """Row numbers, followed by a column that looks like ids rather than categories."""
    numbers, ids = columns[:2]
    return bool(
        pc.all(pc.ascii_is_decimal(numbers)).as_py()
        and len(pc.unique(ids)) == len(ids)
        and (len(columns) == 9 or pc.all(pc.match_substring_regex(ids, r"\d")).as_py())
    )


def _unquote(columns: list[pa.Array], lines: Lines) -> list[pa.Array]:
    """Undo CSV quoting, if the file as a whole shows it. In MIND's own files a quote is just text."""
    cells = pa.concat_arrays(columns)

    def matching(pattern: str, among: np.ndarray) -> np.ndarray:
        found = among.copy()
        found[among] = np.asarray(pc.match_substring_regex(cells.filter(among.ravel()), pattern))
        return found

    opening = np.asarray(pc.starts_with(cells, '"')).reshape(len(columns), -1)
    if not (wrapped := matching(_WRAPPED, opening)).any():
        return columns
    everywhere = np.ones_like(wrapped)
    bare, proof = matching('"', everywhere) & ~wrapped, matching('^".*"".*"$', wrapped)
    proof[:3] = wrapped[:3]  # ids and categories have no quotes of their own
    if proof.sum() > bare.sum():
        refuse(
            bare.any(axis=0),
            lines.where,
            "an unmatched quote in a file with CSV quoting. The tool that saved it probably took a title's quote "
            "for quoting and merged rows. Use the original file.",
        )
        return [
            pc.if_else(mask, pc.replace_substring(pc.utf8_slice_codeunits(column, 1, -1), '""', '"'), column)
            for column, mask in zip(columns, wrapped, strict=True)
        ]
    if not bare.any() and (wrapped == matching(",", everywhere)).all():
        refuse(
            wrapped.any(axis=0),
            lines.where,
            "exactly the cells with commas are in quotes, so a spreadsheet may have added them. "
            "Use the original file, or save it without quoting.",
        )
    return columns


def _entity_labels(column: pa.Array, where: Where) -> pa.Array:
    """`[{"Label": "A", ...}, {"Label": "B", ...}]` as `A, B`. Other text is kept as it is."""
    column = pc.if_else(pc.equal(column, "[]"), "", column)
    labels = column.to_pylist()
    for row in np.flatnonzero(np.asarray(pc.starts_with(column, "["))):
        try:
            labels[row] = ", ".join(entity["Label"] for entity in json.loads(labels[row]))
        except (ValueError, KeyError, TypeError):
            raise BenchError(f"{where(int(row))}: the title entities are not MIND's JSON list.") from None
    return pa.array(labels, pa.string())
