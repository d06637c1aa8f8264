"""A planned line of a table, and the rows whose scores it takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bench.model import INPUTS
from bench.planning.code import Code
from bench.planning.description import Description
from bench.planning.registry import ModelRef
from bench.store.records import RowRecord


@dataclass(frozen=True)
class FixedRow:
    """Stored scores without a model that could give more."""

    name: str
    record: RowRecord

    @property
    def seeded(self) -> bool:
        return self.record.seeded and not self.record.imported


@dataclass(frozen=True)
class Row:
    """A model with its settings."""

    name: str
    label: str
    settings_note: str
    section: str
    model: ModelRef
    description: Description = field(repr=False)
    code: Code
    bases: tuple[str, ...] = ()
    """For a variant, the names that it is built on."""
    sources: "Mapping[str, Row | FixedRow]" = field(default_factory=dict)
    """The rows that it depends on, by the names that the model knows them by."""
    stored: RowRecord | None = None
    """The row that it was planned from, if it was not asked for."""
    defaulted: tuple[str, ...] = ()
    """The settings that nobody has set."""

    @property
    def upstream(self) -> "list[Row | FixedRow]":
        """Its sources, theirs, and so on."""
        further = [row for source in self.sources.values() if isinstance(source, Row) for row in source.upstream]
        return [*self.sources.values(), *further]

    @property
    def _traits(self) -> list[Description | RowRecord]:
        return [self.description, *(row.description if isinstance(row, Row) else row.record for row in self.upstream)]

    @property
    def inputs(self) -> list[str]:
        return [name for name in INPUTS if any(name in traits.inputs for traits in self._traits)]

    @property
    def _descriptions(self) -> list[Description]:
        return [traits for traits in self._traits if isinstance(traits, Description)]

    @property
    def needs_text(self) -> bool:
        return any(about.needs_text for about in self._descriptions)

    @property
    def needs_showings(self) -> bool:
        return any(about.needs_showings for about in self._descriptions)

    @property
    def learns_from_clicks(self) -> bool:
        """Whether live clicks were at hand when it, or a row behind it, was fitted."""
        further = [row.learns_from_clicks for row in self.sources.values() if isinstance(row, Row)]
        is_fitted = self.description.learns_from_scores if self.sources else self.description.learns
        return any(further) or (is_fitted and "live" in self.inputs)

    @property
    def seeded(self) -> bool:
        return self.description.seeded or any(source.seeded for source in self.sources.values())

    @property
    def exact(self) -> bool:
        return all(traits.exact for traits in self._traits)

    @property
    def has_unknown_inputs(self) -> bool:
        return any(row.record.has_unknown_inputs for row in self.upstream if isinstance(row, FixedRow))
