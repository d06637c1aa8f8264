"""The one interface that every recommender implements."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, create_model, field_validator
from pydantic.fields import FieldInfo

from bench.data.impressions import Impressions, Requests
from bench.data.ragged import Ragged
from bench.data.splits import Split
from bench.errors import BenchError
from bench.state import load_attributes, save_attributes

INPUTS = ("history", "user", "text", "live", "showings", "context", "profile")
LIVE_INPUTS = frozenset({"live", "showings"})

NameOrPath = Annotated[str, Field(json_schema_extra={"path": True})]
"""A setting that may name a file, a folder or a pretrained model, whose content or commit then identifies results."""
Device = Literal["auto", "cpu", "cuda", "mps"]


class Settings(BaseModel):
    """A model's typed settings. A field's docstring is shown by `bench models`."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, serialize_by_alias=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _no_truth_as_number(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and not re.search(
            "bool|Any", str(cls.model_fields[str(info.field_name)].annotation)
        ):
            raise ValueError("it is not a yes-or-no setting")
        return value


def with_defaults(settings: type[Settings], **defaults: Any) -> type[Settings]:
    """The same settings, checks and descriptions, with other defaults."""
    fields: dict[str, Any] = {}
    for name, default in defaults.items():
        known = settings.model_fields[name]
        fields[name] = (known.annotation, FieldInfo.merge_field_infos(known, default=default))
    return create_model("Config", __base__=settings, **fields)


@dataclass(frozen=True)
class Range:
    """An interval for `bench tune` to search; whole numbers if both ends are."""

    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class Refit:
    """What validation chose in the first fit."""

    steps: int
    steps_per_pass: int | None
    """The steps of one pass over that fit's data. None if a step, like a tree, takes in all of it."""


@dataclass
class FitContext:
    """What the harness lends to `fit`, and what `fit` reports back."""

    checkpoints: Path | None = None
    """A folder that survives an interruption, for resuming."""
    progress: Callable[[int, int], None] = lambda done, total: None
    report: dict[str, Any] = field(default_factory=dict)
    """Stored with the result: `train_seconds`, `fit_examples`, `parameters`, `cut_short`, `curve`."""
    refit: Refit | None = None
    """Set when `train` is all labelled data and `validation` is empty, for a model that reported a `chosen_step`."""


class Recommender(ABC):
    """Subclass this and write `score`, plus `fit` if the model learns."""

    Config: ClassVar[type[Settings]] = Settings
    label: ClassVar[str | None] = None
    """The name in tables, if not the one on the command line."""
    version: ClassVar[int | None] = None
    """For an installed model: raise it whenever the scores change. Without one, the code's syntax trees count."""
    scoring_only: ClassVar[tuple[str, ...]] = ()
    """Settings that only `score` reads. `fit` gets their defaults, so one fit serves every value. Not inherited."""
    added_settings: ClassVar[tuple[str, ...]] = ()
    """Settings that are newer than the version. Left at their defaults, they do not make stored jobs run again."""
    choosing: ClassVar[tuple[str, ...]] = ()
    """Settings that choose parts, and so decide `config_type` and `part_versions`."""
    seeded: bool = True
    """False if the seed changes nothing: the model then runs once however many seeds are asked for."""
    exact: ClassVar[bool] = False
    """True if the scores are the same on every machine, so that `bench check` allows no difference."""
    defining: ClassVar[tuple[str, ...]] = ()
    """Settings that make the model what its name says. If changed, they come first in its label."""
    demo: ClassVar[dict[str, Any]] = {}
    """Small budgets that apply to the demo alone."""
    search_space: ClassVar[dict[str, Range | list[Any]]] = {}
    inputs: frozenset[str] = frozenset({"history", "user", "text"})
    """Any of INPUTS. All but the text is withheld unless it is named here. `live` includes `showings`."""
    needs_text: bool = True
    """False if a model with the input `text` also does without it."""
    needs_showings: bool = False
    """True if a model with the input `live` cannot run on a log that holds only clicks."""

    def __init__(self, config: Any = None, seed: int = 0) -> None:
        self.config: Any = self.Config() if config is None else config
        self.seed = seed

    @classmethod
    def config_type(cls, settings: Mapping[str, Any]) -> type[Settings]:
        """`Config`, with whatever the parts that these settings choose add to it."""
        return cls.Config

    @classmethod
    def part_versions(cls, settings: Mapping[str, Any]) -> dict[str, int | str]:
        return {}

    def depends_on(self) -> Sequence[str]:
        """The rows whose scores this model gets, as `requests.scores[name]` and `validation.scores[name]`."""
        return ()

    def learns_from_scores(self) -> bool:
        """Whether `fit` needs those rows' validation scores, which take time to make."""
        return type(self).fit is not Recommender.fit

    def fit(self, train: Impressions, validation: Impressions, context: FitContext) -> None:  # noqa: B027
        """Learn from `train`; use `validation` to choose among what was learned."""

    @abstractmethod
    def score(self, requests: Requests) -> np.ndarray:
        """One finite number per entry of `requests.candidates.values`; higher ranks first."""

    def save(self, folder: Path) -> None:
        """Store what `fit` learned. By default: the attributes that are arrays or JSON values."""
        save_attributes({name: value for name, value in vars(self).items() if name not in _GIVEN}, folder)

    def load(self, folder: Path) -> None:
        vars(self).update(load_attributes(folder))

    def shards(self, requests: Requests) -> list[np.ndarray]:
        """Groups of request rows that take at most about a minute to score. Each is stored when done."""
        return shards_of(requests.candidates, 1 << 21)

    def expected_seconds(self, split: Split) -> tuple[float, float]:
        """Rough forecasts of fitting and of scoring, announced before a run."""
        return 0.0, 0.0

    def facts(self, requests: Requests) -> dict[str, float]:
        """Shares worth reporting beside the scores, such as of candidates never seen in training."""
        return {}

    def steered(self, want: str) -> "Recommender":
        """This model, asked for `diverse` or `similar` topics."""
        raise BenchError(f"This model cannot be asked for {want} topics. Try pbnr-cached.")

    def explain(self, requests: Requests) -> list[str] | None:
        """For a model whose score is the logit of "yes": the text it is given for each candidate."""
        return None


_GIVEN = ("config", "seed", "inputs", "needs_text", "needs_showings")


def shards_of(rows: Ragged, size: int) -> list[np.ndarray]:
    return [np.arange(chunk.start, chunk.stop) for chunk in rows.chunks(size)]


def checked_scores(model: Recommender, requests: Requests) -> np.ndarray:
    """The model's scores, refused unless there is one finite number per candidate."""
    scores = np.asarray(model.score(requests), dtype=np.float64)
    if scores.shape != (wanted := requests.candidates.values.shape):
        raise BenchError(f"score() returned an array of shape {scores.shape} for {wanted[0]} candidates.")
    if not np.isfinite(scores).all():
        raise BenchError(f"score() returned {(~np.isfinite(scores)).sum()} scores that are NaN or infinite.")
    return scores
