"""`bench clean`: what takes space in a results folder, and freeing it."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from bench.errors import BenchError
from bench.runs.sealed import Damaged, Sealed
from bench.runs.store import Store

KINDS = {
    "cache": "Summaries that are made again when needed",
    "unfinished": "Checkpoints of stopped jobs, which would then start over",
    "unused": "Finished jobs that no row shows, such as earlier settings and tuning trials",
    "weights": "Fitted models of shown rows; tables keep working, new test data needs refitting",
}


@dataclass(frozen=True)
class Space:
    store: Store
    folders: dict[str, list[Path]]

    @staticmethod
    def of(store: Store) -> "Space":
        boards = [rows for split in store.manifest()["splits"].values() for rows in split["boards"].values()]
        used = {key for rows in boards for row in rows.values() for key in row["jobs"]}
        for key in list(used):
            with suppress(Damaged):
                used.add(store.scores(key).record()["fit_key"])
        folders: dict[str, list[Path]] = {kind: [] for kind in KINDS} | {
            "cache": [store.cache],
            "unused": [store.path / "tuning"],
        }
        for folder in sorted(path for kind in ("fits", "scores") for path in store.path.glob(f"{kind}/*/")):
            if not Sealed(folder).exists():
                folders["unfinished"].append(folder)
            elif folder.name not in used:
                folders["unused"].append(folder)
            elif folder.parent.name == "fits":
                folders["weights"].append(folder)
        return Space(store, folders)

    def size(self, kind: str) -> int:
        return sum(file.stat().st_size for folder in self.folders[kind] for file in folder.rglob("*") if file.is_file())

    def free(self, kind: str) -> None:
        if any(map(_is_held, self.store.path.glob("**/*.lock"))):
            raise BenchError(f"A run is working in {self.store.path}. Clean it when that has ended.")
        for folder in self.folders[kind]:
            Sealed(folder).remove()


def _is_held(lock: Path) -> bool:
    with suppress(Timeout), FileLock(lock).acquire(blocking=False):
        return False
    return True
