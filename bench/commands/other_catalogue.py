"""Trying a fitted model on another catalogue than the one it was fitted on."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from bench.data.articles import FIELDS, Articles, find
from bench.data.impressions import Impressions, click_log
from bench.data.left_out import moved_left_out
from bench.model import Recommender, checked_scores


def invented_scores(model: Recommender, asked: Impressions) -> dict[str, np.ndarray]:
    """Stand-ins for the rows that the model depends on, which follow a candidate wherever it goes."""
    return {name: asked.pair_hashes(seed + 1) / 2.0**64 for seed, name in enumerate(model.depends_on())}


def score_with_log(model: Recommender, asked: Impressions, *log: Impressions) -> np.ndarray:
    requests = asked.requests().with_scores(invented_scores(model, asked))
    return checked_scores(model, requests.seen_by(model.inputs, click_log(*log)))


def extended(articles: Articles) -> tuple[Articles, np.ndarray]:
    """The catalogue reversed and behind one new article, and each old row's new number."""
    added = {"id": ["never seen"]} | {field: [f"an unheard-of {field}"] for field in FIELDS}
    table = pa.concat_tables([pa.table(added), articles.to_table().take(np.arange(len(articles))[::-1])])
    larger = Articles.as_given(table)
    return larger, find(articles.ids, larger.ids)


def moved(part: Impressions, articles: Articles, rows: np.ndarray) -> Impressions:
    history, candidates = (ragged.with_values(rows[ragged.values]) for ragged in (part.history, part.candidates))
    context = part.context.moved(rows, len(articles))
    left_out = None if part.left_out is None else moved_left_out(part.left_out, rows)
    return replace(part, articles=articles, history=history, candidates=candidates, left_out=left_out, _context=context)


def catalogue_dependence(model: Recommender, impressions: Impressions) -> str | None:
    """Models that remember articles by row number give wrong scores on any other catalogue."""
    log = impressions.take(slice(0, 200))
    other = moved(log, *extended(log.articles))
    last = slice(max(0, len(log) - 4), None)
    expected, found = score_with_log(model, log.take(last), log), score_with_log(model, other.take(last), other)
    # Rounding in bfloat16 moves scores a little; a wrong row moves them a lot.
    if np.abs(expected - found).max() <= 0.05 * np.ptp(expected) + 1e-4:
        return None
    return "its scores change when articles are reordered and added. Remember articles by id, not by row number."
