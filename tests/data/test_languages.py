"""Titles that are not English."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

import bench
from bench.text.languages import ENGLISH_ENCODER, MULTILINGUAL_ENCODER
from tests.invented import done_again, read_rows, rewritten, tsv
from tests.tiny import write_byte_reader

CHINESE = {
    "sports": "足球比赛",
    "finance": "股票市场",
    "health": "医生治病",
    "food": "面包和汤",
    "travel": "飞机旅行",
    "music": "乐队唱歌",
}


def in_chinese(rows):
    return [[*row[:3], f"{CHINESE[row[1]]} {at % 7}", *row[4:]] for at, row in enumerate(rows)]


def test_the_default_encoder_reads_the_titles_and_that_is_recorded(cli, small):
    output = cli("run", "--models", "semantic", "--data", rewritten(small, "chinese", news=in_chinese))
    results = bench.Results()
    assert results.jobs["semantic"][0].config["encoder"] == MULTILINGUAL_ENCODER and results.value("semantic") > 0.65
    assert "since they are not English" in " ".join(output.stdout.split())
    assert not done_again(cli("run", "--models", "semantic", "--data", "chinese"))
    assert bench.run("semantic", small).jobs["semantic"][0].config["encoder"] == ENGLISH_ENCODER
    chosen = cli(
        "run", "--models", "semantic", "--data", "chinese", "--set", f"all.encoder={ENGLISH_ENCODER}", status=1
    )
    assert (
        "cannot read these titles" in chosen.stderr
        and f"--set semantic.encoder={MULTILINGUAL_ENCODER}" in chosen.stderr
    )


def test_t5_is_refused_for_danish(cli, small):
    danish = rewritten(
        small, "danish", news=lambda rows: [[*row[:3], "Færgen sejler på søndag", *row[4:]] for row in rows]
    )
    output = cli("run", "--models", "pbnr-1-1,mostpop", "--data", danish, status=1)
    assert "--set pbnr-1-1.backbone=" in output.stderr and list(bench.Results().rows) == ["mostpop"]


@pytest.mark.parametrize("translate", ["both", "train", "test"])
def test_xmind_lies_over_mind(small, translate):
    rows = in_chinese(read_rows(small / "dev/news.tsv"))[::2]
    with zipfile.ZipFile("xMIND_dev.zip", "w") as archive:
        archive.writestr(
            "xMIND_dev/news.tsv", tsv([["nid", "title", "abstract"], *([row[0], row[3], ""] for row in rows)])
        )
    Path("zho.toml").write_text(f"mind = '{small}'\ntranslations = 'xMIND_dev.zip'\ntranslate = '{translate}'")
    split, english = bench.load("zho.toml").split(), bench.load(small).split()
    for part, period in ((split.validation, "train"), (split.test, "test")):
        titles = dict(zip(english.articles.ids.to_pylist(), english.articles.title.to_pylist(), strict=True))
        titles |= {row[0]: row[3] for row in rows if translate in ("both", period)}
        assert part.articles.title.to_pylist() == list(titles.values())
    assert split.fingerprint != english.fingerprint
    caption = " ".join(bench.table(bench.run("mostpop", "zho.toml"), "mind").split())
    assert ("% of the test articles" in caption, "% of the training" in caption) == (
        translate != "train",
        translate != "test",
    )


@pytest.mark.parametrize(
    ("name", "setting"), [("llm", "backbone"), ("nrms", "words"), ("semantic", "encoder"), ("plm-nr", "encoder")]
)
def test_how_accents_and_spaces_are_saved_moves_no_score(tiny_config, small, tmp_path, name, setting):
    settings = {f"{name}.{setting}": write_byte_reader(tmp_path / "model", is_encoder=setting != "backbone")}

    def scores(folder, before_title):
        data = rewritten(small, folder, news=lambda rows: [[*row[:3], before_title + row[3], *row[4:]] for row in rows])
        return bench.run(name, data, results=f"results-{folder}", settings=settings, test_sample=5).scores(name)

    clean = scores("clean", "Café news: ")
    np.testing.assert_array_equal(scores("pasted", " Cafe\u0301\xa0 news:\xa0"), clean)
    assert not np.array_equal(scores("other", "Cafe news: "), clean)
