"""`bench check`: have results left their reference?"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench.errors import BenchError
from bench.evaluation.names import VIEWS
from bench.files import read_json, write_json
from bench.runs.results import Results
from bench.runs.store import ROOT

CHECKED = ("auc", "mrr", "hr@5", "ndcg@5", "ndcg@10", "gini@10", "new@10")
EXACT = 1e-9
DEVIATIONS = 4
_LEAST = 0.01
"""Three seeds can agree by luck; no trained model is held closer than this."""


def reference_file(results: Results, against: str | Path | None) -> Path:
    return ROOT / "reference" / f"{results.info['name']}.json" if against is None else Path(against)


def _runs(results: Results, model: str) -> dict[str, np.ndarray]:
    """Each checked value, per seed."""
    at = list(results.rows).index(model)
    found = {
        f"{view}/{metric}": column.seed_means[at]
        for view in VIEWS
        for metric, column in results.columns[view].items()
        if metric in CHECKED
    }
    return {name: runs for name, runs in found.items() if np.isfinite(runs).all()}


def _bounds(name: str, runs: np.ndarray, others: list[np.ndarray], exact: bool) -> dict[str, float]:
    if exact:
        return {"value": runs[0], "low": runs[0] - EXACT, "high": runs[0] + EXACT}
    pooled = np.concatenate([runs, *others])
    mean = pooled.mean()
    tolerance = max(DEVIATIONS * pooled.std(ddof=1) * np.sqrt(1 + 1 / len(pooled)) if len(pooled) > 1 else 0, _LEAST)
    low = mean - tolerance
    if name == "all/auc" and pooled.min() > 0.5:  # however noisy a model is, it must fail when it stops learning
        low = max(low, (0.5 + pooled.min()) / 2)
    return {"value": mean, "low": low, "high": mean + tolerance}


def update(results: Results, against: str | Path | None = None, also: Sequence[Results] = ()) -> Path:
    """Write the reference. Runs in `also`, such as those in another precision, count towards the spread."""
    if results.outdated:
        raise BenchError(f"The code of {', '.join(results.outdated)} has changed since it ran. Run it again first.")
    if any(other.info["fingerprint"] != results.info["fingerprint"] for other in also):
        raise BenchError("Results that widen the tolerance must come from the same split.")
    rows = {}
    for model, row in results.rows.items():
        others = [_runs(other, model) for other in also if model in other.rows]
        rows[model] = {
            "exact": row["exact"],
            "runs": len(row["jobs"]) + sum(len(other["all/auc"]) for other in others),
            "values": {
                name: {
                    key: round(float(bound), 12)
                    for key, bound in _bounds(name, runs, [other[name] for other in others], row["exact"]).items()
                }
                for name, runs in _runs(results, model).items()
            },
        }
    data = {key: results.info[key] for key in ("name", "synthetic", "fingerprint")}
    write_json(file := reference_file(results, against), {"data": data, "rows": rows})
    return file


def check(results: Results, against: str | Path | None = None) -> list[str]:
    """The differences, in words. Rows that the reference lacks are not checked."""
    file = reference_file(results, against)
    try:
        reference = read_json(file)
        if (wanted := reference["data"]["fingerprint"]) != results.info["fingerprint"]:
            return [f"The split has changed: its fingerprint is {results.info['fingerprint']}, not {wanted}."]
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
        return [f"{model}: its code has changed since it ran. Run it again."]
    runs, problems = _runs(results, model), []
    for name, bounds in expected["values"].items():
        value = np.nan if name not in runs else runs[name][0] if expected["exact"] else runs[name].mean()
        if not bounds["low"] <= value <= bounds["high"]:
            allowed = f"{bounds['value']:.9f}" if expected["exact"] else f"{bounds['low']:.4f} to {bounds['high']:.4f}"
            problems.append(f"{model}: {name} is {value:.9f}, expected {allowed}.")
    return problems
