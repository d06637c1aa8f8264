"""From what the user asked for to rows and their jobs. Every mistake shows here, before any work."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from bench.errors import BenchError, unknown
from bench.files import key_of
from bench.runs import registry
from bench.runs.describe import Description, describe
from bench.runs.overrides import Overrides
from bench.runs.registry import ModelRef

if TYPE_CHECKING:
    from bench.model import Recommender


@dataclass(frozen=True)
class Job:
    """One model with one seed."""

    name: str
    model: ModelRef
    description: Description
    seed: int
    source: str
    files: dict[str, str]

    def fit_key(self, training_fingerprint: str) -> str:
        return key_of(training_fingerprint, self.description.config, self.files, self.source, self.seed)

    def score_key(self, split: dict[str, Any]) -> str:
        return key_of(self.fit_key(split["training_fingerprint"]), split["fingerprint"])

    def instance(self) -> "Recommender":
        kind = self.model.load_as(self.source)
        return kind(kind.Config.model_validate(self.description.config), self.seed)

    def __str__(self) -> str:
        return f"{self.name}, seed {self.seed}" if self.seed else self.name


@dataclass(frozen=True)
class Row:
    """One line of a table: a configured model over its seeds."""

    name: str
    label: str
    section: str
    jobs: list[Job] = field(repr=False)


class Planner:
    def __init__(self, overrides: Overrides, demo: bool, seeds: int = 1) -> None:
        self.overrides, self.demo, self.seeds = overrides, demo, seeds
        self.groups = registry.groups()
        self.groups["all"] += tuple(overrides.bases)
        for name in overrides.bases.keys() & {*registry.registered(), *self.groups}:
            raise BenchError(f"[{name}] has a `base`, but that name is taken. Give the new model another.")

    def expand(self, models: "str | Sequence[str | type[Recommender]]") -> "list[str | type[Recommender]]":
        """Each model once, with groups replaced by their members."""
        asked = [part.strip() for part in models.split(",") if part.strip()] if isinstance(models, str) else models
        members = [self.groups.get(model, [model]) if isinstance(model, str) else [model] for model in asked]
        return list({model: None for group in members for model in group})

    def rows(self, models: "str | Sequence[str | type[Recommender]]") -> list[Row]:
        rows = [self.row(model) for model in self.expand(models)]
        names = [row.name for row in rows]
        if not rows or len(set(names)) < len(names):
            raise BenchError(f"Name at least one model, and no two alike: {', '.join(names) or 'none'} given.")
        self._check_names(rows)
        return rows

    def row(self, model: "str | type[Recommender]", extra: dict[str, Any] | None = None) -> Row:
        name, reference, _ = self._find(model)
        description = describe(name, reference, self.settings_of(model) | (extra or {}), self.demo)
        label = name if name in self.overrides.bases else description.label or name
        if description.redefined and name not in self.overrides.bases:
            label += f" [{', '.join(_brief(key, description.config[key]) for key in description.redefined)}]"
        source, files = reference.source(), description.file_keys()
        seeds = range(self.seeds if description.seeded else 1)
        section = "paper" if name in self.groups.get("paper", ()) else "other"
        return Row(name, label, section, [Job(name, reference, description, seed, source, files) for seed in seeds])

    def _find(self, model: "str | type[Recommender]") -> tuple[str, ModelRef, list[str]]:
        """The model's name and class, and the names whose settings it takes, its own last."""
        base = self.overrides.bases.get(model) if isinstance(model, str) else None
        reference = ModelRef.find(base or model, () if base else tuple(self.overrides.bases))
        name = model if isinstance(model, str) and (base or ":" not in model) else reference.class_name
        if name != model and name in (*registry.registered(), *self.groups):
            raise BenchError(f"The name {name} is taken by a built-in model or group. Rename the class.")
        return name, reference, [base, name] if base else [name]

    def settings_of(self, model: "str | type[Recommender]") -> dict[str, Any]:
        """What the user has set for this model."""
        name, reference, lineage = self._find(model)
        families = [group for group, members in self.groups.items() if group == "all" or lineage[0] in members]
        families.sort(key=lambda group: -len(self.groups[group]))
        settings: dict[str, Any] = {}
        for layer in self.overrides.layers:
            for group in families:
                if shared := layer.get(group):
                    known = describe(name, reference, {}, self.demo).config
                    settings |= {key: value for key, value in shared.items() if key in known}
            for own in lineage:
                settings |= layer.get(own, {})
        return settings

    def _keys_of(self, name: str) -> dict[str, Any]:
        return describe(name, self._find(name)[1], {}, self.demo).config

    def _check_names(self, rows: list[Row]) -> None:
        """A setting that would reach no model is a typing mistake."""
        planned = {row.name: row.jobs[0].description.config for row in rows}
        valid = [*dict.fromkeys([*registry.registered(), *self.groups, *self.overrides.bases, *planned])]
        for layer in self.overrides.layers:
            for name, settings in layer.items():
                # A file may hold settings for a class that this run does not load; class names are capitalised.
                foreign = layer is self.overrides.layers[0] and name[:1].isupper() and name.lower() not in valid
                if name not in valid and not foreign:
                    raise unknown("model in the settings", name, valid)
                if name not in self.groups:
                    continue
                members = [member for member in planned if name == "all" or member in self.groups[name]]
                known = {key for member in members for key in planned[member]}
                if members and settings.keys() - known:
                    known |= {key for member in self.groups[name] for key in self._keys_of(member)}
                    for key in settings.keys() - known:
                        raise unknown(f"{name} setting", key, sorted(known))


def _brief(key: str, value: Any) -> str:
    return f"{key}={value}" if len(str(value)) <= 24 else f"own {key}"
