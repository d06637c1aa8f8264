"""PBNR as in the paper: a language model answers one prompt for each user and candidate."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn
from torch.optim import Optimizer

from bench.data.hashing import hash_rows, mix
from bench.data.impressions import Impressions, Requests
from bench.data.ragged import pair_keys, whole_groups
from bench.data.splits import Split
from bench.errors import BenchError
from bench.model import FitContext, Range, Recommender, Settings
from bench.training.forecast import timed_forecast
from pbnr.backbones.fast_t5 import FastT5
from pbnr.backbones.loading import load_backbone
from pbnr.backbones.protocol import Backbone
from pbnr.backbones.t5 import T5
from pbnr.backbones.t5_weights import has_outline, store_outline, stored_outline
from pbnr.prompts import Prompts, tagged
from pbnr.settings import WANTS, PromptSettings, slots_of
from pbnr.yes_no import YesNoRecommender, mixed_loss

_SHARD_PROMPTS = {"cpu": 1500, "mps": 10_000, "cuda": 100_000}


class PBNR(YesNoRecommender):
    """A language model is fine-tuned to say whether the user will read the candidate."""

    version = 1
    Config: ClassVar[type[Settings]] = PromptSettings
    defining = ("lambda", "template", "article", "tag", "trained_on", "backbone", "fine_tune")
    added_settings = (*YesNoRecommender.added_settings, "fine_tune")
    demo = {
        "fine_tune": 3,
        "max_steps": 24,
        "learning_rate": 5e-4,
        "history": 3,
        "validation_sample": 16,
        "negatives": 1,
        "batch_size": 8,
        "dropout": 0.0,
    }
    search_space = {"learning_rate": Range(1e-4, 3e-3, log=True), "dropout": Range(0.0, 0.2)}
    config: PromptSettings
    backbone: Backbone

    def __init__(self, config: Any = None, seed: int = 0) -> None:
        super().__init__(config, seed)
        extra = {"live": self.config.tag == "popular", "profile": "profile" in slots_of(self.config.template)}
        self.inputs = frozenset({"history", "text", *(name for name, used in extra.items() if used)})
        self.seeded = self.config.fine_tune != "none"

    def build(self, train: Impressions) -> nn.Module:
        return self._from_pretrained()

    def _from_pretrained(self) -> nn.Module:
        self.backbone = load_backbone(self.config.backbone, self.config.dropout, self.hardware.device)
        return self.backbone.tuned(self.config.fine_tune)

    def fit(self, train: Impressions, validation: Impressions, context: FitContext) -> None:
        if self.config.fine_tune != "none":
            super().fit(train, validation, context)
            return
        self.network = self._from_pretrained()
        context.report.update(self.hardware.describe(), parameters=0)

    def save(self, folder: Path) -> None:
        super().save(folder)
        if isinstance(self.network, T5):
            store_outline(folder, self.network.shape, self.backbone.tokenizer)

    def rebuild(self, folder: Path) -> nn.Module:
        if not has_outline(folder):
            return self._from_pretrained()
        shape, tokenizer = stored_outline(folder)
        self.backbone = FastT5(T5(shape, self.config.dropout), tokenizer, self.hardware.device)
        return self.backbone.model

    @property
    def clicks_per_step(self) -> int:
        return -(-self.config.batch_size // self.config.negatives)

    def _wanted(self, impressions: Impressions) -> np.ndarray:
        if self.config.trained_on == "all":
            return np.ones(len(impressions.labels), bool)
        return tagged(impressions, "diverse", self.config) == (self.config.trained_on == "diverse")

    def training_clicks(self, train: Impressions) -> np.ndarray:
        return (train.labels == 1) & self._wanted(train)

    def validation_rows(self, validation: Impressions) -> np.ndarray:
        strays = (validation.labels == 1) & ~self._wanted(validation)
        return validation.judgeable & (validation.candidates.sum(strays) == 0)

    def optimizers(self) -> list[Optimizer]:
        return self.adamw(self.network.parameters())

    def prompts(self, requests: Requests) -> Prompts:
        worded = self.config.model_copy(update={"template": self.backbone.wording(self.config.template)})
        return Prompts.of(requests, worded, self.backbone.tokenizer)

    def loss(self, examples: Requests) -> Tensor:
        prompts = self.prompts(examples)
        # A prompt that repeats with the same answer is computed once.
        distinct, places = np.unique(prompts.places * 2 + (examples.candidates.positions > 0), return_inverse=True)
        answered = self.backbone.answer(prompts.tokens.take(distinct // 2), is_no=distinct % 2)
        grid = self.tensor(places.reshape(len(examples), -1))
        return mixed_loss(answered.nll[grid], answered.yes_minus_no[grid], self.config.lambda_)

    def predict(self, requests: Requests) -> Tensor:
        prompts = self.prompts(requests)
        return self.backbone.score(prompts.tokens)[self.tensor(prompts.places)]

    def shards(self, requests: Requests) -> list[np.ndarray]:
        """Requests with the same context stay together, so that a prompt which they share is scored once."""
        context = hash_rows(requests.history.last(self.config.history))
        if requests.profile is not None:
            context = mix(context) ^ hash_rows(requests.profile)
        groups = np.unique(context, return_inverse=True)[1]
        pairs = np.unique(pair_keys(requests.candidates.spread(groups), requests.candidates.values))
        return whole_groups(groups, np.bincount(pairs >> 32), _SHARD_PROMPTS[self.hardware.device.type])

    def expected_seconds(self, split: Split) -> tuple[float, float]:
        return timed_forecast(self, split, trains=self.config.fine_tune != "none")

    def facts(self, requests: Requests) -> dict[str, float]:
        if self.config.tag == "none":
            return {}
        return {"tagged_share": float(tagged(requests, self.config.tag, self.config).mean())}

    def steered(self, want: str) -> Recommender:
        if WANTS[want] not in self.config.template:
            sibling = {"diverse": "pbnr-3-3-star", "similar": "pbnr-4-3-star"}[want]
            raise BenchError(f"This variant was not trained to give {want} topics. Use {sibling} or pbnr-cached.")
        return self

    def explain(self, requests: Requests) -> list[str]:
        prompts = self.prompts(requests)
        return list(prompts.texts.take(prompts.places).to_pylist())
