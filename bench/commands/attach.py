"""`bench data attach`: giving stored results what later metrics need from their data."""

from pathlib import Path

from bench.execution.experiment import Experiment
from bench.results.results import Results
from bench.results.vectors import title_vectors


def attach(results: Results | None = None, data: str | Path | None = None) -> Results:
    """Nothing is trained or scored. `data` is where the run's data lies now, if it has moved."""
    results = results or Results()
    results.require_metrics()
    Experiment.of_stored(results.store, results.split, data).store_background()
    if results.split.has_text:
        title_vectors(results.store, results.split)
    return Results(results.store.path, board=results.board, fingerprint=results.split.fingerprint)
