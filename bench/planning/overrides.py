"""Settings from `bench.toml` and `--set`."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, PositiveInt

from bench.errors import BenchError
from bench.validation import validated

DEFAULT_FILE = Path("bench.toml")
Layer = dict[str, dict[str, Any]]
"""Settings by the name of a model or group."""


def parse_value(text: str) -> Any:
    """A TOML value, or else the text itself. `null` unsets."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return None if text == "null" else text
    return value if isinstance(value, bool | int | float | str | list) else text


def parse_values(text: str) -> list[Any]:
    """Comma-separated values. Commas inside TOML lists and quoted strings do not separate."""
    listed = parse_value(f"[{text}]")
    return listed if isinstance(listed, list) else [parse_value(part.strip()) for part in text.split(",")]


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    parsed = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise BenchError(f"--set takes MODEL.KEY=VALUE, as in nrms.epochs=5, not {assignment!r}.")
        parsed[key.strip()] = parse_value(value)
    return parsed


def read_config(file: str | Path | None) -> Layer:
    """The tables of the named file, or else of ./bench.toml if there is one."""
    if file is not None and not Path(file).is_file():
        raise BenchError(f"There is no file {file}.")
    if not (file := DEFAULT_FILE if file is None else Path(file)).is_file():
        return {}
    try:
        tables = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise BenchError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise BenchError(f"{file} is not valid TOML: {error}.") from None
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise BenchError(f"{file}: {name!r} must stand under a model's name, such as [nrms].")
    return tables


def section_of(tables: Layer, name: str) -> dict[str, Any]:
    """Takes out `[run]` or `[tables]`, which are about no model, unless a variant has that name."""
    return tables.pop(name) if name in tables and not isinstance(tables[name].get("base"), str) else {}


def _with_nulls(name: str, table: dict[str, Any]) -> dict[str, Any]:
    """TOML has no null, so `unset` lists the settings that are to have none."""
    unset = table.pop("unset", [])
    if not (isinstance(unset, list) and all(isinstance(key, str) for key in unset)):
        raise BenchError(f'[{name}]: `unset` must be a list of settings, as in unset = ["max_steps"].')
    return table | dict.fromkeys(unset)


class RunDefaults(BaseModel, extra="forbid", frozen=True):
    """`[run]`: what the command line leaves unsaid."""

    models: list[str] = []
    data: str | None = None
    split: str = "default"
    test_sample: PositiveInt | None = None
    seeds: PositiveInt | dict[str, PositiveInt] = 1
    """For all rows, or by row."""
    fingerprint: str | None = None
    """That of the split which the file was written for."""


@dataclass(frozen=True)
class Overrides:
    """Later layers win; within a layer, a model's own name wins over a group's."""

    from_file: Layer = field(default_factory=dict)
    given: Layer = field(default_factory=dict)
    """From `--set`."""
    bases: dict[str, str] = field(default_factory=dict)
    """Models that the file defines, and what each is built on."""
    alone: frozenset[str] = frozenset()
    """Variants that take none of the file's settings for their base."""
    run: RunDefaults = field(default_factory=RunDefaults)

    @property
    def layers(self) -> tuple[Layer, Layer]:
        return self.from_file, self.given

    def tables(self, groups: list[str], lineage: list[str]) -> list[tuple[str, dict[str, Any]]]:
        """Those that reach a model, each with its name, weakest first."""
        start = max((at for at, name in enumerate(lineage) if name in self.alone), default=0)
        reaching = ((self.from_file, lineage[start:]), (self.given, lineage))
        return [(name, layer.get(name, {})) for layer, names in reaching for name in (*groups, *names)]

    @staticmethod
    def gather(file: str | Path | None, settings: Mapping[str, Any] | None) -> "Overrides":
        tables = read_config(file)
        section_of(tables, "tables")
        run = validated(RunDefaults, section_of(tables, "run"), "[run]")
        from_file = {name: _with_nulls(name, table) for name, table in tables.items()}
        bases = {name: str(table.pop("base")) for name, table in from_file.items() if "base" in table}
        alone = frozenset(name for name in bases if from_file[name].pop("inherit", True) is False)
        given: Layer = {}
        for dotted, value in (settings or {}).items():
            name, _, key = dotted.rpartition(".")
            if not name:
                raise BenchError(f"A setting needs its model's name, as in nrms.{key}, or all.{key}.")
            given.setdefault(name, {})[key] = value
        return Overrides(from_file, given, bases, alone, run)
