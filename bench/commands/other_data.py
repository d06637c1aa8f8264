"""Scoring impressions that were not part of the run, with its stored model."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bench.commands.other_catalogue import catalogue_dependence
from bench.commands.other_release import as_strangers, is_other_release
from bench.commands.refitting import refitted
from bench.commands.trained import Trained
from bench.data import downloads
from bench.data.hashing import fingerprint, hash_rows, hash_strings, mix
from bench.data.impressions import Impressions, click_log
from bench.data.readers import locate
from bench.data.readers.mind import MindReader
from bench.data.readers.reader import Reader
from bench.data.sources import path_of, reader_of
from bench.data.splits import content_of
from bench.errors import BenchError
from bench.evaluation.truth import Truth
from bench.execution.observer import Observer
from bench.execution.shards import Shard, in_view
from bench.files import key_of
from bench.model import LIVE_INPUTS, Recommender
from bench.text.languages import refuse_lost_text

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Question:
    view: str
    data: str | Path | None
    """None for the run's own test set."""
    refit: bool
    blind_check: Callable[[], None] | None
    """Raises if the row must not score impressions without labels."""


@dataclass(frozen=True)
class Scored:
    truth: Truth
    scores: np.ndarray
    family: str
    labelled: bool


def score_other(trained: Trained, question: Question, observer: Observer) -> Scored:
    """Each source first, in its own process. Candidates stand in order of content, so their scores line up."""
    given = {name: score_other(source, question, observer).scores for name, source in trained.sources.items()}
    return trained.use(_score, question, given, progress=partial(observer.progress, trained.name))


def _score(
    trained: Trained, question: Question, given: dict[str, np.ndarray], progress: Callable[[str, int, int], None]
) -> Scored:
    model, weights = trained.load(), str(trained.job.weights)
    other, asked, logged = _impressions(trained, question.data, model.inputs)
    if not other.labelled and question.blind_check:
        question.blind_check()
    if "text" in model.inputs:
        refuse_lost_text(trained.name, trained.job.config, other.articles)
    # A blend keeps the weights that validation chose.
    if question.refit and not trained.sources and type(model).fit is not Recommender.fit:
        del model
        model, weights = refitted(trained, int(other.times[0]), partial(progress, "training"))
    if "live" in model.inputs and not other.labelled:
        log.warning("These impressions have no labels, so live clicks stop before them.")
    if question.data is not None and (problem := catalogue_dependence(model, asked)):
        raise BenchError(f"{trained.name} cannot score other data: {problem}")
    requests = in_view(asked.requests().with_scores(given).seen_by(model.inputs, click_log(*logged)), question.view)
    scores = np.empty(len(other.labels))
    content = fingerprint(content_of(*logged), asked.ids, asked.context.content, *given.values())
    folder = trained.store.scores(key_of(trained.score_key, weights, content))
    with folder.lock():
        if trained.is_doubtful:  # shards of an earlier try may come from other code
            folder.remove()
        shards = model.shards(requests)
        for done, rows in enumerate(shards):
            progress("scoring", done, len(shards))
            part = Shard(question.view, rows).scored(folder.unfinished, model, requests.take)
            scores[requests.candidates.slots(rows)] = part.scores
        folder.remove()
    family = trained.split.family if question.data is None else _reader_of(question.data).family
    return Scored(Truth.of(other.without(["history", "user"])), scores, family, other.labelled)


def _reader_of(data: str | Path) -> Reader:
    is_leaderboards = data in downloads.WITH_TEST_SET and not Path(data).exists()
    return reader_of(downloads.fetch(str(data), test_set=True) if is_leaderboards else path_of(data))


def _impressions(
    trained: Trained, data: str | Path | None, inputs: frozenset[str]
) -> tuple[Impressions, Impressions, list[Impressions]]:
    """Those to score, the same as the model is to know them, and all that live signals count."""
    if data is None:
        split = trained.experiment.split
        return split.test, split.test, [split.train, split.validation, split.stream]
    reader, is_live = _reader_of(data), bool(LIVE_INPUTS.intersection(inputs))
    is_foreign = isinstance(reader, MindReader) and is_other_release(
        trained, reader.articles([locate.latest_period(reader.path)])
    )
    needs_run = (is_live or reader.builds_histories) and not is_foreign
    further = reader.read_further(trained.experiment.source.reader if needs_run else None)
    other = further.impressions
    for note in further.notes:
        log.warning("%s", note)
    if is_foreign:
        log.warning("This is another release, whose ids mean other articles and users. All count as new to the model.")
        return other, (asked := as_strangers(other)), [asked]
    # An impression that is in both counts once.
    known = [piece for part in further.known if is_live for piece in _without(part.lean(inputs), other)]
    return other, other, [*known, other]


def _without(part: Impressions, other: Impressions) -> list[Impressions]:
    """The part less the other's impressions, in pieces, so that only the time that they share is copied."""
    start, stop = np.searchsorted(part.times, [other.times[0], other.times[-1] + 1]).tolist()
    if start == stop:
        return [part]
    shared = part.take(slice(start, stop))
    only_here = np.flatnonzero(~np.isin(_identities(shared), _identities(other)))
    return [part.take(slice(0, start)), shared.take(only_here), part.take(slice(stop, None))]


def _identities(part: Impressions) -> np.ndarray:
    """A hash of who was shown what and when. Ids would not do: they restart in each file."""
    shown = np.concatenate([hash_rows(part.candidates.take(chunk)) for chunk in part.candidates.chunks(1 << 20)])
    alike = mix(mix(hash_strings(part.users) ^ shown) + part.times.astype(np.uint64))
    order = np.argsort(alike, kind="stable")
    repeats = np.empty(len(order), np.uint64)
    repeats[order] = np.arange(len(order)) - np.searchsorted(alike[order], alike[order])
    return mix(alike + repeats)
