"""Who leads a column, and which gaps are significant."""

from dataclasses import dataclass

import numpy as np

from bench.evaluation.significance import ALPHA, holm, holm_over_pairs
from bench.evaluation.summary import Column

FEWEST_IMPRESSIONS = 20
"""Below this, a column is too small to rank by."""
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Standings:
    """One entry per row. The marks compare with the reference row, or without one with the best."""

    best: np.ndarray
    second: np.ndarray
    worse: np.ndarray
    better: np.ndarray
    undecided: np.ndarray
    """The gap would be significant if the seeds had all agreed."""
    p_holm: np.ndarray
    """For each pair of rows. NaN for a pair that is not in the family of tests."""
    order: list[int]
    """The rivals, best first."""

    @staticmethod
    def of(column: Column, higher_is_better: bool, rivals: list[int], reference: int | None = None) -> "Standings":
        """Only the `rivals` are ranked and tested."""
        merits, rows = column.means * (1 if higher_is_better else -1), len(column.seed_means)
        best, second, worse, better, undecided = np.zeros((5, rows), bool)
        p_holm, order = np.full((rows, rows), np.nan), sorted(rivals, key=lambda row: -merits[row])
        is_tested = column.tests is not None and bool(rivals) and reference in (None, *rivals)
        if column.tests and is_tested:
            p_holm = _corrected(column.tests.p, rivals, reference)
        if rivals and column.n >= FEWEST_IMPRESSIONS:
            best[rivals] = merits[rivals] >= merits[order[0]] - _ROUNDING
            if others := [row for row in order if not best[row]]:
                second[others] = merits[others] >= merits[others[0]] - _ROUNDING
            if column.tests and is_tested:
                anchor = order[0] if reference is None else reference
                differs = p_holm[anchor] < ALPHA
                worse, better = differs & (merits < merits[anchor]), differs & (merits > merits[anchor])
                undecided = ~differs & (_corrected(column.tests.users_p, rivals, reference)[anchor] < ALPHA)
        return Standings(best, second, worse, better, undecided, p_holm, order)


def _corrected(p: np.ndarray, rivals: list[int], reference: int | None) -> np.ndarray:
    """The family is every pair, or the reference against each other row."""
    corrected = np.full_like(p, np.nan)
    if reference is None:
        among = np.ix_(rivals, rivals)
        corrected[among] = holm_over_pairs(p[among])
    else:
        others = [row for row in rivals if row != reference]
        corrected[reference, others] = corrected[others, reference] = holm(p[reference, others])
    return corrected
