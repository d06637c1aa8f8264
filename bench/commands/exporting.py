"""`bench export`: scores, or ranks for a leaderboard, in the order of the data's file."""

import logging
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.commands.blind import refuse_arbitrary_ranks, refuse_missing_clicks
from bench.commands.other_data import Question, Scored, score_other
from bench.commands.trained import Trained
from bench.data.ragged import chunks_of
from bench.errors import refuse_unknown
from bench.evaluation.names import VIEWS
from bench.evaluation.ranking import ranks
from bench.evaluation.truth import Truth
from bench.execution.observer import Observer
from bench.files import replacing
from bench.results.results import Results

log = logging.getLogger(__name__)
SUBMISSIONS = {"mind": "prediction.txt", "ebnerd": "predictions.txt"}
"""The file that each leaderboard looks for in a zip."""
FORMATS = ("scores", *SUBMISSIONS)


def export(
    results: Results,
    model: str,
    format: str = "scores",
    output: str | Path | None = None,
    *,
    view: str = "all",
    seed: int | None = None,
    data: str | Path | None = None,
    refit: bool = False,
    force: bool = False,
    observer: Observer | None = None,
) -> Path | None:
    """Write `output`: by default standard output for `scores`, and prediction.zip for a leaderboard."""
    refuse_unknown("format", [format], FORMATS)
    refuse_unknown("view", [view], VIEWS)
    blind_check = None if force else partial(refuse_missing_clicks, model, results.row(model))
    if data is None and (results.split.sampled_from or results.split.options.split != "default"):
        log.warning("This covers only the run's test impressions. For a whole file, give it as --data.")
    if data is None and not refit:
        if blind_check and not results.split.labelled:
            blind_check()
        scored = Scored(results.truth, results.scores(model, view, seed), results.split.family, results.split.labelled)
    else:
        question = Question(view, data, refit, blind_check)
        scored = score_other(Trained.find(results, model, seed), question, observer or Observer())
    is_ranks = format != "scores"
    if is_ranks and not (scored.labelled or force):
        refuse_arbitrary_ranks(model, scored.truth.candidates.with_values(scored.scores))
    if results.split.synthetic:
        log.warning("These predictions come from a model fitted on synthetic data.")
    blocks = _blocks(scored.truth, scored.scores, is_ranks)
    if output is None and not is_ranks:
        sys.stdout.writelines(blocks)
        return None
    path = Path(output or "prediction.zip")
    is_zip = path.suffix.lower() == ".zip" or (is_ranks and path.suffix != ".txt")
    inside = SUBMISSIONS["ebnerd" if format == "ebnerd" else scored.family] if is_ranks else "scores.tsv"
    with replacing(path) as scratch, ExitStack() as exits:
        if is_zip:
            archive = exits.enter_context(zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1))
        file = exits.enter_context(
            archive.open(inside, "w", force_zip64=not is_ranks) if is_zip else scratch.open("wb")
        )
        file.writelines(block.encode() for block in blocks)
    return path


def _blocks(truth: Truth, scores: np.ndarray, is_ranks: bool) -> Iterator[str]:
    order, every = np.argsort(truth.file_rows), truth.candidates.with_values(scores)
    for chunk in chunks_of(every.lengths[order], 1 << 20):
        part, values = truth.take(order[chunk]), every.take(order[chunk])
        in_file = np.empty(len(values.values), np.int64)
        in_file[values.spread(values.starts) + part.file_positions.values] = np.arange(len(in_file))
        if is_ranks:
            listed = values.with_values(ranks(values, part.tie_breaks())[in_file]).to_arrow()
            lines = pc.binary_join_element_wise(
                part.ids, " [", pc.binary_join(listed.cast(pa.list_(pa.string())), ","), "]\n", ""
            )
        else:
            articles = part.catalogue.ids.take(part.candidates.values[in_file])
            numbers = pc.binary_join_element_wise(pa.array(values.values[in_file]).cast(pa.string()), "\n", "")
            lines = pc.binary_join_element_wise(part.ids.take(values.owners), articles, numbers, "\t")
        yield pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_py()
