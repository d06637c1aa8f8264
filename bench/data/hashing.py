"""Hashes of whole columns that are the same on every machine and in every release."""

import hashlib

import numpy as np
import pyarrow as pa

from bench.data.ragged import Ragged


def mix(values: np.ndarray) -> np.ndarray:
    """Scramble 64-bit integers (the SplitMix64 finaliser)."""
    mixed = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def hash_rows(rows: Ragged) -> np.ndarray:
    """One hash per row of 32-bit values; order matters."""
    terms = mix(rows.values.astype(np.uint32) | (rows.positions << 32))
    return mix(rows.sum(terms.view(np.int64)))


def _bytes_of(strings: pa.Array) -> Ragged:
    _, offsets, data = (wide := strings.cast(pa.large_string())).buffers()
    bounds = np.frombuffer(offsets, np.int64)[wide.offset : wide.offset + len(wide) + 1]
    return Ragged(np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0])


def hash_strings(strings: pa.Array) -> np.ndarray:
    return hash_rows(_bytes_of(strings))


def hash_pairs(impression_ids: pa.Array, candidates: Ragged, article_hashes: np.ndarray, seed: int) -> np.ndarray:
    impressions = mix(hash_strings(impression_ids) + np.uint64(seed))
    return mix(candidates.spread(impressions) ^ article_hashes[candidates.values])


def _of_lists(lists: Ragged) -> str:
    """The fingerprint of its offsets and values."""
    digest = hashlib.sha256(len(lists.offsets).to_bytes(8))
    digest.update(np.ascontiguousarray(lists.offsets).data)
    digest.update(int(lists.offsets[-1]).to_bytes(8))
    for piece in lists.pieces():
        digest.update(np.ascontiguousarray(piece).data)
    return digest.hexdigest()[:20]


def fingerprint(*columns: np.ndarray | pa.Array | Ragged | str | None) -> str:
    """A name for the content of some columns."""
    digest = hashlib.sha256()
    for column in columns:
        column = _bytes_of(column) if isinstance(column, pa.Array) else column
        if isinstance(column, Ragged):
            digest.update(_of_lists(column).encode())
        elif isinstance(column, np.ndarray):
            digest.update(len(column).to_bytes(8))
            digest.update(np.ascontiguousarray(column).data)
        else:
            digest.update(repr(column).encode())
    return digest.hexdigest()[:20]
