"""An ensemble of other rows."""

from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.optimize import minimize

from baselines.standard_scores import standardised
from bench.data.impressions import Impressions, Requests
from bench.errors import BenchError
from bench.model import FitContext, Recommender, Settings

_RIDGE = 1e-4


class BlendSettings(Settings):
    of: list[str] = Field(["ranker", "nrms"], min_length=1)
    """The rows that are blended."""
    weights: list[float] | None = None
    """One per row. By default they are fitted on validation."""

    @model_validator(mode="after")
    def _one_weight_each(self) -> Self:
        if len(set(self.of)) < len(self.of):
            raise ValueError("`of` names a row twice")
        if self.weights is not None and len(self.weights) != len(self.of):
            raise ValueError(f"there are {len(self.weights)} weights for {len(self.of)} rows")
        return self


class Blend(Recommender):
    """A weighted sum of other rows' scores, each standardised within the impression."""

    label = "Blend"
    version = 1
    Config: ClassVar[type[Settings]] = BlendSettings
    config: BlendSettings
    inputs = frozenset()
    seeded = False
    defining = ("of", "weights")

    def __init__(self, config: Any = None, seed: int = 0) -> None:
        super().__init__(config, seed)
        self.weights = np.array(self.config.weights or [], float)

    def depends_on(self) -> list[str]:
        return self.config.of

    def learns_from_scores(self) -> bool:
        return self.config.weights is None

    def _columns(self, requests: Requests) -> np.ndarray:
        return np.array([standardised(requests.candidates, requests.scores[name]) for name in self.config.of])

    def fit(self, train: Impressions, validation: Impressions, context: FitContext) -> None:
        if self.config.weights is not None:
            return
        if not validation.judgeable.any():
            raise BenchError("The validation data has no impression with both a click and a non-click. Give `weights`.")
        judged = validation.take(np.flatnonzero(validation.judgeable))
        fitted = _likeliest_weights(self._columns(judged), judged)
        self.weights = fitted / fitted.sum() if fitted.any() else np.full(len(fitted), 1 / len(fitted))

    def score(self, requests: Requests) -> np.ndarray:
        return (self.weights[:, None] * self._columns(requests)).sum(0)

    def facts(self, requests: Requests) -> dict[str, float]:
        fitted = zip(self.config.of, self.weights.tolist(), strict=True) if self.config.weights is None else ()
        return {f"Weight of {name}": weight for name, weight in fitted}


def _likeliest_weights(columns: np.ndarray, judged: Impressions) -> np.ndarray:
    """The weights, none negative, under which a softmax over each impression best predicts its clicks."""
    shown = judged.candidates
    wanted = judged.labels / shown.spread(shown.sum(judged.labels))

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = weights @ columns
        log_chances = logits - shown.spread(np.logaddexp.reduceat(logits, shown.starts))
        loss = -wanted @ log_chances / len(shown) + _RIDGE * weights @ weights
        return loss, columns @ (np.exp(log_chances) - wanted) / len(shown) + 2 * _RIDGE * weights

    start, bounds = np.full(len(columns), 0.1), [(0, None)] * len(columns)
    return np.asarray(minimize(loss_and_gradient, start, jac=True, bounds=bounds, options={"ftol": 1e-12}).x)
