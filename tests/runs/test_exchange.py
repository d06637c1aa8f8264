import gzip
import json
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bench
from tests.invented import DEV, broken, read_rows, rewritten, tsv, write_mind

SCORES = [["7", "N2", "0.2"], ["7", "N1", "0.1"], ["7", "N3", "0.9"], ["1", "N4", "-1e-300"], ["1", "N1", "0"]]
PLACES = [[*row[:2], place] for row, place in zip(SCORES, "23121", strict=True)]
RANKS = "7 [2,3,1]\n1 [2,1]\n"


@pytest.fixture
def imported(cli):
    write_mind("data")

    def load(content, status=0, name="theirs"):
        Path("in.txt").write_bytes(content.encode())
        return cli("import", "in.txt", "--name", name, "--data", "data", status=status)

    return load


def test_scores_and_ranks_come_out_in_file_order(cli, imported):
    imported(tsv(SCORES[::-1]))
    assert cli("export", "--model", "theirs").stdout == tsv(SCORES)
    cli("export", "--model", "theirs", "--format", "mind")
    with zipfile.ZipFile("prediction.zip") as archive:
        assert (archive.namelist(), archive.read("prediction.txt").decode()) == (["prediction.txt"], RANKS)
    assert bench.Results().value("theirs") == 0.5
    assert {record["slice"] for record in json.loads(cli("table", "--table", "2", "--format", "json").stdout)} == {
        "all"
    }


@pytest.mark.parametrize(
    "content",
    [
        RANKS,
        "\ufeff1  [2, 1]\r\n\r\n7\t[ 2, 3, 1 ]",
        tsv([["impression", "article", "score"], *SCORES]),
        tsv([f"{row[0]}.0", *row[1:], ""] for row in SCORES),
        tsv([["", "0", "1", "2"], *([str(at), *row] for at, row in enumerate(SCORES))]),
        tsv([f'"{cell}"' for cell in row] for row in SCORES),
        "7 [2.0,3.0,1.0]\n1 [2.0,1.0]\n1 [2,1]\n",
        'impression_id,ranks\n7,"[2, 3, 1]"\n1,"[2, 1]"\n',
        '{"impression_id": 7, "scores": [0.2, 0.1, 0.9]}\n{"impression_id": 1, "scores": [1, 2]}\n',
        tsv([["Scores of March", "", ""], ["", "", ""], *SCORES]),
        "# Exported: 2024-03-02\n# Model: ours\n" + tsv(SCORES),
        "Scores\n" + tsv(SCORES).replace("\t", ","),
        tsv(SCORES).replace("\t", ","),
        tsv(SCORES).replace("\t", " "),
        tsv([["ImpressionId", "NewsId", "Score"], *SCORES]).replace("\t", ";").replace(".", ","),
        tsv([["impression_id", "article_id", "position"], *PLACES]),
        tsv([["impression_id", "article_id", "ranker_score"], *SCORES]),
        tsv([["pred", "label", "news_id", "position", "impression_id"], *([c, "0", b, "1", a] for a, b, c in SCORES)]),
    ],
)
def test_saved_forms(cli, imported, content):
    imported(content)
    cli("export", "--model", "theirs", "--format", "mind", "--output", "out.txt")
    assert Path("out.txt").read_text() == RANKS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("7 [2,3,1]\n", "missing 1 of the split's lines: impression 1"),
        (RANKS + "7 [1,2,3]\n", "line 3: impression 7 has other numbers in in.txt, line 1"),
        (RANKS + "9 [1]\n", "line 3: impression 9 is extra"),
        ("7 [2,1]\n1 [2,1]\n", "line 1: 2 ranks for 3 candidates"),
        ("7 [0,2,1]\n1 [2,1]\n", "line 1: the ranks are not"),
        (RANKS[:-3], "line 2: not an impression id and its ranks"),
        (tsv(SCORES[1:]), "impression 7, article N2"),
        (tsv([*SCORES, ["7", "N1", "5"]]), "line 6: impression 7, article N1 has other numbers in in.txt, line 2"),
        (tsv([*SCORES, ["1", "N2", "1"]]), "line 6: article N2 is extra"),
        (tsv([*SCORES, ["1", "N99", "1"]]), "line 6: article N99 is extra"),
        (tsv(SCORES).replace("0.9", "nan"), "line 3: 'nan'"),
        (tsv(SCORES).replace("0.9", "0,9"), "line 3: '0,9'"),
        (tsv([["impression", "article", "Rank"], *SCORES]), "is headed as ranks"),
        (tsv(PLACES), "may be ranks or scores"),
        (tsv([["impression", "article", "a", "b"], *([*row, "1"] for row in SCORES)]), "several columns"),
        ("<html>", "HTML page"),
    ],
)
def test_bad_predictions_are_named_and_add_no_row(imported, content, message):
    assert message in imported(content, status=1).stderr
    assert not bench.Results("results/data").rows


@pytest.mark.parametrize("name", ["p.parquet", "p.csv.gz", "p.zip"])
def test_predictions_as_parquet_or_packed(cli, name):
    ids, articles, scores = zip(*SCORES, strict=True)
    table = pa.table({"score": list(map(float, scores)), "article_id": articles, "impression_id": list(map(int, ids))})
    pq.write_table(table, "p.parquet")
    Path("p.csv.gz").write_bytes(gzip.compress(tsv(SCORES).replace("\t", ",").encode()))
    with zipfile.ZipFile("p.zip", "w") as archive:
        archive.writestr("out/Prediction.TXT", RANKS)
        archive.writestr("README.md", "A note.")
    cli("import", name, "--name", "theirs", "--data", write_mind("data"))
    cli("export", "--model", "theirs", "--format", "mind", "--output", "out.txt")
    assert Path("out.txt").read_text() == RANKS


def test_a_round_trip_keeps_ranks_and_metrics(cli, small):
    cli("run", "--models", "mostpop", "--data", small)
    cli("export", "--model", "mostpop", "--format", "mind", "--output", "first.zip")
    cli("export", "--model", "mostpop", "--output", "scores.tsv")
    cli("import", "first.zip", "--name", "ranks")
    cli("import", "scores.tsv", "--name", "scores")
    cli("export", "--model", "ranks", "--format", "mind", "--output", "second.zip")
    assert len({zipfile.ZipFile(file).read("prediction.txt") for file in ("first.zip", "second.zip")}) == 1
    results = bench.Results()
    assert results.per_impression("scores") == results.per_impression("mostpop")
    assert results.value("ranks", "gini@5") == results.value("mostpop", "gini@5")
    assert "a model's" in cli("import", "scores.tsv", "--name", "mostpop", status=1).stderr


def unlabelled(rows):
    return [[*row[:4], row[4].replace("-0", "").replace("-1", "")] for row in rows]


def test_unlabelled_data_exports_but_has_no_metrics(cli):
    assert "no labels" in cli("run", "--models", "mostpop", "--data", write_mind("data", dev=unlabelled(DEV))).stderr
    assert "no click labels" in cli("table", status=1).stderr
    assert [line.split()[2] for line in cli("export", "--model", "mostpop").stdout.splitlines()] == list("10110")


def test_other_impressions_are_scored_with_the_stored_model(cli, small):
    cli("run", "--models", f"mostpop,{broken('ByRow')}", "--data", small)
    assert (
        cli("export", "--model", "mostpop", "--data", small / "dev").stdout
        == cli("export", "--model", "mostpop").stdout
    )
    hidden = rewritten(small, "hidden", dev=unlabelled) / "dev"
    output = cli("export", "--model", "mostpop", "--data", hidden, "--format", "mind", "--output", "out.txt")
    assert "live clicks stop" in output.stderr
    assert [line.split()[0] for line in Path("out.txt").read_text().splitlines()] == [
        row[0] for row in read_rows(hidden / "behaviors.tsv")
    ]
    assert "row number" in cli("export", "--model", "ByRow", "--data", hidden, status=1).stderr


LIVE = "mostpop,ctr,ranker,pbnr-1-2-star"


def test_part_of_the_test_period_gets_the_stored_live_scores(cli, tiny_config, small):
    twice = rewritten(small, "twice", dev=lambda rows: [*rows, ["999", *rows[0][1:]]])
    cli("run", "--models", LIVE, "--data", twice)
    part = rewritten(twice, "part", dev=lambda rows: [[f"x{row[0]}", *row[1:]] for row in rows[:12]]) / "dev"
    for model in LIVE.split(","):
        stored, found = (
            [float(line.split()[2]) for line in cli("export", "--model", model, *more).stdout.splitlines()]
            for more in ([], ["--data", part])
        )
        assert found == pytest.approx(stored[: len(found)], abs=1e-5) and len(set(found)) > 3


@pytest.mark.parametrize("period", ["train", "dev"])
def test_a_live_model_is_refused_once_the_runs_data_has_changed(cli, small, period):
    data = rewritten(small, "data")
    cli("run", "--models", "mostpop", "--data", data)
    rewritten(small, "data")
    cli("export", "--model", "mostpop", "--data", small / "dev")
    rewritten(small, "data", **{period: lambda rows: rows[1:]})
    for command in (["export", "--data", small / "dev"], ["recommend"]):
        assert "has changed since the results" in cli(*command, "--model", "mostpop", status=1).stderr
