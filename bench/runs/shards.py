"""Pieces of scoring that are stored as soon as they are done."""

import logging
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.data.hashing import fingerprint
from bench.data.impressions import Requests
from bench.files import replacing
from bench.model import Recommender, checked_scores
from bench.runs.environment import PeakMemory

PERSONAL = {"history", "user"}


def in_view(requests: Requests, view: str) -> Requests:
    return requests if view == "all" else requests.without(PERSONAL)


@dataclass(frozen=True)
class Shard:
    view: str
    rows: np.ndarray

    def scored(self, folder: Path, task: Callable[[], tuple[Recommender, Requests]]) -> dict[str, Any]:
        """The scores and their cost: from the folder if they are there and whole, else by doing the task."""
        file = folder / f"{self.view}-{fingerprint(self.rows)}.npz"
        try:
            with file.open("rb") as stream:
                return dict(np.load(stream))  # the archive's own checksums reveal damage
        except FileNotFoundError:
            pass
        except (zipfile.BadZipFile, ValueError, EOFError):
            logging.getLogger(__name__).warning("%s is damaged; scoring that part again.", file)
        model, requests = task()
        with PeakMemory() as memory:
            start = time.perf_counter()
            scores = checked_scores(model, requests)
            seconds = time.perf_counter() - start
        result: dict[str, Any] = {"scores": scores, "seconds": seconds, "memory": memory.megabytes}
        with replacing(file) as scratch, scratch.open("wb") as stream:
            np.savez(stream, **result)
        return result
