"""A benchmark harness for news recommenders. Each name is imported on first use, to keep start-up quick."""

import importlib
from typing import TYPE_CHECKING, Any

from bench.timeouts import limit_hub_timeouts

if TYPE_CHECKING:
    from bench.commands.attach import attach as attach
    from bench.commands.audit import audit as audit
    from bench.commands.check import check as check
    from bench.commands.exporting import export as export
    from bench.commands.importing import import_predictions as import_predictions
    from bench.commands.recipe import recipe as recipe
    from bench.commands.recommend import load_model as load_model
    from bench.commands.recommend import recommend as recommend
    from bench.commands.run import ModelsFailed as ModelsFailed
    from bench.commands.run import run as run
    from bench.commands.sweep import sweep as sweep
    from bench.commands.tune import tune as tune
    from bench.data.impressions import Impressions as Impressions
    from bench.data.impressions import Requests as Requests
    from bench.data.readers.log_datasets import dataset_of as dataset_of
    from bench.data.readers.reader import Reader as Reader
    from bench.data.sources import load as load
    from bench.errors import BenchError as BenchError
    from bench.evaluation.metric import Metric as Metric
    from bench.evaluation.metric import Slice as Slice
    from bench.evaluation.metric import SliceMetric as SliceMetric
    from bench.model import FitContext as FitContext
    from bench.model import Range as Range
    from bench.model import Recommender as Recommender
    from bench.model import Settings as Settings
    from bench.report.comparison import compare as compare
    from bench.report.page import write_report as write_report
    from bench.report.studies import plot as plot
    from bench.report.tables import table as table
    from bench.results.results import Results as Results

limit_hub_timeouts()

_MODULES = {
    "data.impressions": ("Impressions", "Requests"),
    "data.readers.log_datasets": ("dataset_of",),
    "data.readers.reader": ("Reader",),
    "data.sources": ("load",),
    "errors": ("BenchError",),
    "evaluation.metric": ("Metric", "Slice", "SliceMetric"),
    "model": ("FitContext", "Range", "Recommender", "Settings"),
    "report.comparison": ("compare",),
    "report.page": ("write_report",),
    "report.studies": ("plot",),
    "report.tables": ("table",),
    "commands.attach": ("attach",),
    "commands.recipe": ("recipe",),
    "commands.audit": ("audit",),
    "commands.check": ("check",),
    "commands.exporting": ("export",),
    "commands.importing": ("import_predictions",),
    "commands.recommend": ("load_model", "recommend"),
    "results.results": ("Results",),
    "commands.run": ("ModelsFailed", "run"),
    "commands.sweep": ("sweep",),
    "commands.tune": ("tune",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"bench.{module}"), name)
    raise AttributeError(f"module 'bench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(name for names in _MODULES.values() for name in names)
