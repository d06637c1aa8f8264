"""Finding models by name, as `FILE.py:Class` or as a class, without importing them."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import EntryPoint
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.content import package_key, package_path
from bench.errors import BenchError, missing_extra, unknown
from bench.files import key_of
from bench.isolation.processes import Host, hosting
from bench.plugins import installed
from bench.scripts import script_of

if TYPE_CHECKING:
    from bench.model import Recommender


@cache
def _models() -> dict[str, EntryPoint]:
    """Bases are models that build on other rows, and so are no part of `all`."""
    return installed("models") | installed("bases")


def _named_groups() -> dict[str, tuple[str, ...]]:
    return {name: tuple(point.load()) for name, point in installed("groups").items()}


def registered() -> list[str]:
    """In the order of their groups, and then by name."""
    grouped = [name for members in _named_groups().values() for name in members]
    return [name for name in dict.fromkeys([*grouped, *sorted(_models())]) if name in _models()]


def absent_extra(name: str) -> str | None:
    """The extra that a registered model needs and lacks. An extra is named after the module that it brings."""
    return next((extra for extra in _models()[name].extras if not find_spec(extra)), None)


def groups() -> dict[str, tuple[str, ...]]:
    everything = tuple(name for name in registered() if name in installed("models") and not absent_extra(name))
    return {"all": everything} | _named_groups()


@cache
def own_packages() -> frozenset[str]:
    """The harness and the packages of the built-in models."""
    points = _models().values()
    distributions = {point.module.partition(".")[0]: point.dist for point in points}
    return frozenset({"bench", *(name for name, found in distributions.items() if found and found.name == "newsbench")})


@dataclass(frozen=True)
class ModelRef:
    """Where a model's class is."""

    address: str
    """A registered name, or `/path/file.py:Class`. This is what a stored row finds its model by."""
    class_name: str
    module: str | None = None
    file: Path | None = None
    given: "type[Recommender] | None" = field(default=None, repr=False)
    """A class that exists only in the caller's process, as in a notebook."""
    part_file: Path | None = None
    """A user's file from which a setting takes a part. A registered model is then a user's model."""

    @staticmethod
    def find(model: "str | type[Recommender]", also_valid: tuple[str, ...] = ()) -> "ModelRef":
        if not isinstance(model, str):
            if not isinstance(model, type):
                raise BenchError(f"Give a model's class, not an object made from it: {type(model).__name__}.")
            return ModelRef(f"{model.__module__}:{model.__qualname__}", model.__name__, given=model)
        if model in _models():
            if extra := absent_extra(model):
                raise missing_extra(model, extra)
            point = _models()[model]
            return ModelRef(model, point.attr, module=point.module)
        file, _, name = model.rpartition(":")
        if model.endswith(".py"):
            raise BenchError(f"Name the class too, as in {model}:MyModel.")
        if (path := script_of(model)) is None:
            raise unknown("model", model, [*registered(), *groups(), *also_valid])
        if not path.is_file():
            raise BenchError(f"There is no file {file}.")
        return ModelRef(f"{path}:{name}", name, file=path)

    def given_settings(self, settings: Mapping[str, Any]) -> "ModelRef":
        files = [file for _, value in sorted(settings.items()) if (file := script_of(value)) and file.is_file()]
        return replace(self, part_file=files[0]) if files and self.module else self

    @property
    def script(self) -> Path | None:
        return self.file or self.part_file

    @property
    def package(self) -> str | None:
        return self.module and self.module.partition(".")[0]

    @property
    def is_built_in(self) -> bool:
        return self.package in own_packages() and not self.part_file

    @property
    def root(self) -> Path:
        """The folder from which the model's modules and files are named, so that moving it changes nothing."""
        if self.script:
            return self.script.parent
        return package_path(self.package).parent if self.package else Path.cwd()

    def name_of(self, file: Path) -> str:
        """The file's path from the root."""
        return Path(os.path.relpath(file, self.root)).as_posix()

    def hosting(self) -> AbstractContextManager[Host]:
        """Where this model's code may run."""
        return hosting(in_caller=self.given is not None, tidy=self.is_built_in)

    def source(self) -> str:
        """A hash of the installed code that the model stands on."""
        return key_of([package_key(name) for name in sorted({*own_packages(), self.package or "bench"})])
