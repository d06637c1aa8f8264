"""Article vectors that come with a dataset, such as EB-NeRD's, in place of a sentence encoder."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from bench.data.articles import find
from bench.data.readers.tables import read_table
from bench.errors import BenchError
from bench.files import stamp


def is_vector_file(encoder: str) -> bool:
    return encoder.lower().endswith(".parquet")


@lru_cache(maxsize=1)
def _read(file: Path, _stamp: tuple[int, ...]) -> tuple[pa.Array, np.ndarray]:
    """The ids, and their unit vectors followed by the mean of those."""
    ids = read_table(file, ["article_id"]).ids("article_id")
    lists = [field.name for field in pyarrow.parquet.read_schema(file) if hasattr(field.type, "value_type")]
    if len(lists) != 1:
        raise BenchError(f"{file} needs article_id and one column of vectors, but has {len(lists)} columns of lists.")
    column = pyarrow.parquet.ParquetFile(file).read(lists)[0].combine_chunks()
    values, widths = column.flatten().to_numpy(zero_copy_only=False), pc.list_value_length(column).unique()
    if len(widths) != 1 or not widths[0].as_py() or values.dtype.kind not in "fiu" or not np.isfinite(values).all():
        raise BenchError(f"{file}: every vector must hold the same count of finite numbers.")
    vectors = values.astype(np.float32).reshape(len(ids), -1)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return ids, np.vstack([vectors, vectors.mean(0)])


def given_vectors(name: str, ids: pa.Array) -> np.ndarray:
    """An article that the file lacks gets the mean, which resembles no other article more than the rest."""
    if not (file := Path(name).expanduser()).is_file():
        raise BenchError(f"There is no file {name}.")
    known, vectors = _read(file.resolve(), tuple(stamp(file)))
    places = find(ids, known)
    if len(places) > 100 and (places < 0).mean() > 0.5:
        raise BenchError(
            f"{name} has no vector for most articles, such as {ids[int(places.argmin())]}. Is it this data's?"
        )
    return vectors[places]
