"""`bench import`: another tool's predictions as a row, if they cover exactly the split."""

from pathlib import Path

from bench.commands.predictions import read_predictions
from bench.data.hashing import fingerprint
from bench.errors import BenchError
from bench.execution.environment import environment
from bench.files import key_of
from bench.planning import registry
from bench.results.results import Results
from bench.store.records import LEADERBOARD, JobRecord, RowRecord


def import_predictions(results: Results, file: str | Path, name: str, no_history: str | Path | None = None) -> Results:
    """Add the row. `no_history` may give a second file, for the view with histories hidden."""
    taken = name in (*registry.registered(), *registry.groups()) or (
        name in results.rows and not results.rows[name].imported
    )
    if taken or not name.strip() or not name.isprintable():
        raise BenchError(f"{name!r} cannot name this row: it is empty, unprintable or a model's. Choose another.")
    files = {"all": file} | ({"no-history": no_history} if no_history else {})
    views = {view: read_predictions(Path(path), results.truth) for view, path in files.items()}
    store, split = results.store, results.split.fingerprint
    key = key_of(split, name, fingerprint(*views.values()))
    with store.scores(key).lock():
        store.write_scores(key, views, JobRecord(model=name, split=split, environment=environment()))
    store.set_row(split, LEADERBOARD, name, RowRecord(label=name, jobs=[key], imported=True))
    store.mark_latest()
    return Results(store.path, fingerprint=split)
