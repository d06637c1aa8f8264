"""`bench sweep`: settings over several values, as ordinary jobs on a board of their own."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.commands.options import RunOptions, linker, runnable
from bench.commands.run import ModelsFailed
from bench.data.impressions import Impressions
from bench.data.tags import is_diverse
from bench.errors import BenchError, unknown
from bench.evaluation.lookup import find_measure
from bench.evaluation.names import COSTS
from bench.execution.execute import failures_of
from bench.execution.experiment import Experiment
from bench.planning.planner import Model, Planner
from bench.planning.rows import FixedRow, Row
from bench.plugins import installed
from bench.results.results import Results
from bench.store.folder import Store
from bench.store.records import Axes, ClickRatios, RowRecord, SweepPoint


@dataclass(frozen=True)
class Study:
    """Models side by side, each over the values of a key if there is one."""

    models: tuple[Model, ...]
    key: str | None = None
    values: Sequence[Any] = ()


def studies() -> dict[str, Study]:
    return {name: point.load() for name, point in installed("studies").items()}


def click_ratios(experiment: Experiment, key: str, value: Any) -> ClickRatios | None:
    """For the two settings that define a tag."""
    tag = {"diversity_window": "diverse", "popularity_percentile": "popular"}.get(key)
    if tag is None:
        return None
    split = experiment.split

    def ratio(part: Impressions) -> float | None:
        clicks = replace(part.requests(), candidates=part.clicks).seen_by({"history", "live"}, split.log)
        if tag == "popular":
            tagged = clicks.live.popular(value)
        else:
            tagged = is_diverse(clicks.history, clicks.candidates, split.articles.category_codes, value)
        return float(tagged.sum() / (~tagged).sum()) if not tagged.all() else None

    return ClickRatios(tag=tag, train=ratio(split.train), test=ratio(split.test))


@dataclass(frozen=True)
class _Point:
    row: Row | FixedRow
    key: str | None = None
    value: Any = None
    series: str = ""


Series = str | tuple[Model, str, Sequence[Any]]
"""A study, a row, or a model with a key and its values."""


def sweep(
    model: Model,
    key: str | None = None,
    values: Sequence[Any] = (),
    data: str | Path | None = None,
    *,
    beside: Sequence[Series] = (),
    metric: str | None = None,
    against: str | None = None,
    test_sample: int | None = None,
    **options: Any,
) -> Results:
    """Run `model` with each value of `key`. Without a key, `model` names a study.

    `beside` adds more series. `metric` and `against` are the axes that its figure is to have.
    """
    if key is None and not beside and model not in studies():
        raise BenchError(f"{unknown('study', str(model), studies())} Or give a model and KEY=v1,v2.")
    for axis in (metric, against):
        if axis is not None and axis not in COSTS:
            find_measure(axis)
    given = RunOptions(data, **options)
    planner, every = given.planner(), [str(model) if key is None else (model, key, values), *beside]
    planned = [_planned(planner, series) for series in every]
    experiment = given.experiment(test_sample)
    with given.execution(experiment).started() as execution:
        links = linker(planner, [], execution)
        found = [points or [_Point(links.find(str(one)))] for points, one in zip(planned, every, strict=True)]
        points = {point.row.name: point for series in found for point in series}
        rows = [links.linked(point.row) for point in points.values() if isinstance(point.row, Row)]
        experiment.store.mark_latest()
        works = execution.run(runnable(rows, execution.split))
        records = {name: point.row.record for name, point in points.items() if isinstance(point.row, FixedRow)}
        for work in works:
            records[work.row.name] = record = work.record(given.command)
            if swept := (point := points[work.row.name]).key:
                ratios = click_ratios(experiment, swept, point.value)
                record.sweep = SweepPoint(key=swept, value=point.value, ratios=ratios, series=point.series)
        failures, fingerprint = failures_of(works), execution.split.fingerprint
        board = "+".join(map(_name_of, every))
        _enter(experiment.store, fingerprint, board, records, failures, Axes(metric=metric, against=against))
    finished = Results(experiment.store.path, board=board, fingerprint=fingerprint)
    if failures:
        raise ModelsFailed(failures, finished)
    return finished


def _name_of(series: Series) -> str:
    if isinstance(series, str):
        return Planner.name_of(series)
    return f"{','.join(map(Planner.name_of, _models_of(series[0])))}.{series[1]}"


def _models_of(given: Model) -> tuple[Model, ...]:
    return tuple(name.strip() for name in given.split(",")) if isinstance(given, str) else (given,)


def _planned(planner: Planner, series: Series) -> list[_Point]:
    """Nothing for a lone row, which may be a stored one."""
    if isinstance(series, str) and series not in studies():
        return []
    study = studies()[series] if isinstance(series, str) else Study(_models_of(series[0]), *series[1:])
    models = planner.expand(study.models)
    rows = planner.rows(models)
    if not study.key:
        return [_Point(row) for row in rows]
    if not study.values or len(set(map(repr, study.values))) < len(study.values):
        raise BenchError("A sweep takes different values, as in: nrms dropout=0.1,0.2.")
    return [
        _Point(
            replace(planner.row(model, {study.key: value}), name=f"{row.name}[{study.key}={value}]"),
            study.key,
            value,
            row.label.partition(" [")[0],
        )
        for model, row in zip(models, rows, strict=True)
        for value in study.values
    ]


def _enter(
    store: Store, fingerprint: str, board: str, records: dict[str, RowRecord], failed: Collection[str], axes: Axes
) -> None:
    """A sweep takes the place of the last one of its name. If any of it failed, no earlier row is given up."""
    finished = {name: record for name, record in records.items() if name not in failed}
    if not finished:
        return
    with store.editing() as manifest:
        boards = manifest.splits[fingerprint].boards
        boards[board] = boards.get(board, {}) | finished if failed else finished
        manifest.studies[board], manifest.axes[board] = fingerprint, axes
