"""A publisher's own log, with or without non-clicks, and RecBole's atomic files."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bench.data.readers import locate
from bench.data.readers.cells import Cells
from bench.data.readers.description import (
    LOG_HEADINGS,
    REQUIRED,
    Description,
    existing,
    settings_in,
    shipped,
    suggestion,
)
from bench.data.readers.files import (
    TABLE_ENDINGS,
    File,
    children,
    files_in,
    is_table_name,
    is_zip,
    matching,
    named,
)
from bench.data.readers.log_datasets import Log
from bench.data.readers.reader import FurtherData, Reader
from bench.data.readers.tables import Headings, Table, is_wordy, located
from bench.data.splits import Dataset
from bench.errors import BenchError

_LOG = r"impressions|logs?|clicks|events|interactions|.*\.inter"
_ARTICLES = r"articles|articles_metadata|news|items|.*\.item"


@dataclass(frozen=True)
class _Files:
    log: list[File]
    articles: list[File]

    @staticmethod
    def at(path: Path) -> "_Files":
        """A folder's log is the table with a usual name, or else all but the articles."""
        if path.is_dir() or is_zip(path):
            root = locate.enter(path)
            usual = named(root, _LOG)
            log = files_in(usual) if usual else [file for file in files_in(root) if _may_be_log(file.name)]
            folders = [root, path.parent if is_zip(path) and len(children(root)) == 1 else path]
        else:
            log, folders = [file for file in matching(path) if _may_be_log(file.name) or file == path], [_base(path)]
        articles = next(filter(None, (named(folder, _ARTICLES) for folder in folders)), None)
        return _Files(log, files_in(articles) if articles else [])


def _may_be_log(name: str) -> bool:
    """It has a table's ending, or none at all as in Adressa."""
    has_ending = bool(re.search(rf"\.({TABLE_ENDINGS})(\.|$)", name, re.IGNORECASE))
    is_other = is_table_name(name, rf"{_ARTICLES}|readme|licen[cs]e")
    return (has_ending or is_table_name(name, r"[^.]+")) and not is_other


def _base(path: Path) -> Path:
    """The folder that a file lies in, or in which a pattern starts."""
    return next(folder for folder in path.parents if folder.exists())


class LogReader(Reader):
    builds_histories = True

    def __init__(self, path: Path, files: _Files, description: Description | None = None) -> None:
        super().__init__(path)
        self._files, self._given = files, description

    @classmethod
    def find(cls, path: Path) -> "LogReader | None":
        if path.suffix.lower() != ".toml":
            return cls(path, files) if (files := _Files.at(path)).log else None
        given = Description.of(settings_in(path), str(path))
        if not given.log:
            raise BenchError(f'{path} must name the log, as in log = "clicks/*.csv".')
        files = _Files.at(existing(path, given.log))
        articles = matching(existing(path, given.articles)) if given.articles else files.articles
        if not (log := [file for file in files.log if file not in articles and file != path]):
            raise BenchError(f"{path} names {given.log}, which holds no table.")
        return cls(path, _Files(log, articles), given)

    @property
    def name(self) -> str:
        if self._given or is_zip(self.path) or self.path.is_dir():
            return super().name
        return _base(self.path).name

    def files(self) -> Iterable[File]:
        return [*self._files.log, *self._files.articles, *([self.path] if self._given else [])]

    def read(self) -> Dataset:
        return self._log().dataset()

    def read_further(self, run: Reader | None) -> FurtherData:
        earlier = run._log() if isinstance(run, LogReader) else None
        return self._log(earlier.description if earlier else None).further(earlier)

    def _log(self, like: Description | None = None) -> Log:
        """Without a description of its own, the first that fits: the run's, none, or one that we ship."""
        choices = [self._given] if self._given else [*filter(None, [like]), Description(), *shipped().values()]
        for description in choices:
            table = Table.open(self._files.log[:1], description.log_headings, description.encoding, is_wordy)
            if description.fits(table.columns):
                return Log.of(self.name, self._log_cells(description), self._article_cells(description), description)
        raise self._mismatch(table, choices[0].log_headings, "columns", list(LOG_HEADINGS))

    def _log_cells(self, description: Description) -> Cells:
        headings = description.log_headings
        if self._files.articles:
            headings = {name: headings[name] for name in headings if name in LOG_HEADINGS}
        table = Table.open(self._files.log, headings, description.encoding, is_wordy)
        declared = [name for name in description.columns if name in LOG_HEADINGS and name in headings]
        return table.read(headings, [*REQUIRED, *declared], compact=True)

    def _article_cells(self, description: Description) -> Cells | None:
        if not self._files.articles:
            return None
        headings = description.article_headings
        table = Table.open(
            self._files.articles, headings, description.encoding, lambda cells: sum(map(bool, cells)) > 1
        )
        found = located(table.columns, headings)
        is_textless = "category" in found and "category" in description.columns | description.article_columns
        if "article_id" not in found or not ("title" in found or is_textless or len(found) == len(table.columns)):
            raise self._mismatch(table, headings, "article_columns", ["article_id", "title"])
        return table.read(headings, ["article_id", *description.article_columns])

    def _mismatch(self, table: Table, headings: Headings, section: str, names: list[str]) -> BenchError:
        found, file = located(table.columns, headings), table.files[0].file
        missing = [name for name in names if name not in found]
        needed = ", ".join(name for name in missing if name in (*REQUIRED, "title"))
        unused = [column for column in table.columns if column not in found.values()]
        start = {} if self._given else {"log": str(self.path)}
        advice = f"Put this in {self.path}" if self._given else "Write this as log.toml, and give that as --data"
        return BenchError(
            f"{file} has no column for {needed}. Its columns are: {', '.join(table.columns)}.\n"
            f"{advice}, after checking each name:\n\n{suggestion(start, section, missing, unused)}"
        )
