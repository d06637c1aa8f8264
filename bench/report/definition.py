"""What a table is to show: given as options, or written under `[tables.NAME]` in bench.toml."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from bench.errors import BenchError, refuse_unknown, unknown
from bench.model import INPUTS
from bench.planning.overrides import read_config, section_of
from bench.validation import validated

BUILT_IN = ("accuracy", "diversity", "mind", "slices", "cost")
_ALIASES = {"2": "accuracy", "3": "diversity"}


def _listed(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_listed)]


class Definition(BaseModel, extra="forbid", frozen=True):
    """The keys are named like the options of `bench table`."""

    name: str | None = None
    table: str | None = None
    """The built-in table whose columns it has."""
    columns: Annotated[list[Any], BeforeValidator(_listed)] = []
    metric: Any = None
    results: list[str] = []
    sweep: str | None = None
    models: Names = []
    with_inputs: Names = []
    without_inputs: Names = []
    ours: str | None = None
    ablation: str | None = None
    sort: Any = None
    groups: dict[str, Names] = {}
    rename: dict[str, str] = {}
    caption: str | None = None
    label: str | None = Field(None, pattern=r"^[A-Za-z0-9:._+/-]+$")
    underline: bool | None = None
    with_paper: bool = False

    @property
    def reference(self) -> str | None:
        """The row that every other is tested against."""
        return self.ours or self.ablation

    @property
    def underlines(self) -> bool:
        return bool(self.columns or self.ours) and not self.ablation if self.underline is None else self.underline


def stored_definitions(config: str | Path | None) -> dict[str, dict[str, Any]]:
    found = section_of(read_config(config), "tables")
    for name, table in found.items():
        if not isinstance(table, dict):
            raise BenchError(f"{name!r} must stand under a table's name, such as [tables.main].")
        if name in (*BUILT_IN, *_ALIASES):
            raise BenchError(f"[tables.{name}] has the name of a built-in table. Give it another.")
    return found


def define(name: str | None, options: Mapping[str, Any], config: str | Path | None = None) -> Definition:
    """Options win over the file."""
    given = {key: value for key, value in options.items() if value not in (None, (), [], {})}
    if name is None or name in (*BUILT_IN, *_ALIASES):
        values, where = given | ({"table": name} if name else {}), "the table's options"
    else:
        if name not in (stored := stored_definitions(config)):
            raise unknown("table", name, [*BUILT_IN, *_ALIASES, *stored])
        values, where = stored[name] | given | {"name": name}, f"[tables.{name}]"
    if isinstance(values.get("results"), str):
        values["results"] = [values["results"]]
    if "table" in values:
        refuse_unknown("table", [str(values["table"])], [*BUILT_IN, *_ALIASES])
        values["table"] = _ALIASES.get(str(values["table"]), values["table"])
    return _checked(validated(Definition, values, where))


def _checked(definition: Definition) -> Definition:
    refuse_unknown("input", [*definition.with_inputs, *definition.without_inputs], INPUTS)
    if definition.table and definition.columns:
        raise BenchError(f"The table {definition.table} has columns of its own. Give either it or --columns.")
    if definition.metric is not None and definition.table != "slices":
        raise BenchError(f"--metric is for --table slices. For any other table, use --columns {definition.metric}.")
    if definition.ours and definition.ablation:
        raise BenchError("Give either --ours or --ablation: each names the row that the others are tested against.")
    return definition
