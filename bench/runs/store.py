"""A results folder: its manifest, and where splits, fitted models and scores lie in it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet
from filelock import FileLock

from bench.data import hashing
from bench.errors import BenchError
from bench.evaluation.truth import Truth
from bench.files import read_checked, read_json, write_checked, write_text
from bench.runs.sealed import Damaged, Sealed

FORMAT = 1
ROOT = Path("results")
_LATEST = ROOT / ".latest"
LEADERBOARD = "leaderboard"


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
        if not store.manifest()["current"]:
            raise BenchError(f"{path} holds no results. Start with `bench run`.")
        return store

    def mark_latest(self) -> None:
        try:
            write_text(_LATEST, f"{self.path}\n")
        except OSError:  # the working folder may be read-only when --results points elsewhere
            return

    def manifest(self) -> dict[str, Any]:
        """`splits[fingerprint]` describes a split, and its `boards` say which jobs each row shows."""
        file = self.path / "manifest.json"
        if not file.exists():
            return {"format": FORMAT, "current": None, "splits": {}, "studies": {}}
        with suppress(ValueError, KeyError, TypeError):  # before the checksum, which a newer format may change
            if (found := read_json(file)["format"]) > FORMAT:
                raise BenchError(
                    f"{self.path} has results format {found}, and this newsbench reads up to {FORMAT}. "
                    "Upgrade newsbench."
                )
        if (manifest := read_checked(file)) is None:
            raise BenchError(f"{file} is damaged. Delete it and repeat your runs: finished jobs are reused.")
        return manifest

    @contextmanager
    def editing(self) -> Iterator[dict[str, Any]]:
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / "manifest.lock"):
            manifest = self.manifest()
            yield manifest
            write_checked(self.path / "manifest.json", manifest)

    def set_row(self, fingerprint: str, board: str, name: str, row: dict[str, Any] | None) -> None:
        with self.editing() as manifest:
            rows = manifest["splits"][fingerprint]["boards"].setdefault(board, {})
            if row is None:
                rows.pop(name, None)
            else:
                rows[name], manifest["current"] = row, fingerprint

    def split(self, fingerprint: str) -> Sealed:
        return Sealed(self.path / "splits" / fingerprint)

    def fit(self, key: str) -> Sealed:
        return Sealed(self.path / "fits" / key)

    def scores(self, key: str) -> Sealed:
        return Sealed(self.path / "scores" / key)

    @property
    def cache(self) -> Path:
        return self.path / "cache"

    def write_truth(self, fingerprint: str, truth: Truth) -> None:
        folder, order = self.split(fingerprint), hashing.fingerprint(truth.file_rows, truth.file_positions)
        with folder.lock():
            try:
                if folder.exists() and folder.verified()["file_order"] == order:
                    return
            except Damaged as damage:
                logging.getLogger(__name__).warning("%s is damaged; writing it again.", damage.file)
            folder.reset()
            for name, table in zip(("articles", "impressions"), truth.to_tables(), strict=True):
                pyarrow.parquet.write_table(table, folder.path / f"{name}.parquet", use_dictionary=False)
            folder.seal({"file_order": order})

    def read_truth(self, fingerprint: str) -> Truth:
        folder = self.split(fingerprint)
        folder.verified()
        articles, impressions = (
            pyarrow.parquet.ParquetFile(folder.path / f"{name}.parquet") for name in ("articles", "impressions")
        )
        return Truth.from_tables(articles.read(), impressions.read())

    def read_scores(self, key: str, view: str) -> np.ndarray:
        folder = self.scores(key)
        name = folder.record()["views"][view]
        folder.verified(name)
        scores: np.ndarray = np.load(folder.path / name).astype(np.float64)
        return scores

    def write_scores(self, key: str, views: dict[str, np.ndarray], record: dict[str, Any]) -> None:
        """Views that are the same array share a file."""
        folder, names = self.scores(key), {}
        folder.reset()
        for view, scores in views.items():
            names[view] = f"{next(first for first, other in views.items() if other is scores)}.npy"
            if names[view] == f"{view}.npy":
                with np.errstate(over="ignore"):
                    narrow = scores.astype(np.float32)
                np.save(folder.path / names[view], narrow if np.array_equal(narrow, scores) else scores)
        folder.seal(record | {"views": names})
