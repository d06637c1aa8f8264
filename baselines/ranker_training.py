"""Training a ranker. A stage is 50 trees and one pass of the transformer, over one draw of impressions."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch

from baselines.list_network import ListNetwork, ListTrainer
from baselines.trees import Grower
from bench.data.impressions import Impressions, Requests
from bench.data.ragged import Ragged
from bench.evaluation.accuracy import auc_of
from bench.isolation.processes import Host
from bench.model import FitContext
from bench.training.checkpoint import Tensors, prefixed, snapshot, tensor_as_text, text_as_tensor, under
from bench.training.stopping import Budget, EarlyStopping, Validation

STAGE = 50
_TREES_FOR_ONE_DRAW = 350
_TREES_FOR_MORE = 800
_CLICKS_PER_LEAF = 800


class Featured(Protocol):
    config: Any
    seed: int
    features: list[str]

    def feature_table(self, requests: Requests) -> np.ndarray: ...


def tree_budget(config: Any, impressions: int) -> int:
    return int(config.trees or (_TREES_FOR_ONE_DRAW if impressions <= config.batch_size else _TREES_FOR_MORE))


def mixed(
    by_trees: np.ndarray, network: ListNetwork | None, share: float, table: np.ndarray, lists: Ragged
) -> np.ndarray:
    return (1 - share) * by_trees + share * network.scores(table, lists) if network else by_trees


@dataclass(frozen=True)
class _Draw:
    table: np.ndarray
    labels: Ragged


class RankerTraining(EarlyStopping):
    """A step is a tree."""

    def __init__(
        self,
        model: Featured,
        host: Host,
        train: Impressions,
        usable: np.ndarray,
        validation: Impressions,
        context: FitContext,
    ) -> None:
        config, clicks = model.config, int(train.labels.sum())
        self.is_whole = len(usable) <= config.batch_size
        trees = tree_budget(config, len(usable))
        super().__init__(Budget(trees, config.max_steps, STAGE, config.patience), context)
        self.model, self.host, self.train, self.usable, self.validation = model, host, train, usable, validation
        self.table = model.feature_table(validation) if len(validation) else np.zeros((0, 0))
        self.leaves = config.leaves or int(np.clip(clicks // _CLICKS_PER_LEAF, 6, 63))
        self.share: float = config.transformer_share
        threads = max(1, torch.get_num_threads() - bool(self.share))
        host.hold(Grower, self.leaves, config.leaf_size, config.learning_rate, config.feature_share, threads)
        self.stages: list[str] = []
        self.best_stages: list[str] = []
        self.by_trees = np.zeros(len(self.table))
        self.draw: _Draw | None = None
        read = sum(not name.startswith("rank:") for name in model.features[1:])
        self.trainer = ListTrainer(read, model.seed) if self.share else None
        self.best_network: ListNetwork | None = None

    def run(self) -> None:
        super().run()
        leaves = sum(stage.count("\nTree=") for stage in self.best_stages) * self.leaves
        weights = sum(part.numel() for part in self.best_network.parameters()) if self.best_network else 0
        self.context.report.update(parameters=leaves + weights)

    def _drawn(self) -> _Draw:
        """Afresh for each stage, unless one draw holds all the data."""
        config = self.model.config
        if self.draw and self.is_whole:
            return self.draw
        self.draw = None
        rng = np.random.default_rng([self.model.seed, 0 if self.is_whole else len(self.stages)])
        part = self.train.take(np.sort(rng.permutation(self.usable)[: config.batch_size]))
        table = self.model.feature_table(part.anonymous(rng.random(len(part)) < config.hidden_share))
        self.host.call(Grower.take, table, part.labels, part.candidates.lengths, self.stages)
        self.draw = _Draw(table, part.candidates.with_values(part.labels))
        return self.draw

    def step(self) -> None:
        draw, trees = self._drawn(), min(STAGE, self.last_step - self.progress.step)
        rng = np.random.default_rng([self.model.seed, len(self.stages), 1])
        with ThreadPoolExecutor(1) as beside:
            grown = beside.submit(self.host.call, Grower.grow, trees, int(rng.integers(1 << 30)))
            if self.trainer:
                self.trainer.learn(draw.table, draw.labels, trees / STAGE, rng)
        self.stages.append(grown.result())
        self.progress.step += trees
        self.progress.examples += int(draw.labels.values.sum())

    def validate(self) -> Validation:
        self.by_trees += self.host.call(Grower.predict, self.stages[-1:], self.table)
        shown, network = self.validation.candidates, self.trainer.network if self.trainer else None
        scores = mixed(self.by_trees, network, self.share, self.table, shown)
        return Validation(auc_of(shown, scores, self.validation.labels))

    def keep_as_best(self) -> None:
        self.best_stages = list(self.stages)
        self.best_network = ListNetwork.of(snapshot(self.trainer.network)) if self.trainer else None

    def state(self) -> Tensors:
        state = {"stages": text_as_tensor(json.dumps(self.stages)), "best": torch.tensor(len(self.best_stages))}
        state |= prefixed("best", snapshot(self.best_network)) if self.best_network else {}
        return state | self.trainer.state() if self.trainer else state

    def restore(self, state: Tensors) -> None:
        self.stages = json.loads(tensor_as_text(state["stages"]))
        self.best_stages = self.stages[: int(state["best"])]
        self.best_network = ListNetwork.of(best) if (best := under("best", state)) else None
        if len(self.table):
            self.by_trees = self.host.call(Grower.predict, self.stages, self.table)
        if self.trainer:
            self.trainer.restore(state)
