"""newsbench beside other tools, in one run: `python -m tests.speed.peers`.

NEWSBENCH_PEER is a command that, given a model's name and a MIND folder, prints its training clicks a second.
CTranslate2 is timed if it can be imported. Both sides take turns, since a shared machine's speed drifts.
"""

import os
import shlex
import subprocess
import tempfile
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch

import bench
from bench.device import keep_freed_memory
from bench.timing import seconds_of
from tests.speed.timing import clicks_per_second, report, training_of, unbuilt

FIELDS = {"nrms": ["title"], "lstur": ["title"], "naml": ["title", "category", "subcategory"]}
"""What the peer's models read."""


def with_more_clicks(split):
    """As in MINDsmall, nearly five clicks per reader: each also gets two other readers' impressions."""
    rng, train = np.random.default_rng(0), split.train
    lists = train.take(np.concatenate([rng.permutation(len(train)) for _ in range(3)]))
    readers = train.take(np.repeat(np.arange(len(train)), 3))
    return replace(split, train=replace(lists, users=readers.users, history=readers.history, times=readers.times))


def training(name, folder, peer):
    split = bench.load(folder).split()
    shapes = {"": split, ", 5 clicks per reader": with_more_clicks(split)}
    settings = {"batch_size": 128, "title_tokens": 20, "fields": FIELDS[name]}
    runs = {shape: training_of(unbuilt(name, **settings), data) for shape, data in shapes.items()}
    before = {shape: clicks_per_second(run, 10) for shape, run in runs.items()}
    theirs = float(subprocess.check_output([*shlex.split(peer), name, folder], text=True).split()[-1])
    for shape, run in runs.items():
        report(f"{run.model.label} training{shape}, clicks/s", (before[shape] + clicks_per_second(run, 10)) / 2, theirs)


def prompts(folder):
    import ctranslate2

    split, model = bench.load(folder).split(), unbuilt("pbnr-1-1-star")
    model.build_seeded(split.train)
    requests, tokenizer = split.test.sample(8).requests(), model.backbone.tokenizer
    with tempfile.TemporaryDirectory() as converted:
        ctranslate2.converters.TransformersConverter(model.config.backbone).convert(converted, force=True)
        translator = ctranslate2.Translator(converted, compute_type="float32", intra_threads=torch.get_num_threads())

    def theirs():
        tokens = [encoding.tokens for encoding in tokenizer.encode_batch(model.explain(requests))]
        translator.score_batch(tokens, [tokenizer.encode("yes").tokens[:1]] * len(tokens), max_batch_size=32)

    turns = np.array([[seconds_of(model.score, requests), seconds_of(theirs)] for _ in range(3)])
    report("Exact PBNR scoring, prompts/s", *len(requests.candidates.values) / turns[1:].mean(0))


if __name__ == "__main__":
    keep_freed_memory()  # as in a job's process
    print(f"{'':62} {'newsbench':>11} {'peer':>10} {'ratio':>8}")
    sample = str(Path(os.environ.get("NEWSBENCH_TEST_DATA", ""), "mind-sample"))
    for chosen in FIELDS if Path(sample).exists() and "NEWSBENCH_PEER" in os.environ else []:
        training(chosen, sample, os.environ["NEWSBENCH_PEER"])
    if Path(sample).exists() and find_spec("ctranslate2"):
        prompts(sample)
