"""Looking at a model's class. This runs the model's code, so it happens in the model's process."""

import inspect
from contextlib import suppress
from pathlib import PurePath
from typing import Any, get_args

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from bench.errors import BenchError, refuse_unknown
from bench.model import INPUTS, Range, Recommender
from bench.planning.code import Code, modules_beside
from bench.planning.description import Description, Outline, SearchRange, Versions
from bench.planning.loading import instance_of, load_class
from bench.planning.registry import ModelRef, own_packages
from bench.planning.watch import Watch


def outline(model: ModelRef, choices: dict[str, Any]) -> Outline:
    return outline_of(model, _load_watched(model)[0], choices)


def describe(model: ModelRef, name: str, settings: dict[str, Any], demo: bool) -> tuple[Description, Code]:
    kind, watch = _load_watched(model)
    about, fields = outline_of(model, kind, settings), _fields(kind, settings)
    refuse_unknown(f"{name} setting", settings, fields)
    budget = kind.demo if demo else {}
    config = _resolved(kind, name, budget | settings)
    defaults, usual = _defaults(kind, settings, budget), _defaults(kind, settings, {})
    changed = [key for key in config if key in settings and config[key] != _unless_set(kind, key, settings, budget)]
    instance = instance_of(kind, config, 0)
    if isinstance(instance.inputs, str):
        raise BenchError(f'{model.address}: `inputs` must be a set, as in inputs = {{"{instance.inputs}"}}.')
    refuse_unknown(f"{name} input", instance.inputs, INPUTS)
    description = Description(
        **about.model_dump(),
        label=vars(kind).get("label"),
        summary=inspect.cleandoc(vars(kind).get("__doc__") or "").partition("\n")[0],
        config=config,
        fit_config=_fit_config(instance, name, config, defaults),
        unkeyed=[key for key in kind.added_settings if config.get(key) == usual.get(key)],
        changed=sorted(changed, key=lambda key: key not in kind.defining),
        paths=[key for key, field in fields.items() if _is_path(field)],
        inputs=[known for known in INPUTS if known in instance.inputs],
        needs_text="text" in instance.inputs and instance.needs_text,
        needs_showings=instance.needs_showings or {"showings", "live"} & set(instance.inputs) == {"showings"},
        learns=kind.fit is not Recommender.fit,
        depends_on=(sources := _sources_of(instance, model)),
        learns_from_scores=bool(sources) and instance.learns_from_scores(),
        seeded=instance.seeded,
        exact=kind.exact,
        forecasts=kind.expected_seconds is not Recommender.expected_seconds,
        search_space={key: _choices(choices) for key, choices in kind.search_space.items()},
    )
    return description, Code() if watch is None or about.versioned else Code(watch.sources, dict(watch.used))


def versions(models: list[ModelRef]) -> Versions:
    kinds = {base for model in models for base in load_class(model).__mro__ if issubclass(base, Recommender)}
    return Versions(by_class={kind.__name__: kind.version for kind in kinds if kind.version is not None})


def _defaults(kind: type[Recommender], settings: dict[str, Any], budget: dict[str, Any]) -> dict[str, Any]:
    return kind.config_type(settings).model_construct(**budget).model_dump(mode="json", by_alias=True, warnings=False)


def _unless_set(kind: type[Recommender], key: str, settings: dict[str, Any], budget: dict[str, Any]) -> Any:
    """Its default, which may follow from the other settings."""
    with suppress(BenchError):
        return _resolved(kind, "", budget | {other: value for other, value in settings.items() if other != key})[key]
    return _defaults(kind, settings, budget).get(key, ...)


def _sources_of(instance: Recommender, model: ModelRef) -> list[str]:
    names = instance.depends_on() if callable(instance.depends_on) else ""
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise BenchError(f"{model.address}: `depends_on` must be a method that returns a list of row names.")
    return list(dict.fromkeys(names))


def _load_watched(model: ModelRef) -> tuple[type[Recommender], Watch | None]:
    if model.given or model.is_built_in:
        return load_class(model), None
    # Modules that only `fit` or `score` will import are read now too, so that a run uses one state of the code.
    beside = modules_beside(model.script).values() if model.script else ()
    watch = Watch(model, {model.name_of(file): file.read_bytes() for file in beside})
    watch.start()
    return load_class(model), watch


def _fields(kind: type[Recommender], settings: dict[str, Any]) -> dict[str, FieldInfo]:
    return {field.alias or key: field for key, field in kind.config_type(settings).model_fields.items()}


def outline_of(model: ModelRef, kind: type[Recommender], settings: dict[str, Any]) -> Outline:
    declared = [(base.__module__.partition(".")[0], vars(base).get("version")) for base in kind.__mro__]
    own = [version for package, version in declared if package == model.package and type(version) is int]
    inherited = [version for package, version in declared if package in own_packages() and version is not None]
    return Outline(
        documentation={key: field.description or "" for key, field in _fields(kind, settings).items()},
        choosing=list(kind.choosing),
        parts=kind.part_versions(settings),
        version=next(iter(own or inherited), None),
        versioned=bool(own) and not model.part_file,
    )


def _resolved(kind: type[Recommender], name: str, settings: dict[str, Any]) -> dict[str, Any]:
    try:
        return kind.config_type(settings).model_validate(settings).model_dump(mode="json", by_alias=True)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, [name, *problem["loc"][:1]]))
        if problem["type"] == "missing":
            raise BenchError(f"{where} has no default. Give it with --set {where}=VALUE.") from None
        if not problem["loc"]:
            raise BenchError(f"The settings of {name} do not fit together: {problem['msg']}.") from None
        raise BenchError(f"{where} cannot be {problem['input']!r}: {problem['msg']}.") from None


def _fit_config(model: Recommender, name: str, config: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    # Not inherited: a subclass may well use the same setting in its `fit`.
    scoring_only = vars(type(model)).get("scoring_only", ())
    refuse_unknown(f"setting in {name}'s scoring_only", scoring_only, config)
    neutral = config | {key: defaults[key] for key in scoring_only if key in defaults}
    if neutral == config:
        return config
    # What `__init__` derives from a setting is stored with the weights, so such a setting needs its own fit.
    ours, theirs = (repr(vars(one) | {"config": None}) for one in (model, instance_of(type(model), neutral, 0)))
    return neutral if ours == theirs else config


def _is_path(annotation: Any) -> bool:
    if isinstance(annotation, FieldInfo):
        return annotation.json_schema_extra == {"path": True} or _is_path(annotation.annotation)
    if parts := get_args(annotation):
        return any(map(_is_path, parts))
    return inspect.isclass(annotation) and issubclass(annotation, PurePath)


def _choices(choices: Range | list[Any]) -> SearchRange | list[Any]:
    if isinstance(choices, Range):
        return SearchRange(low=choices.low, high=choices.high, log=choices.log)
    return list(to_jsonable_python(choices, fallback=str))
