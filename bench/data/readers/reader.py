"""What every reader of data is. They register under the entry point group `newsbench.readers`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from bench.data.impressions import Impressions
from bench.data.readers.files import File
from bench.data.splits import Dataset


@dataclass(frozen=True)
class FurtherData:
    """Impressions for a fitted model to score."""

    impressions: Impressions
    known: list[Impressions] = field(default_factory=list)
    """The run's own periods over the same catalogue, for live signals."""
    notes: list[str] = field(default_factory=list)


class Reader(ABC):
    """Subclass this and write `find` and `read`."""

    family: ClassVar[str] = "mind"
    """The leaderboard whose form its submissions take."""
    builds_histories: ClassVar[bool] = False
    """Whether further data gets its histories from the run's."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    @abstractmethod
    def find(cls, path: Path) -> "Reader | None":
        """A reader for the path, if it holds this kind of data. Every command asks, so look only briefly."""

    @abstractmethod
    def read(self) -> Dataset: ...

    @property
    def name(self) -> str:
        """For captions and the results folder."""
        return self.path.stem if self.path.is_file() else self.path.name

    def files(self) -> Iterable[File]:
        """All that `read` depends on. While none changes, a finished run does not read the data again."""
        return self.path.rglob("*") if self.path.is_dir() else [self.path]

    def read_further(self, run: "Reader | None") -> FurtherData:
        """For `export --data`. `run` is the reader of the run's data, if the model needs that."""
        dataset = self.read()
        return FurtherData(dataset.dev, [dataset.train], list(dataset.notes))
