"""Paired t-tests between all models of one column at once."""

from dataclasses import dataclass

import numpy as np

ALPHA = 0.05
POWER = 0.8
_SEED_CONFIDENCE = 0.8


@dataclass(frozen=True)
class Tests:
    """Entry [a, b] is about model a minus model b. NaN where there is too little data to tell."""

    difference: np.ndarray
    plain_p: np.ndarray
    """Student's paired two-sided test over impressions, as in the paper."""
    p: np.ndarray
    """With errors clustered by user and the variance between seeds added."""
    users_p: np.ndarray
    """The same, as if the seeds had all agreed."""
    margin: np.ndarray
    """Half the width of the 95% interval that belongs to `p`."""
    detectable: np.ndarray
    """The true difference that this test would find four times in five."""


@dataclass(frozen=True)
class Moments:
    """All that the tests need of some impressions. Those of different users can be added."""

    impressions: int
    users: int
    by_impression: np.ndarray
    """The sums of products of each two models' values. The last model stands for a constant 1."""
    by_user: np.ndarray
    """The same for each user's sums."""

    @staticmethod
    def of(values: np.ndarray, users: np.ndarray) -> "Moments":
        """`values` is (models, impressions), averaged over seeds; `users` numbers each impression's user."""
        rows = np.ones((len(values) + 1, len(users)))
        # Only differences matter. Taking off the first model keeps the products small, so that little cancels.
        np.subtract(values, values[0] if np.isfinite(values[0]).all() else 0, out=rows[:-1])
        sums = np.array([np.bincount(users, row) for row in rows])
        return Moments(len(users), int(np.count_nonzero(sums[-1])), rows @ rows.T, sums @ sums.T)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def means(self) -> np.ndarray:
        return self.by_impression[-1, :-1] / self.impressions

    def squared_distances(self, products: np.ndarray) -> np.ndarray:
        """Between each two models, after centring."""
        with_counts = np.outer(self.means, products[-1, :-1])
        centred = products[:-1, :-1] - with_counts - with_counts.T + products[-1, -1] * np.outer(self.means, self.means)
        return np.maximum(np.add.outer(centred.diagonal(), centred.diagonal()) - 2 * centred, 0)


def _p_value(difference: np.ndarray, variance: np.ndarray, freedom: np.ndarray | int) -> np.ndarray:
    from scipy.special import stdtr

    # Equal models differ by rounding alone, and so does their variance.
    return np.where(np.abs(difference) < 1e-12, 1.0, 2 * stdtr(freedom, -np.abs(difference) / np.sqrt(variance)))


def _welch_satterthwaite(
    user_variance: np.ndarray, user_freedom: float, seed_variance: np.ndarray, seed_freedom: np.ndarray
) -> np.ndarray:
    total, terms = user_variance + np.add.outer(seed_variance, seed_variance), seed_variance**2 / seed_freedom
    return total**2 / (user_variance**2 / user_freedom + np.add.outer(terms, terms))


def paired_tests(moments: Moments, seed_means: list[np.ndarray]) -> Tests:
    from scipy.special import chdtri, stdtrit  # a quarter of a second, which a remembered table is spared

    count, clusters = moments.impressions, np.float64(moments.users)
    difference = np.subtract.outer(moments.means, moments.means)
    seeds = np.array([len(runs) for runs in seed_means])
    seed_variance = np.array([runs.var(ddof=1) / len(runs) if len(runs) > 1 else 0.0 for runs in seed_means])
    seed_freedom = np.maximum(seeds - 1, 1)
    # A few seeds may agree by luck, and would then be credited with the users' many degrees of freedom.
    plausible_variance = seed_variance * seed_freedom / chdtri(seed_freedom, _SEED_CONFIDENCE)
    with np.errstate(divide="ignore", invalid="ignore"):
        plain_variance = moments.squared_distances(moments.by_impression) / (count * (count - 1))
        user_variance = moments.squared_distances(moments.by_user) / count**2 * (clusters / (clusters - 1))
        variance = user_variance + np.add.outer(seed_variance, seed_variance)
        freedom = np.minimum(
            _welch_satterthwaite(user_variance, clusters - 1, seed_variance, seed_freedom),
            _welch_satterthwaite(user_variance, clusters - 1, plausible_variance, seed_freedom),
        )
        freedom = np.where(variance == 0, clusters - 1, freedom)
        critical, error = stdtrit(freedom, 1 - ALPHA / 2), np.sqrt(variance)
        return Tests(
            difference,
            _p_value(difference, plain_variance, count - 1),
            _p_value(difference, variance, freedom),
            _p_value(difference, user_variance, int(clusters) - 1),
            critical * error,
            (critical + stdtrit(freedom, POWER)) * error,
        )


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's step-down correction. A test that could not be made counts as p = 1."""
    p = np.nan_to_num(p, nan=1.0)
    order, corrected = np.argsort(p), np.empty(len(p))
    corrected[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return corrected


def holm_over_pairs(p: np.ndarray) -> np.ndarray:
    """The same for a symmetric matrix, in which each pair counts once."""
    upper, corrected = np.triu_indices(len(p), 1), np.ones_like(p)
    corrected[upper] = corrected.T[upper] = holm(p[upper])
    return corrected
