"""Cutting a dataset into train, validation and test."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from bench.data.articles import Articles
from bench.data.clicklog import ClickLog
from bench.data.hashing import fingerprint
from bench.data.impressions import Impressions, click_log
from bench.data.left_out import left_out_clicks
from bench.errors import BenchError, unknown

SPLITS = ("default", "paper")
VALIDATION_SHARE = 0.1


def moment(seconds: int) -> str:
    return str(np.datetime64(int(seconds), "s")).replace("T", " ")


def _content(part: Impressions) -> str:
    labels = part.labels if part.labelled else None
    others = [] if part.left_out is None else vars(left_out_clicks(part.left_out)).values()
    return fingerprint(part.ids, part.users, part.times, part.history, part.candidates, labels, *others)


def _catalogue(articles: Articles) -> list[pa.Array]:
    return [column.combine_chunks() for column in articles.to_table().columns]


def content_of(*parts: Impressions) -> str:
    """A name for some periods and their catalogue."""
    return fingerprint(*_catalogue(parts[0].articles), *map(_content, parts))


@dataclass(frozen=True, eq=False)
class Split:
    """`stream` is the whole test period, which feeds live counts; `test` is the part of it that is scored."""

    train: Impressions
    validation: Impressions
    stream: Impressions
    test: Impressions

    @property
    def articles(self) -> Articles:
        return self.train.articles

    @property
    def contexts(self) -> tuple[str, str] | tuple[None, None]:
        """Names for the context of all that `fit` can see, and for that of the test set."""
        if not self.train.has_context:
            return None, None
        return fingerprint(self.train.context.content, self.validation.context.content), self.test.context.content

    def lean(self, inputs: Collection[str]) -> "Split":
        """For one job: without the click logs that another has indexed, and without histories that it is not given.

        It keeps its fingerprints, which take a pass over all the data.
        """
        stream = self.stream.lean(inputs)
        test = stream if self.test is self.stream else self.test.lean(inputs)
        renewed = Split(self.train.lean(inputs), self.validation.lean(inputs), stream, test)
        vars(renewed).update(fingerprint=self.fingerprint, training_fingerprint=self.training_fingerprint)
        return renewed

    def validating(self, sample: int | None = None) -> "Split":
        """Validation stands in for test, so nothing of the test period is left."""
        return Split(self.train, self.validation, self.validation.take(slice(0, 0)), self.validation.sample(sample))

    @cached_property
    def training_log(self) -> ClickLog:
        return click_log(self.train, self.validation)

    @cached_property
    def log(self) -> ClickLog:
        return click_log(self.train, self.validation, self.stream)

    @cached_property
    def training_fingerprint(self) -> str:
        """Names all that `fit` can see."""
        return content_of(self.train, self.validation)

    @cached_property
    def fingerprint(self) -> str:
        translated = [] if self.test.articles is self.articles else _catalogue(self.test.articles)
        return fingerprint(self.training_fingerprint, _content(self.stream), self.test.ids, *translated)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Two periods over the same articles, whose text differs only if one period is translated."""

    name: str
    train: Impressions
    dev: Impressions
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    family: str = "mind"
    caption: str = ""
    """What every table must say about the data."""

    def __post_init__(self) -> None:
        if not self.train.labelled:
            raise BenchError(f"The training impressions of {self.name} have no click labels.")
        if self.dev.times[0] < self.train.times[-1]:
            raise BenchError(
                f"Dev overlaps train in time: dev starts at {moment(self.dev.times[0])}, but train runs until "
                f"{moment(self.train.times[-1])}. Models would be trained on the future."
            )

    def split(self, name: str = "default", test_sample: int | None = None) -> Split:
        if name not in SPLITS:
            raise unknown("split", name, SPLITS)
        if name == "paper":
            if not self.dev.labelled:
                raise BenchError("The paper split validates on half of dev, which has no click labels.")
            train, (validation, stream) = self.train, _cut(self.dev, len(self.dev) // 2)
            validation = replace(validation, articles=train.articles)
        else:
            (train, validation), stream = holding_out(self.train), self.dev
        return Split(train, validation, stream, stream.sample(test_sample))


def holding_out(labelled: Impressions) -> tuple[Impressions, Impressions]:
    """Training and validation."""
    return _cut(labelled, len(labelled) - max(1, round(len(labelled) * VALIDATION_SHARE)))


def _cut(part: Impressions, at: int) -> tuple[Impressions, Impressions]:
    return part.take(slice(0, at)), part.take(slice(at, None))
