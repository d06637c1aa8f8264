"""What exact and cached PBNR share: the loss and the optimiser."""

from typing import ClassVar

from torch import Tensor
from torch.nn import functional
from torch.optim import AdamW, Optimizer
from torch.optim.optimizer import ParamsT

from bench.model import Settings
from bench.training.recommender import TorchRecommender
from pbnr.settings import AnswerSettings


def mixed_loss(nll: Tensor, logits: Tensor, weight: float) -> Tensor:
    """(1 - weight) NLL + weight BPR over pairs, from shape (clicks, 1 + non-clicks) with the click first.

    A click's prompt is computed once but counts once per pair.
    """
    preference = logits.sigmoid()
    ranking = -functional.logsigmoid(preference[:, :1] - preference[:, 1:]).mean()
    return (1 - weight) * (nll[:, 0].mean() + nll[:, 1:].mean()) / 2 + weight * ranking


class YesNoRecommender(TorchRecommender):
    """Scores are the logit of "yes" minus that of "no"; their sigmoid is P(yes)."""

    Config: ClassVar[type[Settings]] = AnswerSettings
    config: AnswerSettings
    gradient_clip = 1.0

    def adamw(self, parameters: ParamsT) -> list[Optimizer]:
        return [AdamW(parameters, self.config.learning_rate, weight_decay=self.config.weight_decay, fused=True)]

    def schedule(self, step: int, length: int) -> float:
        rising = int(self.config.warm_up * length)
        return (step + 1) / (rising + 1) if step < rising else (length - step) / (length - rising)
