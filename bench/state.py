"""Saving a simple model's attributes without pickle."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from bench.files import read_json


class NotSavable(Exception):
    """The model's scores can be stored, but not the model."""


def _is_json(value: Any) -> bool:
    """Whether JSON would give back this very value, types included."""
    if type(value) is dict:
        return all(type(key) is str and _is_json(item) for key, item in value.items())
    if type(value) is list:
        return all(map(_is_json, value))
    return type(value) in (str, int, float, bool, type(None))


def save_attributes(attributes: dict[str, Any], folder: Path) -> None:
    arrays: dict[str, Any] = {}
    values = {}
    for name, value in attributes.items():
        if type(value) is np.ndarray or isinstance(value, np.generic):
            if value.dtype.hasobject:
                raise NotSavable(f"its attribute {name!r} is an array of Python objects")
            arrays[f"self.{name}"] = value
        elif _is_json(value):
            values[name] = value
        else:
            raise NotSavable(f"its attribute {name!r} is neither an array nor a JSON value")
    np.savez(folder / "arrays.npz", **arrays)
    (folder / "values.json").write_text(json.dumps(values), encoding="utf-8")


def load_attributes(folder: Path) -> dict[str, Any]:
    with np.load(folder / "arrays.npz") as arrays:
        return read_json(folder / "values.json") | {name.removeprefix("self."): arrays[name][()] for name in arrays}
