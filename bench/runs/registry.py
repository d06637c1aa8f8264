"""Finding models: entry points, `FILE.py:Class` and classes."""

import importlib
import inspect
import sys
import types
import uuid
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from bench.errors import BenchError, missing_extra, unknown
from bench.files import key_of
from bench.runs.sourcecode import source_files

if TYPE_CHECKING:
    from bench.model import Recommender

_loaded: dict[str, "type[Recommender]"] = {}


@cache
def _entry_points(kind: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=f"newsbench.{kind}")}


def _named_groups() -> dict[str, tuple[str, ...]]:
    return {name: tuple(point.load()) for name, point in _entry_points("groups").items()}


def registered() -> list[str]:
    """In the order of their groups, and then by name."""
    grouped = [name for members in _named_groups().values() for name in members]
    return [
        name for name in dict.fromkeys([*grouped, *sorted(_entry_points("models"))]) if name in _entry_points("models")
    ]


def absent_extra(name: str) -> str | None:
    """The extra that a registered model needs and lacks. An extra is named after the module that it brings."""
    return next((extra for extra in _entry_points("models")[name].extras if not find_spec(extra)), None)


def groups() -> dict[str, tuple[str, ...]]:
    everything = tuple(name for name in registered() if not absent_extra(name))
    return {"all": everything} | _named_groups()


@dataclass(frozen=True)
class ModelRef:
    """Where a model's class is, without importing it."""

    target: str
    """`package.module:Class` or `/path/file.py:Class`."""
    given: "type[Recommender] | None" = field(default=None, compare=False)

    @staticmethod
    def find(model: "str | type[Recommender]", also_valid: tuple[str, ...] = ()) -> "ModelRef":
        if not isinstance(model, str):
            return ModelRef(f"{model.__module__}:{model.__qualname__}", model)
        if model in _entry_points("models"):
            if extra := absent_extra(model):
                raise missing_extra(model, extra)
            point = _entry_points("models")[model]
            return ModelRef(f"{point.module}:{point.attr}")
        file, _, name = model.rpartition(":")
        if model.endswith(".py"):
            raise BenchError(f"Name the class too, as in {model}:MyModel.")
        if not file.endswith(".py"):
            raise unknown("model", model, [*registered(), *groups(), *also_valid])
        if not (path := Path(file).expanduser()).is_file():
            raise BenchError(f"There is no file {file}.")
        return ModelRef(f"{path.resolve()}:{name}")

    @property
    def module(self) -> str | Path:
        module = self.target.rpartition(":")[0]
        return Path(module) if module.endswith(".py") else module

    @property
    def class_name(self) -> str:
        return self.target.rpartition(":")[2]

    def files(self) -> dict[str, tuple[Path, str]]:
        providers = {point.module.partition(".")[0] for point in _entry_points("models").values()}
        try:
            return source_files(self.module, frozenset({"bench", *providers}))
        except SyntaxError as error:
            raise BenchError(f"{self.module}, line {error.lineno}: {error.msg}.") from None

    def source(self) -> str:
        """Changes whenever the model's code does."""
        if self.given is None:
            return key_of(self.class_name, {name: digest for name, (_, digest) in self.files().items()})
        # A live class may differ from any file, as in a notebook, so its results serve this process alone.
        return _identity(self.given)

    def load_as(self, source: str) -> "type[Recommender]":
        """The class with exactly this code. Once it is loaded, its file may be edited while a run goes on."""
        if source not in _loaded:
            if self.source() != source:
                raise BenchError("Its code is not that of the run. Install the same everywhere, and run it again.")
            _loaded[source] = self.load()
        return _loaded[source]

    def load(self) -> "type[Recommender]":
        from bench.model import Recommender

        found: object = self.given
        if found is None:
            place = self.module
            module = _run_file(place, self.source()) if isinstance(place, Path) else importlib.import_module(place)
            if not hasattr(module, self.class_name):
                classes = [name for name, value in vars(module).items() if inspect.isclass(value)]
                raise BenchError(f"{place}: {unknown('class', self.class_name, classes)}")
            found = getattr(module, self.class_name)
        if not (inspect.isclass(found) and issubclass(found, Recommender)):
            raise BenchError(f"{self.target} is not a subclass of bench.Recommender.")
        if inspect.isabstract(found):
            raise BenchError(f"{self.target} must define {', '.join(sorted(found.__abstractmethods__))}.")
        return found


@cache
def _identity(_model: type) -> str:
    return uuid.uuid4().hex


@cache
def _run_file(file: Path, source: str) -> types.ModuleType:
    """Compiled from its text: cached bytecode would miss an edit made within the same second."""
    module = sys.modules[f"newsbench_{source}"] = types.ModuleType(f"newsbench_{source}")
    module.__file__ = str(file)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    try:
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    except Exception as error:
        raise BenchError(f"{file} failed to load: {type(error).__name__}: {error}") from error
    return module
