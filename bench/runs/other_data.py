"""Scoring impressions that were not part of the run, with its stored model."""

import logging
from pathlib import Path

import numpy as np

from bench.data import hub, locate
from bench.data.impressions import Impressions, click_log
from bench.data.sources import Source, path_of, read_periods
from bench.data.splits import content_of, moment
from bench.errors import BenchError
from bench.evaluation.truth import Truth
from bench.files import key_of
from bench.runs.catalogues import catalogue_dependence
from bench.runs.observer import Observer
from bench.runs.results import Results
from bench.runs.shards import Shard, in_view
from bench.runs.trained import load_trained

log = logging.getLogger(__name__)


def score_other(
    results: Results, name: str, view: str, seed: int | None, data: str | Path, observer: Observer
) -> tuple[Truth, np.ndarray]:
    model = load_trained(results, name, seed)
    other, earlier = _read_other(results, data, "live" in model.inputs)
    events = click_log(*earlier, other)
    if earlier and not other.labelled:
        last = max((part.times[-1] for part in earlier if len(part) and part.labelled), default=other.times[0])
        log.warning("These impressions have no labels, so live counts stop at %s.", moment(last))
    if problem := catalogue_dependence(model, other):
        raise BenchError(f"{name} cannot score other data: {problem}")
    requests = in_view(other.requests().seen_by(model.inputs, events), view)
    scores = np.empty(len(other.labels))
    folder = results.store.scores(key_of(results.job_key(name, seed), content_of(*earlier, other)))
    with folder.lock():
        shards = model.shards(requests)
        for done, rows in enumerate(shards):
            observer.progress(name, "scoring", done, len(shards))
            part = Shard(view, rows).scored(folder.unfinished, lambda: (model, requests.take(rows)))  # noqa: B023
            scores[requests.candidates.slots(rows)] = part["scores"]
    folder.remove()
    return Truth.of(other), scores


def _read_other(results: Results, data: str | Path, live: bool) -> tuple[Impressions, list[Impressions]]:
    """The impressions to score and, for live counts, those of the run's data that came before them."""
    path = hub.fetch(str(data), ("test",)) if data == "mind-large" else path_of(data)
    periods = list(Source.find(results.info["options"]["data"]).periods) if live else []
    if live and not periods:
        raise BenchError("A live model that was fitted on a plain log cannot score other data.")
    (*earlier, other), notes = read_periods([*periods, locate.latest_period(path)])
    for note in notes:
        log.warning("%s", note)
    return other, [part.take(slice(0, int(np.searchsorted(part.times, other.times[0])))) for part in earlier]
