"""A split of some data and the folder for its results. The data is read only if a job needs it."""

import logging
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bench.data.sources import DEMO, Source
from bench.data.splits import SPLITS, Dataset, Split
from bench.data.stats import statistics
from bench.errors import BenchError, unknown
from bench.evaluation.metrics import per_impression
from bench.evaluation.truth import Truth
from bench.files import key_of
from bench.runs.sealed import Damaged
from bench.runs.sourcecode import source_key
from bench.runs.store import ROOT, Store

log = logging.getLogger(__name__)


class Session:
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
        self._split_name, self._sample = split, test_sample
        self.options: dict[str, Any] = {"data": self.source.argument, "split": split, "test_sample": test_sample}
        self.store = Store(ROOT / self.source.name if results is None else results)
        self.store.manifest()  # refuses a newer format before any work
        self._stamp = key_of(self.source.stamp(), self.options, source_key(__name__))

    @staticmethod
    def of_results(store: Store, info: dict[str, Any]) -> "Session":
        """The data and split that a manifest's entry was made from."""
        session = Session(**info["options"], results=store.path)
        if session.split.fingerprint != info["fingerprint"]:
            raise BenchError(f"{session.source.argument} has changed since the results in {store.path} were made.")
        return session

    @cached_property
    def dataset(self) -> Dataset:
        return self.source.read()

    @cached_property
    def split(self) -> Split:
        return self.dataset.split(self._split_name, self._sample)

    @cached_property
    def info(self) -> dict[str, Any]:
        """The manifest's entry for this split."""
        splits = self.store.manifest()["splits"].values()
        known = next((entry for entry in splits if entry["stamp"] == self._stamp), None)
        entry = known if known and self._is_whole(known["fingerprint"]) else self._describe()
        with self.store.editing() as manifest:
            boards = manifest["splits"].get(entry["fingerprint"], {}).get("boards", {})
            manifest["splits"][entry["fingerprint"]] = entry = entry | {"boards": boards}
            # Tables stay on the old split until the new one has a row.
            manifest["current"] = manifest["current"] or entry["fingerprint"]
        for note in entry["notes"]:
            log.warning("%s", note)
        return entry

    def mean(self, jobs: list[str], metric: str) -> float:
        """A metric on the view `all`, over the seeds that these jobs stand for."""
        scores = (self.store.read_scores(key, "all") for key in jobs)
        return float(np.mean([per_impression(self._truth, one, diversity=False)[metric].mean() for one in scores]))

    @cached_property
    def _truth(self) -> Truth:
        return Truth.of(self.split.test)

    def _is_whole(self, fingerprint: str) -> bool:
        try:
            self.store.split(fingerprint).verified()
        except Damaged:
            return False
        return True

    def _describe(self) -> dict[str, Any]:
        split, notes = self.split, list(self.dataset.notes)
        truth = Truth.of(split.test, split.train.article_mask())
        self.store.write_truth(split.fingerprint, truth)
        if not split.test.labelled:
            notes.append("The test impressions have no labels: live counts stop before them, and there are no metrics.")
        return {
            "fingerprint": split.fingerprint,
            "training_fingerprint": split.training_fingerprint,
            "stamp": self._stamp,
            "options": self.options,
            "name": self.dataset.name,
            "synthetic": self.dataset.synthetic,
            "labelled": split.test.labelled,
            "has_text": split.articles.has("title"),
            "impressions": len(split.test),
            "judged": int(truth.judgeable.sum()),
            "sampled_from": len(split.stream) if len(split.test) < len(split.stream) else None,
            "statistics": statistics(split),
            "notes": notes,
        }


class ValidationSession(Session):
    """For tuning: validation stands in for test, so no job is given anything of the test period."""

    def __init__(self, data: str | Path, split: str, sample: int | None, results: str | Path | None) -> None:
        super().__init__(data, split, sample, results)
        self.store = Store(self.store.path / "tuning")

    @cached_property
    def split(self) -> Split:
        whole = self.dataset.split(self._split_name)
        validation = whole.validation
        return Split(whole.train, validation, validation.take(slice(0, 0)), validation.sample(self._sample))
