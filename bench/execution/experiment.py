"""A split of some data and the folder for its results. The data is read only if something needs it."""

import logging
from functools import cached_property
from pathlib import Path

from bench.content import package_key
from bench.data.sources import DEMO, Source
from bench.data.splits import SPLITS, Dataset, Split
from bench.data.stats import statistics
from bench.errors import BenchError, unknown
from bench.evaluation.background import Background
from bench.evaluation.truth import Truth
from bench.files import key_of
from bench.results.vectors import set_titles_aside, titles_file
from bench.sealing import read_arrays, write_arrays
from bench.store.folder import ROOT, Store
from bench.store.records import DataOptions, SplitRecord
from bench.store.sealed import Damaged
from bench.text.languages import is_multilingual

log = logging.getLogger(__name__)


class Experiment:
    def __init__(
        self,
        data: str | Path = DEMO,
        split: str = "default",
        test_sample: int | None = None,
        results: str | Path | None = None,
    ) -> None:
        if split not in SPLITS:
            raise unknown("split", split, SPLITS)
        if test_sample is not None and test_sample < 1:
            raise BenchError("The test sample must hold at least one impression.")
        self.source = Source.find(data)
        self.options = DataOptions(data=self.source.argument, split=split, test_sample=test_sample)
        self.store = Store(ROOT / self.source.name if results is None else results)
        self.store.manifest()  # refuses a newer format before any work
        self._stamp = key_of(self.source.stamp(), self.options.model_dump(), package_key("bench"))

    @staticmethod
    def of_stored(store: Store, stored: SplitRecord, moved_to: str | Path | None = None) -> "Experiment":
        """The data and split that stored results were made from. Refused if the data is no longer the same."""
        options = stored.options
        found = Experiment(moved_to or options.data, options.split, options.test_sample, store.path)
        if found._stamp != stored.stamp and found.split.fingerprint != stored.fingerprint:
            raise BenchError(f"{found.source.argument} has changed since the results in {store.path} were made.")
        return found

    @cached_property
    def dataset(self) -> Dataset:
        return self.source.read()

    @cached_property
    def split(self) -> Split:
        return self.dataset.split(self.options.split, self.options.test_sample)

    def register(self) -> SplitRecord:
        """Enter the split in the results folder, unless it is there already, and log its notes."""
        record = next((known for known in self.store.manifest().splits.values() if known.stamp == self._stamp), None)
        if record is None or not self._is_whole(record):
            truth = Truth.of(self.split.test, self.split.train.article_mask())
            self.store.write_truth(self.split.fingerprint, truth)
            self.store_background()
            record = self._described(truth)
            known = self.store.manifest().splits.get(record.fingerprint)
            if known and known.multilingual != record.multilingual:  # an earlier release read them as English
                self.store.vectors(record.fingerprint).unlink(missing_ok=True)
            self.store.add_split(record)
        for note in record.notes:
            log.warning("%s", note)
        return record

    def store_background(self) -> None:
        """What metrics need besides candidates and labels."""
        if self.split.test.labelled:
            write_arrays(self.store.background(self.split.fingerprint), Background.of(self.split).to_arrays())
            if self.split.articles.has("title"):
                set_titles_aside(self.split)

    def _is_whole(self, split: SplitRecord) -> bool:
        try:
            self.store.split(split.fingerprint).verified()
        except Damaged:
            return False
        if not split.labelled:
            return True
        has_titles = titles_file(split.fingerprint).exists() or self.store.vectors(split.fingerprint).exists()
        return (has_titles or not split.has_text) and read_arrays(self.store.background(split.fingerprint)) is not None

    def _described(self, truth: Truth) -> SplitRecord:
        split, notes, contexts = self.split, list(self.dataset.notes), self.split.contexts
        if not split.test.labelled:
            notes.append("The test impressions have no labels: live clicks stop before them, and there are no metrics.")
        return SplitRecord(
            fingerprint=split.fingerprint,
            training_fingerprint=split.training_fingerprint,
            stamp=self._stamp,
            options=self.options,
            name=self.dataset.name,
            family=self.dataset.family,
            training_context=contexts[0],
            test_context=contexts[1],
            synthetic=self.dataset.synthetic,
            labelled=split.test.labelled,
            has_text=split.articles.has("title"),
            has_showings=split.train.left_out is None,
            multilingual=any(map(is_multilingual, (split.articles, split.test.articles))),
            caption=self.dataset.caption,
            impressions=len(split.test),
            judged=int(truth.judgeable.sum()),
            sampled_from=len(split.stream) if len(split.test) < len(split.stream) else None,
            statistics=statistics(split),
            notes=notes,
        )


class TuningExperiment(Experiment):
    """Validation stands in for test, so no job is given anything of the test period."""

    def __init__(self, data: str | Path, split: str, sample: int | None, results: str | Path | None) -> None:
        super().__init__(data, split, sample, results)
        self.store = self.store.tuning

    @cached_property
    def split(self) -> Split:
        return self.dataset.split(self.options.split).validating(self.options.test_sample)
