"""A language model as a ranker, with no training."""

from bench.model import with_defaults
from pbnr.exact import PBNR
from pbnr.settings import RECENT, PromptSettings, history_first, prompt_stating


class LLM(PBNR):
    """An untrained language model is asked whether the user will read the candidate."""

    label = "LLM"
    version = 2
    Config = with_defaults(
        PromptSettings,
        backbone="HuggingFaceTB/SmolLM2-135M-Instruct",
        fine_tune="none",
        template=history_first(prompt_stating(RECENT)),
    )
    # Its scores lie so close together that rounding would move them past the bounds of `bench check`.
    demo = {"history": 2, "article": "{title}", "precision": "float32"}
    search_space = {"history": [1, 3, 5, 10], "article": ["{subcategory}: {title}", "{title}"]}
