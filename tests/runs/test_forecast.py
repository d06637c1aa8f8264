import re
from pathlib import Path

import pytest

LONG_FIT = """
from bench import Recommender

class Long(Recommender):
    def expected_seconds(self, split):
        return 7200, 300

    def score(self, requests):
        return requests.candidates.values
"""


def test_the_forecast_leaves_out_what_is_already_fitted(cli, small):
    Path("long.py").write_text(LONG_FIT)
    run = ("run", "--models", "long.py:Long", "--data", small)
    assert "roughly 2 hours" in cli(*run).stderr
    assert "roughly 5 minutes" in cli(*run, "--test-sample", 9).stderr
    assert "roughly" not in cli(*run).stderr


PACED = """
import torch
from bench import timing
from bench.training.recommender import TorchRecommender

now = [0.0]
timing.time = type("Clock", (), {"perf_counter": lambda: now[0]})

class Paced(TorchRecommender):
    def build(self, train):
        return torch.nn.Linear(1, 1)

    rebuild = build

    def loss(self, examples):
        now[0] += STEP
        return self.network.weight.sum()

    def predict(self, requests):
        now[0] += PAIR * len(requests.candidates.values)
        return torch.zeros(len(requests.candidates.values))
"""


@pytest.mark.parametrize(("step", "pair"), [(180, 0), (0, 5)])
def test_the_forecast_comes_from_timed_steps_and_the_run_names_its_device(cli, small, split, step, pair):
    Path("paced.py").write_text(PACED.replace("STEP", str(step)).replace("PAIR", str(pair)))
    settings = ["max_steps=12", "batch_size=1", "precision=float32", "device=cpu"]
    said = cli("run", "--models", "paced.py:Paced", "--data", small, *(f"--set=Paced.{one}" for one in settings)).stderr
    seconds = 13 * step + pair * (len(split.validation.labels) + len(split.test.labels))
    assert int(re.search(r"roughly (\d+) minutes", said)[1]) == round(seconds / 60)
    assert "on cpu in float32" in said
