"""Prompts as a tree of tokens, so that a causal model computes each shared beginning once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bench.data.ragged import Ragged
from bench.device import to_device

_BLOCK = 64
"""Nodes that attend together. Smaller blocks waste less on other branches; larger ones gather their keys less often."""


@dataclass(frozen=True)
class SortedPrompts:
    """In dictionary order, which puts like beginnings side by side."""

    order: np.ndarray
    tokens: np.ndarray
    """One row per prompt, padded with -1."""
    is_new: np.ndarray
    """Per token, whether the prompt has parted from the one before it."""

    @staticmethod
    def of(prompts: Ragged) -> "SortedPrompts":
        padded = prompts.padded(int(prompts.lengths.max()), -1)
        order = np.lexsort(padded.T[::-1])
        tokens = padded[order]
        parted = np.logical_or.accumulate(np.diff(tokens, axis=0, prepend=-2) != 0, axis=1)
        return SortedPrompts(order, tokens, parted & (tokens >= 0))


class PrefixTree:
    """Nodes are numbered depth first, so a run of them sees only itself and the ancestors of its first node."""

    def __init__(self, prompts: Ragged, device: torch.device) -> None:
        found = SortedPrompts.of(prompts)
        rows, self.depths = np.nonzero(found.is_new)
        self.tokens = found.tokens[found.is_new]
        numbers = np.where(found.is_new, found.is_new.cumsum().reshape(found.is_new.shape) - 1, -1)
        paths = np.maximum.accumulate(numbers, axis=0)
        self.paths = paths[np.argsort(found.order)]
        """Per prompt and position, the node."""

        # The last block is filled up with copies of the last node.
        blocks = np.minimum(np.arange(len(rows) + -len(rows) % _BLOCK), len(rows) - 1).reshape(-1, _BLOCK)
        first = blocks[:, 0]
        ancestors = paths[rows[first], : self.depths[first].max()].clip(min=0)
        keys = np.column_stack([ancestors, blocks])
        is_ancestor = np.arange(ancestors.shape[1]) < self.depths[first, None]
        is_real = np.column_stack([is_ancestor, np.diff(blocks, prepend=-1) > 0])
        key_depths = self.depths[keys][:, None]
        on_path = (paths[rows[blocks][..., None], key_depths] == keys[:, None]) & is_real[:, None]
        visible = on_path & (key_depths <= self.depths[blocks][..., None])
        self._blocks, self._keys, self._visible = (to_device(array, device) for array in (blocks, keys, visible))

    def attend(self, query: Tensor, key: Tensor, value: Tensor, dropout: float, scale: float | None) -> Tensor:
        """From shape (1, heads, nodes, size) to (1, nodes, heads, size)."""

        def gathered(states: Tensor, nodes: Tensor) -> Tensor:
            by_node = states[0].transpose(0, 1)
            return by_node.index_select(0, nodes.flatten()).unflatten(0, nodes.shape).transpose(1, 2)

        mixed = nn.functional.scaled_dot_product_attention(
            gathered(query, self._blocks),
            gathered(key, self._keys),
            gathered(value, self._keys),
            self._visible[:, None],
            dropout,
            scale=scale,
            enable_gqa=True,
        )
        return mixed.transpose(1, 2).flatten(0, 1)[None, : len(self.tokens)].contiguous()


def tree_attention(
    _layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, *_mask: Any, prefix_tree: PrefixTree, **options: Any
) -> tuple[Tensor, None]:
    """With the signature of transformers' attention functions."""
    return prefix_tree.attend(query, key, value, options.get("dropout", 0.0), options.get("scaling")), None
