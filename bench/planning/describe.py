"""Asking a model's process about its class. Answers about installed models are remembered, to spare importing torch."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bench.content import package_key
from bench.files import cache_folder, key_of
from bench.planning import inspection
from bench.planning.code import Code
from bench.planning.description import Description, Outline, Versions
from bench.planning.registry import ModelRef, absent_extra, registered
from bench.plugins import plugin_packages


def _memo(model: ModelRef, *question: Any) -> Path | None:
    if not model.package or model.part_file:
        return None
    # Any other package may hold one of the model's parts.
    others = [package_key(name) for name in plugin_packages() if find_spec(name)]
    return cache_folder("models") / key_of(model.source(), others, model.module, model.class_name, repr(question))


def outline(model: ModelRef, settings: Mapping[str, Any] | None = None) -> Outline:
    """Of the settings, only those that choose parts matter."""
    usual = _outline(model, {})
    choices = {key: value for key, value in (settings or {}).items() if key in usual.choosing}
    return _outline(model.given_settings(choices), choices) if choices else usual


def _outline(model: ModelRef, choices: dict[str, Any]) -> Outline:
    memo = _memo(model, choices)
    if memo and (known := Outline.read(memo)):
        return known
    with model.hosting() as host:
        found = host.call(inspection.outline, model, choices)
    if memo and found.versioned:
        found.write(memo)
    return found


def describe(model: ModelRef, name: str, settings: dict[str, Any], demo: bool) -> tuple[Description, Code]:
    """`name` is for messages. With `demo`, the model's small budgets count as its defaults."""
    memo = _memo(model, settings, demo)
    if memo and (known := Description.read(memo)):
        return known, Code()
    with model.hosting() as host:
        found, code = host.call(inspection.describe, model, name, settings, demo)
    if memo and found.versioned:
        found.write(memo)
    return found, code


def built_in_versions() -> dict[str, int]:
    """By the name of the class."""
    installed = [ModelRef.find(name) for name in registered() if not absent_extra(name)]
    first, *_ = models = [model for model in installed if model.is_built_in]
    memo = cache_folder("models") / key_of(first.source(), [model.address for model in models])
    if not (found := Versions.read(memo)):
        with first.hosting() as host:
            found = host.call(inspection.versions, models)
        found.write(memo)
    return found.by_class
