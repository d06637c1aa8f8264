"""`bench audit`: the contract that every model must keep, tried on small invented data."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from bench.commands.other_catalogue import extended, invented_scores, moved, score_with_log
from bench.data.context import UNKNOWN, Context
from bench.data.hashing import hash_strings
from bench.data.impressions import Impressions
from bench.data.ragged import Ragged
from bench.data.sources import load
from bench.data.splits import Split
from bench.errors import BenchError, explain
from bench.execution.worker import fit_model
from bench.isolation.processes import ProcessEnded
from bench.model import FitContext, Recommender
from bench.planning.loading import instance_of, load_class
from bench.planning.overrides import Overrides
from bench.planning.planner import Planner
from bench.planning.rows import Row
from bench.planning.watch import Watch
from bench.state import NotSavable

TOLERANCE = 1e-4
_FIRST_RULE = "Fits and scores"
_QUICK = {"max_steps": 3, "validation_sample": 4, "precision": "float32"}


@dataclass(frozen=True)
class Finding:
    rule: str
    problem: str | None


def _differ(expected: np.ndarray, found: np.ndarray, when: str) -> str | None:
    gaps = np.abs(expected - found)
    wrong = gaps > TOLERANCE * max(1.0, float(np.ptp(expected)))
    return f"{wrong.sum()} of {len(gaps)} scores change, by up to {gaps.max():.3g}, {when}." if wrong.any() else None


class _Audit:
    def __init__(self, make: Callable[[], Recommender], split: Split) -> None:
        self.make, self.split = make, split
        self.model = self.fitted(split)
        self.asked = split.test
        self.log = (split.train, split.validation, split.stream)
        self.scores = score_with_log(self.model, self.asked, *self.log)

    def fitted(self, split: Split) -> Recommender:
        fit_model(model := self.make(), split, FitContext(), invented_scores(model, split.validation))
        return model

    def empty_histories(self) -> None:
        score_with_log(self.model, self.asked.without({"history", "user"}), *self.log)

    def unknown_users(self) -> str | None:
        first, second = (
            score_with_log(
                self.model,
                replace(self.asked, users=pc.binary_join_element_wise(self.asked.users, name, " ")),
                *self.log,
            )
            for name in ("stranger", "visitor")
        )
        return _differ(first, second, "between two unknown users with the same history")

    def unknown_articles(self) -> None:
        articles, rows = extended(self.split.articles)
        asked = moved(self.asked, articles, rows)
        asked.candidates.values[asked.candidates.starts] = asked.history.values[::2] = 0
        score_with_log(self.model, asked, *(moved(part, articles, rows) for part in self.log))

    def batches(self) -> str | None:
        alone = [
            score_with_log(self.model, self.asked.take(np.array([row])), *self.log) for row in range(len(self.asked))
        ]
        return _differ(self.scores, np.concatenate(alone), "when each impression is scored alone")

    def candidate_order(self) -> str | None:
        shown = self.asked.candidates
        backwards = shown.spread(shown.offsets[1:]) - 1 - shown.positions
        asked = replace(self.asked, candidates=shown.with_values(shown.values[backwards]))
        return _differ(
            self.scores, score_with_log(self.model, asked, *self.log)[backwards], "when candidates come in reverse"
        )

    def future_clicks(self) -> str | None:
        stream, cut = self.split.stream, self.asked.times[len(self.asked) // 2]
        if "live" not in self.model.inputs:
            cut = stream.times[0]
        future = stream.candidates.spread(stream.times >= cut)
        flipped = replace(stream, labels=np.where(future, 1 - stream.labels, stream.labels))
        found = score_with_log(self.model, self.asked, *self.log[:2], flipped)
        before = self.asked.candidates.spread((self.asked.times <= cut) | ("live" not in self.model.inputs))
        return _differ(self.scores[before], found[before], "when labels at or after their time are flipped")

    def future_requests(self) -> str | None:
        stream, cut = self.split.stream, self.asked.times[len(self.asked) // 2]
        found = score_with_log(self.model, self.asked, *self.log[:2], stream.take(np.flatnonzero(stream.times < cut)))
        before = self.asked.candidates.spread(self.asked.times <= cut)
        return _differ(self.scores[before], found[before], "when impressions at or after their time are removed")

    def seed(self) -> str | None:
        found = score_with_log(self.fitted(self.split), self.asked, *self.log)
        return _differ(self.scores, found, "when it is fitted again with the same seed")

    def saving(self) -> str | None:
        with tempfile.TemporaryDirectory() as folder:
            try:
                self.model.save(Path(folder))
            except NotSavable as reason:
                return f"It cannot be saved, as {reason}. Define save() and load()."
            (loaded := self.make()).load(Path(folder))
            return _differ(self.scores, score_with_log(loaded, self.asked, *self.log), "after saving and loading")

    def catalogue(self) -> str | None:
        articles, rows = extended(self.split.articles)
        asked, *log = (moved(part, articles, rows) for part in (self.asked, *self.log))
        when = "when articles are reordered and added. Remember articles by id, not by row number"
        return _differ(self.scores, score_with_log(self.model, asked, *log), when)


RULES: dict[str, Callable[[_Audit], str | None]] = {
    "Scores empty histories": _Audit.empty_histories,
    "Treats unknown users alike": _Audit.unknown_users,
    "Scores unknown articles": _Audit.unknown_articles,
    "Does not depend on the batch": _Audit.batches,
    "Does not depend on candidate order": _Audit.candidate_order,
    "Does not depend on future clicks": _Audit.future_clicks,
    "Does not depend on future showings": _Audit.future_requests,
    "Gives the same scores for the same seed": _Audit.seed,
    "Survives saving and loading": _Audit.saving,
    "Does not depend on the catalogue's order": _Audit.catalogue,
}


def _small_split() -> Split:
    whole = load().split(test_sample=8)
    # One history is longer than the usual limits, so that it would pad the others.
    history = Ragged.concatenate([Ragged.from_matrix(np.arange(60)[None]), whole.test.history.take(slice(1, None))])
    parts = (whole.train.take(slice(-300, None)), whole.validation, whole.stream, replace(whole.test, history=history))
    return Split(*(_with_context(part, int(whole.train.times[0])) for part in parts))


def _with_context(part: Impressions, start: int) -> Impressions:
    """The demo has none."""
    articles, draws = part.articles, hash_strings(part.ids).astype(np.uint32).astype(np.int64)
    pages = np.where(draws % 2, draws % len(articles), UNKNOWN)
    published = start - (articles.id_hashes % 86_400).astype(np.int64)
    return replace(part, _context=Context(draws % 3, pages, draws % 50, published))


def _findings(row: Row, progress: Callable[[Finding], None]) -> None:
    if row.code.sources:
        Watch(row.model, row.code.sources).start()
    try:
        trial = _Audit(partial(instance_of, load_class(row.model), row.description.config, 0), _small_split())
    except Exception as error:
        progress(Finding(_FIRST_RULE, explain(error)))
        return
    progress(Finding(_FIRST_RULE, None))
    for rule, test in RULES.items():
        try:
            progress(Finding(rule, test(trial)))
        except Exception as error:
            progress(Finding(rule, explain(error)))


def audit(
    model: str | type[Recommender], *, settings: Mapping[str, Any] | None = None, config: str | Path | None = None
) -> list[Finding]:
    """One finding per rule. The model trains for a few steps, in float32."""
    planner = Planner(Overrides.gather(config, settings), demo=True)
    row, *others = planner.rows([model])
    if others:
        raise BenchError("Audit one model at a time.")
    quick = {key: value for key, value in _QUICK.items() if key in row.description.config}
    row, findings = planner.row(model, quick), list[Finding]()
    try:
        with row.model.hosting() as host:
            host.call(_findings, row, progress=findings.append)
    except ProcessEnded as error:
        findings.append(Finding([_FIRST_RULE, *RULES][len(findings)], str(error)))
    return findings
