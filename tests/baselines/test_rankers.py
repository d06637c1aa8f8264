"""The rankers and covisit, on EB-NeRD's files."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bench
from baselines.features import Features
from bench.data.impressions import click_log
from tests.invented import command, done_again, impressions, scored
from tests.simulated_ebnerd import FIRST_ID, START, WEEK, simulate, with_column

PERIODS = {"train": 1500, "validation": 500}
QUICK = {"all.max_steps": 50}
MODELS = "ranker,ranker-blind,covisit"


def test_they_learn_without_text_and_later_labels_move_no_earlier_score():
    first, second = (simulate(name, PERIODS, 40, text=False) for name in ("first", "second"))
    middle = START + WEEK + WEEK // 2

    def flipped(table):
        late = table["impression_time"].to_numpy().astype("datetime64[s]").astype(int) >= middle
        rows = zip(
            late, *(table[name].to_pylist() for name in ("article_ids_inview", "article_ids_clicked")), strict=True
        )
        return [sorted(set(shown) - set(clicked)) if is_late else clicked for is_late, shown, clicked in rows]

    with_column(second / "validation/behaviors.parquet", "article_ids_clicked", flipped)
    before, after = (bench.run(MODELS, data, settings=QUICK) for data in (first, second))
    test = bench.load(first).dev
    early = test.candidates.spread(test.times <= middle)
    for view in ("all", "no-history"):
        np.testing.assert_array_equal(before.scores("ranker-blind", view), after.scores("ranker-blind", view))
        for model in ("ranker", "covisit"):
            np.testing.assert_array_equal(before.scores(model, view)[early], after.scores(model, view)[early])
    assert all((before.scores(model) != after.scores(model)).any() for model in ("ranker", "covisit"))
    assert min(before.value("ranker"), before.value("ranker-blind")) > 0.75
    assert before.value("covisit", slice="no-history") == 0.5
    assert "live showings, though no live clicks" in " ".join(bench.table(before, "mind").split())
    with pytest.raises(bench.BenchError, match="No row"):
        bench.table(before, "mind", without_inputs="live")


def test_covisit_counts_what_was_clicked_next(make):
    shown = [[0, 3], [1, 3], [0, 3], [1, 3], [0, 3], [2, 3], [0, 3], [1, 2, 3]]
    part = replace(impressions([[1, 0]] * 7 + [[0, 0, 1]], shown), users=pa.array(list("aabbccdd")))
    split = replace(
        bench.load().split(), train=part, validation=part.take(slice(0, 0)), stream=part.take(slice(0, 0)), test=part
    )
    assert scored(make("covisit"), split)[-3:].tolist() == [2, 1, 0]


def test_ranks_and_relatives_are_within_the_impression():
    part = impressions([[1, 0, 0], [0, 1], [1, 0, 0], [1, 0, 0, 0]], [[0, 1, 2], [0, 1], [0, 1, 2], [0, 1, 2, 3]])
    features = Features(part.requests().seen_by({"live"}, click_log(part)), 0.1, [], None, 1)
    table = features.table(["click_count:", "rank:click_count:", "relative:click_count:"])[-4:]
    np.testing.assert_allclose(table.T, [[2, 1, 0, 0], [7 / 8, 5 / 8, 2 / 8, 2 / 8], [1.25, 0.25, -0.75, -0.75]])


def test_the_context_is_read_but_nothing_from_afterwards_and_it_identifies_jobs(cli):
    data = simulate("eb", PERIODS, 40, text=False)
    file, run = data / "validation/behaviors.parquet", ("run", "--data", data, "--set", "all.max_steps=5", "--models")
    table, dev = pq.read_table(file), bench.load(data).dev
    row = table.slice(int(dev.file_rows[at := int(np.flatnonzero(dev.context.pages >= 0)[0])]), 1).to_pylist()[0]
    assert (dev.context.devices[at], dev.context.sessions[at]) == (row["device_type"], row["session_id"])
    assert dev.articles.ids[dev.context.pages[at]].as_py() == str(row["article_id"])
    assert (dev.without(["user"]).context.pages == -1).all()
    cli(*run, "ranker-blind,mostpop")
    with_column(file, "read_time", lambda table: np.zeros(len(table)))
    assert not done_again(cli(*run, "ranker-blind,mostpop"))
    with_column(file, "device_type", lambda table: np.ones(len(table), np.int8))
    assert done_again(cli(*run, "ranker-blind,mostpop")) == ["ranker-blind"]


def test_freshness_counts_from_publication():
    results, dev = bench.run("random", simulate("eb", PERIODS, 40)), bench.load("eb").dev
    table = pq.read_table("eb/articles.parquet")
    published = dict(
        zip(
            map(str, table["article_id"].to_pylist()),
            table["published_time"].to_numpy().astype("datetime64[s]").astype(int),
            strict=True,
        )
    )
    ages = [(dev.times[0] - published[one]) / 3600 for one in dev.articles.ids.take(dev.candidates[0]).to_pylist()]
    assert results.per_impression("random", metrics=["freshness@99"])["freshness@99"][0].as_py() == pytest.approx(
        np.mean(ages)
    )


def test_a_history_is_held_once_per_reader():
    data = bench.load(simulate("eb", PERIODS, 5, history=200))
    for part in (data.split().train, data.dev):
        assert 50 * len(part.history._pool) < part.history.lengths.sum() and "values" not in vars(part.history)


def test_the_datas_own_vectors_feed_semantic_and_docvec(cli):
    data, numbers = simulate("eb", {"train": 300, "validation": 100}, 40, text=False), np.arange(239)
    vectors = np.random.default_rng(0).normal(size=(len(numbers), 16)).astype(np.float32)
    pq.write_table(
        pa.table({"article_id": (FIRST_ID + numbers)[::-1], "document_vector": list(vectors[::-1])}), "v.parquet"
    )
    settings = {"all.encoder": "v.parquet", "semantic.history": 1, "docvec.max_steps": 3}
    results, split = bench.run("semantic,docvec", data, settings=settings), bench.load(data).split()
    units = (vectors / np.linalg.norm(vectors, axis=1)[:, None])[
        np.array(split.articles.ids.to_pylist(), int).clip(max=FIRST_ID + 238) - FIRST_ID
    ]
    units = units - units[split.train.article_mask()].mean(0)
    units /= np.linalg.norm(units, axis=1)[:, None]
    shown = split.test.candidates[0]
    np.testing.assert_allclose(
        results.scores("semantic")[: len(shown)], units[shown] @ units[split.test.history[0][-1]], atol=1e-4
    )
    assert np.ptp(results.scores("docvec")) > 0
    pq.write_table(pa.table({"article_id": numbers, "document_vector": list(vectors)}), "v.parquet")
    output = cli("run", "--models", "semantic", "--data", data, "--set", "all.encoder=v.parquet", status=1)
    assert "no vector for most articles" in output.stderr


APART = """
import sys
from baselines import trees
from baselines.ranker import Ranker

trees.APART = True

class Apart(Ranker):
    def facts(self, requests):
        return {"beside torch": float("lightgbm" in sys.modules)}
"""


def test_trees_in_a_process_of_their_own_give_the_same_scores():
    Path("apart.py").write_text(APART)
    data = simulate("eb", {"train": 400, "validation": 50}, 20, text=False)
    command("run", "--models", "apart.py:Apart,ranker", "--data", data, "--set", "all.max_steps=10")
    results = bench.Results()
    np.testing.assert_array_equal(results.scores("Apart"), results.scores("ranker"))
    assert results.jobs["Apart"][0].facts == {"beside torch": 0}
