"""What every PBNR model can be told."""

from string import Formatter
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, model_validator

from bench.data.articles import FIELDS
from bench.data.tags import DIVERSITY_WINDOW
from bench.model import NameOrPath
from bench.training.recommender import TrainingSettings


def slots_of(template: str) -> list[str]:
    return [name for _, name, _, _ in Formatter().parse(template) if name is not None]


def _slots(allowed: tuple[str, ...], required: str | None = None) -> AfterValidator:
    def check(template: str) -> str:
        used = slots_of(template)
        if not used or set(used) - set(allowed):
            raise ValueError(f"the placeholders are {', '.join(f'{{{name}}}' for name in allowed)}")
        if required and required not in used:
            raise ValueError(f"it needs {{{required}}}")
        return template

    return AfterValidator(check)


Template = Annotated[str, _slots(("history", "profile", "candidate"), required="candidate")]
Description = Annotated[str, _slots(FIELDS)]
Weight = Annotated[float, Field(ge=0, le=1, alias="lambda")]

RECENT = "The user read {history}. "
WANTS = {"diverse": "The user now wants more diverse topics. ", "similar": "The user now wants similar topics. "}


_OPENING, _CLOSING = "qnli question: {candidate} sentence: ", "Will the user read it?"


def prompt_stating(facts: str) -> str:
    """Markers and order are those of a task that T5 was pretrained on: whether a sentence bears on a question."""
    return _OPENING + facts + _CLOSING


def history_first(template: str) -> str:
    """A prompt in T5's form, turned round for a model that reads from left to right. Any other stays as it is."""
    if not (template.startswith(_OPENING) and template.endswith(_CLOSING)):
        return template
    facts = template.removeprefix(_OPENING).removesuffix(_CLOSING)
    return facts + "Will the user read this article? Answer yes or no.\n{candidate}"


class AnswerSettings(TrainingSettings):
    backbone: NameOrPath = "google-t5/t5-small"
    """A language model, by name or folder. Cached PBNR needs a T5, Flan-T5 or mT5."""
    article: Description = "{subcategory}: {title}"
    """How an article is described. It may also use {category}, {abstract} and {entities}."""
    lambda_: Weight = 0.4
    """The loss is (1 - lambda) NLL + lambda BPR."""
    diversity_window: PositiveInt = DIVERSITY_WINDOW
    """T: a candidate is diverse if its category is not among those of this many last clicks."""
    popularity_percentile: float = Field(65.0, ge=0, le=100)
    """s: a candidate is popular if its live clicks are above this percentile of the articles clicked so far."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """Inside the backbone's tuned layers."""
    weight_decay: float = Field(0.01, ge=0)
    """AdamW's decay."""
    warm_up: float = Field(0.05, ge=0, lt=1)
    """The share of steps over which the learning rate rises, before it falls linearly."""
    learning_rate: PositiveFloat = 1e-3
    """AdamW's peak step size."""


class PromptSettings(AnswerSettings):
    template: Template = prompt_stating(RECENT)
    """The prompt, with {history}, {candidate} and, if wanted, {profile}. T5's form is turned round for decoders."""
    fine_tune: Literal["whole", "none"] | PositiveInt = "whole"
    """What is trained: the "whole" backbone, "none" of it, or at most this many top layers."""
    tag: Literal["none", "popular", "diverse"] = "none"
    """Tag the candidate with this word where it applies, and with `personal` elsewhere."""
    trained_on: Literal["all", "diverse", "personal"] = "all"
    """Learn from, and validate on, only the clicks with this tag."""
    history: PositiveInt = 5
    """The latest clicks that the prompt lists."""
    batch_size: PositiveInt = 16
    """Pairs of a click and a non-click per step."""
    epochs: PositiveInt = 30
    """The most passes over the training clicks."""
    learning_rate: PositiveFloat = 1e-3
    """AdamW's peak step size. The default falls with a max_steps under 10,000, down to 1e-4 at 1,000."""

    @model_validator(mode="before")
    @classmethod
    def _gentler_when_short(cls, given: Any) -> Any:
        """A short run cannot learn again what the paper's rate makes the backbone forget."""
        if not isinstance(given, dict) or type(given.get("max_steps")) not in (int, float) or "learning_rate" in given:
            return given
        if given.get("fine_tune", cls.model_fields["fine_tune"].default) == "none":
            return given
        return given | {"learning_rate": min(max(given["max_steps"], 1000), 10_000) / 10**7}
