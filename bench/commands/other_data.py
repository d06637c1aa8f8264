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
from bench.data.readers.lines import File
from bench.data.readers.mind_news import read_news
from bench.data.sources import family_of, path_of, read_periods
from bench.data.splits import content_of
from bench.errors import BenchError
from bench.evaluation.truth import Truth
from bench.execution.observer import Observer
from bench.execution.shards import Shard, in_view
from bench.files import key_of
from bench.model import LIVE_INPUTS, Recommender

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
    family = trained.split.family if question.data is None else family_of(period_of(question.data))
    return Scored(Truth.of(other.without(["history", "user"])), scores, family, other.labelled)


def period_of(data: str | Path) -> File:
    is_leaderboards = data in downloads.WITH_TEST_SET and not Path(data).exists()
    return locate.latest_period(downloads.fetch(str(data), test_set=True) if is_leaderboards else path_of(data))


def _impressions(
    trained: Trained, data: str | Path | None, inputs: frozenset[str]
) -> tuple[Impressions, Impressions, list[Impressions]]:
    """Those to score, the same as the model is to know them, and all that live signals count."""
    if data is None:
        split = trained.experiment.split
        return split.test, split.test, [split.train, split.validation, split.stream]
    period = period_of(data)
    if family_of(period) == "mind" and is_other_release(trained, read_news([period / "news.tsv"])):
        log.warning("This is another release, whose ids mean other articles and users. All count as new to the model.")
        (other,) = _read([period])
        return other, (asked := as_strangers(other)), [asked]
    is_live = bool(LIVE_INPUTS.intersection(inputs))
    periods = list(trained.experiment.source.periods) if is_live else []
    if is_live and not periods:
        raise BenchError("A live model that was fitted on a plain log cannot score other data.")
    *known, other = _read([*periods, period])
    # An impression that is in both counts once.
    known = [piece for part in known for piece in _without(part.lean(inputs), other)]
    return other, other, [*known, other]


def _read(periods: list[File]) -> list[Impressions]:
    parts, notes = read_periods(periods)
    for note in notes:
        log.warning("%s", note)
    return parts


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
