"""A model with its settings checked and resolved. Remembered, so that planning need not import torch."""

import inspect
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from bench.errors import BenchError, unknown
from bench.files import cache_folder, content_key, key_of, read_checked, write_checked
from bench.runs.registry import ModelRef


@dataclass(frozen=True)
class Description:
    label: str | None
    summary: str
    config: dict[str, Any]
    documentation: dict[str, str]
    inputs: list[str]
    seeded: bool
    exact: bool
    redefined: list[str]
    """Defining settings that differ from the model's own."""
    paths: list[str]
    """Settings that may name files."""

    def file_keys(self) -> dict[str, str]:
        """The content of the files and folders that the settings name."""
        named = {key: Path(self.config[key]) for key in self.paths if self.config[key]}
        return {key: content_key(path) for key, path in named.items() if path.exists()}


def describe(name: str, model: ModelRef, settings: dict[str, Any], demo: bool) -> Description:
    if model.given:
        return _describe(name, model, settings, demo)
    memo = cache_folder("models") / key_of(model.source(), content_key(Path(__file__)), repr(settings), demo)
    if (stored := read_checked(memo)) is None:
        write_checked(memo, stored := asdict(_describe(name, model, settings, demo)))
    return Description(**stored)


def _describe(name: str, model: ModelRef, settings: dict[str, Any], demo: bool) -> Description:
    from pydantic import ValidationError

    from bench.model import INPUTS

    kind = model.load()
    fields = {field.alias or key: field for key, field in kind.Config.model_fields.items()}
    for key in settings.keys() - fields.keys():
        raise unknown(f"{name} setting", key, fields)
    own = kind.demo if demo else {}
    try:
        config = kind.Config.model_validate(own | settings)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, [name, *problem["loc"][:1]]))
        raise BenchError(f"{where} cannot be {problem['input']!r}: {problem['msg']}.") from None
    values = config.model_dump(mode="json")
    defaults = {key: field.get_default(call_default_factory=True) for key, field in fields.items()} | own
    instance = kind(config, 0)
    for wanted in set(instance.inputs) - set(INPUTS):
        raise unknown(f"{name} input", wanted, INPUTS)
    return Description(
        label=vars(kind).get("label"),
        summary=inspect.cleandoc(vars(kind).get("__doc__") or "").partition("\n")[0],
        config=values,
        documentation={key: field.description or "" for key, field in fields.items()},
        inputs=[known for known in INPUTS if known in instance.inputs],
        seeded=kind.seeded,
        exact=kind.exact,
        redefined=[key for key in kind.defining if values[key] != defaults[key]],
        paths=[key for key, field in fields.items() if field.json_schema_extra == {"path": True}],
    )
