"""What the training loop asks of a model."""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.optim import Optimizer

from bench.data.impressions import Impressions, Requests
from bench.device import Hardware, to_device
from bench.model import Device, Recommender, Settings
from bench.training.optimizers import adam_for


class TrainingSettings(Settings):
    learning_rate: PositiveFloat = 3e-4
    """Adam's step size."""
    batch_size: PositiveInt = 64
    """Clicks per step."""
    negatives: PositiveInt = 4
    """Non-clicks per click, drawn from the same impression anew each epoch."""
    epochs: PositiveInt = 10
    """The most passes over the training clicks."""
    max_steps: PositiveInt | None = None
    """Stop after this many steps; tables then say that training was cut short."""
    patience: PositiveInt = 2
    """Stop after this many validations without a better AUC."""
    required_gain: NonNegativeFloat = 0.0
    """A validation is better only if it beats the best by this many standard errors of their difference."""
    validate_every: PositiveInt | None = None
    """Steps between validations, if fewer than an epoch."""
    validation_sample: PositiveInt | None = None
    """Validate on this many impressions."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` is bfloat16 where the hardware has it natively."""
    device: Device = "auto"
    """`auto` is a GPU if there is one; Apple's (`mps`) only if a trial there gives the CPU's results."""


class Trainable(Recommender):
    gradient_clip: ClassVar[float | None] = None
    encodes_articles_once: ClassVar[bool] = False
    """True if scoring spends part of its time per distinct article, however many requests hold it."""
    config: TrainingSettings
    network: nn.Module

    @abstractmethod
    def build(self, train: Impressions) -> nn.Module:
        """A new network for this data."""

    @abstractmethod
    def loss(self, examples: Requests) -> Tensor:
        """The mean loss. Each example's first candidate is the click, and the others are non-clicks."""

    @abstractmethod
    def predict(self, requests: Requests) -> Tensor:
        """One score per candidate."""

    def build_seeded(self, train: Impressions) -> None:
        torch.manual_seed(self.seed)
        self.network = self.build(train).to(self.hardware.device)

    def score(self, requests: Requests) -> np.ndarray:
        self.network.eval()
        with torch.no_grad(), self.hardware.autocast():
            return self.predict(requests).float().cpu().numpy()

    def optimizers(self) -> list[Optimizer]:
        return adam_for(self.network, self.config.learning_rate)

    def schedule(self, step: int, length: int) -> float:
        """The factor on the learning rate at this step."""
        return 1.0

    def training_clicks(self, train: Impressions) -> np.ndarray:
        """Which candidates are clicks to learn from."""
        return train.labels == 1

    def validation_rows(self, validation: Impressions) -> np.ndarray:
        """Which impressions decide when to stop."""
        return validation.judgeable

    @property
    def clicks_per_step(self) -> int:
        return self.config.batch_size

    @property
    def clicks_together(self) -> int:
        """The most clicks of one reader that follow each other in training."""
        return 1

    @cached_property
    def hardware(self) -> Hardware:
        return Hardware.choose(self.config.device, self.config.precision)

    def tensor(self, array: np.ndarray) -> Tensor:
        return to_device(array, self.hardware.device)
