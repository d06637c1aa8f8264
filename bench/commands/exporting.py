"""`bench export`: scores, or ranks for MIND's leaderboard, in the order of the data's file."""

import logging
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.commands.other_data import score_other
from bench.commands.trained import Trained
from bench.data.ragged import chunks_of
from bench.errors import unknown
from bench.evaluation.names import VIEWS
from bench.evaluation.ranking import ranks
from bench.evaluation.truth import Truth
from bench.execution.observer import Observer
from bench.files import replacing
from bench.results.results import Results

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
        if results.split.sampled_from or results.split.options.split != "default":
            log.warning("This covers only the run's test impressions. For a whole file, give it as --data.")
    else:
        truth, scores = score_other(Trained.find(results, model, seed), view, data, observer or Observer())
    if results.split.synthetic:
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
    order, every = np.argsort(truth.file_rows), truth.candidates.with_values(scores)
    for chunk in chunks_of(every.lengths[order], 1 << 20):
        part, values = truth.take(order[chunk]), every.take(order[chunk])
        in_file = np.empty(len(values.values), np.int64)
        in_file[values.spread(values.starts) + part.file_positions.values] = np.arange(len(in_file))
        if format == "mind":
            listed = values.with_values(ranks(values, part.tie_breaks())[in_file]).to_arrow()
            lines = pc.binary_join_element_wise(
                part.ids, " [", pc.binary_join(listed.cast(pa.list_(pa.string())), ","), "]\n", ""
            )
        else:
            articles = part.catalogue.ids.take(part.candidates.values[in_file])
            numbers = pc.binary_join_element_wise(pa.array(values.values[in_file]).cast(pa.string()), "\n", "")
            lines = pc.binary_join_element_wise(part.ids.take(values.owners), articles, numbers, "\t")
        yield pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_py()
