"""The files around `bench recommend`: ids in, and lists out."""

import io
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from bench.data.readers.table_files import database
from bench.data.readers.tables import Table, located
from bench.errors import BenchError, refuse_unknown
from bench.files import replacing

FORMATS = ("csv", "json", "parquet")


def ids_in(given: str, heading: str) -> list[str]:
    """Comma-separated ids, or a file with one on each line or a column of them."""
    if "," in given or not (file := Path(given).expanduser()).is_file():
        if Path(given).suffix.lower() in (".txt", ".csv", ".tsv", ".parquet") and "," not in given:
            raise BenchError(f"There is no file {given}.")
        return [one.strip() for one in given.split(",") if one.strip()]
    table = Table.open([file], headings := {"id": heading})
    if not located(table.columns, headings):
        if len(table.columns) > 1:
            raise BenchError(f"{file} needs one id on each line, or a column headed user_id or article_id.")
        headings = dict(table.by_position(headings, table.columns))
    ids: list[str] = table.read(headings).ids("id").to_pylist()
    return ids


def format_of(format: str | None, output: str | None) -> str:
    ending = Path(output or "").suffix.lower().removeprefix(".")
    refuse_unknown("format", [format := format or (ending if ending in FORMATS else "csv")], FORMATS)
    if format == "parquet" and output is None and sys.stdout.isatty():
        raise BenchError("Parquet is not for the terminal. Give --output FILE.")
    return format


def _encoded(lists: pa.Table, format: str) -> bytes:
    if format == "json":
        with database() as connection:
            connection.register("lists", lists)
            records = connection.sql("select to_json(lists)::varchar from lists").to_arrow_table()[0].to_pylist()
        return ("[\n" + ",\n".join(records) + "\n]\n").encode()
    content = io.BytesIO()
    if format == "parquet":
        pyarrow.parquet.write_table(lists, content)
        return content.getvalue()
    # A leading apostrophe keeps a spreadsheet from running an id as a formula. A negative number is none.
    formula = r"^([=+@\t\r]|-.*\D)"
    safe = {name: pc.replace_substring_regex(lists[name], formula, r"'\1") for name in ("user_id", "article_id")}
    is_plain = not any(pc.any(pc.match_substring_regex(ids, r'[",\n\r]')).as_py() for ids in safe.values())
    content.write(",".join(lists.column_names).encode() + b"\n")
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none" if is_plain else "needed")
    pyarrow.csv.write_csv(
        pa.table({name: safe.get(name, lists[name]) for name in lists.column_names}), content, options
    )
    return content.getvalue()


def write_lists(lists: pa.Table, format: str, output: str | None) -> None:
    if output is None:
        sys.stdout.buffer.write(_encoded(lists, format))
        return
    with replacing(Path(output)) as scratch:
        scratch.write_bytes(_encoded(lists, format))
