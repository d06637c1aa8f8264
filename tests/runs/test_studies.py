"""Sweeps, tuning and recommendations."""

import tomllib
from pathlib import Path

import pytest

import bench
from bench.report.studies import study_figure
from tests.invented import flipped, rewritten


def test_a_sweep_reuses_jobs_and_keeps_its_rows_apart(cli, small):
    cli("run", "--models", "recentpop", "--data", small)
    output = cli("sweep", "recentpop", "hours=1,24", "--data", small)
    assert "recentpop[hours=24]      reused" in output.stderr and "RecentPop [hours=1]" in output.stdout
    assert list(bench.Results().rows) == ["recentpop"]
    assert bench.Results(board="recentpop.hours").value("recentpop[hours=24]") == bench.Results().value("recentpop")
    assert sorted(file.suffix for file in Path("results/small/figures").iterdir()) == [".pdf", ".png", ".svg"]


@pytest.mark.parametrize(
    ("study", "rows"), [("control", 4), ("lambda", 5), ("diversity-window", 4), ("popularity-percentile", 4)]
)
def test_named_studies(cli, tiny_config, small, study, rows):
    cli("sweep", study, "--data", small, "--test-sample", 10, "--set", "pbnr.validation_sample=3")
    stored = bench.Results(board=study)
    assert len({row.jobs[0] for row in stored.rows.values()}) == rows
    assert Path(f"results/small/figures/{study}.pdf").stat().st_size > 1000
    if "-" in study:  # a wider window or a higher bar tags fewer clicks
        ratios = [row.sweep.ratios.train for row in stored.rows.values()]
        assert ratios == sorted(ratios, reverse=True) and ratios[0] > ratios[-1] > 0


def test_the_control_study_draws_a_metric_without_intervals(cli, tiny_config, small):
    cli(
        "sweep",
        "control",
        "--data",
        small,
        "--test-sample",
        10,
        "--set",
        "pbnr.validation_sample=3",
        "--metric",
        "tradeoff",
    )
    assert "Tradeoff" in Path("results/small/figures/control.svg").read_text()


def test_one_sweep_draws_several_series_against_a_metric(cli, tiny_config, small):
    cli("run", "--models", "ctr", "--data", small, "--set", "ctr.hours=3")
    series = ("mmr,calibrated", "weight=0,0.9", "pbnr-cached", "want=none,diverse", "ctr")
    sources = ("--set", "mmr.of=ctr", "--set", "calibrated.of=ctr")
    cli("sweep", *series, *sources, "--data", small, "--metric", "mrr", "--against", "gini@3", "--output", "figure.pdf")
    study = bench.Results(board="mmr,calibrated.weight+pbnr-cached.want+ctr")
    assert list(bench.Results().rows) == ["ctr"] and study.rows["ctr"].label == "CTR [hours=3]"
    (panel,) = study_figure(study).axes
    rows = ["mmr[weight=0]", "mmr[weight=0.9]"]
    assert panel.lines[0].get_xydata().tolist() == [
        [study.value(row, "gini@3"), study.value(row, "mrr")] for row in rows
    ]
    assert study.value(rows[0], "mrr") == study.value("ctr", "mrr") and Path("figure.pdf").exists()
    assert "-0." in cli("table", "--sweep", study.board, "--ablation", rows[0], "--columns", "auc").stdout


def test_tuning_resumes_and_writes_a_config(cli, small):
    pytest.importorskip("optuna")
    tune = ("tune", "--models", "mostpop,recentpop,ctr", "--data", small, "--set", "ctr.prior_shows=3")
    cli(*tune, "--trials", 3)
    output = cli(*tune, "--trials", 14)
    assert (output.stderr.count("reused"), output.stderr.count(" AUC ")) == (2 * 3, 2 * 11)
    assert cli(*tune, "--trials", 14, "--results", "fresh").stdout == output.stdout
    winners = tomllib.loads(output.stdout)
    assert winners.keys() == {"recentpop", "ctr"} and winners["ctr"]["prior_shows"] == 3
    cli("run", "--models", "ctr", "--data", small, "--config", "results/small/tuned.toml")
    assert bench.Results().jobs["ctr"][0].config == winners["ctr"]


def test_tuning_cannot_reach_test_labels(small):
    pytest.importorskip("optuna")

    first, second = (bench.tune("ctr", data, trials=5)[0] for data in (small, rewritten(small, "flipped", dev=flipped)))
    assert first == second and first["ctr"].value >= first["ctr"].untuned
    assert len({folder.name for folder in Path("results").glob("*/tuning/splits/*/")}) == 1


def test_recommendations(cli, tiny_config, small, split):
    cli("run", "--models", "nrms,mostpop,pbnr-2-1,pbnr-3-3-star,pbnr-cached", "--data", small)
    user = split.test.users[0].as_py()
    ranked = bench.recommend("nrms", user=user, top=1000)
    assert [item.score for item in ranked] == sorted((item.score for item in ranked), reverse=True)

    typed = ("--read", "food: Chef bakes [red]", "--candidate", "soccer: A new goal", "--show-prompt")
    output = cli("recommend", "--model", "pbnr-2-1", "--interests", "music, food", *typed).stdout
    assert "P(yes) 0." in output
    assert "soccer: A new goal sentence: The user likes music, food. The user read food: Chef bakes [red]." in output
    assert "more diverse topics" in cli("recommend", "--model", "pbnr-3-3-star", "--want", "diverse", *typed).stdout
    scores = [bench.recommend("pbnr-cached", user=user, want=want)[0].score for want in (None, "diverse", "similar")]
    assert len(set(scores)) == 3
    for arguments, message in (
        (("pbnr-3-3-star", "--want", "similar"), "pbnr-4-3-star"),
        (("nrms", "--want", "diverse"), "cannot be asked"),
        (("nrms", "--interests", "food"), "takes no interests"),
        (("pbnr-2-1", "--interests", "fod"), "'food'"),
        (("mostpop", "--read", "x"), "does not read text"),
    ):
        assert message in cli("recommend", "--model", *arguments, status=1).stderr


def test_a_sweep_takes_a_class_object(small):
    from baselines.popularity import RecentPop

    results = bench.sweep(type("Lately", (RecentPop,), {}), "hours", [1, 24], small)
    assert results.value("Lately[hours=24]") == bench.run("recentpop", small).value("recentpop")
