"""Scoring impressions that were not part of the run, with its stored model."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from bench.commands.other_catalogue import catalogue_dependence
from bench.commands.trained import Trained
from bench.data import hub
from bench.data.hashing import fingerprint, hash_rows, hash_strings, mix
from bench.data.impressions import Impressions, click_log
from bench.data.readers import locate
from bench.data.sources import path_of, read_periods
from bench.data.splits import content_of, moment
from bench.errors import BenchError
from bench.evaluation.truth import Truth
from bench.execution.observer import Observer
from bench.execution.shards import Shard, in_view
from bench.files import key_of

log = logging.getLogger(__name__)


def score_other(trained: Trained, view: str, data: str | Path, observer: Observer) -> tuple[Truth, np.ndarray]:
    """Each source first, in its own process. Candidates stand in order of content, so their scores line up."""
    given = {name: score_other(source, view, data, observer)[1] for name, source in trained.sources.items()}
    return trained.use(_score, view, data, given, progress=partial(observer.progress, trained.name, "scoring"))


def _score(
    trained: Trained, view: str, data: str | Path, given: dict[str, np.ndarray], progress: Callable[[int, int], None]
) -> tuple[Truth, np.ndarray]:
    model = trained.load()
    other, known = _read_other(trained, data, "live" in model.inputs)
    if known and not other.labelled:
        last = max(part.times[-1] for part in known if len(part) and part.labelled)
        log.warning("These impressions have no labels, so live counts stop at %s.", moment(last))
    if problem := catalogue_dependence(model, other):
        raise BenchError(f"{trained.name} cannot score other data: {problem}")
    requests = in_view(other.requests().with_scores(given).seen_by(model.inputs, click_log(*known, other)), view)
    scores = np.empty(len(other.labels))
    content = fingerprint(content_of(*known, other), *given.values())
    folder = trained.store.scores(key_of(trained.score_key, trained.job.weights, content))
    with folder.lock():
        if trained.is_doubtful:  # shards of an earlier try may come from other code
            folder.remove()
        shards = model.shards(requests)
        for done, rows in enumerate(shards):
            progress(done, len(shards))
            part = Shard(view, rows).scored(folder.unfinished, model, requests.take)
            scores[requests.candidates.slots(rows)] = part.scores
        folder.remove()
    return Truth.of(other), scores


def _read_other(trained: Trained, data: str | Path, live: bool) -> tuple[Impressions, list[Impressions]]:
    """The impressions to score and, for live counts, all others of the run's data."""
    path = hub.fetch(str(data), ("test",)) if data == "mind-large" else path_of(data)
    periods = list(trained.experiment.source.periods) if live else []
    if live and not periods:
        raise BenchError("A live model that was fitted on a plain log cannot score other data.")
    (*known, other), notes = read_periods([*periods, locate.latest_period(path)])
    for note in notes:
        log.warning("%s", note)
    if other.labelled:  # an impression that is in both counts once
        known = [piece for part in known for piece in _without(part, other)]
    return other, known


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
