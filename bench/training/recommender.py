"""The base of every model that the training loop fits."""

from abc import abstractmethod
from pathlib import Path
from typing import ClassVar

import torch
from safetensors.torch import load_file, save
from torch import nn

from bench.data.impressions import Impressions
from bench.data.splits import Split
from bench.device import Hardware
from bench.model import FitContext, Settings
from bench.training import parallel
from bench.training.checkpoint import snapshot
from bench.training.device_trial import agrees_with_cpu
from bench.training.forecast import timed_forecast
from bench.training.loop import Training
from bench.training.trainable import Trainable, TrainingSettings

_TRIED_ON_APPLE = "tried-on-mps"


class TorchRecommender(Trainable):
    """Write `build`, `rebuild`, `loss` and `predict`; sampling, precision, stopping and resuming are given."""

    version = 1
    added_settings: ClassVar[tuple[str, ...]] = ("required_gain",)
    Config: ClassVar[type[Settings]] = TrainingSettings

    @abstractmethod
    def rebuild(self, folder: Path) -> nn.Module:
        """A network of the saved shape, from whatever `save` put beside the weights."""

    def fit(self, train: Impressions, validation: Impressions, context: FitContext) -> None:
        if (apple := self._apple_gpu()) and agrees_with_cpu(self, train, apple):
            self.hardware = apple
        self.build_seeded(train)
        context.report.update(self.hardware.describe())
        Training(self, train, validation, context).run()
        parameters = sum(parameter.numel() for parameter in self.network.parameters() if parameter.requires_grad)
        context.report.update(parameters=parameters)

    def _apple_gpu(self) -> Hardware | None:
        is_wanted = self.config.device == "auto" and parallel.size() == 1 and torch.mps.is_available()
        return Hardware.choose("mps", self.config.precision) if is_wanted else None

    def save(self, folder: Path) -> None:
        (folder / "weights.safetensors").write_bytes(save(snapshot(self.network)))
        if self.hardware == self._apple_gpu():
            (folder / _TRIED_ON_APPLE).touch()

    def load(self, folder: Path) -> None:
        if (folder / _TRIED_ON_APPLE).exists() and (apple := self._apple_gpu()):
            self.hardware = apple
        self.network = self.rebuild(folder)
        self.network.load_state_dict(load_file(folder / "weights.safetensors"))
        self.network.to(self.hardware.device)

    def expected_seconds(self, split: Split) -> tuple[float, float]:
        return timed_forecast(self, split)
