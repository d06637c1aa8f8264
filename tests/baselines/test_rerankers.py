from dataclasses import replace
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baselines import rerankers
from baselines.blend import Blend
from bench.model import FitContext
from tests.invented import impressions, ragged
from tests.reference import beyond as plain

ARTICLES = 14
VECTORS = np.random.default_rng(0).normal(size=(ARTICLES, 24)) * 0.7 ** np.arange(24)  # some alike, some not
KINDS = {"mmr": rerankers.MMR, "calibrated": rerankers.Calibrated, "dpp": rerankers.DPP}


@pytest.fixture(scope="module", autouse=True)
def invented_vectors():
    def vectors(_encoder, articles, rows):
        chosen = VECTORS[[int(title[1:]) for title in articles.title.take(rows).to_pylist()]]
        return (chosen / np.linalg.norm(chosen, axis=1)[:, None]).astype(np.float32)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rerankers, "article_vectors", vectors)
        yield


def reranked(name, weight, part, scores):
    model = KINDS[name](KINDS[name].Config(of="row", weight=weight))
    return part.candidates.with_values(model.score(part.requests().with_scores({"row": ragged(scores, float).values})))


@pytest.mark.parametrize("name", KINDS)
@given(seed=st.integers(0, 10**6), weight=st.sampled_from([0.05, 0.5, 0.7, 0.8, 0.9, 1.0]))
def test_each_choice_is_the_best_that_a_plain_loop_finds(name, seed, weight):
    random = Random(seed)
    categories = sorted(random.choices("abcd", k=ARTICLES))
    shown = [sorted(random.sample(range(ARTICLES), random.randint(1, 9))) for _ in range(4)]
    histories = [random.choices(range(ARTICLES), k=random.randint(0, 9)) for _ in shown]
    scores = [[random.randint(-9, 9) / 10 for _ in row] for row in shown]
    found = reranked(
        name, weight, impressions([[0] * len(row) for row in shown], shown, histories, None, categories), scores
    )
    for at, row in enumerate(shown):
        assert sorted(-found[at]) == list(range(len(row)))
        context = {
            "vectors": VECTORS[row],
            "categories": [categories[one] for one in row],
            "read": [categories[one] for one in histories[at]],
        }
        assert (
            plain.regret(np.argsort(-found[at]).tolist(), getattr(plain, name), scores[at], weight=weight, **context)
            < 1e-5
        )


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("weight", [0, 1e-9])
def test_without_weight_the_rows_own_order_comes_back(name, weight):
    scores = [[0.3, -2.0, 7.0, 0.1, 0.2, 5.0]]
    found = reranked(name, weight, impressions([[0] * 6], histories=[[1]], categories="aabbcc"), scores)
    assert np.argsort(found[0]).tolist() == np.argsort(scores[0]).tolist()


def test_a_repeated_title_comes_last_under_dpp():
    part = impressions([[0] * 4])
    part = replace(part, articles=replace(part.articles, title=part.articles.title.take([0, 0, 1, 2])))
    assert reranked("dpp", 0.5, part, [[4, 3, 2, 1]])[0].tolist() == [0, -3, -1, -2]


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 3), st.integers(-9, 9)), min_size=1, max_size=6), min_size=1, max_size=4)
)
def test_a_blend_is_the_weighted_sum_of_standard_scores(rows):
    first, second = ([[pair[side] / 10 for pair in row] for row in rows] for side in (0, 1))
    part = impressions([[0] * len(row) for row in rows])
    given = {"a": ragged(first, float).values, "b": ragged(second, float).values}
    found = Blend(Blend.Config(of=["a", "b"], weights=[0.3, -2])).score(part.requests().with_scores(given))
    expected = [
        0.3 * np.array(plain.standard(a)) - 2 * np.array(plain.standard(b)) for a, b in zip(first, second, strict=True)
    ]
    np.testing.assert_allclose(found, np.concatenate(expected), atol=1e-9)


def test_fitted_weights_follow_what_explains_the_clicks():
    rng = np.random.default_rng(0)
    strong, weak, noise = rng.normal(size=(3, 3000, 8))
    labels = np.eye(8, dtype=int)[(1.5 * strong + 0.5 * weak + rng.gumbel(size=strong.shape)).argmax(1)]
    given = {"strong": 100 * strong.ravel(), "weak": weak.ravel(), "noise": noise.ravel(), "wrong": -strong.ravel()}
    model = Blend(Blend.Config(of=list(given)))
    model.fit(None, impressions(labels.tolist()).with_scores(given), FitContext())
    assert model.weights == pytest.approx([0.75, 0.25, 0, 0], abs=0.04)
