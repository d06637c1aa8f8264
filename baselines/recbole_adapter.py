"""RecBole's own model classes (Zhao et al. 2021), fitted by our loop. They know ids and nothing else."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from baselines.recbole_models import RecBoleModel
from bench.data.articles import Articles, find
from bench.data.hashing import hash_strings, mix
from bench.data.impressions import Impressions, Requests
from bench.model import Range, Settings
from bench.training.recommender import TorchRecommender, TrainingSettings

_UNKNOWN = 1
"""Code 0 is RecBole's padding."""


class RecBoleSettings(TrainingSettings):
    architecture: str = "SASRec"
    """The name of a RecBole sequential model, or BPR."""
    options: dict[str, Any] = {}
    """Overrides for that model's own YAML defaults. `loss_type` is BPR where the model has that loss."""
    history: PositiveInt = 50
    """The latest clicks that are read."""
    learning_rate: PositiveFloat = 1e-3
    """Adam's step size."""
    negatives: PositiveInt = 1
    """Non-clicks per click, for pairwise losses."""


def _identities(articles: Articles) -> np.ndarray:
    """An id counts only with its title: MIND's releases give the same ids to different articles."""
    return mix(articles.id_hashes) ^ hash_strings(articles.title)


class SASRec(TorchRecommender):
    """RecBole's SASRec: self-attention over the ids of the clicked articles."""

    label = "SASRec (RecBole)"
    version = 1
    Config: ClassVar[type[Settings]] = RecBoleSettings
    inputs = frozenset({"history", "user"})
    defining = ("architecture",)
    demo = {"history": 10, "epochs": 6, "learning_rate": 3e-3}
    search_space = {"learning_rate": Range(1e-4, 1e-2, log=True), "batch_size": [64, 128, 256]}
    config: RecBoleSettings
    network: Any

    def build(self, train: Impressions) -> nn.Module:
        identities = _identities(train.articles)
        self.items = identities[train.article_mask()]
        self.shown = np.isin(self.items, identities[np.unique(train.candidates.values)])
        self.users = np.sort(hash_strings(pc.unique(train.users.filter(pc.not_equal(train.users, "")))))
        return self._network()

    def rebuild(self, folder: Path) -> nn.Module:
        with np.load(folder / "codes.npz") as codes:
            self.items, self.shown, self.users = codes["items"], codes["shown"], codes["users"]
        return self._network()

    def save(self, folder: Path) -> None:
        super().save(folder)
        np.savez(folder / "codes.npz", items=self.items, shown=self.shown, users=self.users)

    def _network(self) -> nn.Module:
        config, counts = self.config, (len(self.items) + 2, len(self.users) + 2)
        self._catalogue: Articles | None = None
        self._recbole = RecBoleModel(config.architecture, config.options, counts, config.history, self.hardware.device)
        return self._recbole.network

    def _item_codes(self, articles: Articles) -> np.ndarray:
        if articles is not self._catalogue:
            self._catalogue, self._codes = articles, find(pa.array(_identities(articles)), pa.array(self.items)) + 2
        return self._codes

    def _interaction(self, requests: Requests) -> dict[str, Tensor]:
        history = requests.history.with_values(self._item_codes(requests.articles)[requests.history.values])
        known = history.filter(history.values > _UNKNOWN).last(self.config.history).or_else(_UNKNOWN)
        users = find(pa.array(hash_strings(requests.users)), pa.array(self.users)) + 2
        columns = {"user": users, "item_list": known.padded(self.config.history, 0), "length": known.lengths}
        return {name: self.tensor(column) for name, column in columns.items()}

    def loss(self, examples: Requests) -> Tensor:
        candidates = self._item_codes(examples.articles)[examples.candidates.values].reshape(len(examples), -1)
        pairs = np.repeat(np.arange(len(examples)), self.config.negatives)
        interaction = self._interaction(examples.take(pairs))
        interaction |= {
            "item": self.tensor(candidates[pairs, 0]),
            "skipped_item": self.tensor(candidates[:, 1:].ravel()),
        }
        return self._recbole.loss(interaction)

    def predict(self, requests: Requests) -> Tensor:
        scores, shown = [], self.tensor(np.flatnonzero(self.shown) + 2)
        size = self._recbole.users_at_once
        for start in range(0, len(requests), size):
            part = requests.take(slice(start, start + size))
            with torch.autocast(self.hardware.device.type, enabled=False):  # bfloat16 scores would tie
                every = self._recbole.score_all(self._interaction(part))
            # An article that training never saw is taken for an average candidate.
            every[:, _UNKNOWN] = every[:, shown].mean(1)
            items = self._item_codes(part.articles)[part.candidates.values]
            scores.append(every[self.tensor(part.candidates.owners), self.tensor(items)])
        return torch.cat(scores)

    def facts(self, requests: Requests) -> dict[str, float]:
        unseen = self._item_codes(requests.articles)[requests.candidates.values] == _UNKNOWN
        return {"unseen_share": float(unseen.mean())}


class GRU4Rec(SASRec):
    """RecBole's GRU4Rec: a GRU over the ids of the clicked articles."""

    label = "GRU4Rec (RecBole)"

    class Config(RecBoleSettings):
        architecture: str = "GRU4Rec"
        """The name of a RecBole sequential model, or BPR."""


class BPR(SASRec):
    """RecBole's BPR: matrix factorisation of user and article ids."""

    label = "BPR (RecBole)"
    inputs = frozenset({"user"})

    class Config(RecBoleSettings):
        architecture: str = "BPR"
        """The name of a RecBole sequential model, or BPR."""
