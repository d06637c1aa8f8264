"""`bench export`: scores, or ranks for MIND's leaderboard, in the order of the data's file."""

import logging
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data import hub, locate
from bench.data.impressions import Impressions, click_log
from bench.data.ragged import Ragged
from bench.data.sources import Source, path_of, read_periods
from bench.data.splits import content_of, moment
from bench.errors import BenchError, unknown
from bench.evaluation.names import VIEWS
from bench.evaluation.ranking import ranks
from bench.evaluation.truth import Truth
from bench.files import key_of, replacing
from bench.runs.execute import Observer
from bench.runs.results import Results

log = logging.getLogger(__name__)
FORMATS = ("scores", "mind")
PREDICTION = "prediction.txt"


def export(
    results: Results,
    model: str,
    format: str = "scores",
    output: str | Path | None = None,
    *,
    view: str = "all",
    seed: int | None = None,
    data: str | Path | None = None,
    observer: Observer | None = None,
) -> Path | None:
    """Write `output`: by default standard output for `scores`, and prediction.zip for `mind`."""
    for kind, value, valid in (("format", format, FORMATS), ("view", view, VIEWS)):
        if value not in valid:
            raise unknown(kind, value, valid)
    if data is None:
        scores, truth = results.scores(model, view, seed), results.truth
        if results.info["sampled_from"] or results.info["options"]["split"] != "default":
            log.warning("This covers only the run's test impressions. For a whole file, give it as --data.")
    else:
        truth, scores = _score_other(results, model, view, seed, data, observer or Observer())
    if results.info["synthetic"]:
        log.warning("These predictions come from a model fitted on synthetic data.")
    blocks = _blocks(truth, scores, format)
    if output is None and format == "scores":
        sys.stdout.writelines(blocks)
        return None
    path = Path(output or "prediction.zip")
    with replacing(path) as scratch:
        if format == "mind" and path.suffix != ".txt":
            with (
                zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
                archive.open(PREDICTION, "w") as file,
            ):
                file.writelines(block.encode() for block in blocks)
        else:
            with scratch.open("wb") as plain:
                plain.writelines(block.encode() for block in blocks)
    return path


def _blocks(truth: Truth, scores: np.ndarray, format: str) -> Iterator[str]:
    order, every = np.argsort(truth.file_rows), truth.candidates.holding(scores)
    for chunk in Ragged.from_lengths(np.zeros(0), every.lengths[order]).chunks(1 << 20):
        part, values = truth.take(order[chunk]), every.take(order[chunk])
        in_file = np.empty(len(values.values), np.int64)
        in_file[values.spread(values.starts) + part.file_positions.values] = np.arange(len(in_file))
        if format == "mind":
            listed = values.holding(ranks(values, part.tie_breaks())[in_file]).to_arrow()
            lines = pc.binary_join_element_wise(
                part.ids, " [", pc.binary_join(listed.cast(pa.list_(pa.string())), ","), "]\n", ""
            )
        else:
            articles = part.catalogue.ids.take(part.candidates.values[in_file])
            numbers = pc.binary_join_element_wise(pa.array(values.values[in_file]).cast(pa.string()), "\n", "")
            lines = pc.binary_join_element_wise(part.ids.take(values.owners), articles, numbers, "\t")
        yield pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_py()


def _score_other(
    results: Results, name: str, view: str, seed: int | None, data: str | Path, observer: Observer
) -> tuple[Truth, np.ndarray]:
    from bench.runs.catalogues import catalogue_dependence
    from bench.runs.shards import Shard, in_view
    from bench.runs.trained import load_trained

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
