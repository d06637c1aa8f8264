"""Building, saving and loading a model that encodes articles, and a reader from the clicked ones."""

import json
from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from pydantic import Field, PositiveInt
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.optim import Optimizer

from bench.data.impressions import Impressions, Requests
from bench.data.ragged import Ragged
from bench.files import read_json
from bench.model import Range, Settings
from bench.text.sentences import typical_rows
from bench.text.words import word_vectors
from bench.training.batches import ArticleBatch, Sizes, Uses
from bench.training.network import Network
from bench.training.optimizers import adam_for
from bench.training.parts import DotProduct, Loss, Scorer, Softmax
from bench.training.recommender import TorchRecommender, TrainingSettings
from bench.training.sequences import Layout, Sequences
from bench.training.sources import SECTIONS, TEXTS, ArticleField, Sentences, States, Words, WordSettings, frozen_vectors


class NeuralSettings(TrainingSettings):
    fields: list[ArticleField] = Field(["subcategory", "title"], min_length=1)
    """What the article encoder is given."""
    history: PositiveInt = 50
    """The latest clicks that are read."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """On word vectors and inside the encoders."""
    clicks_per_reader: PositiveInt = 8
    """Up to this many of a reader's clicks share a batch, where the history is encoded once. 1 shuffles freely."""


class TwoTowerSettings(WordSettings, NeuralSettings):
    pass


class TwoTower(TorchRecommender):
    """Supply the two encoders. Each distinct article is encoded once per batch, with no padding."""

    version = 2
    encodes_articles_once = True
    Config: ClassVar[type[Settings]] = TwoTowerSettings
    inputs = frozenset({"history", "text"})
    demo = {"epochs": 3, "learning_rate": 1e-3}
    search_space = {
        "learning_rate": Range(5e-5, 3e-3, log=True),
        "dropout": Range(0.0, 0.5),
        "batch_size": [32, 64, 128],
    }
    reads = frozenset({"words"})
    """The forms in which the network reads articles and users; see `Part.reads`."""
    config: Any
    network: Network
    sizes: Sizes

    @abstractmethod
    def article_encoder(self) -> nn.Module:
        """A module from an `ArticleBatch` to one vector per article."""

    @abstractmethod
    def user_encoder(self, size: int) -> nn.Module:
        """A `UserEncoder`, or a module from histories (`Sequences`) and user codes to a vector of that size each."""

    def make_scorer(self) -> Scorer:
        return DotProduct(self.config, self.sizes)

    def make_loss(self) -> Loss:
        return Softmax(self.config, self.sizes)

    def build(self, train: Impressions) -> nn.Module:
        used, words, centre = train.article_mask(), torch.zeros(0, 0), np.zeros(0, np.float32)
        if "words" in self.reads:
            self.tokenizer, words = word_vectors(self.config.words, self.config.word_size)
        if "sentences" in self.reads:
            # All at once, so that the encoder gets full batches.
            frozen_vectors(self.config, train.articles, np.flatnonzero(used))
            centre = frozen_vectors(self.config, train.articles, typical_rows(train)).mean(0)
        columns = {name: getattr(train.articles, name).filter(used) for name in SECTIONS}
        columns["user"] = train.users.filter(pc.not_equal(train.users, ""))
        network = self._assemble({name: pc.unique(column).sort() for name, column in columns.items()}, words, centre)
        if "states" in self.reads:
            network.states.prepare(train.articles, np.flatnonzero(used))
        return network

    def rebuild(self, folder: Path) -> nn.Module:
        if "words" in self.reads:
            self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        stored = read_json(folder / "vocabulary.json")
        words, centre = torch.zeros(stored.pop("words", (0, 0))), np.zeros(stored.pop("sentence", 0), np.float32)
        return self._assemble({name: pa.array(values, pa.string()) for name, values in stored.items()}, words, centre)

    def save(self, folder: Path) -> None:
        super().save(folder)
        stored: dict[str, Any] = {name: known.to_pylist() for name, known in self.vocabulary.items()}
        if "words" in self.reads:
            (folder / "tokenizer.json").write_text(self.tokenizer.to_str(), encoding="utf-8")
            stored["words"] = self.network.words.weight.shape
        (folder / "vocabulary.json").write_text(json.dumps(stored | {"sentence": self.sizes.sentence}))

    def _assemble(self, vocabulary: dict[str, pa.Array], words: Tensor, centre: np.ndarray) -> Network:
        self.vocabulary, network, config = vocabulary, Network(self.config, self.reads, vocabulary), self.config
        counts = {name: len(known) + 1 for name, known in vocabulary.items()}
        if "words" in self.reads:
            network.tokens = Words(config, self.tokenizer)
            network.words = nn.Embedding.from_pretrained(words, freeze=False, sparse=True)
        if "sentences" in self.reads:
            network.sentences = Sentences(config, centre)
        if "states" in self.reads:
            network.states = States(config, self.hardware.device)
        if "user_vectors" in self.reads:  # zero, so that an unknown user is like one who has not yet been learned
            start = torch.zeros(counts["user"], config.user_size)
            network.user_vectors = nn.Embedding.from_pretrained(start, freeze=False, padding_idx=0, sparse=True)
        self.sizes = Sizes(
            word=words.shape[1],
            sentence=len(centre),
            state=network.states.encoder.size if "states" in self.reads else 0,
            user_vector=config.user_size if "user_vectors" in self.reads else 0,
            category=counts["category"],
            subcategory=counts["subcategory"],
            user=counts["user"],
        )
        network.article = self.article_encoder()
        self.sizes = replace(self.sizes, article=network.article.eval()(self._blank_article()).shape[1])
        network.sizes = self.sizes
        network.no_clicks = nn.Parameter(torch.randn(1, self.sizes.article) * 0.01)
        network.user = self.user_encoder(self.sizes.article)
        network.scorer, network.objective = self.make_scorer(), self.make_loss()
        return network

    def _blank_article(self) -> ArticleBatch:
        """To learn the width of the encoder's vectors."""
        sizes, first = self.sizes, np.zeros(1, int)
        layout = Layout(Ragged.from_matrix(first[None]), torch.device("cpu"))
        return ArticleBatch(
            texts={name: Sequences(layout, torch.ones(1, sizes.word)) for name in TEXTS if name in self.config.fields},
            codes={name: torch.zeros(1, dtype=torch.long) for name in SECTIONS if name in self.config.fields},
            vectors=torch.ones(1, sizes.sentence),
            states=Sequences(layout, torch.ones(1, sizes.state), shared=False),
            uses=Uses(first, first, torch.ones(1, sizes.user_vector)),
        )

    def optimizers(self) -> list[Optimizer]:
        if "states" not in self.reads:
            return super().optimizers()
        slower = {self.network.states: self.config.encoder_learning_rate}
        return adam_for(self.network, self.config.learning_rate, slower)

    @property
    def clicks_together(self) -> int:
        return int(self.config.clicks_per_reader)

    def loss(self, examples: Requests) -> Tensor:
        return self.network.loss(examples)

    def predict(self, requests: Requests) -> Tensor:
        return self.network.predict(requests)
