"""Sentence vectors of the test set's titles, for the metrics that compare articles.

Encoding takes a while, so a run only sets the titles aside, in the user's cache. The results folder gets vectors alone.
"""

import logging
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from bench.data.splits import Split
from bench.errors import BenchError
from bench.files import cache_folder, replacing
from bench.isolation.processes import hosting
from bench.sealing import read_arrays, write_arrays
from bench.store.folder import Store
from bench.store.records import SplitRecord
from bench.text.languages import ENGLISH_ENCODER, MULTILINGUAL_ENCODER


def not_stored(what: str, store: Store) -> BenchError:
    return BenchError(
        f"This needs the test set's {what}, which {store.path} does not hold. To add them, with no training: "
        f"bench data attach --results {store.path} (and --data PATH, if the data has moved)."
    )


def titles_file(fingerprint: str) -> Path:
    return cache_folder("titles") / f"{fingerprint}.parquet"


def set_titles_aside(split: Split) -> None:
    rows = np.flatnonzero(split.test.article_mask())
    with replacing(titles_file(split.fingerprint)) as scratch:
        pyarrow.parquet.write_table(pa.table({"row": rows, "title": split.test.articles.title.take(rows)}), scratch)


def _encode(encoder: str, titles: pa.Array) -> np.ndarray:
    from bench.text.sentences import sentence_vectors

    return sentence_vectors(encoder, titles)


def _computed(store: Store, split: SplitRecord) -> dict[str, np.ndarray]:
    if not split.has_text:
        raise BenchError("This data has no article titles, so articles cannot be compared.")
    try:
        titles = pyarrow.parquet.ParquetFile(titles_file(split.fingerprint)).read()
    except (OSError, pa.ArrowException):
        raise not_stored("title vectors", store) from None
    logging.getLogger(__name__).info("Encoding %s titles, once, for ild and serendipity.", f"{len(titles):,}")
    encoder = MULTILINGUAL_ENCODER if split.multilingual else ENGLISH_ENCODER
    with hosting(tidy=True) as host:
        vectors = host.call(_encode, encoder, titles["title"].combine_chunks())
    return {"rows": titles["row"].to_numpy(), "vectors": vectors}


def title_vectors(store: Store, split: SplitRecord) -> np.ndarray:
    """By article row; zero for articles outside the test set. They are computed and stored if they are missing."""
    if (stored := read_arrays(file := store.vectors(split.fingerprint))) is None:
        stored = _computed(store, split)
        with suppress(OSError):  # a read-only folder still gives its tables
            write_arrays(file, stored)
    vectors = np.zeros((stored["rows"].max() + 1, stored["vectors"].shape[1]), np.float32)
    vectors[stored["rows"]] = stored["vectors"]
    return vectors
