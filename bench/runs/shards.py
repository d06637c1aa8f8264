"""Pieces of scoring that are stored as soon as they are done."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.arrays import SUFFIX, read_arrays, write_arrays
from bench.data.hashing import fingerprint
from bench.data.impressions import Requests
from bench.model import Recommender, checked_scores
from bench.runs.memory import PeakMemory

PERSONAL = {"history", "user"}


def in_view(requests: Requests, view: str) -> Requests:
    return requests if view == "all" else requests.without(PERSONAL)


@dataclass(frozen=True)
class Shard:
    view: str
    rows: np.ndarray

    def scored(self, folder: Path, task: Callable[[], tuple[Recommender, Requests]]) -> dict[str, np.ndarray]:
        """The scores and their cost: from the folder if they are there and whole, else by doing the task."""
        file = folder / f"{self.view}-{fingerprint(self.rows)}{SUFFIX}"
        if file.exists():
            if stored := read_arrays(file):
                return stored
            logging.getLogger(__name__).warning("%s is damaged; scoring that part again.", file)
        model, requests = task()
        with PeakMemory() as memory:
            start = time.perf_counter()
            scores = checked_scores(model, requests)
            seconds = time.perf_counter() - start
        result = {"scores": scores, "seconds": np.array(seconds), "memory": np.array(memory.megabytes)}
        write_arrays(file, result)
        return result
