"""xMIND (Iana et al. 2024): translations that are laid over MIND's articles by id."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from bench.data.articles import Articles, find
from bench.data.downloads import RELEASES, fetch
from bench.data.impressions import Impressions
from bench.data.readers.description import existing, settings_in
from bench.data.readers.files import File, matching
from bench.data.readers.mind import MindReader
from bench.data.readers.reader import FurtherData, Reader
from bench.data.readers.tables import Table, is_wordy
from bench.data.splits import Dataset
from bench.errors import BenchError
from bench.validation import validated

_HEADINGS = {"nid": "nid|newsid|id", "title": "title", "abstract": "abstract"}


class Overlay(BaseModel):
    mind: str
    translations: str | list[str]
    translate: Literal["both", "train", "test"] = "both"


class XMindReader(MindReader):
    def __init__(self, file: Path, overlay: Overlay) -> None:
        is_named = overlay.mind in RELEASES and not (file.parent / overlay.mind).exists()
        super().__init__(fetch(overlay.mind) if is_named else existing(file, overlay.mind))
        given = [overlay.translations] if isinstance(overlay.translations, str) else overlay.translations
        self.file, self.translate = file, overlay.translate
        self.translations = [found for one in given for found in matching(existing(file, one))]
        releases = set(re.findall("mind[-_]?(small|large)", " ".join([overlay.mind, *given]).lower()))
        if len(releases) > 1:
            raise BenchError(f"{file} mixes the small and the large release, which give ids to different articles.")

    @classmethod
    def find(cls, path: Path) -> "XMindReader | None":
        given = settings_in(path)
        return cls(path, validated(Overlay, given, str(path))) if Overlay.model_fields.keys() & given.keys() else None

    @property
    def name(self) -> str:
        return self.file.stem

    def files(self) -> Iterable[File]:
        return [*super().files(), self.file, *self.translations]

    def _translated(self, articles: Articles) -> tuple[Articles, np.ndarray]:
        """The same rows, and which of them have a translation."""
        cells = Table.open(self.translations, _HEADINGS, or_else=is_wordy).read(_HEADINGS, ["nid", "title"])
        places = find(articles.ids, pc.if_else(pc.equal(cells.text("title"), ""), "", cells.ids("nid")))
        if not (found := places >= 0).any():
            raise BenchError(f"{self.translations[0]} translates none of these articles. Is it this release's?")
        chosen = pa.array(places, mask=~found)
        title, abstract = (
            pc.coalesce(cells.text(name).take(chosen), getattr(articles, name)) for name in list(_HEADINGS)[1:]
        )
        return replace(articles, title=title, abstract=abstract), found

    def read(self) -> Dataset:
        dataset = super().read()
        articles, found = self._translated(dataset.train.articles)
        parts: dict[str, Impressions] = {"train": dataset.train, "test": dataset.dev}
        shares = []
        for period, words in (("train", "training"), ("test", "test")):
            if self.translate in ("both", period):
                parts[period] = replace(parts[period], articles=articles)
                shares.append(f"{found[parts[period].article_mask()].mean():.0%} of the {words} articles")
        caption = f"Translated by xMIND: {' and '.join(shares)}."
        return replace(dataset, train=parts["train"], dev=parts["test"], caption=caption)

    def read_further(self, run: Reader | None) -> FurtherData:
        further = super().read_further(run)
        if self.translate == "train":
            return further
        articles, _ = self._translated(further.impressions.articles)
        return replace(further, impressions=replace(further.impressions, articles=articles))
