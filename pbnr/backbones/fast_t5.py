"""T5, Flan-T5 and mT5, in our own implementation."""

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from bench.data.ragged import Ragged
from bench.training.sequences import Layout
from pbnr.backbones.protocol import Answers, Backbone, Extent
from pbnr.backbones.t5 import T5


def answers_of(tokenizer: Tokenizer) -> Answers:
    """For a model with a decoder of its own: each word as a whole target, with its end token."""
    return Answers.of(tokenizer.encode("yes").ids, tokenizer.encode("no").ids)


class FastT5(Backbone):
    model: T5

    def __init__(self, t5: T5, tokenizer: Tokenizer, device: torch.device) -> None:
        super().__init__(t5, tokenizer, answers_of(tokenizer), device)

    def _states(self, prompts: Ragged, said: np.ndarray) -> Tensor:
        inputs = np.insert(said, 0, self.model.shape.start_token, axis=1)
        return self.model.decode(Layout(prompts, self.device), self.tensor(inputs))

    def _difference(self, states: Tensor) -> Tensor:
        """In float32 whatever the precision, or near scores would tie."""
        yes, no = self.model.output.index_select(0, self.tensor(self.answers.telling))
        return (states[:, self.answers.turn].float() * (yes - no)).sum(-1)

    def logits(self, prompts: Ragged, said: np.ndarray) -> tuple[Tensor, Tensor]:
        states = self._states(prompts, said)
        return nn.functional.linear(states, self.model.output), self._difference(states)

    def yes_minus_no(self, prompts: Ragged) -> Tensor:
        return self._difference(self._states(prompts, self.answers.lead_in(len(prompts))))

    def stacks(self) -> list[list[nn.Module]]:
        return [self.model.encoder.layers(), self.model.decoder.layers()]

    def tuned(self, extent: Extent) -> nn.Module:
        """Tuned whole, it is stored whole and needs its pretrained model no more."""
        return self.model if extent == "whole" else super().tuned(extent)
