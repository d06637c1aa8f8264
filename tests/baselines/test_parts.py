"""Parts combine by name, and a user's own get all that ours do."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import bench
from bench.plugins import installed
from bench.text.tuned import PartlyTuned
from bench.training.combination import ROLES
from tests.invented import ROOT, command, done_again, fitted, scored
from tests.tiny import write_encoder

ARTICLES, USERS, SCORERS, LOSSES = (sorted(installed(role)) for role in ROLES)


@pytest.mark.parametrize("article", ARTICLES)
@pytest.mark.parametrize("user", USERS)
def test_any_two_encoders_combine(make, split, article, user):
    at = ARTICLES.index(article) + USERS.index(user)
    parts = dict(zip(ROLES, (article, user, SCORERS[at % len(SCORERS)], LOSSES[at % len(LOSSES)]), strict=True))
    model = fitted(make("naml", **parts, max_steps=1, validation_sample=2, filters=7, batch_size=8), split)
    scores = scored(model, split)
    assert np.isfinite(scores).all() and len(np.unique(scores)) > 20


def test_parts_are_swapped_in_the_file_and_bring_their_settings(cli, tiny_config, small):
    with Path("bench.toml").open("a") as file:
        file.write('[naml]\nfilters = 8\n[mixed]\nbase = "naml"\narticle_encoder = "pretrained"\ntuned_layers = 1\n')
    run = ("run", "--data", small, "--models")
    assert "article_encoder=pretrained" in " ".join(cli(*run, "mixed").stdout.split())
    results = bench.Results()
    weights = load_file(results.store.fit(results.jobs["mixed"][0].fit_key).path / "model/weights.safetensors")
    assert sum(map(torch.numel, weights.values())) == results.jobs["mixed"][0].costs["parameters"]
    assert {name.split(".")[3] for name in weights if name.startswith("states.")} == {"0"}
    assert not any("embeddings" in name or name.startswith("words") for name in weights)
    cli("recommend", "--model", "mixed")
    assert "tuned_layers = 1" in cli("models", "mixed").stdout
    cli(*run, "mostpop")
    for setting, message in (
        ("naml.tuned_layers=1", "Unknown naml setting"),
        ("naml.user_encoder=meen", "Did you mean 'mean'?"),
        ("naml.scorer=none.py:Mine", "There is no file"),
        (f"naml.scorer={ROOT}/docs/examples/my_user.py:Attentive", "not a subclass of bench.training.parts.Scorer"),
    ):
        assert message in cli(*run, "naml", "--set", setting, status=1).stderr


OWN = """from bench import Settings
from bench.training.parts import UserEncoder
from helper import SIGN

class Own(UserEncoder):
    class Config(Settings):
        factor: float = 1.0

    def forward(self, readers):
        return SIGN * self.config.factor * readers.history.mean()
"""


def test_a_users_part_is_known_by_its_code(cli, tiny_config, small, monkeypatch):
    Path("own").mkdir()
    Path("own/part.py").write_text(OWN)
    run = ("run", "--data", small, "--models", "docvec", "--set", "docvec.user_encoder=own/part.py:Own")
    values = []
    for helper, again in (("SIGN = 1", True), ("SIGN = 1  # same", False), ("SIGN = -1", True)):
        Path("own/helper.py").write_text(helper)
        assert not values or bool(bench.Results().outdated) == again
        assert bool(done_again(cli(*run, "--set", "docvec.factor=2"))) == again
        values.append(bench.Results().value("docvec"))
    assert values[0] == values[1] != values[2]
    results = Path("results/small").resolve()
    monkeypatch.chdir("own")
    cli("recommend", "--model", "docvec", "--results", results)


def test_a_user_encoder_of_the_wrong_shape_is_told_so(cli, tiny_config, small):
    Path("helper.py").write_text("SIGN = 1")
    Path("part.py").write_text(OWN.replace("readers.history.mean()", "readers.candidates"))
    output = cli("run", "--data", small, "--models", "naml", "--set", "naml.user_encoder=part.py:Own", status=1)
    assert "per_candidate = True" in output.stderr


def test_frozen_layers_run_once_per_article(make, split, monkeypatch):
    seen, usual = [], PartlyTuned.frozen_states
    monkeypatch.setattr(
        PartlyTuned, "frozen_states", lambda self, tokens: seen.append(len(tokens)) or usual(self, tokens)
    )
    model = fitted(make("plm-nr", max_steps=6), split)
    scored(model, split)
    assert split.train.article_mask().sum() <= sum(seen) <= len(split.articles)
    rates = [group["lr"] for group in model.optimizers()[0].param_groups]
    assert rates == [model.config.learning_rate, model.config.encoder_learning_rate]


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert", "mpnet", "electra"])
def test_other_encoders_split_into_frozen_and_tuned_layers(make, split, tmp_path, kind):
    model = fitted(
        make("plm-nr", encoder=str(write_encoder(tmp_path / kind, kind)), encoder_learning_rate=0.01, tuned_layers=2),
        split,
    )
    tuned, untouched = model.network.states.encoder, PartlyTuned(str(tmp_path / kind), 2, torch.device("cpu"))
    assert len(tuned.layers) == 2 and np.ptp(scored(model, split)) > 0
    assert all(
        (new != old).any() for new, old in zip(tuned.parameters(), untouched.parameters(), strict=True) if new.dim() > 1
    )


def test_an_encoder_that_cannot_be_split_says_what_to_set(make, split, tmp_path):
    folder = str(write_encoder(tmp_path / "albert", "albert"))
    with pytest.raises(bench.BenchError, match="tuned_layers = 0"):
        fitted(make("plm-nr", encoder=folder), split)
    assert np.ptp(scored(fitted(make("plm-nr", encoder=folder, tuned_layers=0), split), split)) > 0


def test_an_installed_part_that_changes_is_run_again(tiny_config, small):
    shutil.copy(ROOT / "docs/examples/my_user.py", "theirs.py")
    (info := Path("theirs-1.dist-info")).mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[newsbench.user_encoder]\ntheirs = theirs:Attentive\n")
    for _ in range(2):
        run = ("run", "--models", "naml", "--data", small, "--set", "naml.user_encoder=theirs")
        assert done_again(command(*run, PYTHONPATH=str(Path.cwd()))) == ["naml"]
        with Path("theirs.py").open("a") as file:
            file.write("EDITED = True\n")
