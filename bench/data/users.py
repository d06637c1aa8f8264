"""Telling readers apart."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def user_numbers(users: pa.Array) -> np.ndarray:
    """Nobody knows which anonymous readers are the same, so each counts as one of their own."""
    coded = users.dictionary_encode()
    numbers, anonymous = coded.indices.to_numpy().copy(), np.flatnonzero(pc.equal(users, ""))
    numbers[anonymous] = len(coded.dictionary) + np.arange(len(anonymous))
    return numbers
