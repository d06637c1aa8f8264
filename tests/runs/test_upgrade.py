"""Folders that earlier releases wrote."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import bench
from tests.invented import ROOT, all_scores, done_again, read_rows, unpack_release

BUILT_IN = "mostpop,ctr,semantic,pbnr-1-1-star,pbnr-cached"
CHANGED_SINCE = ["lstur", "tanr", "nrms", "naml", "ranker"]
EARLIER_RATE = ("--set", "pbnr.learning_rate=1e-3")
WITH_WEIGHTS = [*BUILT_IN.split(","), *CHANGED_SINCE, "recbole-bpr", "MyModel", "MyNetwork"]


@pytest.fixture
def expected():
    """Unpacks what 0.2.0 wrote, and gives what it printed."""
    unpack_release()
    return json.loads(Path("expected.json").read_text())


def contents(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file() and "cache" not in file.parts)
    return {file: file.read_bytes() for file in files}


def assert_scored_again(cli, model, data):
    export = ("export", "--results", "stored", "--model", model)
    stored, again = (cli(*export, *more).stdout.split()[2::3] for more in ([], ["--data", data]))
    assert list(map(float, again)) == pytest.approx(list(map(float, stored)), abs=1e-4) and len(set(stored)) > 3, model


def numbers_by_row(markdown):
    rows = [line.split(" | ") for line in markdown.splitlines() if re.search(r" \| \**\d", line)]
    return {re.match(r"[ -~]*", label)[0]: re.findall(r"\d[\d.,]*", " ".join(cells)) for label, *cells in rows}


def test_a_folder_of_0_1_0_opens_whole(cli):
    folder = shutil.copytree(ROOT / "tests/fixtures/format-1", "stored")
    records = json.loads(cli("table", "--results", folder, "--format", "json").stdout)
    found = {(r["model"], r["slice"], r["metric"]): r["value"] for r in records}
    expected = json.loads((ROOT / "tests/fixtures/format-1.json").read_text())
    for model, metrics in expected["values"].items():
        assert {key: found[model, *key.split("/")] for key in metrics} == pytest.approx(metrics)
    assert set(bench.Results(folder).outdated) == {"random", "ctr"}
    assert cli("export", "--results", folder, "--model", "ctr").stdout.splitlines()[:5] == expected["export"]
    cli("report", "--results", folder)
    assert "recentpop.hours" in Path(folder, "report.html").read_text(encoding="utf-8")


def test_a_folder_of_0_2_0_gives_the_same_tables_and_is_not_written_to(cli, expected):
    before = contents("stored")
    for name, text in expected["tables"].items():
        now = cli("table", "--results", "stored", "--table", name, "--format", "markdown").stdout
        assert numbers_by_row(now) == numbers_by_row(text) != {}
    cli("report", "--results", "stored", "--output", "report.html")
    assert contents("stored") == before


@pytest.mark.parametrize("model", WITH_WEIGHTS)
def test_its_weights_still_serve(cli, expected, model):
    if model.startswith("recbole"):
        pytest.importorskip("recbole")
    ranked = bench.recommend(model, user=expected["user"], top=1000, results=bench.Results("stored"))
    assert {item.id for item in ranked} <= expected["recommend"][model].keys() and ranked
    cli("export", "--results", "stored", "--model", model, "--data", "data/dev", "--output", "out.tsv")
    np.testing.assert_allclose([float(row[2]) for row in read_rows("out.tsv")], expected["export"][model], atol=1e-4)


def test_its_built_in_jobs_are_reused_and_new_ones_join_them(cli, expected):
    before, run = all_scores("stored"), ("run", "--data", "data", "--results", "stored", *EARLIER_RATE, "--models")
    assert done_again(cli(*run, f"{BUILT_IN},recentpop")) == ["recentpop"]
    cli("clean", "unused", "cache", "--results", "stored")
    assert all_scores("stored").items() >= before.items()
    assert json.loads(Path("stored/manifest.json").read_text())["format"] == 2

    fits = set(Path("stored/fits").glob("*/"))
    assert done_again(cli(*run, "pbnr-1-1-star,pbnr-cached", "--test-sample", 5, "--set", "pbnr-cached.want=diverse"))
    assert set(Path("stored/fits").glob("*/")) == fits
    assert bench.Results("stored", board="ctr.hours").value("ctr[hours=1]") > 0


def test_its_jobs_are_not_reused_once_what_they_read_has_changed(cli, expected):
    Path("bert/README").write_text("Other content.")
    assert done_again(cli("run", "--data", "data", "--results", "stored", "--models", "semantic")) == ["semantic"]
    with Path("my_model.py").open("a") as file:
        file.write("EDITED = True\n")
    assert list(bench.Results("stored").outdated) == [*CHANGED_SINCE, "MyModel", "MyNetwork"]


def test_cleaning_spares_the_finished_seeds_of_a_run_that_it_stopped(cli, expected):
    with bench.Results("stored").store.editing() as manifest:
        del manifest.splits[manifest.current].boards["leaderboard"]["pbnr-cached"]
    Path("stored/fits/third-seed/unfinished").mkdir(parents=True)
    cli("clean", "unused", "--results", "stored")
    assert not done_again(cli("run", "--data", "data", "--results", "stored", "--models", "pbnr-cached"))


def test_damage_to_it_still_shows(cli, expected):
    results = bench.Results("stored")
    file = results.store.scores(results.job_key("ctr")).path / "record.json"
    file.write_text(file.read_text().replace('"seed": 0', '"seed": 1'))
    assert f"{file} is damaged" in cli("table", "--results", "stored", status=1).stderr


def test_a_folder_of_0_3_0_opens_whole_and_its_weights_and_jobs_serve(cli):
    unpack_release(2)
    expected, before = json.loads(Path("expected.json").read_text()), contents("stored")
    records = json.loads(cli("table", "--results", "stored", "--format", "json").stdout)
    found = {f"{r['model']}/{r['slice']}/{r['metric']}": r["value"] for r in records}
    assert {key: found[key] for key in expected["records"]} == pytest.approx(expected["records"], abs=1e-8)
    cli("report", "--results", "stored", "--output", "report.html")
    assert contents("stored") == before
    for model in expected["recommend"]:
        assert_scored_again(cli, model, "data/dev")
    models = "mostpop,ctr,pbnr-1-1-star,pbnr-cached,my_model.py:MyModel"
    assert not done_again(cli("run", "--data", "data", "--results", "stored", *EARLIER_RATE, "--models", models))


@pytest.mark.parametrize("model", ["ranker", "ranker-blind"])
def test_the_rankers_of_0_4_0_still_give_their_scores(cli, model):
    shutil.unpack_archive(ROOT / "tests/fixtures/format-2-rankers.zip")
    assert_scored_again(cli, model, "data/validation")


def test_an_older_folder_says_how_to_get_the_new_metrics_and_that_works(cli, expected, monkeypatch):
    monkeypatch.setenv("NEWSBENCH_CACHE", str(Path("empty").resolve()))
    table, before = ("table", "--results", "stored", "--columns"), contents("stored/fits") | contents("stored/scores")
    cli(*table, "ndcg@3,recall@2,entropy@5,coverage@5")
    for column in ("novelty@5", "head-articles/auc", "ild@5"):
        assert "bench data attach --results stored" in cli(*table, column, status=1).stderr
    Path("data").rename("moved")
    cli("data", "attach", "--results", "stored", "--data", "moved")
    shutil.rmtree("moved")
    cli(*table, "novelty@5,head-articles/auc,ild@5")
    assert contents("stored/fits") | contents("stored/scores") == before


def test_a_newer_format_is_refused(cli, small):
    Path("newer").mkdir()
    Path("newer/manifest.json").write_text('{"format": 3}')
    for command in (["table"], ["clean"], ["run", "--models", "mostpop", "--data", small]):
        assert "Upgrade newsbench" in cli(*command, "--results", "newer", status=1).stderr
    assert [file.name for file in Path("newer").iterdir()] == ["manifest.json"]
