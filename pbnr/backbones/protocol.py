"""What PBNR asks of a language model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from bench.data.ragged import Ragged
from bench.device import to_device
from bench.errors import BenchError

MAX_TOKENS = 512
Extent = Literal["whole", "none"] | int
"""What is fine-tuned: everything, nothing, or this many top layers."""

_BATCH_TOKENS = {"cpu": 1 << 12, "mps": 1 << 13, "cuda": 1 << 16}


@dataclass(frozen=True)
class Answers:
    """The tokens that the model is to say."""

    tokens: np.ndarray
    """Two rows: for yes, and for no."""
    turn: int
    """The first place at which the rows differ, where the score is read."""

    @staticmethod
    def of(yes: list[int], no: list[int]) -> "Answers":
        """Words of unequal length are cut after the token that tells them apart."""
        differing = [place for place, (one, other) in enumerate(zip(yes, no, strict=False)) if one != other]
        if not differing:
            raise BenchError('The backbone\'s tokenizer does not tell "yes" from "no".')
        length = len(yes) if len(yes) == len(no) else differing[0] + 1
        return Answers(np.array([yes[:length], no[:length]]), differing[0])

    @property
    def telling(self) -> np.ndarray:
        """The token that means yes, and the one that means no."""
        return self.tokens[:, self.turn]

    def lead_in(self, prompts: int) -> np.ndarray:
        """For each prompt, the tokens with which both answers start."""
        return np.tile(self.tokens[:1, : self.turn], (prompts, 1))


@dataclass(frozen=True)
class Answered:
    """One entry per prompt."""

    nll: Tensor
    """Of the right answer over the whole vocabulary, as the mean over its tokens."""
    yes_minus_no: Tensor


class Backbone(ABC):
    """Subclasses give the logits after a prompt and the start of an answer."""

    def __init__(self, model: nn.Module, tokenizer: Tokenizer, answers: Answers, device: torch.device) -> None:
        self.model, self.tokenizer, self.answers, self.device = model.eval().to(device), tokenizer, answers, device

    @abstractmethod
    def logits(self, prompts: Ragged, said: np.ndarray) -> tuple[Tensor, Tensor]:
        """Over the vocabulary, before and after each token of `said`; and that of yes minus that of no, in float32."""

    @abstractmethod
    def stacks(self) -> list[list[nn.Module]]:
        """The layers of the encoder and of the decoder, from the bottom up."""

    def wording(self, template: str) -> str:
        """The whole text that the model reads, with the template's placeholders."""
        return template

    def yes_minus_no(self, prompts: Ragged) -> Tensor:
        return self.logits(prompts, self.answers.lead_in(len(prompts)))[1]

    def batches(self, prompts: Ragged) -> list[np.ndarray]:
        """Groups of prompts that are best computed together."""
        by_length = np.argsort(prompts.lengths, kind="stable")
        return [by_length[chunk] for chunk in prompts.take(by_length).chunks(self.batch_tokens)]

    @property
    def batch_tokens(self) -> int:
        return _BATCH_TOKENS[self.device.type]

    def tensor(self, array: np.ndarray) -> Tensor:
        return to_device(array, self.device)

    def score(self, prompts: Ragged) -> Tensor:
        batches = self.batches(prompts)
        scores = torch.cat([self.yes_minus_no(prompts.take(rows)) for rows in batches])
        return scores[self.tensor(np.argsort(np.concatenate(batches)))]

    def answer(self, prompts: Ragged, is_no: np.ndarray) -> Answered:
        targets = self.answers.tokens[is_no]
        logits, yes_minus_no = self.logits(prompts, targets[:, :-1])
        chances = torch.gather(logits.float().log_softmax(-1), 2, self.tensor(targets)[..., None])
        return Answered(-chances.mean((1, 2)), yes_minus_no)

    def tuned(self, extent: Extent) -> nn.Module:
        """Freezes the rest, and gives what is trained and stored."""
        if isinstance(extent, str):
            return Tuned(self.model, [self.model] if extent == "whole" else [])
        if not all(stacks := self.stacks()):
            raise BenchError('The backbone\'s layers cannot be told apart. Set fine_tune to "whole" or "none".')
        return Tuned(self.model, [layer for stack in stacks for layer in stack[-extent:]])


class Tuned(nn.Module):
    """Some of a model's weights, each once even if it is tied. The frozen layers run without dropout."""

    def __init__(self, model: nn.Module, layers: list[nn.Module]) -> None:
        super().__init__()
        model.requires_grad_(False)
        self._layers = [layer.requires_grad_(True) for layer in layers]
        for name, weight in model.named_parameters():
            if weight.requires_grad:
                self.register_parameter(name.replace(".", "/"), weight)

    def train(self, mode: bool = True) -> "Tuned":
        for layer in self._layers:
            layer.train(mode)
        return super().train(mode)
