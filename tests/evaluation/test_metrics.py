import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score, roc_auc_score

from bench.evaluation.diversity import Tradeoff
from bench.evaluation.judged import Evidence
from bench.evaluation.lookup import every_slice
from bench.evaluation.summary import members
from bench.evaluation.truth import Truth
from tests.invented import impressions, ragged, values_of
from tests.reference import metrics as plain

AT_CUTOFFS = ("hr", "ndcg", "recall", "precision", "gini", "topic", "new", "diverse")
METRICS = ["auc", "mrr", "mrr-first", *(f"{name}@{k}" for name in AT_CUTOFFS for k in plain.CUTOFFS)]


def measured(scores, labels, **more):
    return values_of(Truth.of(impressions(labels, **more)), ragged(scores, float).values, *METRICS)


def judgeable(longest, scores):
    rows = st.lists(st.tuples(scores, st.integers(0, 1)), min_size=2, max_size=longest)
    return st.lists(rows.filter(lambda row: len({label for _, label in row}) == 2), min_size=1, max_size=4).map(
        lambda drawn: ([[s for s, _ in row] for row in drawn], [[label for _, label in row] for row in drawn])
    )


@pytest.mark.parametrize(
    ("scores", "labels", "expected"),
    [
        ([[4, 3, 2, 1]], [[1, 0, 0, 1]], {"mrr": 0.625, "mrr-first": 1.0, "ndcg@5": 0.877215}),
        *(([[1] * 4], [np.eye(4)[at]], {"auc": 0.5, "mrr": 0.520833, "ndcg@5": 0.640402}) for at in range(4)),
        ([[0] * 8], [[0, 1, 0, 0, 0, 0, 1, 0]], {"hr@5": 0.892857}),
        ([[0.9, 0.8], [0.2, 0.1]], [[1, 0], [1, 0]], {"auc": 1.0}),
        ([[1 + 1e-12, 1]], [[1, 0]], {"auc": 1.0}),
        ([[0.0, -0.0]], [[1, 0]], {"auc": 0.5}),
    ],
)
def test_known_values(scores, labels, expected):
    values = measured(scores, labels)
    assert {name: values[name].mean() for name in expected} == pytest.approx(expected, abs=1e-6)


def test_negative_scores_rank_like_any_others():
    scores, labels = np.array([[-3, -1, -2, -9, -4, -8]]), [[0, 0, 1, 1, 0, 0]]
    np.testing.assert_equal(measured(scores, labels), measured(scores + 100, labels))


def test_impressions_without_both_labels_are_left_out():
    assert measured([[1, 2]] * 3, [[1, 1], [0, 0], [1, 0]])["auc"].tolist() == [0.0]


@given(judgeable(7, st.integers(0, 2)))
def test_ties_give_the_mean_over_all_orders(case):
    values = measured(*case)
    for at, row in enumerate(zip(*case, strict=True)):
        expected = plain.over_tie_orders(*row)
        assert {name: values[name][at] for name in expected} == pytest.approx(expected)


@given(judgeable(40, st.integers(-5, 5)))
def test_agrees_with_scikit_learn(case):
    values = measured(*case)
    for at, (scores, labels) in enumerate(zip(*case, strict=True)):
        assert values["auc"][at] == pytest.approx(roc_auc_score(labels, scores))
        for k in (5, 10):
            assert values[f"ndcg@{k}"][at] == pytest.approx(ndcg_score([labels], [scores], k=k))


@given(st.lists(st.sampled_from("abcde"), min_size=2, max_size=15), st.randoms(use_true_random=False))
def test_diversity_follows_its_definitions(categories, random):
    count = len(categories)
    scores, history = random.sample(range(count), count), random.choices(range(count), k=random.randint(0, 8))
    values = measured([scores], [np.eye(count)[0]], histories=[history], categories=categories)
    expected = plain.diversity([categories[at] for at in np.argsort(scores)[::-1]], [categories[at] for at in history])
    assert {name: values[name][0] for name in expected} == pytest.approx(expected)


def test_tradeoff_gives_the_papers_figure():
    assert Tradeoff().value(np.array([1, 0.2906, 0.3510, 0.6716, 0.7675])) == pytest.approx(0.4437, abs=5e-5)


def test_slices():
    histories = [[], [0] * 5, [0] + [1] * 5, [0] * 21]
    test = impressions([[1, 0, 0], [1, 0, 0], [1, 0, 1], [1, 1, 0]], histories=histories, categories="abc")
    evidence = Evidence(Truth.of(test, trained=np.array([False, True, False])), None, None)
    masks = {part.name: members(evidence, part) for part in every_slice() if "background" not in part.needs}
    assert {name: np.flatnonzero(mask).tolist() for name, mask in masks.items()} == {
        "all": [0, 1, 2, 3],
        "no-history": [0, 1, 2, 3],
        "cold-users": [0],
        "diverse": [0, 2],
        "personal": [1],
        "new-articles": [0, 1, 2],
        "history-1-5": [1],
        "history-6-20": [2],
        "history-21+": [3],
    }


def test_memory_is_linear_in_candidates():
    truth = Truth.of(impressions([[1] + [0] * 19_999] + [[1, 0]] * 70_000))
    tracemalloc.start()
    values = values_of(truth, np.zeros(160_000), *METRICS[:3], "hr@5", "gini@10", "ndcg@999999999")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # padding would need 11 GB
    assert values["hr@5"][0] == pytest.approx(5 / 20_000)
