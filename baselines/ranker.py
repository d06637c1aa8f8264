"""Trees and a small transformer over the features of `features.py`."""

import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pydantic import Field, PositiveFloat, PositiveInt
from safetensors.torch import load_file, save

from baselines import feature_sets, trees
from baselines.coreading import coreading_vectors
from baselines.features import Features
from baselines.list_network import ListNetwork
from baselines.ranker_training import STAGE, RankerTraining, mixed, tree_budget
from baselines.semantic import Semantic, SemanticSettings
from bench.data.articles import Articles, find
from bench.data.impressions import Impressions, Requests
from bench.data.splits import Split
from bench.errors import BenchError
from bench.model import FitContext, Range, shards_of
from bench.text.given_vectors import is_vector_file
from bench.text.sentences import article_vectors, typical_rows
from bench.text.similarity import centred
from bench.timing import seconds_of
from bench.training.checkpoint import snapshot

_LARGEST_QUERY = 10_000
_TOPICS = 32
_IMPRESSIONS_TIMED = 2000
_NETWORK_FILE = "network.safetensors"


class Ranker(Semantic):
    """Trees and a transformer over whatever the data has: live signals, the context, and likeness to the history."""

    label = "Ranker"
    version = 3
    inputs = frozenset({"history", "user", "text", "live", "context"})
    needs_text = False
    seeded = True
    search_space = {
        "learning_rate": Range(0.01, 0.2, log=True),
        "leaves": Range(3, 63, log=True),
        "leaf_size": [50, 200, 1000],
    }

    class Config(SemanticSettings):
        trees: PositiveInt | None = None
        """The most trees. By default 800, or 350 if one draw holds all training impressions."""
        max_steps: PositiveInt | None = None
        """Stop after this many trees; tables then say that training was cut short."""
        batch_size: PositiveInt = 30_000
        """Impressions drawn for each 50 trees, over which the transformer makes one pass."""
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
        transformer_share: float = Field(0.6, ge=0, le=1)
        """The transformer's share of the score. At 0 it is not trained."""

    config: Config

    # What weights that earlier versions stored do not have.
    features = feature_sets.FIRST_VERSION
    topics: np.ndarray | None = None
    coread_ids: list[str] = []
    coread_vectors = np.zeros((0, 1), np.float32)
    network: ListNetwork | None = None

    def _coreading(self, articles: Articles) -> np.ndarray:
        places = find(articles.ids, pa.array(self.coread_ids, pa.string()))
        return np.pad(self.coread_vectors, ((0, 1), (0, 0)))[places]

    def feature_table(self, requests: Requests) -> np.ndarray:
        text = (partial(self.embedded, requests), self.config.sharpness, self.topics)
        known = Features(requests, self.overall_rate, self.categories, *text, self._coreading(requests.articles))
        return known.table(self.features)

    def fit(self, train: Impressions, validation: Impressions, context: FitContext) -> None:
        usable = np.flatnonzero(train.judgeable & (train.candidates.lengths <= _LARGEST_QUERY))
        validation = validation.take(np.flatnonzero(validation.judgeable)).sample(20_000)
        if not len(usable) or not (len(validation) or context.refit):
            raise BenchError("Training and validation each need an impression with both a click and a non-click.")
        if has_vectors := train.articles.has("title") or is_vector_file(self.config.encoder):
            super().fit(train, validation, context)
            typical = centred(article_vectors(self.config, train.articles, typical_rows(train)), self.centre)
            self.topics = np.linalg.svd(typical, full_matrices=False).Vh[:_TOPICS].T
        rows, self.coread_vectors = coreading_vectors(train)
        self.coread_ids = train.articles.ids.take(rows).to_pylist()
        self.features = feature_sets.chosen(train, self.inputs, has_vectors)
        self.overall_rate = float(train.labels.mean())
        self.categories = sorted(train.articles.category.filter(train.article_mask()).unique().to_pylist())
        with trees.tree_host() as host:
            training = RankerTraining(self, host, train, usable, validation, context)
            training.run()
        self.stages, self.network = training.best_stages, training.best_network

    def score(self, requests: Requests) -> np.ndarray:
        table = self.feature_table(requests)
        with trees.tree_host() as host:
            by_trees = host.call(trees.predict, self.stages, table)
        return mixed(by_trees, self.network, self.config.transformer_share, table, requests.candidates)

    def save(self, folder: Path) -> None:
        network, self.network = self.network, None
        super().save(folder)
        if network:
            (folder / _NETWORK_FILE).write_bytes(save(snapshot(network)))
        self.network = network

    def load(self, folder: Path) -> None:
        super().load(folder)
        if (folder / _NETWORK_FILE).exists():
            self.network = ListNetwork.of(load_file(folder / _NETWORK_FILE))

    def shards(self, requests: Requests) -> list[np.ndarray]:
        return shards_of(requests.candidates, 1 << 19)

    def expected_seconds(self, split: Split) -> tuple[float, float]:
        encoding = super().expected_seconds(split)[0] if split.articles.has("title") else 0.0
        if len(split.train) < 10 * _IMPRESSIONS_TIMED:
            return encoding, 0.0
        few = split.train.trial(_IMPRESSIONS_TIMED, self.inputs)
        stage, scoring = self._timed_on(few)
        trees = min(tree_budget(self.config, len(split.train)), self.config.max_steps or np.inf)
        if len(split.train) > self.config.batch_size:  # each stage then needs the features of a new draw
            stage += scoring
        drawn = min(len(split.train), self.config.batch_size)
        return encoding + stage * drawn / len(few) * trees / STAGE, 2 * scoring * len(split.test) / len(few)

    def _timed_on(self, few: Impressions) -> tuple[float, float]:
        """Seconds of a second stage, since the first also loads libraries, and of scoring."""
        trial, moments = type(self)(self.config.model_copy(update={"trees": 2 * STAGE, "max_steps": None})), []
        trial.fit(few, few.take(slice(0, 50)), FitContext(progress=lambda *_: moments.append(time.perf_counter())))
        return moments[-1] - moments[-2], seconds_of(trial.score, few)


class BlindRanker(Ranker):
    """The ranker without any live click, for test sets whose labels are withheld."""

    label = "Ranker (blind)"
    version = 2
    inputs = Ranker.inputs - {"live"} | {"showings"}
