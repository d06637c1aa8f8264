import numpy as np
import pytest

import bench
from bench.data.splits import Split
from tests.invented import asked, impressions, scored, values_of

METRICS = ("auc", "mrr", "hr@5", "ndcg@5", "ndcg@10")


def test_the_protocols_values_on_real_rows(real_data):
    results = bench.run("mostpop,recentpop", real_data / "mind-sample")
    constant = values_of(results.truth, np.zeros(len(results.truth.labels.values)), *METRICS)
    found = [[constant[metric].mean() for metric in METRICS]]
    found += [[results.value(model, metric) for metric in METRICS] for model in ("mostpop", "recentpop")]
    expected = [
        [0.500000, 0.217523, 0.373875, 0.220444, 0.277086],
        [0.548086, 0.257145, 0.433705, 0.267517, 0.318141],
        [0.549080, 0.256576, 0.423759, 0.264446, 0.316190],
    ]
    np.testing.assert_allclose(found, expected, atol=1e-6, rtol=0)


def test_windows_and_smoothing(make):
    every = impressions([[1, 0], [1, 0], [0, 1], [0, 1]], times=[0, 1, 2, 86_401])
    train, validation, test = (every.take(slice(*rows)) for rows in ((0, 2), (2, 3), (3, 4)))
    split = Split(train, validation, test, test)
    assert scored(make("mostpop"), split).tolist() == [2, 1]
    assert scored(make("recentpop"), split).tolist() == [1, 1]
    (rate := make("ctr", hours=48, prior_shows=2)).fit(train, validation, bench.FitContext())
    assert scored(rate, split) == pytest.approx([3 / 5, 2 / 5])


def test_a_test_sample_keeps_the_whole_stream_for_counts(make, small, split):
    sample, model = bench.load(small).split(test_sample=5), make("mostpop")
    np.testing.assert_array_equal(scored(model, sample), model.score(asked(model, split, split.test.sample(5))))
