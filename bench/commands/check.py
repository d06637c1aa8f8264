"""`bench check`: have results left their reference?"""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench.errors import BenchError
from bench.files import read_json, write_text
from bench.results.results import Results
from bench.store.folder import ROOT

CHECKED = {
    "all": ("auc", "mrr", "hr@5", "ndcg@5", "ndcg@10", "gini@10"),
    "no-history": ("auc", "ndcg@10"),
    "diverse": ("auc",),
    "personal": ("auc",),
}
EXACT = 1e-9
DEVIATIONS = 4
_LEAST = 0.01


def reference_file(results: Results, against: str | Path | None) -> Path:
    return ROOT / "reference" / f"{results.split.name}.json" if against is None else Path(against)


def _runs(results: Results, model: str) -> dict[str, np.ndarray]:
    """Each checked value, per seed."""
    at = list(results.rows).index(model)
    metrics, slices = ({one.name for one in some} for some in (results.metrics, results.slices))
    names = [f"{part}/{one}" for part, some in CHECKED.items() for one in some if part in slices and one in metrics]
    found = {name: column.seed_means[at] for name, column in zip(names, results.measure(names), strict=True)}
    return {name: runs for name, runs in found.items() if np.isfinite(runs).all()}


def _bounds(name: str, runs: np.ndarray, usual_spread: float) -> list[float]:
    """The lowest, expected and highest value of a trained model."""
    # A few runs can agree by luck, so no value is held closer than is usual for its model or its metric.
    spread = max(runs.std(ddof=1) if len(runs) > 1 else 0, usual_spread)
    tolerance = max(DEVIATIONS * spread * np.sqrt(1 + 1 / len(runs)), _LEAST)
    low = runs.mean() - tolerance
    if name.endswith("/auc") and runs.min() > 0.6:  # however noisy a model is, it must fail when it stops learning
        low = max(low, (0.5 + runs.min()) / 2)
    return [low, runs.mean(), runs.mean() + tolerance]


def update(results: Results, against: str | Path | None = None, also: Sequence[Results] = ()) -> Path:
    """Write the reference. Runs in `also`, such as those in another precision, count towards the spread."""
    if results.outdated:
        raise BenchError(f"These have changed since they ran, so run them again first: {', '.join(results.outdated)}.")
    if any(other.split.fingerprint != results.split.fingerprint for other in also):
        raise BenchError("Results that widen the tolerance must come from the same split.")
    pooled = {}
    for model in results.rows:
        parts = [_runs(part, model) for part in (results, *also) if model in part.rows]
        pooled[model] = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    trained = [pooled[model] for model, row in results.rows.items() if not row.exact]
    rows: dict[str, dict[str, Any]] = {}
    for model, row in results.rows.items():
        values, own = {}, [runs.var(ddof=1) for runs in pooled[model].values() if len(runs) > 1]
        for name, runs in pooled[model].items():
            spreads = [other[name].std(ddof=1) for other in trained if len(other[name]) > 1]
            exactly = [runs[0] - EXACT, runs[0], runs[0] + EXACT]
            usual = float(max(np.median(spreads) if spreads else 0, np.sqrt(np.mean(own)) if own else 0))
            bounds = exactly if row.exact else _bounds(name, runs, usual)
            values[name] = [round(float(bound), 12 if row.exact else 4) for bound in bounds]
        rows[model] = {"exact": row.exact, "runs": len(pooled[model]["all/auc"]), "values": values}
    data = results.split.model_dump(include={"name", "synthetic", "fingerprint"})
    text = json.dumps({"data": data, "rows": rows}, indent=1)
    write_text(file := reference_file(results, against), re.sub(r"\n +(?=[\d\]-])", " ", text) + "\n")
    return file


def check(results: Results, against: str | Path | None = None) -> list[str]:
    """The differences, in words. Rows that the reference lacks are not checked."""
    file = reference_file(results, against)
    try:
        reference = read_json(file)
        if (wanted := reference["data"]["fingerprint"]) != results.split.fingerprint:
            return [f"The split has changed: its fingerprint is {results.split.fingerprint}, not {wanted}."]
        if not reference["rows"]:
            raise ValueError
        return [problem for model, row in reference["rows"].items() for problem in _differences(results, model, row)]
    except FileNotFoundError:
        raise BenchError(f"There is no reference {file}. Write one with `bench check --update`.") from None
    except (ValueError, KeyError, TypeError):
        raise BenchError(f"{file} is not a reference written by `bench check --update`.") from None


def _differences(results: Results, model: str, expected: dict[str, Any]) -> list[str]:
    if model not in results.rows:
        return [f"{model}: the row is missing."]
    if model in results.outdated:
        return [f"{model}: {results.outdated[model]}"]
    runs, problems = _runs(results, model), []
    for name, (low, usual, high) in expected["values"].items():
        value = np.nan if name not in runs else runs[name][0] if expected["exact"] else runs[name].mean()
        if not low <= value <= high:
            allowed = f"{usual:.9f}" if expected["exact"] else f"{low:.4f} to {high:.4f}"
            problems.append(f"{model}: {name} is {value:.9f}, expected {allowed}.")
    return problems
