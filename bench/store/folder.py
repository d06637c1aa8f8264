"""A results folder: its manifest, and where splits, fitted models and scores lie in it."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow.parquet
from filelock import FileLock

from bench.data import hashing
from bench.errors import BenchError
from bench.evaluation.truth import Catalogue, Truth
from bench.files import replacing, write_text
from bench.sealing import ARRAYS_SUFFIX
from bench.store.migrations import read_stored
from bench.store.records import FitRecord, JobRecord, Manifest, PendingRow, RowRecord, SplitRecord, TruthRecord
from bench.store.sealed import Damaged, Sealed

ROOT = Path("results")
MANIFEST = "manifest.json"
_LATEST = ROOT / ".latest"
_TRUTH_FILES = ("articles.parquet", "impressions.parquet")


class Store:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    @staticmethod
    def existing(path: str | Path | None) -> "Store":
        """The named folder, or that of the latest run."""
        if path is None:
            if not _LATEST.is_file():
                raise BenchError("There are no results here yet. Start with `bench run`, or name them: --results DIR.")
            path = _LATEST.read_text(encoding="utf-8").rstrip("\n")
        store = Store(path)
        if not store.manifest().current:
            raise BenchError(f"{path} holds no results. Start with `bench run`.")
        return store

    def absolute(self) -> "Store":
        """The same folder, for a process whose working folder may differ or change."""
        return Store(self.path.resolve())

    def mark_latest(self) -> None:
        try:
            write_text(_LATEST, f"{self.path}\n")
        except OSError:  # the working folder may be read-only when --results points elsewhere
            return

    def manifest(self) -> Manifest:
        if not (file := self.path / MANIFEST).exists():
            return Manifest()
        if (manifest := read_stored(file, Manifest)) is None:
            raise BenchError(f"{file} is damaged. Delete it and repeat your runs: finished jobs are reused.")
        return manifest

    @contextmanager
    def editing(self) -> Iterator[Manifest]:
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / "manifest.lock"):
            manifest = self.manifest()
            yield manifest
            shown = manifest.shown_jobs()
            manifest.pending = [row for row in manifest.pending if not shown.issuperset(row.scores)]
            manifest.write(self.path / MANIFEST)

    def add_split(self, split: SplitRecord) -> None:
        """Describe a split, keeping its rows. Tables stay on the current split until this one gets a row."""
        with self.editing() as manifest:
            known = manifest.splits.get(split.fingerprint)
            manifest.splits[split.fingerprint] = split.model_copy(update={"boards": known.boards if known else {}})
            manifest.current = manifest.current or split.fingerprint

    def add_pending(self, rows: list[PendingRow]) -> None:
        with self.editing() as manifest:
            manifest.pending += [row for row in rows if row not in manifest.pending]

    def set_row(self, fingerprint: str, board: str, name: str, row: RowRecord) -> None:
        with self.editing() as manifest:
            manifest.splits[fingerprint].boards.setdefault(board, {})[name] = row
            manifest.current = fingerprint

    @contextmanager
    def working(self) -> Iterator[None]:
        """Tells `bench clean` that a run is using the folder."""
        (folder := self.path / "runs").mkdir(parents=True, exist_ok=True)
        file = folder / f"{uuid.uuid4().hex}.lock"
        try:
            with FileLock(file):
                yield
        finally:
            file.unlink(missing_ok=True)

    def split(self, fingerprint: str) -> Sealed[TruthRecord]:
        return Sealed(self.path / "splits" / fingerprint, TruthRecord)

    def background(self, fingerprint: str) -> Path:
        return self.path / "splits" / f"{fingerprint}.background{ARRAYS_SUFFIX}"

    def vectors(self, fingerprint: str) -> Path:
        return self.path / "splits" / f"{fingerprint}.vectors{ARRAYS_SUFFIX}"

    def fit(self, key: str) -> Sealed[FitRecord]:
        return Sealed(self.path / "fits" / key, FitRecord)

    def scores(self, key: str) -> Sealed[JobRecord]:
        return Sealed(self.path / "scores" / key, JobRecord)

    def editions(self, key: str) -> Path:
        return self.path / "editions" / f"{key}.json"

    @property
    def cache(self) -> Path:
        return self.path / "cache"

    @property
    def tuning(self) -> "Store":
        return Store(self.path / "tuning")

    def write_truth(self, fingerprint: str, truth: Truth) -> None:
        folder, order = self.split(fingerprint), hashing.fingerprint(truth.file_rows, truth.file_positions)
        with folder.lock():
            try:
                if folder.exists() and folder.verified().file_order == order:
                    return
            except Damaged as damage:
                logging.getLogger(__name__).warning("%s is damaged; writing it again.", damage.file)
            folder.path.mkdir(exist_ok=True)
            files = [folder.path / name for name in _TRUTH_FILES]
            for file, table in zip(files, truth.to_tables(), strict=True):
                with replacing(file) as scratch:
                    pyarrow.parquet.write_table(table, scratch, use_dictionary=False)
            folder.seal(TruthRecord(file_order=order, files=folder.checksums(files)))

    def read_truth(self, fingerprint: str) -> Truth:
        folder = self.split(fingerprint)
        folder.verified()
        articles, impressions = (pyarrow.parquet.ParquetFile(folder.path / name).read() for name in _TRUTH_FILES)
        return Truth.from_tables(articles, impressions)

    def read_catalogue(self, fingerprint: str) -> Catalogue:
        folder, name = self.split(fingerprint), _TRUTH_FILES[0]
        folder.verified(name)
        return Catalogue.from_table(pyarrow.parquet.ParquetFile(folder.path / name).read())

    def read_scores(self, key: str, view: str) -> np.ndarray:
        return np.array(self.map_scores(key, view), np.float64)

    def map_scores(self, key: str, view: str) -> np.ndarray:
        """As stored, and read from the file as they are needed."""
        folder = self.scores(key)
        name = folder.record().views[view]
        folder.verified(name)
        scores: np.ndarray = np.load(folder.path / name, mmap_mode="r")
        return scores

    def write_scores(self, key: str, views: dict[str, np.ndarray], record: JobRecord) -> None:
        """Views that are the same array share a file. Earlier scores stay whole until these are."""
        folder, names = self.scores(key), {}
        folder.path.mkdir(parents=True, exist_ok=True)
        ending = f"-{uuid.uuid4().hex[:8]}.npy" if folder.exists() else ".npy"
        for view, scores in views.items():
            first_view = next(other for other in views if views[other] is scores)
            names[view] = first_view + ending
            if view == first_view:
                np.save(folder.path / names[view], _narrowed(scores))
        files = folder.checksums(folder.path / name for name in dict.fromkeys(names.values()))
        folder.seal(record.model_copy(update={"views": names, "files": files}))


def _narrowed(scores: np.ndarray) -> np.ndarray:
    """In float32, if that loses nothing."""
    with np.errstate(over="ignore"):
        narrow = scores.astype(np.float32)
    return narrow if np.array_equal(narrow, scores) else scores
