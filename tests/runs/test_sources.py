"""Rows that are built on other rows' scores."""

import json
from pathlib import Path

import numpy as np
import pytest

import bench
from tests.invented import EXAMPLE, all_scores, broken, done_again, flipped, read_rows, rewritten, write_model
from tests.reference.beyond import standard

NOISY = """def fit(self, train, validation, context):
        with open("fits", "a") as log: log.write(f"{self.seed} ")
        self.sign = 1 - 2 * (self.seed % 2)
        context.report.update(cut_short=True, steps=7, fit_examples=100)"""


def variants(**tables):
    lines = [
        f"[{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
        for name, table in tables.items()
    ]
    Path("bench.toml").write_text("".join(lines))


def test_sources_are_taken_seed_by_seed_as_stored_and_never_fitted_again(cli, small):
    write_model("mine.py", sign="self.sign", body=NOISY)
    cli("run", "--models", "mine.py:Mine,ctr", "--data", small, "--seeds", 2, "--set", "ctr.hours=3")
    variants(
        same={"base": "calibrated", "of": "Mine", "weight": 0}, mix={"base": "blend", "of": ["ctr", "Mine", "same"]}
    )
    cli("run", "--models", "same,mix", "--data", small)
    results, scores = bench.Results(), all_scores()
    assert Path("fits").read_text() == "0 1 " and results.rows["ctr"].label == "CTR [hours=3]"
    assert scores["same", "all", 0] == scores["Mine", "all", 0] != scores["same", "all", 1] == scores["Mine", "all", 1]

    job, first = results.jobs["mix"][1], slice(0, results.truth.candidates.lengths[0])
    parts = {"ctr": scores["ctr", "all", 0], "Mine": scores["Mine", "all", 1], "same": scores["same", "all", 1]}
    expected = sum(job.facts[f"Weight of {name}"] * np.array(standard(values[first])) for name, values in parts.items())
    np.testing.assert_allclose(scores["mix", "all", 1][first], expected, atol=1e-9)

    assert (job.costs["fit_examples"], job.fit.cut_short, job.fit.steps) == (100, True, 7)
    assert job.costs["score_seconds"] > results.jobs["same"][1].costs["score_seconds"]
    assert "live" in results.rows["mix"].inputs and "live" not in results.rows["same"].inputs
    assert "mix" not in cli("table", "--table", "mind", "--without-inputs", "live").stdout

    cli("clean", "unused", "cache", "pending", "weights")
    variants(same={"base": "calibrated", "of": "Mine", "weight": 0.9})
    assert done_again(cli("run", "--models", "same", "--data", small)) == ["same"]
    assert Path("fits").read_text() == "0 1 "


def test_a_missing_source_runs_first_and_a_changed_one_shows(cli, small):
    variants(mix={"base": "blend", "of": ["mostpop", "ctr"]})
    run = ("run", "--data", small, "--models")
    assert done_again(cli(*run, "mix")) == ["mostpop", "ctr", "mix"]
    cli("clean", "unused")
    assert not done_again(cli(*run, "mix"))
    before = bench.Results().scores("mix")
    cli(*run, "ctr", "--set", "ctr.hours=0.01")
    assert "other scores of ctr" in bench.Results().outdated["mix"] and bench.recipe().rows == ["mostpop", "ctr"]
    assert done_again(cli(*run, "mix")) == ["mix"]
    assert not bench.Results().outdated and (bench.Results().scores("mix") != before).any()


def test_history_is_hidden_from_the_sources_too(small):
    variants(mix={"base": "blend", "of": [EXAMPLE], "weights": [1.0]})
    results = bench.run("mix", small)
    assert results.value("mix", slice="no-history") == 0.5 < results.value("mix") == results.value("MyModel")


def test_test_labels_do_not_reach_a_blends_weights(small):
    variants(mix={"base": "blend", "of": ["ctr", EXAMPLE, "random"]})
    first, second = (
        bench.run("mix", data).jobs["mix"][0].facts for data in (small, rewritten(small, "other", dev=flipped))
    )
    assert first == second and first["Weight of ctr"] > first["Weight of random"]


def test_an_imported_row_can_be_a_source(cli, small):
    cli("run", "--models", "ctr", "--data", small)
    cli("export", "--model", "ctr", "--output", "scores.tsv")
    cli("import", "scores.tsv", "--name", "theirs")
    variants(same={"base": "calibrated", "of": "theirs", "weight": 0}, mix={"base": "blend", "of": ["theirs", "ctr"]})
    assert "give the `weights`" in cli("run", "--models", "mix", "--data", small, status=1).stderr
    results = bench.run("same", small, seeds=2)
    assert results.value("same") == results.value("ctr") and np.isnan(results.value("same", slice="no-history"))
    assert results.rows["same"].has_unknown_inputs and results.jobs["same"][0].costs == {}


def test_they_export_and_recommend(cli, small, split):
    variants(mix={"base": "blend", "of": ["ctr", EXAMPLE]}, top={"base": "calibrated", "of": "mix"})
    cli("run", "--models", "top", "--data", small)
    cli("export", "--model", "top", "--output", "stored.tsv")
    cli("export", "--model", "top", "--output", "again.tsv", "--data", small / "dev")
    assert read_rows("stored.tsv") == read_rows("again.tsv")
    ranked = bench.recommend("top", user=split.test.users[0].as_py(), top=3)
    assert [item.score for item in ranked] == [0, -1, -2]


def test_they_run_on_workers_and_can_be_tuned(small):
    pytest.importorskip("distributed")
    pytest.importorskip("optuna")
    variants(mix={"base": "blend", "of": ["ctr", "mostpop"]})
    bench.run("mix", small, results="here")
    bench.run("mix", small, results="there", workers=2)
    assert all_scores("here") == all_scores("there")
    body = 'class Config(bench.Settings):\n        sign: int = -1\n    search_space = {"sign": [-1, 1]}\n'
    Path("mine.py").write_text(
        f"import bench\nclass Mine(bench.Recommender):\n    {body}    def depends_on(self): return ['ctr']\n"
        "    def score(self, requests): return self.config.sign * requests.scores['ctr']\n"
    )
    assert bench.tune("mine.py:Mine", small, trials=6)[0]["Mine"].settings == {"sign": 1}


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"a": {"base": "mmr", "of": "b"}, "b": {"base": "mmr", "of": "a"}}, "a -> b -> a"),
        ({"a": {"base": "mmr", "of": "mostpopp"}}, "a depends on 'mostpopp'. Unknown model"),
        ({"a": {"base": "blend", "of": ["ctr"], "weights": [1, 2]}}, "2 weights for 1 rows"),
        ({"a": {"base": "calibrated", "of": broken("NotFinite")}}, "depends on NotFinite, which failed"),
    ],
)
def test_mistakes_are_named(cli, small, tables, message):
    variants(**tables)
    assert message in cli("run", "--models", "a", "--data", small, status=1).stderr
