"""Each built-in model's scores on invented data. After raising a version: `python -m tests.golden`."""

import json
import os
import sys
import tempfile

import numpy as np

import bench
from bench.planning.jobs import PROTOCOL
from bench.planning.overrides import Overrides
from bench.planning.planner import Planner
from bench.planning.registry import groups
from bench.plugins import installed
from tests.invented import NETWORK, ROOT, unpack_release

FILE = ROOT / "tests/fixtures/golden.json"
MODELS = {name: name for name in (*groups()["all"], *installed("bases"))} | {"MyNetwork": NETWORK}
SETTINGS = {
    "all.device": "cpu",
    "all.validation_sample": 6,
    "all.learning_rate": 0.003,
    "all.history": 6,
    "blend.of": ["ctr", "semantic"],
    **{f"{name}.of": "ctr" for name in ("mmr", "calibrated", "dpp")},
    "all.tuned_layers": 1,
    "ranker.learning_rate": 0.06,
    "ranker-blind.learning_rate": 0.06,
    "all.leaf_size": 20,
}
_SCORES = 24


def measure(name):
    """In a folder that holds the unpacked fixture of format 1, whose data and tiny pretrained models never change."""
    results = bench.run([MODELS[name]], "data", settings=SETTINGS, results="golden", test_sample=8)
    job = results.jobs[name][0]
    scores = np.concatenate([results.scores(name, view) for view in ("all", "no-history")])
    defaults = Planner(Overrides(), demo=False).row(MODELS[name])
    return {
        "versions": [PROTOCOL, job.origin.version, *job.origin.parts.values()],
        "defaults": defaults.description.config,
        "scores": [float(f"{score:.6g}") for score in scores[np.linspace(0, len(scores) - 1, _SCORES).astype(int)]],
    }


def difference(found, expected):
    if changed := [key for key, value in expected["defaults"].items() if found["defaults"].get(key, ...) != value]:
        return f"the default of {changed[0]} has changed"
    gap, room = np.abs(np.subtract(found["scores"], expected["scores"])).max(), 1e-3 * np.ptp(expected["scores"])
    return f"scores have moved by up to {gap:.3g}" if gap > room else None


def update():
    golden = json.loads(FILE.read_text()) if FILE.exists() else {}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        unpack_release()
        for name in MODELS:
            found = measure(name)
            if name not in golden or golden[name]["versions"] != found["versions"]:
                golden[name] = found
            elif problem := difference(found, golden[name]):
                sys.exit(f"{name}: {problem}. Raise its version first.")
    lines = (f" {json.dumps(name)}: {json.dumps(entry)}" for name, entry in golden.items())
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    update()
