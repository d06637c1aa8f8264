"""MIND (Wu et al. 2020)."""

from pathlib import Path

from bench.data.articles import Articles
from bench.data.impressions import Impressions
from bench.data.readers import locate
from bench.data.readers.files import File
from bench.data.readers.mind_behaviors import read_behaviors
from bench.data.readers.mind_news import read_news
from bench.data.readers.periods import PeriodReader, file_of


class MindReader(PeriodReader):
    @classmethod
    def find(cls, path: Path) -> "MindReader | None":
        return cls(path) if locate.some_behaviors(path) else None

    @staticmethod
    def articles(folders: list[File]) -> Articles:
        return read_news([file_of(folder, "news", "news.tsv") for folder in folders])

    def read_periods(self, folders: list[File]) -> tuple[list[Impressions], list[str]]:
        articles = self.articles(folders)
        read = [read_behaviors(file_of(folder, locate.BEHAVIORS, "behaviors.tsv"), articles) for folder in folders]
        return [impressions for impressions, _ in read], [note for _, notes in read for note in notes]
