"""What holds for every installed model."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bench
from bench.planning.registry import groups
from bench.plugins import installed
from tests.invented import EXAMPLE, NETWORK, broken, fitted, flipped, read_rows, rewritten, scored, write_model

MODELS = groups()["all"]


@pytest.mark.parametrize(
    "model", [*MODELS, *installed("bases"), EXAMPLE, NETWORK], ids=lambda name: name.rpartition(":")[2]
)
def test_passes_the_audit(tiny_config, model):
    findings = bench.audit(model)
    assert len(findings) == 11
    assert [finding for finding in findings if finding.problem] == []


@pytest.mark.parametrize(
    ("model", "rule", "reason"),
    [
        ("NotFinite", "Fits and scores", "NaN"),
        ("NeedsHistory", "Scores empty histories", "infinite"),
        ("KnowsStrangers", "Treats unknown users alike", "two unknown users"),
        ("ByRow", "Does not depend on the catalogue's order", "not by row number"),
        ("KnowsTooFew", "Scores unknown articles", "KeyError.*broken_models.py, line"),
        ("Normalises", "Does not depend on the batch", "scored alone"),
        ("LikesTheTop", "Does not depend on candidate order", "in reverse"),
        ("Peeks", "Does not depend on future clicks", "are flipped"),
        ("SeesTomorrow", "Does not depend on future showings", "are removed"),
        ("Unseeded", "Gives the same scores for the same seed", "same seed"),
        ("Forgets", "Survives saving and loading", "after saving and loading"),
        ("Unsavable", "Survives saving and loading", "'clicks'"),
    ],
)
def test_broken_models_fail_the_audit(cli, model, rule, reason):
    assert re.search(f"FAIL  {rule}: .*{reason}", cli("audit", broken(model), status=1).stdout)


@pytest.mark.parametrize("model", [*MODELS, broken("Cheats")], ids=lambda name: name.rpartition(":")[2])
def test_flipped_test_labels_reach_no_model(tiny_config, small, model):
    name = model.rpartition(":")[2]
    other = rewritten(small, "flipped", dev=flipped)
    first, second = (bench.run(model, data, settings={"all.validation_sample": 8}) for data in (small, other))
    # A live model may know earlier test clicks, so only the first impression is sure to be the same.
    same = first.truth.candidates.lengths[0] if "live" in first.rows[name].inputs else None
    for view in ("all", "no-history"):
        np.testing.assert_array_equal(first.scores(name, view)[:same], second.scores(name, view)[:same])
    assert first.split.training_fingerprint == second.split.training_fingerprint


@pytest.mark.parametrize("inputs", ["history", "live"])
def test_a_model_that_looks_for_test_labels_finds_none(cli, small, inputs):
    body = f"inputs = {{{inputs!r}}}\n    def shards(self, requests):\n        assert no_answers(requests)\n"
    body += "        return super().shards(requests)\n    def facts(self, requests):\n"
    body += "        return {'blind': no_answers(requests)}"
    top = "def no_answers(requests):\n    assert not any(hasattr(requests, name) for name in ('labels', 'clicks'))\n"
    top += f"    assert (requests._log is None) == {inputs != 'live'}\n    return 1"
    write_model("mine.py", top, "no_answers(requests)", body)
    cli("run", "--models", "mine.py:Mine", "--data", small)
    cli("export", "--model", "Mine", "--data", small)
    assert bench.Results().jobs["Mine"][0].facts == {"blind": 1}


@pytest.mark.parametrize("question", ["clicks(hours=-0.01)", "shows(-1)", "clicks(float('nan'))", "popular(-1)"])
def test_a_live_window_cannot_reach_forward(cli, small, question):
    write_model("mine.py", sign=f"requests.live.{question}", body="inputs = {'live'}")
    assert "cannot be" in cli("run", "--models", "mine.py:Mine", "--data", small, status=1).stderr


@pytest.mark.parametrize("name", ["nrms", "lstur", "semantic", "pbnr-1-3-star", "pbnr-cached"])
def test_renaming_articles_changes_no_text_models_scores(make, small, name):
    def distinct(rows):
        return [[*row[:3], f"{row[3]} {at}", *row[4:]] for at, row in enumerate(rows)]

    def rename(cell):
        return " ".join("X" + word.partition("-")[0][::-1] + "".join(word.partition("-")[1:]) for word in cell.split())

    def behaviors(rows):
        return [[*row[:3], *map(rename, row[3:])] for row in rows]

    before = rewritten(small, "before", distinct)
    after = rewritten(before, "after", lambda rows: [[rename(row[0]), *row[1:]] for row in rows], behaviors, behaviors)
    np.testing.assert_array_equal(
        *(scored(fitted(make(name), one), one) for one in (bench.load(data).split() for data in (before, after)))
    )


def test_subcategories_touch_no_metric_or_slice(small):
    other = rewritten(small, "other", lambda rows: [[*row[:2], f"s{at % 5}", *row[3:]] for at, row in enumerate(rows)])
    first, second = (json.loads(bench.table(bench.run("mostpop", data), format="json")) for data in (small, other))
    measured = [
        {(r["slice"], r["metric"], r["n"]): r["value"] for r in part if "best" in r} for part in (first, second)
    ]
    assert measured[0] == pytest.approx(measured[1]) and len(measured[0]) > 100


def test_a_new_process_gives_the_same_scores_with_news_reordered_and_added(cli, tiny_config, small):
    cli("run", "--models", "lstur", "--data", small)
    more = rewritten(
        small, "more", lambda rows: [["Nnew", "arts", "arts", "A new one", "", "", "[]", "[]"], *rows[::-1]]
    )
    cli("export", "--model", "lstur", "--output", "before.tsv")
    subprocess.run(
        [sys.executable, "-m", "bench", "export", "--model", "lstur", "--data", more, "--output", "after.tsv"],
        check=True,
    )
    before, after = (np.array(read_rows(file)) for file in ("before.tsv", "after.tsv"))
    np.testing.assert_array_equal(before[:, :2], after[:, :2])
    np.testing.assert_allclose(before[:, 2].astype(float), after[:, 2].astype(float), atol=1e-6)

    next(Path("results").rglob("weights.safetensors")).unlink()
    assert (
        "weights.safetensors is damaged or missing"
        in cli("export", "--model", "lstur", "--data", more, status=1).stderr
    )
