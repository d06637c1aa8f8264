import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bench.evaluation.significance import Moments, holm, paired_tests
from bench.evaluation.standings import Standings
from bench.evaluation.summary import Column


def one_seed(values, users):
    return paired_tests(Moments.of(values, users), [row.mean(keepdims=True) for row in values])


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.02])) == pytest.approx([0.04, 0.03, 0.04])


def test_a_model_against_itself():
    row = np.random.default_rng(0).random(50)
    tests = one_seed(np.array([row / 2, row, row]), np.arange(50) // 2)
    assert (tests.p[1, 2], tests.plain_p[1, 2]) == (1, 1)
    assert tests.margin[1, 2] == pytest.approx(0, abs=1e-8)


@given(st.integers(0, 10**6), st.integers(3, 60))
def test_without_clusters_it_is_students_test(seed, count):
    values = np.random.default_rng(seed).random((3, count))
    tests, expected = one_seed(values, np.arange(count)), stats.ttest_rel(values[1], values[2])
    assert tests.plain_p[1, 2] == pytest.approx(expected.pvalue)
    assert tests.p[1, 2] == pytest.approx(expected.pvalue)
    assert tests.difference[1, 2] + tests.margin[1, 2] == pytest.approx(expected.confidence_interval().high)


def test_repeating_a_users_impressions_adds_no_evidence():
    values = np.random.default_rng(1).random((2, 30))
    repeated = one_seed(values.repeat(10, axis=1), np.arange(30).repeat(10))
    assert repeated.p[0, 1] == pytest.approx(stats.ttest_rel(*values).pvalue)
    assert repeated.plain_p[0, 1] < repeated.p[0, 1]


def test_with_seed_noise_alone_it_is_welchs_test():
    runs = [np.array([0.61, 0.64, 0.62]), np.array([0.58, 0.6, 0.55])]
    tests = paired_tests(Moments.of(np.array([np.full(20, run.mean()) for run in runs]), np.arange(20)), runs)
    assert tests.p[0, 1] == pytest.approx(stats.ttest_ind(*runs, equal_var=False).pvalue)


def below_best(means, tests):
    return Standings.of(Column(100, list(means[:, None]), None, tests), True, list(range(len(means)))).worse


def test_one_user_proves_nothing():
    tests = one_seed(np.array([[1.0, 0.9], [0.0, 0.2]]), np.zeros(2, int))
    assert not below_best(np.array([0.95, 0.1]), tests).any()


def simulated_marks(rng, models, seeds, seed_noise, advantage=0.0):
    """Users differ in activity and in how each model suits them; seeds shift a whole model."""
    users = np.arange(150).repeat(rng.geometric(0.3, 150))
    shared = rng.normal(0.6, 0.2, len(users)) + rng.normal(0, 0.1, (models, 1, 150))[..., users]
    values = shared + rng.normal(0, seed_noise, (models, seeds, 1)) + rng.normal(0, 0.1, (models, seeds, len(users)))
    values[0] += advantage
    return below_best(values.mean((1, 2)), paired_tests(Moments.of(values.mean(1), users), list(values.mean(2))))


@pytest.mark.parametrize(
    ("models", "seeds", "seed_noise"),
    [
        (2, 1, 0),
        (8, 1, 0),
        (2, 3, 0.02),
        (8, 3, 0.02),
        (8, 5, 0.05),
        (20, 3, 0.02),
        (8, 2, 0.02),
        (2, 2, 0.02),
        (20, 2, 0.01),
    ],
)
def test_equal_models_rarely_get_a_mark(models, seeds, seed_noise):
    rng, columns = np.random.default_rng(0), 1000
    false = np.mean([simulated_marks(rng, models, seeds, seed_noise).any() for _ in range(columns)])
    print(f"{models} models, {seeds} seeds, seed noise {seed_noise}: {false:.1%} of columns have a false mark")
    assert false <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / columns)


def test_a_planted_difference_is_found():
    rng = np.random.default_rng(0)
    found = np.mean([simulated_marks(rng, 8, 5, 0.02, advantage=0.12)[1:].mean() for _ in range(200)])
    print(f"{found:.1%} of worse models are marked")
    assert found > 0.9


def test_a_model_without_values_does_not_spoil_the_other_pairs():
    values = np.random.default_rng(2).random((3, 20))
    values[0] = np.nan
    assert one_seed(values, np.arange(20)).p[1, 2] == pytest.approx(stats.ttest_rel(*values[1:]).pvalue)
