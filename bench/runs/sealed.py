"""Folders that count only once they are whole.

A folder is filled first; its record, with every file's checksum, is written last and in one step.
"""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from bench.errors import BenchError
from bench.files import checksum, flush, read_checked, write_checked

RECORD = "record.json"


class Damaged(BenchError):
    def __init__(self, file: Path) -> None:
        super().__init__(f"{file} is damaged or missing. `bench run` makes it again.")
        self.file = file

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Damaged, (self.file,)


@dataclass(frozen=True)
class Sealed:
    path: Path

    @property
    def unfinished(self) -> Path:
        """Checkpoints and shards, which go once the folder is sealed."""
        return self.path / "unfinished"

    def lock(self) -> FileLock:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.path.with_name(f"{self.path.name}.lock"))

    def exists(self) -> bool:
        return (self.path / RECORD).exists()

    def seal(self, record: dict[str, Any]) -> None:
        files = [
            file
            for file in sorted(self.path.rglob("*"))
            if file.is_file() and file != self.path / RECORD and not file.is_relative_to(self.unfinished)
        ]
        for file in files:
            flush(file)
        checksums = {file.relative_to(self.path).as_posix(): checksum(file) for file in files}
        write_checked(self.path / RECORD, record | {"files": checksums})
        shutil.rmtree(self.unfinished, ignore_errors=True)

    def record(self) -> dict[str, Any]:
        if (record := read_checked(self.path / RECORD)) is None:
            raise Damaged(self.path / RECORD)
        return record

    def verified(self, *names: str, digest: Callable[[Path], str] = checksum) -> dict[str, Any]:
        """The record, after checking the named files, or all of them."""
        record = self.record()
        for name in names or record["files"]:
            if not (file := self.path / name).is_file() or digest(file) != record["files"][name]:
                raise Damaged(file)
        return record

    def remove(self) -> None:
        (self.path / RECORD).unlink(missing_ok=True)  # first, so that a stop leaves nothing that looks whole
        if self.path.exists():
            shutil.rmtree(self.path)

    def reset(self) -> None:
        """Remove all but unfinished work, which can be resumed."""
        (self.path / RECORD).unlink(missing_ok=True)
        self.unfinished.mkdir(parents=True, exist_ok=True)
        for child in self.path.iterdir():
            if child.is_file():
                child.unlink()
            elif child != self.unfinished:
                shutil.rmtree(child)
