"""Logs that hold only clicks."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import bench
from bench.data import drawing
from bench.data.drawing import Clicks, draw_non_clicks
from tests.simulated_clicks import clicks

LOG = clicks(1500, 150)
ROWS = {(row["time"], str(row["user_id"]), str(row["article_id"])) for row in LOG.to_pylist()}


def written(table=LOG, name="clicks.csv"):
    Path("log").mkdir(exist_ok=True)
    pyarrow.csv.write_csv(table, f"log/{name}")
    return "log"


def could_be_drawn(time, user, article):
    """The window's unread articles, or None if the whole past has too few."""
    read = {one for when, who, one in ROWS if who == user and (when < time or (when == time and one != article))}
    window = 3600
    while len((pool := {one for when, _, one in ROWS if time - window <= when < time} - read) - {article}) < 20:
        if time - window <= min(ROWS)[0]:
            return None
        window *= 2
    return pool


def test_the_lists_agree_with_a_plain_loop():
    data, found = bench.load(written()), {}
    for part in (data.train, data.dev):
        lists, clicked = (rows.to_arrow(part.articles.ids).to_pylist() for rows in (part.candidates, part.clicks))
        found |= {
            (time, user, click): set(shown)
            for time, user, (click,), shown in zip(part.times, part.users.to_pylist(), clicked, lists, strict=True)
        }
    pools = {row: could_be_drawn(*row) for row in ROWS}
    assert found.keys() == {row for row, pool in pools.items() if pool and row[2] in pool}
    assert all(len(shown) == 21 and shown <= pools[row] for row, shown in found.items())
    in_test = sum(time >= data.dev.times[0] for time, *_ in ROWS)
    assert f"{in_test - len(data.dev)} of the test period's {in_test} clicks" in data.caption


@pytest.mark.parametrize("tries", [(40, 320), (20,)])
def test_non_clicks_come_in_proportion_to_their_clicks(tries, monkeypatch):
    monkeypatch.setattr(drawing, "_TRIES", tries)
    counts, askers = np.arange(1, 41) ** 2 // 20 + 1, 4000
    articles = np.concatenate([np.repeat(np.arange(40), counts), np.full(askers, 39)])
    times = (np.arange(len(articles)) >= counts.sum()).astype(int)
    log = Clicks(pa.array(map(str, range(len(times)))), times, articles).canonical()
    _, drawn = draw_non_clicks(log, np.random.default_rng(0).integers(0, 1 << 63, 40, np.uint64))
    rng, chances = np.random.default_rng(1), counts[:39] / counts[:39].sum()
    expected = [rng.choice(39, 20, replace=False, p=chances) for _ in range(askers)]
    assert np.abs(np.bincount(drawn.ravel()) - np.bincount(np.ravel(expected))).max() < 0.04 * askers


def test_clicks_that_make_no_impression_count_live_and_in_histories():
    results, test = bench.run("mostpop", written()), bench.load("log").dev
    shown, times = test.articles.ids.take(test.candidates.values).to_pylist(), test.candidates.spread(test.times)
    earlier = {time: Counter(one for when, _, one in ROWS if when < time) for time in set(times)}
    assert results.scores("mostpop").tolist() == [earlier[time][one] for time, one in zip(times, shown, strict=True)]
    before_test = Counter(who for when, who, _ in ROWS if when < test.times[0])
    assert test.history.lengths.tolist() == [before_test[user] for user in test.users.to_pylist()]


KNOWS_THE_RULE = """
import bench

class Drawable(bench.Recommender):
    inputs = {"live", "user"}

    def score(self, requests):
        return (requests.live.clicks(1) > 0) * (requests.live.own_clicks() == 0)

class Shows(Drawable):
    def score(self, requests):
        return requests.live.shows()
"""


def test_knowing_the_rule_gains_nothing_and_models_that_need_showings_say_so(cli):
    Path("rule.py").write_text(KNOWS_THE_RULE)
    models = "rule.py:Drawable,rule.py:Shows,ctr,ranker-blind,pp-rec,semantic,covisit,ranker"
    busy = written(clicks(6000, 2000, hours=4, articles_per_hour=40).slice(0))
    output = cli("run", "--models", models, "--data", busy, "--set", "all.max_steps=50", status=1)
    assert "Skipping ctr, ranker-blind, pp-rec: these need showings" in output.stderr
    assert "Shows failed: It needs showings" in output.stderr and "20 non-clicks drawn" in " ".join(
        output.stdout.split()
    )
    results = bench.Results()
    assert results.value("Drawable") == 0.5 < 0.6 < results.value("covisit") < results.value("ranker")
    cli("table", "--format", "json")


def test_later_clicks_and_the_order_of_rows_change_no_draw(cli):
    cli("run", "--models", "covisit", "--data", written())
    stored = cli("export", "--model", "covisit").stdout
    assert bench.load(written(LOG[::-1])).split().fingerprint == bench.Results().split.fingerprint
    late = LOG.filter(LOG["time"].to_numpy() >= bench.load("log").dev.times[100])
    pyarrow.csv.write_csv(late, "late.csv")
    assert stored.endswith(again := cli("export", "--model", "covisit", "--data", "late.csv").stdout) and again


def test_too_few_articles_get_a_message_before_any_model_runs(cli):
    few = LOG.set_column(2, "article_id", pa.array(LOG["article_id"].to_numpy() % 9))
    labelled = few.append_column("clicked", pa.repeat(1, len(few)))
    assert "too few" in cli("run", "--models", "mostpop", "--data", written(labelled), status=1).stderr
    assert not Path("results").exists()


def test_globo_adressa_and_recbole_need_no_description():
    expected = bench.load(written()).split()
    for folder in ("globo", "adressa", "recbole"):
        Path(folder).mkdir()
    globo = {
        "user_id": LOG["user_id"],
        "click_article_id": LOG["article_id"],
        "click_timestamp": LOG["time"].to_numpy() * 1000,
    }
    pq.write_table(pa.table(globo), "globo/clicks.parquet")
    assert bench.load("globo").split().fingerprint == expected.fingerprint

    views = [
        {"userId": user, "time": time, "id": one, "title": f"Sak {one}", "category1": "sport|ski"}
        for time, user, one in sorted(ROWS)
    ]
    views += [
        {"userId": "1", "time": views[0]["time"], "url": "the front page"},
        views[-1] | {"title": "Edited", "time": 2 * 10**9},
    ]
    Path("adressa/20170101").write_text("".join(json.dumps(view) + "\n" for view in views))
    adressa = bench.load("adressa")
    assert adressa.train.articles.title.to_pylist() == [f"Sak {one}" for one in adressa.train.articles.ids.to_pylist()]
    assert adressa.train.articles.category_names.to_pylist() == ["sport"] and "Skipped 1 rows" in adressa.notes[0]

    lines = "".join(f"{user}\t{one}\t5\t{time}.0\n" for time, user, one in ROWS)
    Path("recbole/news.inter").write_text("user_id:token\titem_id:token\trating:float\ttimestamp:float\n" + lines)
    assert bench.load("recbole").split().fingerprint == expected.fingerprint
    items = "".join(f"{one}\tSak {one}\n" for one in {one for *_, one in ROWS})
    Path("recbole/news.item").write_text("item_id:token\ttitle:token_seq\n" + items)
    assert bench.load("recbole").train.articles.title == adressa.train.articles.title


def test_real_globo(real_data):
    Path("rule.py").write_text(KNOWS_THE_RULE)
    results = bench.run(
        "rule.py:Drawable,recentpop", real_data / "globo", settings={"recentpop.hours": 5 / 60}, test_sample=5000
    )
    assert results.value("Drawable") == pytest.approx(0.5, abs=0.001) and results.value("recentpop") > 0.6
