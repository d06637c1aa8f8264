import numpy as np

from bench.evaluation.truth import Truth
from bench.text.similarity import compare, distilled
from pbnr.pooling import PooledEncoder
from tests.invented import fitted, ragged, scored, values_of


def test_one_model_obeys_both_requests(make, split):
    model = fitted(make("pbnr-cached", max_steps=None, epochs=8, patience=8, learning_rate=0.01), split)
    diverse = [
        values_of(Truth.of(split.test), scored(model.steered(want), split), "diverse@5")["diverse@5"].mean()
        for want in ("similar", "none", "diverse")
    ]
    assert diverse[0] <= diverse[1] < diverse[2]


def test_each_text_is_encoded_once_across_models(make, split, monkeypatch):
    first = scored(fitted(make("pbnr-cached"), split), split)
    monkeypatch.setattr(PooledEncoder, "_compute", None)
    np.testing.assert_array_equal(scored(fitted(make("pbnr-cached"), split), split), first)


def test_similarities_equal_a_plain_loop():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(9, 4))
    history, shown = ([rng.integers(9, size=size) for size in rng.integers(least, 40, 30)] for least in (0, 1))
    found = compare(vectors, ragged(history), ragged(shown), lambda values, mask: (values * mask).sum(1))
    expected = [(vectors[offered] @ vectors[read].T).sum(1) for read, offered in zip(history, shown, strict=True)]
    np.testing.assert_allclose(found[:, 0], np.concatenate(expected))


def test_distilling_recovers_the_teachers_inner_products():
    student = np.random.default_rng(0).normal(size=(2000, 6))
    teacher = student[:, :2] * [3, 1]
    mapped = student[:50] @ distilled(student, teacher)
    assert np.corrcoef((mapped @ mapped.T).ravel(), (teacher[:50] @ teacher[:50].T).ravel())[0, 1] > 0.999
