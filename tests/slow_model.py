"""Models slow enough to be stopped midway, which leave a trace of their work."""

import os
import time
from pathlib import Path

import numpy as np

from bench import Recommender, Settings


class Slow(Recommender):
    class Config(Settings):
        trace: str = "trace"
        die_once: bool = False

    def _note(self, step):
        with Path(self.config.trace).open("a") as file:
            file.write(f"{step} {self.seed} {os.getpid()}\n")
        time.sleep(0.1)

    def fit(self, train, validation, context):
        self._note("fit")

    def shards(self, requests):
        return np.array_split(np.arange(len(requests)), 4)

    def score(self, requests):
        self._note("score")
        if self.config.die_once and Path(self.config.trace).read_text().count("score") >= 3:
            try:
                Path(self.config.trace + ".died").touch(exist_ok=False)
                os.kill(os.getpid(), 9)
            except FileExistsError:
                pass
        return requests.pair_hashes(self.seed) % 100
