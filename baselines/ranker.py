"""LambdaRank (Burges 2010, "From RankNet to LambdaRank to LambdaMART") in LightGBM."""

import json
from dataclasses import dataclass
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt

from baselines import feature_sets
from baselines.features import Features
from baselines.semantic import Semantic, SemanticSettings
from bench.data.impressions import Impressions, Requests
from bench.data.splits import Split
from bench.errors import BenchError
from bench.evaluation.accuracy import auc_of
from bench.model import FitContext, Range, shards_of
from bench.text.given_vectors import is_vector_file
from bench.training.checkpoint import Tensors, tensor_as_text, text_as_tensor
from bench.training.stopping import Budget, EarlyStopping, Validation

_STAGE = 50
"""Trees grown between two validations."""
_LARGEST_QUERY = 10_000
_CLICKS_PER_LEAF = 800


class Ranker(Semantic):
    """Trees over whatever the data has: live showings and clicks, the context, and likeness to the history."""

    label = "Ranker"
    version = 2
    inputs = frozenset({"history", "user", "text", "live", "context"})
    needs_text = False
    seeded = True
    search_space = {
        "learning_rate": Range(0.01, 0.2, log=True),
        "leaves": Range(3, 63, log=True),
        "leaf_size": [50, 200, 1000],
    }

    class Config(SemanticSettings):
        trees: PositiveInt = 800
        """The most trees."""
        max_steps: PositiveInt | None = None
        """Stop after this many trees; tables then say that training was cut short."""
        batch_size: PositiveInt = 30_000
        """Impressions drawn for each 50 trees."""
        patience: PositiveInt = 3
        """Stop after this many validations, 50 trees apart, without a better AUC."""
        learning_rate: PositiveFloat = 0.08
        """The weight of each tree."""
        leaves: int | None = Field(None, ge=2)
        """Per tree. By default one for each 800 training clicks, from 6 to 63."""
        leaf_size: PositiveInt = 200
        """The fewest candidates in a leaf."""
        feature_share: float = Field(0.2, gt=0, le=1)
        """The share of the features that each tree may use."""
        hidden_share: float = Field(0.2, ge=0, lt=1)
        """The share of training impressions whose reader is hidden, to learn the cold start."""

    config: Config

    features = feature_sets.FIRST_VERSION

    def feature_table(self, requests: Requests) -> np.ndarray:
        embedded = partial(self.embedded, requests)
        return Features(requests, self.overall_rate, self.categories, embedded, self.config.sharpness).table(
            self.features
        )

    def fit(self, train: Impressions, validation: Impressions, context: FitContext) -> None:
        usable = np.flatnonzero(train.judgeable & (train.candidates.lengths <= _LARGEST_QUERY))
        validation = validation.take(np.flatnonzero(validation.judgeable)).sample(20_000)
        if not len(usable) or not (len(validation) or context.refit):
            raise BenchError("Training and validation each need an impression with both a click and a non-click.")
        if has_vectors := train.articles.has("title") or is_vector_file(self.config.encoder):
            super().fit(train, validation, context)
        self.features = feature_sets.chosen(train.articles, self.inputs, has_vectors)
        self.overall_rate = float(train.labels.mean())
        self.categories = sorted(train.articles.category.filter(train.article_mask()).unique().to_pylist())
        boosting = _Boosting(self, train, usable, validation, context)
        boosting.run()
        self.stages = boosting.stages[: boosting.best]
        context.report.update(parameters=sum(stage.count("\nTree=") for stage in self.stages) * boosting.leaves)

    def score(self, requests: Requests) -> np.ndarray:
        return _predict(self.stages, self.feature_table(requests))

    def shards(self, requests: Requests) -> list[np.ndarray]:
        return shards_of(requests.candidates, 1 << 19)

    def expected_seconds(self, split: Split) -> tuple[float, float]:
        return super().expected_seconds(split) if split.articles.has("title") else (0.0, 0.0)


class BlindRanker(Ranker):
    """The ranker without any live click, for test sets whose labels are withheld."""

    label = "Ranker (blind)"
    version = 1
    inputs = Ranker.inputs - {"live"} | {"showings"}


def _predict(stages: list[str], table: np.ndarray) -> np.ndarray:
    boosters = (lightgbm.Booster(model_str=stage) for stage in stages)
    return sum((np.asarray(booster.predict(table)) for booster in boosters), np.zeros(len(table)))


@dataclass
class _Draw:
    """Training impressions in LightGBM's form, with the scores that the trees so far give them."""

    table: np.ndarray
    data: lightgbm.Dataset
    clicks: int
    scores: np.ndarray


class _Boosting(EarlyStopping):
    """A step is a tree, and they are grown a stage at a time."""

    def __init__(
        self, model: Ranker, train: Impressions, usable: np.ndarray, validation: Impressions, context: FitContext
    ) -> None:
        super().__init__(Budget(model.config.trees, model.config.max_steps, _STAGE, model.config.patience), context)
        self.model, self.train, self.usable, self.validation = model, train, usable, validation
        self.table = model.feature_table(validation) if len(validation) else np.zeros((0, 0))
        self.leaves = model.config.leaves or int(np.clip(train.labels.sum() // _CLICKS_PER_LEAF, 6, 63))
        self.binning: dict[str, Any] = {"max_bin": 63, "min_data_in_leaf": model.config.leaf_size, "verbose": -1}
        self.stages: list[str] = []
        self.best, self.scores = 0, np.zeros(len(self.table))
        self.draw: _Draw | None = None

    def _drawn(self) -> _Draw:
        """Afresh for each stage, unless one draw holds all the data."""
        config, is_whole = self.model.config, len(self.usable) <= self.model.config.batch_size
        if self.draw and is_whole:
            return self.draw
        self.draw = None
        rng = np.random.default_rng([self.model.seed, 0 if is_whole else len(self.stages)])
        part = self.train.take(np.sort(rng.permutation(self.usable)[: config.batch_size]))
        table = self.model.feature_table(part.anonymous(rng.random(len(part)) < config.hidden_share))
        data = lightgbm.Dataset(
            table, part.labels, group=part.candidates.lengths, categorical_feature=[0], params=self.binning
        )
        self.draw = _Draw(table, data.construct(), int(part.labels.sum()), _predict(self.stages, table))
        return self.draw

    def step(self) -> None:
        config, draw = self.model.config, self._drawn()
        trees = min(_STAGE, self.last_step - self.progress.step)
        parameters = self.binning | {
            "objective": "lambdarank",
            "lambdarank_truncation_level": 300,
            "learning_rate": config.learning_rate,
            "num_leaves": self.leaves,
            "feature_fraction": config.feature_share,
            "extra_trees": True,
            "seed": int(np.random.default_rng([self.model.seed, len(self.stages), 1]).integers(1 << 30)),
            "data_random_seed": 1,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": torch.get_num_threads(),
        }
        booster = lightgbm.train(parameters, draw.data.set_init_score(draw.scores), trees)
        self.stages.append(booster.model_to_string())
        draw.scores = draw.scores + _predict(self.stages[-1:], draw.table)
        self.progress.step += trees
        self.progress.examples += draw.clicks

    def validate(self) -> Validation:
        self.scores += _predict(self.stages[-1:], self.table)
        return Validation(auc_of(self.validation.candidates, self.scores, self.validation.labels))

    def keep_as_best(self) -> None:
        self.best = len(self.stages)

    def state(self) -> Tensors:
        return {"stages": text_as_tensor(json.dumps(self.stages)), "best": torch.tensor(self.best)}

    def restore(self, state: Tensors) -> None:
        self.stages, self.best = json.loads(tensor_as_text(state["stages"])), int(state["best"])
        self.scores = _predict(self.stages, self.table) if len(self.table) else self.scores
