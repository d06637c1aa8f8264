"""Recommendations for one reader and for many."""

import csv
import io
import json
import shutil
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import bench
from tests.invented import read_rows, rewritten
from tests.simulated_clicks import clicks


def test_every_click_counts_and_nothing_is_offered_again(cli, small):
    bench.run("semantic", small, settings={"semantic.history": 1})
    rows = [row for period in ("train", "dev") for row in read_rows(small / period / "behaviors.tsv")]
    read = {row[1]: set(row[3].split()) for row in rows}
    for _, user, _, _, shown in rows:
        read[user] |= {one[:-2] for one in shown.split() if one.endswith("-1")}
    lists = list(
        csv.DictReader(io.StringIO(cli("recommend", "--model", "semantic", "--users", "all", "--top", 999).stdout))
    )
    pool = {line["article_id"] for line in lists}
    for user in read:
        assert {line["article_id"] for line in lists if line["user_id"] == user} == pool - read[user]

    dev = bench.load(small).dev
    last = max(row for row in range(len(dev)) if len(dev.clicks[row]) == 1)
    typed = bench.recommend("semantic", read=[dev.articles.title[dev.clicks[last][0]].as_py()], top=999)
    own = bench.recommend("semantic", user=dev.users[last].as_py(), top=999)
    assert {one.id: one.score for one in own} == pytest.approx(
        {one.id: one.score for one in typed if one.id in {x.id for x in own}}, abs=1e-4
    )


def test_a_logs_newest_clicks_count(cli):
    log = clicks(1500, 500)
    newest = log.slice(int(log["time"].to_numpy().argmax()) - 2, 3).set_column(0, "user_id", [[-1] * 3])
    pyarrow.csv.write_csv(pyarrow.concat_tables([log, newest]), "clicks.csv")
    bench.run("covisit", "clicks.csv")
    ranked = bench.recommend("covisit", user=-1, top=999)
    assert ranked[0].score > 0 and not {int(one.id) for one in ranked} & set(newest["article_id"].to_pylist())


def test_many_readers_get_the_lists_that_each_gets_alone_in_any_format(cli, tiny_config, small, split, monkeypatch):
    monkeypatch.setattr("bench.commands.recommend._PAIRS_AT_ONCE", 50)
    cli("run", "--models", "nrms,mmr", "--data", small)
    users, ids = [*split.test.users.unique().to_pylist()[:4], "=stranger"], split.articles.ids.to_pylist()[:25]
    Path("users.txt").write_text("\n".join(["User ID ", *users]))
    for model in ("nrms", "mmr"):
        asking = ("recommend", "--model", model, "--users", "users.txt", "--candidate-ids", ",".join(ids), "--top", 3)
        output = cli(*asking, "--format", "json")
        assert "'=stranger', who will count as new" in output.stderr
        with bench.load_model(model) as fitted:
            alone = [one for user in [*users[:4], None] for one in fitted.recommend(user, candidate_ids=ids, top=3)]
        lists = json.loads(output.stdout)
        assert [(line["user_id"], line["rank"]) for line in lists] == [
            (user, rank) for user in users for rank in (1, 2, 3)
        ]
        assert [line["score"] for line in lists] == pytest.approx([one.score for one in alone], abs=1e-5)
    cli(*asking, "--output", "lists.parquet")
    assert pq.read_table("lists.parquet").to_pylist() == lists
    assert cli(*asking).stdout.splitlines()[::15] == [
        "user_id,rank,article_id,score",
        f"'=stranger,3,{lists[-1]['article_id']},-2",
    ]
    assert "no article 'N0'" in cli("recommend", "--model", "nrms", "--candidate-ids", "N0", status=1).stderr


def test_a_loaded_model_does_not_read_its_data_again(small):
    bench.run("mostpop", rewritten(small, "data"))
    with bench.load_model("mostpop") as fitted:
        shutil.rmtree("data")
        assert len(fitted.recommend_many(top=2)) == 2 * len(fitted.users)
        with pytest.raises(bench.BenchError, match="does not read text"):
            fitted.recommend(read=["A headline"])
        assert fitted.recommend()[0].score > 0
    with pytest.raises(bench.BenchError, match="closed"):
        fitted.recommend()
