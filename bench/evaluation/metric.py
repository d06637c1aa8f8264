"""What a metric and a slice are. Tables, tests, docs and the report all draw on these objects."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bench.errors import BenchError, explain
from bench.evaluation.judged import Judged, Ranking

NEEDS = ("categories", "background", "vectors")


class Defined:
    """The docstring is the definition that readers are shown."""

    name: str = ""
    """The name in records. By default the one that it is registered under, or else the class's."""
    title: str = ""
    """The name in headings."""
    needs: ClassVar[Set[str]] = frozenset()
    """Any of NEEDS. Where the results lack one, this is left out unless it is asked for."""
    source: str | None = None
    """Names the installed code. Without it, nothing computed from this is remembered."""

    @property
    def definition(self) -> str:
        return " ".join(inspect.cleandoc(vars(type(self)).get("__doc__") or "").split("\n\n")[0].split())

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Name this in any failure of the block."""
        try:
            yield
        except BenchError:
            raise
        except Exception as error:
            raise BenchError(f"{self.name} failed: {explain(error)}") from error

    def checked(self, method: Callable[[Any], Any], given: Any, length: int) -> np.ndarray:
        """The method's answer, refused unless it has one number per impression."""
        with self.blamed():
            found = np.asarray(method(given), np.float64)
        if found.shape != (length,):
            raise BenchError(f"{self.name} gave an array of shape {found.shape} for {length} impressions.")
        if np.isinf(found).any():
            raise BenchError(f"{self.name} gave infinite values. Give NaN where it is undefined.")
        return found


class Quantity(Defined):
    """What any kind of metric has."""

    higher_is_better: ClassVar[bool] = True
    has_cutoff: ClassVar[bool] = False
    """Whether it is asked for as `name@k`."""

    def __init__(self, k: int = 0) -> None:
        self.k = k


class Metric(Quantity, ABC):
    """Subclass this and write `values`. Tables show their mean, with tests."""

    @abstractmethod
    def values(self, ranking: Ranking) -> np.ndarray:
        """One number per impression; NaN where the metric is undefined."""

    def measured(self, ranking: Ranking) -> np.ndarray:
        return self.checked(self.values, ranking, len(ranking.impressions))


class SliceMetric(Quantity, ABC):
    """One number for a whole slice, which cannot be tested. A large slice comes in pieces, whose totals are added."""

    @abstractmethod
    def totals(self, ranking: Ranking, inside: np.ndarray) -> np.ndarray:
        """Sums over the impressions that `inside` marks."""

    @abstractmethod
    def value(self, totals: np.ndarray) -> float: ...


AnyMetric = Metric | SliceMetric


class Slice(Defined, ABC):
    """Subclass this and write `holds`."""

    view: ClassVar[str] = "all"
    """The scores that are judged."""

    @abstractmethod
    def holds(self, impressions: Judged) -> np.ndarray:
        """True for each impression that is in the slice."""

    def mask(self, impressions: Judged) -> np.ndarray:
        found = self.checked(self.holds, impressions, len(impressions))
        if ((found != 0) & (found != 1)).any():
            raise BenchError(f"{self.name} must give True or False for each impression.")
        return found == 1


@dataclass(frozen=True)
class Measure:
    """A metric on a slice: one column of a table."""

    slice: Slice
    metric: AnyMetric

    @property
    def name(self) -> str:
        return f"{self.slice.name}/{self.metric.name}"

    @property
    def needs(self) -> frozenset[str]:
        return frozenset({*self.slice.needs, *self.metric.needs})
