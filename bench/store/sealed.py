"""Folders that count only once they are whole.

A folder is filled first; its record, with every file's checksum, is written last and in one step.
"""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from bench.errors import BenchError
from bench.files import flush
from bench.sealing import checksum
from bench.store.migrations import read_stored
from bench.store.records import FolderRecord

RECORD = "record.json"


class Damaged(BenchError):
    def __init__(self, file: Path) -> None:
        super().__init__(f"{file} is damaged or missing. `bench run` makes it again.")
        self.file = file

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Damaged, (self.file,)


@dataclass(frozen=True)
class Sealed[Kind: FolderRecord]:
    path: Path
    kind: type[Kind]

    @property
    def unfinished(self) -> Path:
        """Checkpoints and shards, which go once the folder is sealed."""
        return self.path / "unfinished"

    def lock(self) -> FileLock:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.path.with_name(f"{self.path.name}.lock"))

    def exists(self) -> bool:
        return (self.path / RECORD).exists()

    def checksums(self, files: Iterable[Path]) -> dict[str, str]:
        """For the record. The files are on the disk for good before it can name them."""
        found = {}
        for file in files:
            flush(file)
            found[file.relative_to(self.path).as_posix()] = checksum(file)
        return found

    def seal(self, record: Kind) -> None:
        """Switch to this record, then drop whatever it does not name."""
        record.write(self.path / RECORD)
        self._remove_all_but({RECORD, *(Path(name).parts[0] for name in record.files)})

    def record(self) -> Kind:
        if (record := read_stored(self.path / RECORD, self.kind)) is None:
            raise Damaged(self.path / RECORD)
        return record

    def verified(self, *names: str, digest: Callable[[Path], str] = checksum) -> Kind:
        """The record, after checking the named files, or all of them."""
        record = self.record()
        for name in names or record.files:
            if not (file := self.path / name).is_file() or digest(file) != record.files[name]:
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
        self._remove_all_but({self.unfinished.name})

    def _remove_all_but(self, kept: set[str]) -> None:
        for child in self.path.iterdir():
            if child.name in kept:
                continue
            if child.is_dir():
                shutil.rmtree(child, ignore_errors=True)
            else:
                child.unlink()
