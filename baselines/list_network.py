"""A small transformer across an impression's candidates, over the rankers' features."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from baselines.attention import attend_within
from bench.data.ragged import Ragged
from bench.training import checkpoint
from bench.training.checkpoint import Tensors, prefixed, under
from bench.training.sequences import Layout, Sequences

_WIDTH = 64
_LAYERS = 2
_HEADS = 2
_MOST_DEVIATIONS = 5
_CANDIDATES_PER_STEP = 1000
_LENGTHS_PER_STEP = 4
_CANDIDATES_AT_ONCE = 1 << 13
_RATE = 2e-3
_AVERAGING = 0.99


def _batches(lists: Ragged, rng: np.random.Generator) -> list[np.ndarray]:
    """Each holds lists of only a few lengths, since attention runs once per length."""
    size, parts = _CANDIDATES_PER_STEP // _LENGTHS_PER_STEP, list[np.ndarray]()
    for rows, slots in lists.blocks():
        parts += np.array_split(rng.permutation(rows), min(len(rows), -(-slots.size // size)))
    groups = np.array_split(rng.permutation(len(parts)), -(-len(parts) // _LENGTHS_PER_STEP))
    return [np.concatenate([parts[at] for at in group]) for group in groups]


@contextmanager
def _one_thread() -> Iterator[None]:
    """Steps this small gain little from more, and the trees can use them meanwhile."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class _Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 3 * _WIDTH))
        self.mix = nn.Sequential(
            nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, _WIDTH), nn.ReLU(True), nn.Linear(_WIDTH, _WIDTH)
        )

    def forward(self, states: Tensor, layout: Layout) -> Tensor:
        states = states + attend_within(Sequences(layout, states, shared=False), self.project(states), _HEADS)
        return states + self.mix(states)


class ListNetwork(nn.Module):
    centre: Tensor
    spread: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.inward = nn.Sequential(nn.Linear(features, 2 * _WIDTH), nn.GELU(), nn.Linear(2 * _WIDTH, _WIDTH))
        self.layers = nn.ModuleList(_Layer() for _ in range(_LAYERS))
        self.outward = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 1, bias=False), nn.Flatten(0))

    @staticmethod
    def of(weights: Tensors) -> "ListNetwork":
        (network := ListNetwork(len(weights["centre"]))).load_state_dict(weights)
        return network

    def _columns(self, table: np.ndarray) -> Tensor:
        """Of a ranker's table, all but the category at its start and the ranks at its end."""
        return torch.from_numpy(table[:, 1 : 1 + len(self.centre)])

    def standardise_by(self, table: np.ndarray) -> None:
        """A feature that never varies in training is ignored from then on."""
        spread, self.centre = torch.std_mean(self._columns(table), 0, correction=0)
        self.spread = torch.where(spread > 1e-6, spread, torch.inf)

    def inputs(self, table: np.ndarray) -> Tensor:
        standard = (self._columns(table) - self.centre).div_(self.spread)
        return standard.clamp_(-_MOST_DEVIATIONS, _MOST_DEVIATIONS).contiguous()

    def forward(self, inputs: Tensor, slots: Ragged) -> tuple[np.ndarray, Tensor]:
        """The slots in another order, and the log of each one's chance within its list."""
        layout = Layout(slots, inputs.device)
        states = self.inward(inputs.index_select(0, layout.index))
        for layer in self.layers:
            states = layer(states, layout)
        blocks = layout.blocks(self.outward(states))
        return layout.rows.values, torch.cat([block.log_softmax(1).flatten() for block in blocks])

    @torch.no_grad()
    def scores(self, table: np.ndarray, lists: Ragged) -> np.ndarray:
        inputs, scores = self.inputs(table), np.zeros(len(table))
        by_length = lists.with_values(np.arange(len(table))).take(np.argsort(lists.lengths))
        for chunk in by_length.chunks(_CANDIDATES_AT_ONCE):
            slots, found = self(inputs, by_length.take(chunk))
            scores[slots] = found.numpy()
        return scores


class ListTrainer:
    """The result is a running mean of the weights, which is good after any pass and so needs no schedule."""

    def __init__(self, features: int, seed: int) -> None:
        torch.manual_seed(seed)
        self.learner = ListNetwork(features)
        self.averaged = AveragedModel(self.learner, multi_avg_fn=get_ema_multi_avg_fn(_AVERAGING))
        self.optimizer = torch.optim.AdamW(self.learner.parameters(), _RATE, weight_decay=0.05, fused=True)

    @property
    def network(self) -> ListNetwork:
        assert isinstance(self.averaged.module, ListNetwork)
        return self.averaged.module

    @_one_thread()
    def learn(self, table: np.ndarray, labels: Ragged, share: float, rng: np.random.Generator) -> None:
        """That share of one pass, with a softmax over each impression."""
        if not self.averaged.n_averaged:
            self.learner.standardise_by(table)
        inputs, wanted = self.learner.inputs(table), labels.values / labels.spread(labels.sum(labels.values))
        batches, every = _batches(labels, rng), labels.with_values(np.arange(len(table)))
        for rows in batches[: max(1, round(share * len(batches)))]:
            slots, chances = self.learner(inputs, every.take(rows))
            (-chances @ torch.from_numpy(wanted[slots]).float() * len(batches) / len(labels)).backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
            self.averaged.update_parameters(self.learner)

    def state(self) -> Tensors:
        learner, averaged = checkpoint.snapshot(self.learner), checkpoint.snapshot(self.averaged)
        optimizer = checkpoint.optimizer_state(self.optimizer)
        return prefixed("learner", learner) | prefixed("averaged", averaged) | prefixed("optimizer", optimizer)

    def restore(self, state: Tensors) -> None:
        self.learner.load_state_dict(under("learner", state))
        self.averaged.load_state_dict(under("averaged", state))
        checkpoint.restore_optimizer(self.optimizer, under("optimizer", state))
