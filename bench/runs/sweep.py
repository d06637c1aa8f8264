"""`bench sweep`: one setting over several values, as ordinary jobs on a board of their own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from bench.data.sources import DEMO
from bench.data.splits import Split
from bench.data.tags import is_diverse
from bench.errors import BenchError, unknown
from bench.runs.plan import Row
from bench.runs.results import Results
from bench.runs.run import ModelsFailed
from bench.runs.setup import Setup, runnable


@dataclass(frozen=True)
class Study:
    """Either one model over the values of a key, or several models side by side."""

    models: tuple[str, ...]
    key: str | None = None
    values: tuple[Any, ...] = ()


def studies() -> dict[str, Study]:
    return {point.name: point.load() for point in entry_points(group="newsbench.studies")}


def click_ratios(split: Split, key: str, value: Any) -> dict[str, Any] | None:
    """Tagged clicks per other click, for the two settings that define a tag."""
    tag = {"diversity_window": "diverse", "popularity_percentile": "popular"}.get(key)
    if tag is None:
        return None
    ratios: dict[str, Any] = {"tag": tag}
    for name, part in (("train", split.train), ("test", split.test)):
        clicks = replace(part.requests(), candidates=part.clicks).seen_by({"history", "live"}, split.log)
        if tag == "popular":
            tagged = clicks.live.popular(value)
        else:
            tagged = is_diverse(clicks.history, clicks.candidates, split.articles.category_codes, value)
        ratios[name] = float(tagged.sum() / (~tagged).sum()) if not tagged.all() else None
    return ratios


def sweep(
    model: str,
    key: str | None = None,
    values: Sequence[Any] = (),
    data: str | Path = DEMO,
    *,
    test_sample: int | None = None,
    **options: Any,
) -> Results:
    """Run `model` with each value of `key`. Without a key, `model` names a study."""
    if key is None and model not in studies():
        raise BenchError(f"{unknown('study', model, studies())} Or give a model and KEY=v1,v2.")
    study = studies()[model] if key is None else Study((model,), key, tuple(values))
    setup = Setup(data, **options)
    planner = setup.planner()
    rows = planner.rows(study.models)
    board = model if key is None else f"{rows[0].name}.{key}"
    if study.key:
        if len(rows) > 1 or not study.values or len(set(map(repr, study.values))) < len(study.values):
            raise BenchError("A sweep takes one model and different values, as in: nrms dropout=0.1,0.2.")
        points = [planner.row(study.models[0], {study.key: value}) for value in study.values]
        rows = [_named(row, rows[0].label, study.key, value) for row, value in zip(points, study.values, strict=True)]
    session = setup.session(test_sample)
    rows = runnable(rows, session)
    session.store.mark_latest()
    with setup.execution(session) as execution:
        execution.run(rows, board=None, command=setup.command)
    entries = {row.name: execution.entry(row) for row in rows}
    for row, value in zip(rows, study.values, strict=False):
        entries[row.name]["sweep"] = {
            "key": study.key,
            "value": value,
            "ratios": click_ratios(session.split, str(study.key), value),
        }
    fingerprint = session.info["fingerprint"]
    with session.store.editing() as manifest:
        manifest["studies"][board] = fingerprint
        manifest["splits"][fingerprint]["boards"][board] = {
            name: entries[name] for name in entries if name not in execution.failures
        }
    finished = Results(session.store.path, board=board, fingerprint=fingerprint)
    if execution.failures:
        raise ModelsFailed(execution.failures, finished)
    return finished


def _named(row: Row, label: str, key: str, value: Any) -> Row:
    name = f"{row.name}[{key}={value}]"
    return replace(row, name=name, label=f"{label} [{key}={value}]", jobs=[replace(job, name=name) for job in row.jobs])
