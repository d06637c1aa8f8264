"""Backbones that run through transformers' own `forward`, which knows each architecture."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from bench.data.ragged import Ragged
from pbnr.backbones.protocol import Answers, Backbone


def deepest_list(module: nn.Module) -> list[nn.Module]:
    """The layers are the list of modules that holds the most weights."""
    lists = [found for found in module.modules() if isinstance(found, nn.ModuleList)]
    return list(max(lists, key=lambda found: sum(map(Tensor.numel, found.parameters())), default=[]))


class Borrowed(Backbone):
    model: Any

    def __init__(self, model: Any, tokenizer: Tokenizer, answers: Answers, device: torch.device) -> None:
        super().__init__(model, tokenizer, answers, device)
        head = model.get_output_embeddings()
        self._head, head.forward = head.forward, self._output_layer
        self._wanted = torch.zeros(0)

    def _output_layer(self, states: Tensor) -> Tensor:
        """Only at the answers' positions, and in float32 whatever the precision, or near scores would tie."""
        with torch.autocast(self.device.type, enabled=False):
            return self._head(states.flatten(0, 1)[self._wanted].float())

    def forward(self, wanted: np.ndarray, **inputs: Any) -> Tensor:
        """The logits at these places of the flattened batch."""
        self._wanted = self.tensor(wanted)
        return self.model(use_cache=False, **inputs).logits

    @abstractmethod
    def vocabulary_logits(self, prompts: Ragged, said: np.ndarray) -> Tensor: ...

    def logits(self, prompts: Ragged, said: np.ndarray) -> tuple[Tensor, Tensor]:
        logits = self.vocabulary_logits(prompts, said)
        yes, no = self.answers.telling.tolist()
        return logits, logits[:, self.answers.turn, yes] - logits[:, self.answers.turn, no]
