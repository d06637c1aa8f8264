"""A pretrained encoder whose top layers learn, while the layers below them run once per text."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bench.data.ragged import Ragged
from bench.device import frozen_float32, to_device
from bench.errors import BenchError
from bench.text.pretrained import load_pretrained, tokenize_within

_TOKENS_AT_ONCE = 1 << 13


class _Reached(Exception):
    """Ends a forward pass at the first tuned layer."""


class PartlyTuned(nn.Module):
    """Only the tuned layers belong to this module, so only they are trained and stored.

    Both halves run through the model's own `forward`, which knows its masks and positions.
    """

    def __init__(self, name: str, tuned_layers: int, device: torch.device) -> None:
        super().__init__()
        model, self.tokenizer = load_pretrained(name)
        whole = (model.encoder if model.config.is_encoder_decoder else model).requires_grad_(False).to(device)
        self.name, self.device, self.size = name, device, int(model.config.hidden_size)
        self._unregistered: list[Any] = [whole]
        self._stack = self._find_stack(tuned_layers) if tuned_layers else ""
        self.layers = nn.ModuleList(whole.get_submodule(self._stack)[-tuned_layers:] if tuned_layers else [])
        self.layers.requires_grad_(True)
        self._try_halves()

    @property
    def _whole(self) -> Any:
        return self._unregistered[0]

    def _find_stack(self, tuned_layers: int) -> str:
        depth = self._whole.config.num_hidden_layers
        if tuned_layers > depth:
            raise BenchError(f"tuned_layers is {tuned_layers}, but {self.name} has only {depth}.")
        modules = self._whole.named_modules()
        if stacks := [name for name, module in modules if isinstance(module, nn.ModuleList) and len(module) == depth]:
            return str(stacks[0])
        raise self._unsplittable()

    def _unsplittable(self) -> BenchError:
        return BenchError(f"The top layers of {self.name} cannot run apart from the others. Set tuned_layers = 0.")

    @torch.no_grad()
    def _try_halves(self) -> None:
        tokens = to_device(self.tokens(["the latest news of the day"], 16).values[None], self.device)
        expected, frozen = self._whole(input_ids=tokens).last_hidden_state, self._bottom(tokens)
        if not torch.allclose(self.top(tokens, frozen), expected, atol=1e-4):
            raise self._unsplittable()
        mask = torch.cat([torch.ones_like(tokens), torch.zeros_like(tokens)], 1)
        one, other = (
            self.top(tokens.repeat(1, 2), torch.cat([frozen, padding], 1), mask)[:, : tokens.shape[1]]
            for padding in (frozen, -frozen)
        )
        # A layer that convolves, as ConvBERT's does, reads the padding whatever the mask says.
        self.ignores_padding = torch.equal(one, other) and torch.allclose(one, expected, atol=1e-4)

    def tokens(self, texts: list[str], limit: int) -> Ragged:
        return tokenize_within(self.tokenizer, texts, limit)

    def _bottom(self, tokens: Tensor) -> Tensor:
        if not self.layers:
            return self._whole(input_ids=tokens).last_hidden_state

        def stop(_layer: nn.Module, arguments: tuple[Any, ...]) -> None:
            reached.append(arguments[0])
            raise _Reached

        reached: list[Tensor] = []
        with self.layers[0].register_forward_pre_hook(stop), suppress(_Reached):
            self._whole(input_ids=tokens)
        return reached[0]

    def frozen_states(self, tokens: Ragged) -> Tensor:
        """What the tuned layers start from: one state per token, in float32."""
        states = torch.empty(len(tokens.values), self.size, device=self.device)
        with frozen_float32(self.device):
            for _, slots in tokens.blocks():
                for part in np.array_split(slots, -(-slots.size // _TOKENS_AT_ONCE)):
                    found = self._bottom(to_device(tokens.values[part], self.device))
                    states[to_device(part.ravel(), self.device)] = found.flatten(0, 1)
        return states

    def top(self, tokens: Tensor, frozen: Tensor, mask: Tensor | None = None) -> Tensor:
        """The final states of texts, from their frozen ones. Without a mask they have one length."""
        if not self.layers:
            return frozen
        with self._only_tuned_layers(), self.layers[0].register_forward_pre_hook(lambda _, given: (frozen, *given[1:])):
            return self._whole(input_ids=tokens, attention_mask=mask).last_hidden_state

    @contextmanager
    def _only_tuned_layers(self) -> Iterator[None]:
        every = self._whole.get_submodule(self._stack)
        self._whole.set_submodule(self._stack, self.layers)
        try:
            yield
        finally:
            self._whole.set_submodule(self._stack, every)
