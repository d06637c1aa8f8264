"""Figures sized for a paper's column. Markers, dashes and greys tell series apart, never colour alone."""

import io
from collections.abc import Sequence
from itertools import cycle, product
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.evaluation.lookup import find_metric
from bench.files import replacing
from bench.report.axes import Axis
from bench.report.captions import kind_of
from bench.report.placing import label_points
from bench.results.results import Results
from bench.store.records import SweepPoint

COLUMN_INCHES = 3.4
_STYLE: Any = {
    "font.size": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "newsbench",
    "text.parse_math": False,
}
_SERIES: list[dict[str, Any]] = [
    {"marker": marker, "linestyle": dashes, "color": colour, "markersize": 3.5, "linewidth": 1}
    for marker, dashes, colour in (
        ("o", "-", "#000000"),
        ("s", "--", "#1f5fa8"),
        ("^", ":", "#c2571a"),
        ("D", "-.", "#777777"),
        ("v", "-", "#2a7f4f"),
        ("P", "--", "#7b4fa3"),
        ("X", ":", "#000000"),
    )
]
_KINDS = {"Live inputs": ("^", "#c2571a"), "No live inputs": ("o", "#1f5fa8"), "Inputs unknown": ("x", "#777777")}
_styled = matplotlib.rc_context(_STYLE)


def _panels(results: Results, count: int, height: float, width: float = COLUMN_INCHES) -> tuple[Figure, list[Axes]]:
    figure = Figure((width, height), layout="constrained")
    split = results.split
    source = f"{split.name} (synthetic)" if split.synthetic else split.name
    source += f", {split.judged:,} impressions"
    if split.sampled_from:
        source += " (sampled)"
    if any(map(results.is_cut_short, results.rows)):
        source += ", short training"
    figure.suptitle(source, fontsize=7, color="#555555")
    return figure, list(figure.subplots(count, squeeze=False)[:, 0])


def _series_of(results: Results) -> dict[str, list[int]]:
    """The places of each swept model's rows."""
    series: dict[str, list[int]] = {}
    for at, row in enumerate(results.rows.values()):
        if row.sweep:
            series.setdefault(row.sweep.series, []).append(at)
    return series


@_styled
def sweep_figure(results: Results, points: list[SweepPoint], axes: Sequence[Axis]) -> Figure:
    """Metrics over a setting with 95% intervals, and below them the click ratios if there are any."""
    series = _series_of(results)
    ratios = [point.ratios for point in points if point.ratios] if len(series) == 1 else []
    figure, panels = _panels(results, 1 + bool(ratios), 3.9 if ratios else 2.5)
    names = list(dict.fromkeys(str(point.value) for point in points))
    numeric = all(type(point.value) in (int, float) for point in points)
    places = np.array([point.value if numeric else names.index(str(point.value)) for point in points], float)
    for ((name, rows), axis), style in zip(product(series.items(), axes), cycle(_SERIES)):
        order = np.array(rows)[np.argsort(places[rows])]
        errors = None if axis.margins is None else axis.margins[order]
        label = name if len(series) > 1 else axis.title
        panels[0].errorbar(places[order], axis.values[order], errors, capsize=2, elinewidth=0.6, label=label, **style)
    what = axes[0].title if len(axes) == 1 else "Mean"
    panels[0].set_ylabel(what if axes[0].margins is None else f"{what} and 95% interval")
    if ratios:
        order = np.argsort(places)
        for part, style in zip(("train", "test"), _SERIES, strict=False):
            shares = np.array([getattr(one, part) for one in ratios], float)
            panels[1].plot(places[order], shares[order], label=part, **style)
        panels[1].set_ylabel(f"{ratios[0].tag} / personal clicks")
    for panel in panels:
        if numeric and places.min() > 0 and places.max() / places.min() >= 30:
            panel.set_xscale("log")
            panel.minorticks_off()
        panel.set_xticks(places, [str(point.value) for point in points])
        panel.legend(ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1), columnspacing=0.8, handlelength=1.6)
    panels[-1].set_xlabel(points[0].key)
    return figure


def _without_shared_settings(labels: list[str]) -> list[str]:
    """Settings that all rows have tell none apart, and would not fit in a legend."""
    names, _, settings = zip(*(label.partition(" [") for label in labels), strict=True)
    return list(names) if len(set(settings)) == 1 else labels


@_styled
def control_figure(results: Results, metric: str) -> Figure:
    """The paper's Figure 3: accuracy, and diverse articles in the top 10, on three slices."""
    figure, panels = _panels(results, 2, 4.2)
    slices = [name for name in ("all", "diverse", "personal") if results.measure([(name, "auc")])[0].n]
    width, labels = 0.8 / len(results.rows), _without_shared_settings([row.label for row in results.rows.values()])
    for panel, shown in zip(panels, map(find_metric, (metric, "diverse@10")), strict=True):
        columns = results.measure([(name, shown) for name in slices])
        fills = cycle((("white", ""), ("#cccccc", ""), ("white", "////"), ("#666666", "")))
        for at, (label, (colour, hatch)) in enumerate(zip(labels, fills, strict=False)):
            places = np.arange(len(slices)) + (at + 0.5) * width - 0.4
            margins = [np.nan if column.margins is None else column.margins[at] for column in columns]
            style: Any = {"color": colour, "hatch": hatch, "edgecolor": "black", "lw": 0.6, "error_kw": {"lw": 0.7}}
            panel.bar(places, [column.means[at] for column in columns], width, yerr=margins, label=label, **style)
        panel.set_xticks(
            range(len(slices)), [f"{name}\nn = {one.n:,}" for name, one in zip(slices, columns, strict=True)]
        )
        panel.set_ylabel(shown.title)
    panels[0].legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return figure


def _marker(results: Results, model: str) -> tuple[str, dict[str, Any]]:
    """What the legend calls this kind of row, and its look."""
    kind = kind_of(results.rows[model])
    marker, colour = _KINDS[kind]
    if results.is_cut_short(model):
        return f"{kind}, cut short", {"marker": marker, "color": colour, "mfc": "white", "ms": 4.5}
    return kind, {"marker": marker, "color": colour, "ms": 4.5}


@_styled
def against_figure(
    results: Results, up: Axis, across: Axis, size: tuple[float, float] = (COLUMN_INCHES, 3.2)
) -> Figure:
    """One thing against another. A swept model is a line, whose points are named by their values."""
    figure, (panel,) = _panels(results, 1, size[1], size[0])
    rows, legend = list(results.rows.items()), {}
    unlike_lone_rows = [style for style in _SERIES if style["marker"] not in "o^"]
    for (name, members), style in zip(_series_of(results).items(), cycle(unlike_lone_rows)):
        points = [point for at in members if (point := rows[at][1].sweep)]
        if all(type(point.value) in (int, float) for point in points):
            members = [members[at] for at in np.argsort([point.value for point in points])]
        else:  # values without an order are not joined
            style = style | {"linestyle": "none"}
        is_live = rows[members[0]][1].is_live
        title = f"{name}{' (live)' if is_live else ''}: {points[0].key}"
        (legend[title],) = panel.plot(across.values[members], up.values[members], **style)
    for at, (model, row) in enumerate(rows):
        if not row.sweep:
            name, look = _marker(results, model)
            (legend[name],) = panel.plot(across.values[at], up.values[at], linestyle="none", gid=f"point-{at}", **look)
    panel.set(xlabel=across.title, ylabel=up.title, xscale="log" if across.is_logarithmic else "linear")
    if across.is_logarithmic:
        panel.xaxis.set_major_formatter("{x:g}")
        panel.xaxis.set_minor_formatter("")
    else:
        panel.locator_params("x", nbins=6)
    panel.margins(0.14)
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=2 if size[0] <= COLUMN_INCHES else 4)
    names = [str(row.sweep.value) if row.sweep else row.label for _, row in rows]
    label_points(panel, np.column_stack([across.values, up.values]), names)
    return figure


@_styled
def learning_figure(results: Results, model: str) -> Figure:
    """Validation AUC over training, one line per seed."""
    figure = Figure((COLUMN_INCHES / 1.5, 1.6), layout="constrained")
    panel = figure.subplots()
    for job, style in zip(results.jobs[model], cycle(_SERIES)):
        curve = job.fit.curve
        panel.plot([point["step"] for point in curve], [point["auc"] for point in curve], **style)
    panel.set(title=results.rows[model].label, xlabel="Step", ylabel="Validation AUC")
    panel.set_xlim(left=0)
    return figure


@_styled
def to_svg(figure: Figure) -> str:
    """An element for a page. Its text stays text, which the browser sets."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(
            output := io.StringIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return "<svg" + output.getvalue().partition("<svg")[2]


@_styled
def save_figure(figure: Figure, stem: Path) -> list[Path]:
    files = [stem.with_name(f"{stem.name}.{form}") for form in ("pdf", "svg", "png")]
    for file in files:
        with replacing(file) as scratch:
            figure.savefig(scratch, format=file.suffix[1:], dpi=200)
    return files
