"""Causal language models, which read a history once for all its candidates."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bench.data.ragged import Ragged, chunks_of
from bench.text.pretrained import fast_tokenizer
from pbnr.backbones.borrowed import Borrowed, deepest_list
from pbnr.backbones.prefix_tree import PrefixTree, SortedPrompts, tree_attention
from pbnr.backbones.protocol import MAX_TOKENS, Answers
from pbnr.settings import history_first

_ATTENTION = "newsbench_tree"
_MARK = "PROMPT-GOES-HERE"
_TODAY = date(2025, 1, 1)


def _with_fixed_date(chat_template: str) -> str:
    """Some chat templates state the date, which must not move scores."""
    return re.sub(r"""strftime_now\((["'])(.*?)\1\)""", lambda call: repr(_TODAY.strftime(call[2])), chat_template)


@dataclass(frozen=True)
class Frame:
    """What stands around a prompt, and between it and the answer."""

    before: str
    after: str
    gap: str

    @staticmethod
    def of(tokenizer: Any) -> "Frame":
        if not tokenizer.chat_template:
            adds_start = tokenizer("a").input_ids[0] == tokenizer.bos_token_id
            return Frame(tokenizer.bos_token if adds_start else "", "\nAnswer:", " ")
        chat = tokenizer.apply_chat_template(
            [{"role": "user", "content": _MARK}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
            chat_template=_with_fixed_date(tokenizer.get_chat_template()),
        )
        before, _, after = chat.partition(_MARK)
        return Frame(before, after, "")


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


class DecoderOnly(Borrowed):
    def __init__(self, model: Any, pretrained_tokenizer: Any, device: torch.device) -> None:
        self.frame = frame = Frame.of(pretrained_tokenizer)
        tokenizer = fast_tokenizer(pretrained_tokenizer)
        tokenizer.post_processor = None  # the frame holds the special tokens
        asked = len(tokenizer.encode(frame.after).ids)
        yes, no = (tokenizer.encode(frame.after + frame.gap + word).ids[asked:] for word in ("yes", "no"))
        super().__init__(model, tokenizer, Answers.of(yes, no), device)
        self.shares_beginnings = self._try_tree()

    def wording(self, template: str) -> str:
        return _literal(self.frame.before) + history_first(template) + _literal(self.frame.after)

    def stacks(self) -> list[list[nn.Module]]:
        return [deepest_list(self.model)]

    def batches(self, prompts: Ragged) -> list[np.ndarray]:
        if not self.shares_beginnings:
            return super().batches(prompts)
        found = SortedPrompts.of(prompts)
        return [found.order[chunk] for chunk in chunks_of(found.is_new.sum(1), self.batch_tokens)]

    def vocabulary_logits(self, prompts: Ragged, said: np.ndarray) -> Tensor:
        tokens = np.insert(prompts.values, prompts.offsets[1:].repeat(said.shape[1]), said.ravel())
        texts = Ragged.from_lengths(tokens, prompts.lengths + said.shape[1])
        wanted = prompts.lengths[:, None] - 1 + np.arange(said.shape[1] + 1)
        return self._through_tree(texts, wanted) if self.shares_beginnings else self._one_by_one(texts, wanted)

    def _one_by_one(self, texts: Ragged, wanted: np.ndarray) -> Tensor:
        """Padding on the right needs no mask, since no token looks ahead."""
        width = int(texts.lengths.max())
        places = wanted + width * np.arange(len(texts))[:, None]
        return self.forward(places, input_ids=self.tensor(texts.padded(width, 0)))

    def _through_tree(self, texts: Ragged, wanted: np.ndarray) -> Tensor:
        tree = PrefixTree(texts, self.device)
        return self.forward(
            np.take_along_axis(tree.paths, wanted, 1),
            input_ids=self.tensor(tree.tokens[None]),
            position_ids=self.tensor(tree.depths[None]),
            prefix_tree=tree,
        )

    @torch.no_grad()
    def _try_tree(self) -> bool:
        """The tree suits plain attention. Short windows, recurrent layers and the like need whole prompts."""
        from transformers import AttentionInterface

        config = self.model.config.get_text_config()
        window = getattr(config, "sliding_window", None) or MAX_TOKENS
        if window < MAX_TOKENS or getattr(config, "attn_logit_softcapping", None):
            return False
        texts = Ragged.from_matrix(np.array([[3, 4, 5, 6], [3, 4, 7, 8], [9, 4, 5, 6]]))
        wanted, usual = np.full((len(texts), 1), 3), config._attn_implementation
        AttentionInterface.register(_ATTENTION, tree_attention)
        with torch.autocast(self.device.type, enabled=False):
            expected = self._one_by_one(texts, wanted)
            with suppress(TypeError, ValueError, RuntimeError, KeyError):
                self.model.set_attn_implementation(_ATTENTION)
                if (self._through_tree(texts, wanted) - expected).abs().max() <= 1e-4 * expected.abs().max():
                    return True
        self.model.set_attn_implementation(usual)
        return False
