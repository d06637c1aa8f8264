"""Neural models whose parts are named in their settings."""

import inspect
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator
from torch import nn

from bench.content import package_key
from bench.errors import BenchError, explain, refuse_unknown, unknown
from bench.files import key_of
from bench.model import Settings, with_defaults
from bench.plugins import installed
from bench.scripts import run_script, script_of
from bench.text.given_vectors import is_vector_file
from bench.training.parts import ArticleEncoder, Loss, Part, Scorer, UserEncoder
from bench.training.sources import SETTINGS_OF
from bench.training.two_tower import NeuralSettings, TwoTower

ROLES: dict[str, type[Part]] = {
    "article_encoder": ArticleEncoder,
    "user_encoder": UserEncoder,
    "scorer": Scorer,
    "loss": Loss,
}
"""The setting that names each part. Installed parts are entry points in the group `newsbench.<setting>`."""


def _from_anywhere(name: str) -> str:
    return f"{file}:{name.rpartition(':')[2]}" if (file := script_of(name)) else name


PartName = Annotated[str, AfterValidator(_from_anywhere)]


class PartSettings(NeuralSettings):
    article_encoder: PartName = "convolution"
    """The part that gives an article its vector: a name, or FILE.py:Class."""
    user_encoder: PartName = "attention"
    """The part that sums up the clicks."""
    scorer: PartName = "dot"
    """The part that scores a candidate for a user."""
    loss: PartName = "softmax"
    """The part that judges a click's score against its non-clicks'."""


def find_part(role: str, name: object) -> type[Part]:
    if file := script_of(name):
        if not file.is_file():
            raise BenchError(f"There is no file {file}.")
        try:
            module = run_script(file, f"newsbench_part_{key_of(str(file))}")
        except Exception as error:
            raise BenchError(f"Could not load {name}: {explain(error)}") from error
        found = getattr(module, str(name).rpartition(":")[2], None)
    elif isinstance(name, str) and name in installed(role):
        found = installed(role)[name].load()
    else:
        raise unknown(role, str(name), sorted(installed(role)))
    if not (inspect.isclass(found) and issubclass(found, ROLES[role])):
        raise BenchError(f"{name} is not a subclass of bench.training.parts.{ROLES[role].__name__}.")
    return found


def _joined(base: type[Settings], parts: list[type[Part]]) -> type[Settings]:
    """The base's settings, and those that the parts add. Where names agree, the earlier one holds."""
    for part in parts:
        refuse_unknown(f"form that {part.__name__} reads", part.reads, SETTINGS_OF)
    wanted = [base, *(part.Config for part in parts), *(SETTINGS_OF[form] for p in parts for form in sorted(p.reads))]
    distinct: list[Any] = list(dict.fromkeys(wanted))
    bases = [kind for kind in distinct if not any(other is not kind and issubclass(other, kind) for other in distinct)]
    return bases[0] if len(bases) == 1 else type("Config", tuple(bases), {"__module__": __name__})


def combining(**defaults: Any) -> type[Settings]:
    """The settings of a model with these parts, and with any other defaults that are given."""
    names = {role: defaults.get(role, PartSettings.model_fields[role].default) for role in ROLES}
    return with_defaults(_joined(PartSettings, [find_part(role, name) for role, name in names.items()]), **defaults)


class Combination(TwoTower):
    """Set `Config = combining(article_encoder=..., user_encoder=...)`. Settings can then swap any part."""

    version = 2
    Config: ClassVar[type[Settings]] = PartSettings
    choosing = tuple(ROLES)
    defining = tuple(ROLES)

    @classmethod
    def _name(cls, role: str, settings: Mapping[str, Any]) -> object:
        return settings.get(role, cls.Config.model_fields[role].default)

    @classmethod
    def _chosen(cls, settings: Mapping[str, Any]) -> dict[str, type[Part]]:
        return {role: find_part(role, cls._name(role, settings)) for role in ROLES}

    @classmethod
    def config_type(cls, settings: Mapping[str, Any]) -> type[Settings]:
        return _joined(cls.Config, list(cls._chosen(settings).values()))

    @classmethod
    def part_versions(cls, settings: Mapping[str, Any]) -> dict[str, int | str]:
        """An installed part without a version is known by its package's bytes, and one in a file by its syntax."""
        return {
            role: vars(part).get("version") or package_key(part.__module__.partition(".")[0])
            for role, part in cls._chosen(settings).items()
            if not script_of(cls._name(role, settings))
        }

    def __init__(self, config: Any = None, seed: int = 0) -> None:
        super().__init__(self.config_type({})() if config is None else config, seed)
        self._parts: dict[str, Any] = self._chosen({role: getattr(self.config, role) for role in ROLES})
        self.reads = frozenset().union(*(part.reads for part in self._parts.values()))
        self.inputs = frozenset(self.inputs).union(*(part.inputs for part in self._parts.values()))
        self.needs_showings = any(part.needs_showings for part in self._parts.values())
        if "user_vectors" in self.reads:
            self.inputs |= {"user"}
        if self.reads & {"words", "sentences", "states"} == {"sentences"} and is_vector_file(self.config.encoder):
            self.needs_text = False

    def article_encoder(self) -> nn.Module:
        return self._parts["article_encoder"](self.config, self.sizes)

    def user_encoder(self, size: int) -> nn.Module:
        return self._parts["user_encoder"](self.config, self.sizes)

    def make_scorer(self) -> Scorer:
        return self._parts["scorer"](self.config, self.sizes)

    def make_loss(self) -> Loss:
        return self._parts["loss"](self.config, self.sizes)
