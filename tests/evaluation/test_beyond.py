"""The metrics and slices beyond accuracy, and those that users write."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bench
from bench.data.splits import Split
from bench.evaluation import judged
from bench.evaluation.background import Background
from bench.evaluation.judged import Evidence
from bench.evaluation.lookup import find_measure, find_metric, find_slice
from bench.evaluation.summary import members, per_impression, summarise
from bench.evaluation.truth import Truth
from tests.invented import EXAMPLE, ROOT, command, impressions, ragged, rewritten
from tests.reference import beyond as plain

ARTICLES = 12
OWN = f"{ROOT}/docs/examples/my_metrics.py"


@given(st.randoms(use_true_random=False), st.sampled_from([1, 2, 3, 7, 20]), st.sampled_from(["a", "ab", "abcde"]))
def test_each_follows_its_definition(random, k, kinds):
    count, categories = random.randint(4, 14), sorted(random.choices(kinds, k=ARTICLES))
    shown = [sorted(random.sample(range(ARTICLES), random.randint(2, 9))) for _ in range(count)]
    labels = [random.sample([1, 0, *random.choices([0, 1], k=len(row) - 2)], len(row)) for row in shown]
    histories = [random.choices(range(ARTICLES), k=random.randint(0, 8)) for _ in shown]
    times = sorted(random.choices(range(0, 20 * 3600, 7200), k=count))
    scores = [random.sample(range(len(row)), len(row)) for row in shown[2:]]
    vectors = np.random.default_rng(count).normal(size=(ARTICLES, 5))
    every = impressions(labels, shown, histories, times, categories)
    test = every.take(slice(2, None))
    background = Background.of(Split(every.take(slice(0, 1)), every.take(slice(1, 2)), test, test))
    evidence = Evidence(Truth.of(test), lambda: background, lambda: vectors / np.linalg.norm(vectors, axis=1)[:, None])

    events, flat = list(zip(times, shown, labels, strict=True)), ragged(scores, float).values
    tops = [
        [one for _, one in sorted(zip(*pair, strict=True))[::-1][:k]] for pair in zip(scores, shown[2:], strict=True)
    ]
    expected = [
        plain.of_list(top, histories[at], times[at], events, categories, vectors) for at, top in enumerate(tops, 2)
    ]
    found = per_impression(evidence, flat, [find_metric(f"{name}@{k}") for name in expected[0]])
    for name in expected[0]:
        wanted = (
            np.nan_to_num([one[name] for one in expected]) if name == "calibration" else [one[name] for one in expected]
        )
        undefined = [not history for history in histories[2:]] if name == "calibration" else np.isnan(wanted)
        np.testing.assert_allclose(found[f"{name}@{k}"], np.where(undefined, np.nan, wanted), atol=1e-6, err_msg=name)

    clicked = [[one for one, y in zip(*pair, strict=True) if y] for pair in zip(shown, labels, strict=True)]
    inside = [plain.slices_of(clicked[at], times[at], events) for at in range(2, count)]
    for name in inside[0]:
        assert members(evidence, find_slice(name)).tolist() == [one[name] for one in inside], name
    tail = [at for at, one in enumerate(inside) if one["tail-articles"]]
    (column,) = summarise(evidence, [[{"all": flat}]], [find_measure(f"tail-articles/coverage@{k}")])
    if tail:
        listed, offered = ({one for at in tail for one in lists[at]} for lists in (tops, shown[2:]))
        assert (column.n, column.means[0]) == (len(tail), pytest.approx(len(listed) / len(offered)))


def records(cli, *options):
    listed = json.loads(cli("table", "--format", "json", *options).stdout)
    return {(r["model"], r["slice"], r["metric"]): r for r in listed}


def test_pieces_change_nothing(cli, small, monkeypatch):
    cli("run", "--models", f"random,{EXAMPLE}", "--data", small, "--seeds", 2)
    whole = records(cli)
    cli("clean", "cache")
    monkeypatch.setattr(judged, "_CANDIDATES_AT_ONCE", 50)
    for key, record in records(cli).items():
        for field in ("value", "low", "n"):
            assert record.get(field) == pytest.approx(whole[key].get(field), abs=1e-7), key
    assert {metric for _, _, metric in whole} >= {"coverage@5", "novelty@10", "recall@5", "calibration@10"}


def test_every_metric_works_without_the_data_and_the_folder_holds_no_title(cli, small, split):
    rewritten(small, "data", dev=lambda rows: [[*rows[0][:3], "", rows[0][4]], *rows[1:]])
    cli("run", "--models", "random,mostpop", "--data", "data")
    shutil.rmtree("data")
    found = records(cli, "--columns", "ild@5,serendipity@3,freshness@7,calibration@5,tail-articles/novelty@2")
    assert len(found) == 10 and 0.3 < found["random", "all", "ild@5"]["value"] < 1
    assert found["random", "all", "serendipity@3"]["n"] == found["random", "all", "ild@5"]["n"] - 1
    lowest = min(("random", "mostpop"), key=lambda model: found[model, "all", "freshness@7"]["value"])
    assert [model for model in ("random", "mostpop") if found[model, "all", "freshness@7"]["best"]] == [lowest]

    elsewhere = command("table", "--columns", "ild@2", NEWSBENCH_CACHE=str(Path("empty").resolve()))
    assert "ILD@2" in elsewhere.stdout and "Encoding" not in elsewhere.stderr
    title = split.articles.title[split.test.candidates.values[0]].as_py().encode()
    assert not any(title in file.read_bytes() for file in Path("results").rglob("*") if file.is_file())


def test_a_users_metric_and_slice(cli, small, split):
    results = bench.run("random,mostpop", small)
    found = records(
        cli, "--columns", f"{OWN}:FirstCategory@1,{OWN}:LongLists/ndcg@3,{OWN}:LongLists/{OWN}:FirstCategory@2"
    )
    long = split.test.candidates.lengths[split.test.judgeable] >= 10
    values = results.per_impression("mostpop", metrics=["ndcg@3", "gini@2"])
    assert found["random", "all", "FirstCategory@1"]["value"] == 1
    assert found["mostpop", "LongLists", "ndcg@3"]["value"] == pytest.approx(values["ndcg@3"].to_numpy()[long].mean())
    assert found["mostpop", "LongLists", "FirstCategory@2"]["value"] == pytest.approx(
        1 - values["gini@2"].to_numpy()[long].mean()
    )


def write_metric(body):
    Path("m.py").write_text(f"import bench, numpy as np\nclass M(bench.Metric):\n  def values(self, ranking): {body}\n")


def test_an_edited_metric_is_computed_anew_and_undefined_impressions_go_for_all(small):
    results = bench.run("random,mostpop", small)
    for value in (1, 2):
        write_metric(f"return np.full(len(ranking.impressions), {value})")
        assert results.value("random", "m.py:M") == value
    write_metric("return np.where(ranking.places(1).values % 2, np.nan, 1.0)")
    defined = [np.isfinite(results.per_impression(m, metrics=["m.py:M"])["M"].to_numpy()) for m in results.rows]
    assert results.column("m.py:M").n == (defined[0] & defined[1]).sum() < min(map(sum, defined))


def test_an_installed_metric_joins_the_others(small, monkeypatch):
    bench.run("mostpop", small)
    write_metric("return ranking.impressions.candidates.lengths")
    (info := Path("theirs-1.dist-info")).mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[newsbench.metrics]\nlength = m:M\n")
    path = ":".join([str(Path.cwd()), *sys.path])
    assert "length" in command("metrics", PYTHONPATH=path).stdout
    assert '"metric": "length"' in command("table", "--format", "json", PYTHONPATH=path).stdout


@pytest.mark.parametrize(
    ("column", "body", "message"),
    [
        ("ndcg", "", "as in ndcg@10"),
        ("ndcg@0", "", "cut-off of 1 or more"),
        ("auc@5", "", "takes no cut-off"),
        ("ndgc@5", "", "Did you mean 'ndcg@5'"),
        ("cold/auc", "", "Did you mean 'cold-users'"),
        ("ild@1", "", "no impression for which it is defined"),
        ("m.py", "", "Name the class too"),
        ("m.py:N", "pass", "Unknown class in m.py 'N'"),
        ("m.py:M/auc", "pass", "not a subclass of bench.Slice"),
        ("m.py:M", "return ranking.scores", "M gave an array of shape"),
        ("m.py:M", "return 1 / 0", "m.py, line 3"),
        ("m.py:M", "ranking.scores[:] = 0", "read-only"),
        ("m.py:M", "return np.full(len(ranking.impressions), np.inf)", "infinite"),
    ],
)
def test_mistakes_are_named(cli, small, column, body, message):
    cli("run", "--models", "mostpop", "--data", small)
    write_metric(body)
    assert message in cli("table", "--columns", column, status=1).stderr
