"""Exporting for a leaderboard: test sets without labels, other releases, and training again on everything."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bench
from tests.invented import read_rows, rewritten, write_model
from tests.simulated_ebnerd import changed, simulate

TO_ZIP = ("export", "--format", "mind", "--output", "out.zip", "--model")


def submission():
    with zipfile.ZipFile("out.zip") as archive:
        (name,) = archive.namelist()
        return name, archive.read(name).decode().splitlines()


@pytest.fixture
def ebnerd(cli):
    simulate("data", {"train": 900, "validation": 300}, 30, text=False)
    simulate("testset", {"test": 200}, 30, text=False)
    cli("run", "--models", "ctr,recentpop,ranker,ranker-blind,random", "--data", "data", "--set", "all.max_steps=50")


def with_staged(table):
    extra = table.slice(0, 3).set_column(0, "impression_id", pa.array([0, 0, 0], pa.uint32()))
    whole = pa.concat_tables([table, extra])
    return whole.append_column("is_beyond_accuracy", pa.array(np.arange(len(whole)) >= len(table)))


def test_ebnerds_test_set_gives_a_submission_in_file_order(cli, ebnerd):
    cli(*TO_ZIP, "ranker-blind", "--data", "testset")
    _, real = submission()
    changed(file := "testset/test/behaviors.parquet", with_staged)
    cli(*TO_ZIP, "ranker-blind", "--data", "testset")
    (name, lines), table = submission(), pq.read_table(file).to_pylist()
    assert name == "predictions.txt" and [line.split()[0] for line in lines[-3:]] == ["0"] * 3
    assert lines[:-3] == real  # the made-up lists count as no showings
    for line, row in zip(lines, table, strict=True):
        identity, ranks = line.split()
        assert int(identity) == row["impression_id"]
        assert sorted(json.loads(ranks)) == list(range(1, len(row["article_ids_inview"]) + 1))


def test_an_ebnerd_submission_comes_back_as_a_row(cli, ebnerd):
    with zipfile.ZipFile("best.zip", "w") as archive:
        lines = []
        for row in pq.read_table("data/validation/behaviors.parquet").to_pylist():
            order = np.argsort([one not in row["article_ids_clicked"] for one in row["article_ids_inview"]])
            lines.append(f"{row['impression_id']} [{','.join(map(str, np.argsort(order) + 1))}]")
        archive.writestr("predictions.txt", "\n".join(lines))
    cli("import", "best.zip", "--name", "best")
    assert bench.Results().value("best") == 1
    cli(*TO_ZIP, "best")
    assert submission() == ("predictions.txt", lines)
    cli("export", "--model", "ctr", "--output", "out.zip")
    assert submission()[0] == "scores.tsv"


def test_showings_go_on_through_a_test_set_without_labels(cli, ebnerd):
    simulate("blind", {"validation": 300}, 30, text=False)
    changed("blind/validation/behaviors.parquet", lambda table: table.drop_columns("article_ids_clicked"))
    cli("export", "--model", "ranker-blind", "--output", "stored.tsv")
    cli("export", "--model", "ranker-blind", "--output", "blind.tsv", "--data", "blind/validation")
    assert read_rows("blind.tsv") == read_rows("stored.tsv")


def test_what_does_not_suit_such_a_test_set_is_refused(cli, ebnerd):
    Path("bench.toml").write_text(
        '[mix]\nbase = "blend"\nof = ["ranker", "random"]\nweights = [1, 1]\n[all]\nmax_steps = 50\n'
    )
    cli("run", "--models", "mix", "--data", "data")
    for model, cause in (
        ("ctr", "live clicks"),
        ("ranker", "live clicks"),
        ("mix", "live clicks"),
        ("recentpop", "arbitrary"),
    ):
        message = cli(*TO_ZIP, model, "--data", "testset", status=1).stderr
        assert cause in message and "ranker-blind suits" in message and not Path("out.zip").exists()
    assert "live clicks" in cli("export", "--model", "ranker", "--data", "testset", status=1).stderr
    cli(*TO_ZIP, "ranker", "--data", "testset", "--force")

    changed("data/validation/behaviors.parquet", lambda table: table.drop_columns("article_ids_clicked"))
    cli("run", "--models", "ctr", "--data", "data")
    assert "live clicks" in cli(*TO_ZIP, "ctr", status=1).stderr


def refits():
    reports = [json.loads(file.read_text())["report"] for file in Path("results").glob("*/fits/*/record.json")]
    return [report for report in reports if report["steps"] and not report["curve"]]


def test_refit_trains_on_all_labelled_data_for_the_passes_that_validation_chose(cli, tiny_config):
    data, testset = simulate("data", {"train": 640, "validation": 576}, 30), simulate("testset", {"test": 50}, 30)
    settings = ("--set", "all.max_steps=null", "--set", "nrms.epochs=3", "--set", "ranker-blind.trees=100")
    cli("run", "--models", "nrms,ranker-blind", "--data", data, *settings)
    first = {name: jobs[0].fit for name, jobs in bench.Results().jobs.items()}
    export = ("export", "--data", testset, "--model")
    plain, again = cli(*export, "nrms").stdout, cli(*export, "nrms", "--refit")
    assert again.stdout != plain and "on 1,216 impressions" in again.stderr
    assert [report["fit_examples"] for report in refits()] == [1216 * first["nrms"].chosen_step // 9]
    repeated = cli(*export, "nrms", "--refit")
    assert repeated.stdout == again.stdout and "Training" not in repeated.stderr
    cli(*export, "ranker-blind", "--refit")
    assert first["ranker-blind"].chosen_step in [report["steps"] for report in refits() if not report["steps_per_pass"]]
    assert cli(*export, "nrms").stdout == plain


def test_refit_never_learns_the_impressions_that_it_scores(cli, small):
    write_model(
        "mine.py",
        sign="self.last",
        body="def fit(self, train, validation, context): self.last = int(validation.times[-1])",
    )
    cli("run", "--models", "mine.py:Mine", "--data", small)
    stored = cli("export", "--model", "Mine").stdout
    assert cli("export", "--model", "Mine", "--refit").stdout == stored
    assert cli("export", "--model", "Mine", "--refit", "--data", small / "dev").stdout == stored


@pytest.mark.parametrize("data_is_gone", [False, True])
def test_another_release_of_mind_gets_no_strangers_embedding_or_counts(cli, tiny_config, small, data_is_gone):
    def shifted(rows):
        return [[row[0], *other[1:]] for row, other in zip(rows, rows[len(rows) // 2 :] + rows, strict=False)]

    def renamed(rows):
        return [
            [cell.replace("N", "X").replace("U", "V") if cell[:1] in "NU" else cell for cell in row] for row in rows
        ]

    def renamed_news(rows):
        return [["X" + row[0][1:], *row[1:]] for row in shifted(rows)]

    cli("run", "--models", "lstur,mostpop", "--data", rewritten(small, "own"), "--set", "lstur.max_steps=9")
    large = rewritten(small, "large", news=shifted) / "dev"
    unrelated = rewritten(small, "unrelated", news=renamed_news, dev=renamed) / "dev"
    expected = {model: cli("export", "--model", model, "--data", unrelated).stdout for model in ("lstur", "mostpop")}
    if data_is_gone:
        Path("own").rename("gone")
    for model, text in expected.items():
        output = cli("export", "--model", model, "--data", large)
        assert "another release" in output.stderr
        found, wanted = ([float(line.split()[2]) for line in lines.splitlines()] for lines in (output.stdout, text))
        assert found == pytest.approx(wanted, abs=1e-5)
