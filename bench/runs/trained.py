"""Getting a row's fitted model back, to score something new."""

import numpy as np

from bench.errors import BenchError, explain
from bench.model import Recommender, checked_scores
from bench.runs.registry import ModelRef
from bench.runs.results import Results
from bench.runs.session import Session

_WITNESSES = 16


def load_trained(results: Results, model: str, seed: int | None = None) -> Recommender:
    """If its code has changed, as after an upgrade, the model must first reproduce some of its stored scores."""
    row, job = results.row(model), results.store.scores(results.job_key(model, seed)).record()
    if not row["target"]:
        raise BenchError(f"{model} was imported or given as a class object, so only its scores are stored.")
    folder = results.store.fit(job["fit_key"])
    if not folder.exists():
        raise BenchError(f"The fitted {model} is no longer in {results.store.path}. Run it in a new results folder.")
    if not folder.verified()["saved"]:
        raise BenchError(f"{model} could not be stored. Define its save() and load(), and run it again.")
    try:
        kind = ModelRef(row["target"]).load()
        fitted = kind(kind.Config.model_validate(job["config"]), job["seed"])
        fitted.load(folder.path / "model")
        if model in results.outdated:
            _reproduce(fitted, results, results.scores(model, seed=seed))
    except Exception as error:
        raise BenchError(f"The fitted {model} cannot be used, so run it again. {explain(error)}") from error
    return fitted


def _reproduce(model: Recommender, results: Results, stored: np.ndarray) -> None:
    split = Session.of_results(results.store, results.info).split
    rows = np.unique(np.linspace(0, len(split.test) - 1, _WITNESSES).astype(int))
    found = checked_scores(model, split.test.requests().take(rows).seen_by(model.inputs, split.log))
    expected = stored[split.test.candidates.slots(rows)]
    if np.abs(found - expected).max() > 0.02 * np.ptp(expected):  # room for bfloat16
        raise BenchError("Its code has changed, and so have its scores.")
