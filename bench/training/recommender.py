"""The base of every model that the training loop fits."""

from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.optim import Optimizer

from bench.data.impressions import Impressions, Requests
from bench.data.splits import Split
from bench.model import FitContext, Recommender, Settings
from bench.training.checkpoint import snapshot
from bench.training.device import Hardware, matmul_flops, to_device
from bench.training.loop import Training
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
    validate_every: PositiveInt | None = None
    """Steps between validations, if fewer than an epoch."""
    validation_sample: PositiveInt | None = None
    """Validate on this many impressions."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` is bfloat16 where the hardware has it natively."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` is a GPU if there is one."""


class TorchRecommender(Recommender):
    """Write `build`, `rebuild`, `loss` and `predict`; sampling, precision, stopping and resuming are given."""

    Config: ClassVar[type[Settings]] = TrainingSettings
    gradient_clip: ClassVar[float | None] = None
    config: TrainingSettings
    network: nn.Module

    @abstractmethod
    def build(self, train: Impressions) -> nn.Module:
        """A new network for this data."""

    @abstractmethod
    def rebuild(self, folder: Path) -> nn.Module:
        """A network of the saved shape, from whatever `save` put beside the weights."""

    @abstractmethod
    def loss(self, examples: Requests) -> Tensor:
        """The mean loss. Each example's first candidate is the click, and the others are non-clicks."""

    @abstractmethod
    def predict(self, requests: Requests) -> Tensor:
        """One score per candidate."""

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

    def operations(self, split: Split) -> tuple[float, float]:
        """Rough floating-point operations to train on one click and to score one candidate."""
        return 0.0, 0.0

    @property
    def clicks_per_step(self) -> int:
        return self.config.batch_size

    @cached_property
    def hardware(self) -> Hardware:
        return Hardware.choose(self.config.device, self.config.precision)

    def tensor(self, array: np.ndarray) -> Tensor:
        return to_device(array, self.hardware.device)

    def fit(self, train: Impressions, validation: Impressions, context: FitContext) -> None:
        torch.manual_seed(self.seed)
        self.network = self.build(train).to(self.hardware.device)
        Training(self, train, validation, context).run()
        parameters = sum(parameter.numel() for parameter in self.network.parameters())
        context.report.update(self.hardware.describe(), parameters=parameters)

    def score(self, requests: Requests) -> np.ndarray:
        self.network.eval()
        with torch.no_grad(), self.hardware.autocast():
            return self.predict(requests).float().cpu().numpy()

    def save(self, folder: Path) -> None:
        (folder / "weights.safetensors").write_bytes(save(snapshot(self.network)))

    def load(self, folder: Path) -> None:
        self.network = self.rebuild(folder)
        self.network.load_state_dict(load_file(folder / "weights.safetensors"))
        self.network.to(self.hardware.device)

    def expected_seconds(self, split: Split) -> float:
        config, clicks = self.config, max(1, int(split.train.labels.sum()))
        trained = min(config.epochs * clicks, (config.max_steps or np.inf) * self.clicks_per_step)
        between = min(clicks, (config.validate_every or np.inf) * self.clicks_per_step)
        validated = np.ceil(trained / between) * len(split.validation.sample(config.validation_sample).labels)
        per_click, per_candidate = self.operations(split)
        total = trained * per_click + (validated + len(split.test.labels)) * per_candidate
        return float(total / (0.7 * matmul_flops(self.hardware)))
