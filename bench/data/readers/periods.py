"""Datasets that come as one folder per period, as MIND and EB-NeRD do."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from bench.data.impressions import Impressions
from bench.data.readers import locate
from bench.data.readers.files import File, children, files_in, is_table_name, named
from bench.data.readers.reader import FurtherData, Reader
from bench.data.simulate import MARKER
from bench.data.splits import Dataset
from bench.errors import BenchError


def file_of(folder: File, stem: str, usual_name: str) -> File:
    if (file := named(folder, stem)) is None:
        raise BenchError(f"{folder / usual_name} is missing.")
    return file


class PeriodReader(Reader):
    @abstractmethod
    def read_periods(self, folders: list[File]) -> tuple[list[Impressions], list[str]]:
        """The periods over one catalogue, and notes on what was missing."""

    @cached_property
    def periods(self) -> list[File]:
        return list(locate.train_and_dev(self.path))

    @property
    def name(self) -> str:
        return self.path.name.removesuffix(".zip")

    def files(self) -> Iterable[File]:
        parents: list[Any] = [period.parent for period in self.periods]
        beside = [one for parent in parents for one in children(parent) if is_table_name(one.name, "articles")]
        return [file for place in (*self.periods, *beside) for file in files_in(place)]

    def read(self) -> Dataset:
        (train, dev), notes = self.read_periods(self.periods)
        synthetic = any((period / MARKER).is_file() for period in self.periods)
        return Dataset(self.name, train, dev, synthetic, tuple(notes), self.family)

    def read_further(self, run: Reader | None) -> FurtherData:
        earlier = run.periods if isinstance(run, PeriodReader) and run.family == self.family else []
        (*known, further), notes = self.read_periods([*earlier, locate.latest_period(self.path)])
        return FurtherData(further, known, notes)
