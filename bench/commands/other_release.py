"""MIND's releases give the same ids to different articles and users. A model must not take them for those it knows."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.commands.trained import Trained
from bench.data.articles import Articles, find
from bench.data.impressions import Impressions
from bench.data.readers.mind import MindReader
from bench.data.sources import Source
from bench.errors import BenchError

_MOST_EDITED = 0.1
"""Within one release, at most this share of the articles could differ through edits."""


def _conflicts(ids: pa.Array, column: pa.Array, other_ids: pa.Array, other_column: pa.Array) -> bool:
    places = find(other_ids, ids)
    shared = places >= 0
    differing = np.asarray(pc.not_equal(column.take(places[shared]), other_column.filter(shared)))
    return bool(differing.sum() > _MOST_EDITED * shared.sum())


def is_other_release(trained: Trained, articles: Articles) -> bool:
    """By the run's titles or, if its data has gone, by the categories that the results hold."""
    try:
        if isinstance(reader := Source.find(trained.split.options.data).reader, MindReader):
            known = reader.articles(reader.periods)
            return _conflicts(known.ids, known.title, articles.ids, articles.title)
    except (BenchError, OSError):
        pass
    stored = trained.store.read_catalogue(trained.split.fingerprint)
    return stored.has_categories and _conflicts(stored.ids, stored.categories, articles.ids, articles.category)


def as_strangers(impressions: Impressions) -> Impressions:
    def foreign(ids: pa.Array) -> pa.Array:
        return pc.binary_join_element_wise("another release", ids, ": ")

    articles = replace(impressions.articles, ids=foreign(impressions.articles.ids))
    return replace(impressions, articles=articles, users=foreign(impressions.users))
