"""Getting a row's fitted model back, to score something new."""

from bench.errors import BenchError
from bench.model import Recommender
from bench.runs.registry import ModelRef
from bench.runs.results import Results


def load_trained(results: Results, model: str, seed: int | None = None) -> Recommender:
    row, job = results.row(model), results.store.scores(results.job_key(model, seed)).record()
    if not row["target"]:
        raise BenchError(f"{model} was imported or given as a class object, so only its scores are stored.")
    if model in results.outdated:
        raise BenchError(f"The code of {model} has changed since it was fitted. Run it again first.")
    folder = results.store.fit(job["fit_key"])
    if not folder.exists():
        raise BenchError(f"The fitted {model} is no longer in {results.store.path}. Run it in a new results folder.")
    if not folder.verified()["saved"]:
        raise BenchError(f"{model} could not be stored. Define its save() and load(), and run it again.")
    kind = ModelRef(row["target"]).load()
    fitted = kind(kind.Config.model_validate(job["config"]), job["seed"])
    fitted.load(folder.path / "model")
    return fitted
