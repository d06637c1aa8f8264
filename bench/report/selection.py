"""Which rows a table shows, in which order, and under which headings."""

import logging
from dataclasses import dataclass

import numpy as np

from bench.errors import BenchError, refuse_unknown
from bench.evaluation.lookup import find_measure
from bench.model import LIVE_INPUTS
from bench.report.definition import Definition
from bench.results.results import Results, expanded, is_own
from bench.store.records import RowRecord

_SECTIONS = ("", "Beyond the paper", "Own models")


@dataclass(frozen=True)
class Selection:
    datasets: dict[str, Results]
    """By title, each with only the rows that are shown."""
    sections: dict[str, str]
    """The rows in order, each with the heading that it stands under."""


def select(every: list[Results], definition: Definition) -> Selection:
    known = {name: row for results in reversed(every) for name, row in results.rows.items()}
    rows = {name: known[name] for results in every for name in results.rows}
    titles = _titles(every)
    refuse_unknown("model or dataset to rename", definition.rename, [*rows, *titles])
    groups = {title: expanded(members, rows) for title, members in definition.groups.items()}
    names = _by_inputs(_wanted(rows, groups, definition), rows, definition)
    for results in every:
        if definition.reference:
            results.row(definition.reference)
        if not set(names) & results.rows.keys():
            results.require_metrics()
            raise BenchError(f"No row of {results.store.path} is left to show.")
    shown = [results.only([name for name in names if name in results.rows]) for results in every]
    if definition.sort is not None:
        names = _sorted(names, shown[0], definition)
    datasets = {definition.rename.get(title, title): one for title, one in zip(titles, shown, strict=True)}
    if len(datasets) < len(every):
        raise BenchError("The same results, or the same name for them, were given twice.")
    return Selection(datasets, _sections(names, rows, groups, definition))


def _titles(every: list[Results]) -> list[str]:
    names = [results.split.name for results in every]
    return [name if names.count(name) == 1 else str(one.store.path) for name, one in zip(names, every, strict=True)]


def _wanted(rows: dict[str, RowRecord], groups: dict[str, list[str]], definition: Definition) -> list[str]:
    grouped, reference = [name for members in groups.values() for name in members], definition.reference
    if twice := [name for name in grouped if grouped.count(name) > 1]:
        raise BenchError(f"{twice[0]} is in two groups.")
    refuse_unknown("model in these results", [reference] if reference else [], rows)
    usual = _variants(definition.ablation, rows) if definition.ablation else list(rows)
    names = list(dict.fromkeys([*(expanded(definition.models, rows) if definition.models else usual), *grouped]))
    if reference and reference not in definition.models:
        others = [name for name in names if name != reference]
        return [reference, *others] if definition.ablation else [*others, reference]
    return names


def _variants(base: str, rows: dict[str, RowRecord]) -> list[str]:
    """The rows that are built on it or, if there are none, the other rows of its model."""
    built_on = [name for name, row in rows.items() if base in row.bases]
    same_model = [name for name, row in rows.items() if name != base and row.model and row.model == rows[base].model]
    if not (built_on or same_model):
        raise BenchError(f"{base} has no variants here. Define some with its `base`, or name them as --models.")
    return built_on or same_model


def _by_inputs(names: list[str], rows: dict[str, RowRecord], definition: Definition) -> list[str]:
    needed, barred = set(definition.with_inputs), set(definition.without_inputs)
    if not (needed or barred):
        return names
    if unknown := [name for name in names if rows[name].has_unknown_inputs and name != definition.reference]:
        logging.getLogger(__name__).info("Left out, since their inputs are unknown: %s.", ", ".join(unknown))
    # Showings are a live input, and a part of what `live` gives.
    inputs = {name: {*row.inputs, *(LIVE_INPUTS if row.is_live else ())} for name, row in rows.items()}
    fitting = [name for name in names if needed <= inputs[name] and barred.isdisjoint(inputs[name])]
    if definition.reference and definition.reference not in fitting:
        own = ", ".join(rows[definition.reference].inputs) or "none"
        raise BenchError(f"The choice of inputs would drop {definition.reference} itself, whose inputs are: {own}.")
    return [name for name in fitting if name not in unknown]


def _sorted(names: list[str], results: Results, definition: Definition) -> list[str]:
    """Best first."""
    measure = find_measure(definition.sort)
    sign = -1 if measure.metric.higher_is_better else 1
    means = results.column(measure.metric, measure.slice).means
    places = dict(zip(results.rows, np.where(np.isnan(means), np.inf, sign * means), strict=True))
    return sorted(names, key=lambda name: places.get(name, np.inf))


def _sections(
    names: list[str], rows: dict[str, RowRecord], groups: dict[str, list[str]], definition: Definition
) -> dict[str, str]:
    if groups:
        order = names if definition.sort is not None else [name for members in groups.values() for name in members]
        grouped = {name: title for title, members in groups.items() for name in order if name in members}
        loose = dict.fromkeys((name for name in names if name not in grouped), "")
        sections = loose | {name: title for name, title in grouped.items() if name in names}
        if definition.ours in loose:
            sections[definition.ours] = sections.pop(definition.ours)
        return sections
    kinds = [2 if is_own(name, rows[name]) else int(rows[name].section != "paper") for name in names]
    is_the_papers = not (definition.columns or definition.reference or definition.sort is not None)
    if is_the_papers and len(set(kinds)) > 1 and kinds == sorted(kinds):
        return {name: "" if kind == kinds[0] else _SECTIONS[kind] for name, kind in zip(names, kinds, strict=True)}
    return dict.fromkeys(names, "")
