"""Parquet and CSV tables with required columns."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from bench.data.readers.lines import MAX_LINE, MAX_UNPACKED, File, refuse_impostor
from bench.data.readers.refusal import Where, plain_ids, refuse
from bench.errors import BenchError


def read_table(file: File, required: list[str], optional: tuple[str, ...] = ()) -> tuple[pa.Table, Where]:
    """Only the named columns, in whatever case they are spelled. CSV cells stay text."""
    if not file.is_file():
        raise BenchError(f"{file} is missing.")
    refuse_impostor(file)
    wanted = {*required, *optional}
    is_csv = file.name.endswith(".csv")
    try:
        table = _read_csv(file, wanted) if is_csv else _read_parquet(file, wanted)
    except (pa.ArrowInvalid, UnicodeDecodeError, OSError) as error:
        form = "comma-separated UTF-8 text with a header" if is_csv else "Parquet"
        raise BenchError(f"{file} cannot be read as {form}. Is it cut off? ({str(error)[:200]})") from None
    names = [_plain(name) for name in table.column_names]
    if missing := [name for name in required if names.count(name) != 1]:
        hint = " The header must be the first line, and cells separated by commas." if is_csv else ""
        raise BenchError(f"{file} needs one column named {missing[0]!r}.{hint}")
    table = table.rename_columns(names)
    rows = pa.array(range(len(table)), pa.int64()) if is_csv else None
    if rows is not None:  # spreadsheets leave rows of empty cells
        filled = pc.not_equal(pc.binary_join_element_wise(*table.columns, ""), "")
        table, rows = table.filter(filled), rows.filter(filled)
    if not len(table):
        raise BenchError(f"{file} has no rows.")
    return table, lambda row: f"{file}, row {row + 1 if rows is None else rows[row].as_py() + 2}"


def _plain(name: str) -> str:
    return name.strip().lower().replace(" ", "_")


def _read_parquet(file: File, wanted: set[str]) -> pa.Table:
    with file.open("rb") as stream:
        parquet = pa.parquet.ParquetFile(stream)
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        if sum(group.total_byte_size for group in groups) > MAX_UNPACKED:
            raise BenchError(f"{file} would unpack to more than the limit of {MAX_UNPACKED >> 30} GiB.")
        return parquet.read([name for name in parquet.schema_arrow.names if _plain(name) in wanted])


def _read_csv(file: File, wanted: set[str]) -> pa.Table:
    options = {
        "read_options": pa.csv.ReadOptions(block_size=MAX_LINE, use_threads=False),
        "parse_options": pa.csv.ParseOptions(
            newlines_in_values=True, invalid_row_handler=lambda row: "error" if row.text.strip() else "skip"
        ),
    }
    with file.open("rb") as stream:
        names = [name for name in pa.csv.open_csv(stream, **options).schema.names if _plain(name) in wanted]
    as_text = pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), include_columns=names)
    with file.open("rb") as stream:
        return pa.csv.read_csv(stream, convert_options=as_text, **options)


def id_column(table: pa.Table, name: str, where: Where) -> pa.Array:
    """Ids as text, whatever type they were stored with."""
    if pa.types.is_integer(table[name].type) and not table[name].null_count:
        return table[name].combine_chunks().cast(pa.string())
    ids = pc.utf8_trim_whitespace(table[name].combine_chunks().cast(pa.string()).fill_null(""))
    refuse(pc.equal(ids, ""), where, f"{name} is empty.")
    return plain_ids(ids, where)
