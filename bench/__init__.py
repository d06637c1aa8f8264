"""A benchmark harness for news recommenders. Each name is imported on first use, to keep start-up quick."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bench.data.impressions import Impressions as Impressions
    from bench.data.impressions import Requests as Requests
    from bench.data.sources import load as load
    from bench.errors import BenchError as BenchError
    from bench.model import FitContext as FitContext
    from bench.model import Range as Range
    from bench.model import Recommender as Recommender
    from bench.model import Settings as Settings
    from bench.report.comparison import compare as compare
    from bench.report.page import write_report as write_report
    from bench.report.tables import table as table
    from bench.runs.audit import audit as audit
    from bench.runs.check import check as check
    from bench.runs.exporting import export as export
    from bench.runs.importing import import_predictions as import_predictions
    from bench.runs.recommend import recommend as recommend
    from bench.runs.results import Results as Results
    from bench.runs.run import ModelsFailed as ModelsFailed
    from bench.runs.run import run as run
    from bench.runs.sweep import sweep as sweep
    from bench.runs.tune import tune as tune

_MODULES = {
    "data.impressions": ("Impressions", "Requests"),
    "data.sources": ("load",),
    "errors": ("BenchError",),
    "model": ("FitContext", "Range", "Recommender", "Settings"),
    "report.comparison": ("compare",),
    "report.page": ("write_report",),
    "report.tables": ("table",),
    "runs.audit": ("audit",),
    "runs.check": ("check",),
    "runs.exporting": ("export",),
    "runs.importing": ("import_predictions",),
    "runs.recommend": ("recommend",),
    "runs.results": ("Results",),
    "runs.run": ("ModelsFailed", "run"),
    "runs.sweep": ("sweep",),
    "runs.tune": ("tune",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"bench.{module}"), name)
    raise AttributeError(f"module 'bench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(name for names in _MODULES.values() for name in names)
