"""From what the user asked for to configured rows. Every mistake shows here, before any work."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.errors import BenchError, failures_in_words
from bench.isolation.processes import ProcessEnded
from bench.model import Recommender
from bench.planning import registry
from bench.planning.describe import describe, outline
from bench.planning.description import Description, Outline
from bench.planning.labels import label_with, stated
from bench.planning.overrides import Overrides
from bench.planning.registry import ModelRef
from bench.planning.rows import Row
from bench.planning.typos import TypoCheck
from bench.scripts import script_of
from bench.store.records import JobRecord, RowRecord

Model = str | type[Recommender]
Models = str | Sequence[Model]


@dataclass(frozen=True)
class Plan:
    rows: list[Row]
    failures: dict[str, str]
    """Models whose code ended its process on being loaded, which does not stop the others."""


@dataclass(frozen=True)
class _Found:
    name: str
    model: ModelRef
    lineage: list[str]
    """The names whose settings it takes: the model that it is built on first, its own last."""


class Planner:
    def __init__(self, overrides: Overrides, demo: bool) -> None:
        self.overrides, self.demo = overrides, demo
        self.groups = registry.groups()
        self.groups["all"] += tuple(overrides.bases)
        self._outlines: dict[tuple[ModelRef, str], Outline] = {}
        if taken := sorted(overrides.bases.keys() & {*registry.registered(), *self.groups}):
            raise BenchError(f"[{taken[0]}] has a `base`, but that name is taken. Give the new model another.")

    def expand(self, models: Models) -> list[Model]:
        """Each model once, with groups replaced by their members."""
        asked = [part.strip() for part in models.split(",") if part.strip()] if isinstance(models, str) else models
        members = [self.groups.get(model, [model]) if isinstance(model, str) else [model] for model in asked]
        return list({model: None for group in members for model in group})

    def plan(self, models: Models) -> Plan:
        asked = self.expand(models)
        names = [self._find(model).name for model in asked]
        if not names or len(set(names)) < len(names):
            raise BenchError(f"Name at least one model, and no two alike: {', '.join(names) or 'none'} given.")
        plan = Plan([], {})
        for name, model in zip(names, asked, strict=True):
            try:
                plan.rows.append(self.row(model))
            except ProcessEnded as error:
                plan.failures[name] = str(error)
        if not plan.rows:
            raise BenchError(failures_in_words(plan.failures))
        self._refuse_typos(plan, dict(zip(names, asked, strict=True)))
        return plan

    def rows(self, models: Models) -> list[Row]:
        """For commands that need every one of the models."""
        plan = self.plan(models)
        if plan.failures:
            raise BenchError(failures_in_words(plan.failures))
        return plan.rows

    def row(self, model: Model, extra: dict[str, Any] | None = None, also_valid: tuple[str, ...] = ()) -> Row:
        """`extra` settings win over all others, and are always in the label."""
        found, extra = self._find(model, also_valid), extra or {}
        settings = self.settings_of(model) | extra
        reference = found.model.given_settings(settings)
        description, code = describe(reference, found.name, settings, self.demo)
        label, note = self._label(found, description, list(extra))
        section = "paper" if found.name in self.groups.get("paper", ()) else "other"
        bases, defaulted = tuple(found.lineage[:-1]), tuple(key for key in description.config if key not in settings)
        return Row(found.name, label, note, section, reference, description, code, bases, defaulted=defaulted)

    def row_as_stored(self, name: str, record: RowRecord, job: JobRecord) -> Row:
        reference = ModelRef.find(str(record.model)).given_settings(job.config)
        described = describe(reference, name, job.config, demo=False)
        shown = (record.label, record.settings_note, record.section)
        return Row(name, *shown, reference, *described, tuple(record.bases), stored=record)

    @staticmethod
    def name_of(model: Model) -> str:
        """The name of its row."""
        if not isinstance(model, str):
            return model.__name__
        return model.rpartition(":")[2] if script_of(model) else model

    def _label(self, found: _Found, description: Description, extra: list[str]) -> tuple[str, str]:
        """The label, and a footnote for the changed settings that it does not show."""
        changed = {key: stated(key, description.config[key]) for key in (*extra, *description.changed)}
        listed = ", ".join(changed.values())
        if found.name not in self.overrides.bases:
            label, whole = label_with(description.label or found.name, list(changed.values()), len(extra))
            return label, "" if whole else f"Settings: {listed}."
        # A variant's name stands for what its own table says.
        own, later = self.overrides.from_file[found.name], self.overrides.given.get(found.name, {})
        beyond = [text for key, text in changed.items() if key in extra or key in later or key not in own]
        beyond += [stated(key, description.config[key]) for key in own if key in later and key not in changed]
        label, _ = label_with(found.name, beyond, len(extra))
        rest = ", ".join(text for key, text in changed.items() if key not in extra)
        return label, f"{description.label or found.lineage[0]} with {rest}." if rest else ""

    def _find(self, model: Model, also_valid: tuple[str, ...] = ()) -> _Found:
        variants: list[str] = []
        while isinstance(model, str) and model in self.overrides.bases:
            if model in variants:
                raise BenchError(f"[{model}] is built on itself: follow its `base`.")
            variants.insert(0, model)
            model = self.overrides.bases[model]
        reference = ModelRef.find(model, (*self.overrides.bases, *also_valid))
        base = reference.address if reference.module else reference.class_name
        if not variants and not reference.module and base in (*registry.registered(), *self.groups):
            raise BenchError(f"The name {base} is taken by a built-in model or group. Rename the class.")
        lineage = [base, *variants]
        return _Found(lineage[-1], reference, lineage)

    def settings_of(self, model: Model) -> dict[str, Any]:
        """What the user has set for this model."""
        found = self._find(model)
        families = [group for group, members in self.groups.items() if group == "all" or found.lineage[0] in members]
        families.sort(key=lambda group: -len(self.groups[group]))
        tables = self.overrides.tables(families, found.lineage)
        everything = {key: value for _, table in tables for key, value in table.items()}
        from_groups = any(table for name, table in tables if name in families)
        known = self._outline(found.model, everything).documentation if from_groups else {}
        return {
            key: value for name, table in tables for key, value in table.items() if key in known or name not in families
        }

    def _outline(self, model: ModelRef, settings: dict[str, Any]) -> Outline:
        if (question := (model, repr(settings))) not in self._outlines:
            self._outlines[question] = outline(model, settings)
        return self._outlines[question]

    def _refuse_typos(self, plan: Plan, asked: dict[str, Model]) -> None:
        known = {row.name: row.description.documentation for row in plan.rows}
        planned = {own: known.get(name) for name, model in asked.items() for own in self._find(model).lineage}
        folders = [Path.cwd(), *(row.model.root for row in plan.rows if row.model.file)]
        TypoCheck(self.groups, planned, self._settings_known_to, folders).check(self.overrides)

    def _settings_known_to(self, name: str) -> list[str]:
        return list(self._outline(self._find(name).model, self.settings_of(name)).documentation)
