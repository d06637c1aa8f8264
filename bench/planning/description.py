"""All that planning needs to know about a model, as plain values."""

from typing import Any

from bench.sealing import Record


class Outline(Record):
    """What holds whatever the settings, except for those that choose parts."""

    documentation: dict[str, str]
    """Each setting's docstring, by its name."""
    choosing: list[str]
    version: int | None
    parts: dict[str, int | str]
    """The version of each installed part."""
    versioned: bool
    """Whether the version stands for all of the model's code. If not, its syntax trees identify it."""


class Versions(Record):
    """Of the built-in models and the classes that they extend."""

    by_class: dict[str, int]


class SearchRange(Record):
    low: int | float
    high: int | float
    log: bool


class Description(Outline):
    """A model with its settings checked and resolved."""

    label: str | None
    summary: str
    config: dict[str, Any]
    fit_config: dict[str, Any]
    """The same, with defaults for the settings that act only at scoring."""
    unkeyed: list[str]
    """Settings that are newer than the version and at their defaults."""
    changed: list[str]
    """The settings that differ from the model's defaults, the defining ones first."""
    paths: list[str]
    """The settings whose type says that they may name a file or a pretrained model."""
    inputs: list[str]
    needs_text: bool
    needs_showings: bool
    learns: bool
    depends_on: list[str]
    learns_from_scores: bool
    seeded: bool
    exact: bool
    forecasts: bool
    search_space: dict[str, SearchRange | list[Any]]

    def keyed(self, config: dict[str, Any]) -> dict[str, Any]:
        """The settings that identify a job."""
        return {key: value for key, value in config.items() if key not in self.unkeyed}
