"""Finding and opening files, whatever their compression and the case of their names."""

import bz2
import glob
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from bench.errors import BenchError

File = Path | zipfile.Path

MAX_UNPACKED = 16 << 30
PARQUET_SIGNATURE = b"PAR1"
_ZIP = b"PK\x03\x04"
_IMPOSTORS = {
    b"version https://git-lfs": "a Git LFS pointer, not the data. Run `git lfs pull`, or download the file itself",
    b"<!doctype": "an HTML page, not the data. The download probably met a login or error page",
    b"<html": "an HTML page, not the data. The download probably met a login or error page",
    b"<?xml": "an XML page, not the data. The download probably met an error page",
    b"<error": "an XML error page, not the data. The download failed",
}
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda stream: io.BufferedReader(pa.CompressedInputStream(stream, "zstd")),
}
TABLE_ENDINGS = "csv|tsv|txt|parquet|pq|json|jsonl|ndjson"
_PACKED_ENDING = r"(\.(gz|bz2|xz|zst|zip))?"


def _raw_start(file: File) -> bytes:
    with file.open("rb") as stream:
        return stream.read(256)


def refuse_impostor(file: File) -> None:
    """Name what failed downloads leave in place of data."""
    start = _raw_start(file).removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    for signature, what in _IMPOSTORS.items():
        if start.startswith(signature):
            raise BenchError(f"{file} is {what}.")


def is_zip(place: File) -> bool:
    return isinstance(place, Path) and place.suffix.lower() == ".zip" and place.is_file()


def open_zip(file: File) -> zipfile.Path:
    """An archive as a folder. It is read in place."""
    refuse_impostor(file)
    try:
        archive = zipfile.ZipFile(file if isinstance(file, Path) else file.open("rb"))
    except zipfile.BadZipFile:
        raise BenchError(f"{file} is not a whole zip archive. It may be cut off: get it again.") from None
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        raise BenchError(f"{file} is a spreadsheet. Save it as CSV.")
    if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED:
        raise BenchError(f"{file} would unpack to more than the limit of {MAX_UNPACKED >> 30} GiB.")
    if any(entry.flag_bits & 1 for entry in archive.infolist()):
        raise BenchError(f"{file} is encrypted. Unpack it yourself first.")
    return zipfile.Path(archive)


def children(folder: File) -> list[File]:
    """In order of name, without what systems and tools leave in folders."""
    every: list[File] = [*folder.iterdir()] if folder.is_dir() else []
    return sorted((one for one in every if not one.name.startswith((".", "_", "~$"))), key=lambda one: one.name)


def files_in(place: File) -> list[File]:
    return [file for child in children(place) for file in files_in(child)] if place.is_dir() else [place]


def is_table_name(name: str, stem: str) -> bool:
    return bool(re.fullmatch(rf"({stem})(\.({TABLE_ENDINGS}))?{_PACKED_ENDING}", name, re.IGNORECASE))


def named(folder: File, stem: str) -> File | None:
    """The file or folder whose name, less its endings, matches `stem`. An unpacked file wins over its archive."""
    found = [child for child in children(folder) if is_table_name(child.name, stem)]
    if others := [one for one in found[1:] if not re.fullmatch(re.escape(found[0].name) + _PACKED_ENDING, one.name)]:
        raise BenchError(f"{folder} holds both {found[0].name} and {others[0].name}. Keep one of them there.")
    return found[0] if found else None


def matching(pattern: Path) -> list[File]:
    """The files that a path or a pattern means."""
    found = [str(pattern)] if pattern.exists() else glob.glob(str(pattern), recursive=True)  # noqa: PTH207
    return list({str(file): file for path in sorted(found) for file in files_in(Path(path))}.values())


def on_disk(file: File) -> Path:
    return file if isinstance(file, Path) else Path(str(file.root.filename))


@contextmanager
def open_bytes(file: File) -> Iterator[Any]:
    if not file.is_file():
        raise BenchError(f"{file} is missing.")
    try:
        refuse_impostor(file)
        if (start := _raw_start(file)).startswith(_ZIP):
            if len(members := files_in(open_zip(file))) != 1:
                raise BenchError(f"{file} must hold one file, but holds {len(members)}.")
            file = members[0]
        with ExitStack() as exits:
            stream = exits.enter_context(file.open("rb"))
            for signature, decompressor in _DECOMPRESSORS.items():
                if re.match(signature, start):
                    stream = exits.enter_context(decompressor(stream))
            yield stream
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError) as error:
        raise BenchError(f"{file} is damaged or cut off ({error}). Get it again.") from None


def start_of(file: File) -> bytes:
    with open_bytes(file) as stream:
        return bytes(stream.read(4096))


@contextmanager
def open_text(file: File, encoding: str | None = None) -> Iterator[io.TextIOWrapper]:
    """Unicode unless an encoding is given. Every kind of line end becomes a line feed."""
    encoding = encoding or json.detect_encoding(start_of(file))
    try:
        with open_bytes(file) as stream, io.TextIOWrapper(stream, encoding) as text:
            yield text
    except UnicodeDecodeError:
        with open_bytes(file) as stream, io.TextIOWrapper(stream, encoding, "replace") as text:
            line = next(number for number, content in enumerate(text, 1) if "\ufffd" in content)
        raise BenchError(
            f"{file}, line {line}: not {encoding.upper().removesuffix('-SIG')} text. Save it as UTF-8. For a log or "
            'its articles, you can instead name the encoding in a description, as in encoding = "cp1252".'
        ) from None
