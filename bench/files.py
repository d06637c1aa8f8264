"""Writing files whole or not at all, and naming things by their content."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

PARTIAL = ".partial"


def cache_folder(*parts: str) -> Path:
    """A folder for things that can be made again. NEWSBENCH_CACHE moves it."""
    folder = Path(os.environ.get("NEWSBENCH_CACHE") or platformdirs.user_cache_dir("newsbench"), *parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has ended well."""
    if path.exists() and not path.is_file():  # a pipe or a device is written to, not replaced
        yield path
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL}")
    try:
        yield scratch
        flush(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def key_of(*values: Any) -> str:
    """A short name for JSON values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def write_checked(path: Path, record: dict[str, Any]) -> None:
    write_json(path, record | {"checksum": key_of(record)})


def read_checked(path: Path) -> dict[str, Any] | None:
    """What `write_checked` wrote, or None if the file is missing or damaged."""
    with suppress(FileNotFoundError, ValueError, KeyError, AttributeError, TypeError):
        record: dict[str, Any] = read_json(path)
        if record.pop("checksum") == key_of(record):
            return record
    return None


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(path: Path) -> list[int]:
    """What changes whenever a file does. Unlike mtime, ctime survives `cp -p` and `touch`."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def content_key(path: Path) -> str:
    """A name for the content of a file or folder. Large files are read once per change."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        return key_of([(file.relative_to(path).as_posix(), content_key(file)) for file in files])
    if path.stat().st_size < 1 << 24:
        return checksum(path)
    memo = cache_folder("checksums") / key_of(str(path.resolve()), stamp(path))
    if (known := read_checked(memo)) is None:
        write_checked(memo, known := {"content": checksum(path)})
    return str(known["content"])
