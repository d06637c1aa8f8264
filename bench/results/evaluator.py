"""The one way from stored scores to metrics."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from bench.content import package_key
from bench.errors import BenchError
from bench.evaluation.background import Background
from bench.evaluation.judged import Evidence
from bench.evaluation.lookup import MeasureLike, find_measure
from bench.evaluation.metric import Measure
from bench.evaluation.summary import Column, Run, summarise
from bench.files import key_of, stamp
from bench.results.vectors import not_stored, title_vectors
from bench.sealing import ARRAYS_SUFFIX, read_arrays, write_arrays
from bench.store.folder import Store
from bench.store.records import SplitRecord


class Evaluator:
    """Measures the jobs of one split. A row is given as the score keys of its seeds."""

    def __init__(self, store: Store, split: SplitRecord) -> None:
        self.store, self.split = store, split
        self._kept: dict[Path, Column] = {}

    @cached_property
    def evidence(self) -> Evidence:
        vectors = cache(lambda: title_vectors(self.store, self.split))
        return Evidence(self.store.read_truth(self.split.fingerprint), cache(self._background), vectors)

    def _background(self) -> Background:
        if (arrays := read_arrays(self.store.background(self.split.fingerprint))) is None:
            raise not_stored("histories and click counts", self.store)
        return Background.from_arrays(arrays)

    @cached_property
    def at_hand(self) -> frozenset[str]:
        """The needs that can be met without a model or the data."""
        fingerprint = self.split.fingerprint
        found = {
            "categories": self.store.read_catalogue(fingerprint).has_categories,
            "background": self.store.background(fingerprint).exists(),
            "vectors": self.store.vectors(fingerprint).exists(),
        }
        return frozenset(need for need, is_met in found.items() if is_met)

    def run(self, key: str) -> Run:
        files = self.store.scores(key).record().views
        one_view_per_file = {file: view for view, file in files.items()}
        arrays = {file: self.store.map_scores(key, view) for file, view in one_view_per_file.items()}
        return {view: arrays[file] for view, file in files.items()}

    def mean(self, row: list[str], measure: MeasureLike) -> float:
        (column,) = self._summarise([row], [find_measure(measure)])
        return float(column.means[0])

    def _summarise(self, rows: list[list[str]], measures: list[Measure]) -> list[Column]:
        if "categories" not in self.at_hand and (unmet := [one for one in measures if "categories" in one.needs]):
            raise BenchError(f"This data has no article categories, so it gives no {unmet[0].name}.")
        return summarise(self.evidence, [[self.run(key) for key in row] for row in rows], measures)

    def columns(self, rows: list[list[str]], measures: Sequence[Measure]) -> list[Column]:
        """Means and tests. Those of installed metrics are kept until a score file or the code changes."""
        if twice := _namesakes(measures):
            raise BenchError(f"Two different metrics or slices are called {twice}. Give one another `name`.")
        folders = [self.store.scores(key).path for row in rows for key in row]
        files = [(file.name, stamp(file)) for folder in folders for file in sorted(folder.glob("*.*"))]
        folder = self.store.cache / key_of(rows, files, package_key("bench"))
        memos = {
            one.name: folder / (key_of(one.name, one.metric.source, one.slice.source) + ARRAYS_SUFFIX)
            for one in measures
            if one.metric.source and one.slice.source
        }
        found = {name: column for name, memo in memos.items() if (column := self._remembered(memo))}
        if missing := list({one.name: one for one in measures if one.name not in found}.values()):
            for one, column in zip(missing, self._summarise(rows, missing), strict=True):
                found[one.name] = column
                if one.name in memos:
                    self._remember(memos[one.name], column)
        return [found[one.name] for one in measures]

    def _remembered(self, memo: Path) -> Column | None:
        if memo not in self._kept and (arrays := read_arrays(memo)):
            self._kept[memo] = Column.from_arrays(arrays)
        return self._kept.get(memo)

    def _remember(self, memo: Path, column: Column) -> None:
        self._kept[memo] = column
        with suppress(OSError):  # a read-only folder still gives its tables
            write_arrays(memo, column.to_arrays())


def _namesakes(measures: Sequence[Measure]) -> str | None:
    origins: dict[tuple[str, str], str] = {}
    for role, one in ((role, getattr(measure, role)) for measure in measures for role in ("metric", "slice")):
        origin = f"{type(one).__module__}.{type(one).__qualname__} {vars(one)}"
        if origins.setdefault((role, one.name), origin) != origin:
            return str(one.name)
    return None
