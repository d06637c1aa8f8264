"""Whether a device gives the CPU's scores and gradients."""

import logging
from dataclasses import dataclass

import numpy as np
import torch

from bench.data.impressions import Impressions
from bench.device import Hardware
from bench.model import FitContext
from bench.training.loop import Training
from bench.training.trainable import Trainable

log = logging.getLogger(__name__)
_IMPRESSIONS_COMPARED = 64
TOLERANCE = 5e-3


@dataclass(frozen=True)
class Outcome:
    """Of one batch, from the weights that a model starts with and without dropout."""

    scores: np.ndarray
    gradient: np.ndarray

    @staticmethod
    def of(model: Trainable, train: Impressions, hardware: Hardware) -> "Outcome":
        model.hardware, few = hardware, train.trial(_IMPRESSIONS_COMPARED, model.inputs)
        model.build_seeded(few)
        training = Training(model, few, few, FitContext())
        scores = model.score(examples := training.sampler.examples(0))
        with hardware.autocast():
            loss = model.loss(examples)
        loss.backward()
        gradients = [weight.grad for weight in model.network.parameters() if weight.grad is not None]
        gradient = torch.cat([part.cpu().to_dense().flatten() for part in gradients]).numpy()
        training.step()  # so that an operation which the device lacks shows here
        return Outcome(scores, gradient)

    def gaps(self, expected: "Outcome") -> tuple[float, float]:
        """In the scores and in the gradient, each relative to its size."""
        pairs = ((self.scores, expected.scores), (self.gradient, expected.gradient))
        scores, gradient = (float(np.linalg.norm(one - other) / np.linalg.norm(other)) for one, other in pairs)
        return scores, gradient


def agrees_with_cpu(model: Trainable, train: Impressions, hardware: Hardware) -> bool:
    def outcome(where: Hardware) -> Outcome:
        return Outcome.of(type(model)(model.config, model.seed), train, where)

    try:
        gaps = outcome(hardware).gaps(outcome(Hardware.choose("cpu", "float32")))
    except Exception:
        log.debug("The trial on %s failed:", hardware.device, exc_info=True)
        return False
    return all(gap < TOLERANCE for gap in gaps)
