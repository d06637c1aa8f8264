"""PBNR without a prompt per pair: T5 encodes each text once, and only its decoder runs for each pair."""

from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import pyarrow as pa
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.optim import Optimizer

from bench.data.hashing import hash_rows
from bench.data.impressions import Impressions, Requests
from bench.data.ragged import Ragged
from bench.data.splits import Split
from bench.model import Range, Recommender, Settings, shards_of
from bench.training.embeddings import VectorCache, by_length, typical_rows
from bench.training.sequences import Layout
from bench.training.similarity import centred, compare, soft_maximum
from pbnr.answering import Answering, mixed_loss
from pbnr.prompts import describe, listing, tagged
from pbnr.settings import WANTS, AnswerSettings
from pbnr.t5 import T5, Decoder, Shape

_REQUESTS = ("none", "diverse", "similar")
NOTES = [
    f"{WANTS.get(want, '')}The candidate is {topics}{popular}."
    for want, topics, popular in product(_REQUESTS, ("personal", "diverse"), ("", " and popular"))
]
_SIMILAR_CLICKS = 200
_SHARPNESS = 6.0


class CachedSettings(AnswerSettings):
    want: Literal["none", "diverse", "similar"] = "none"
    """The request made when scoring. One trained model takes all three."""
    request_share: float = Field(0.3, ge=0, le=1)
    """The share of training examples that carry the request which their click fulfils."""
    history: PositiveInt = 30
    """The latest clicks that the decoder attends to."""
    decoder_layers: PositiveInt = 2
    """The lowest layers of T5's decoder that are kept."""
    parts: Literal["both", "decoder", "similarity"] = "both"
    """What makes up the logit, for ablations."""
    learning_rate: PositiveFloat = 3e-4
    """AdamW's peak step size."""
    epochs: PositiveInt = 2
    """The most passes over the training clicks."""


class _Reader(nn.Module):
    """The decoder starts from the candidate and a note, and attends to the note and the clicks."""

    output: Tensor
    centre: Tensor
    notes: Tensor

    def __init__(self, shape: Shape, layers: int, dropout: float) -> None:
        super().__init__()
        self.shape = shape
        self.decoder = Decoder(shape, dropout, min(layers, shape.decoder_layers), cross=True)
        self.similarity_weight, self.bias = nn.Parameter(torch.tensor(10.0)), nn.Parameter(torch.zeros(()))
        for name, rows in (("output", shape.vocabulary), ("centre", 1), ("notes", len(NOTES))):
            self.register_buffer(name, torch.zeros(rows, shape.size))

    def forward(self, candidates: Tensor, notes: Tensor, clicks: Tensor, mask: Tensor) -> Tensor:
        note = self.notes[notes][:, None]
        # Unit vectors are brought to the lengths of T5's own embeddings and encoder states.
        start = (candidates[:, None] + note) * self.output[:100].norm(dim=1).mean()
        memory = torch.cat([note, clicks], 1) * self.shape.size**0.5 / 5
        return self.decoder(start, memory, nn.functional.pad(mask, (1, 0), value=True)) * self.shape.output_scale


class Cached(Answering):
    """The decoder's yes or no about pooled articles, plus a learned multiple of their similarity."""

    label = "PBNR-cached"
    Config: ClassVar[type[Settings]] = CachedSettings
    inputs = frozenset({"history", "text"})
    defining = ("want", "parts", "backbone")
    demo = {"max_steps": 60, "batch_size": 16, "history": 10, "learning_rate": 1e-3}
    search_space = {
        "learning_rate": Range(3e-5, 3e-3, log=True),
        "lambda": Range(0.0, 1.0),
        "decoder_layers": [1, 2, 4],
    }
    config: CachedSettings
    network: _Reader

    @cached_property
    def _frozen(self) -> T5:
        return self.pretrained().eval().to(self.hardware.device)

    @cached_property
    def _pooled(self) -> VectorCache:
        def encode(tokens: np.ndarray) -> Tensor:
            states = self._frozen.encode(Layout(Ragged.from_matrix(tokens), self.hardware.device))
            return states.view(*tokens.shape, -1)[:, : max(1, tokens.shape[1] - 1)].mean(1)  # without the end token

        return VectorCache(
            self.config.backbone,
            Path(__file__).with_name("t5.py"),
            lambda texts: by_length(self.tokenizer, texts, encode),
        )

    def _texts(self, requests: Requests, rows: np.ndarray) -> pa.Array:
        return describe(requests.articles, rows, self.config.article)

    def build(self, train: Impressions) -> nn.Module:
        t5 = self._frozen
        reader = _Reader(t5.shape, self.config.decoder_layers, self.config.dropout)
        reader.decoder.load_state_dict(t5.decoder.state_dict(), strict=False)
        self._pooled.vectors(self._texts(train, np.flatnonzero(train.article_mask())))  # at once, in full batches
        notes = self._pooled.vectors(pa.array(NOTES))
        reader.notes = torch.from_numpy(centred(notes, notes.mean(0)))
        reader.centre = torch.from_numpy(self._pooled.vectors(self._texts(train, typical_rows(train))).mean(0)[None])
        reader.output = t5.output.detach().clone()
        return reader

    def rebuild(self, folder: Path) -> nn.Module:
        return _Reader(self.stored_shape(folder), self.config.decoder_layers, self.config.dropout)

    def optimizers(self) -> list[Optimizer]:
        # Two lone numbers would hardly move at the decoder's rate.
        numbers = [self.network.similarity_weight, self.network.bias]
        (optimizer,) = super().optimizers()
        optimizer.param_groups[0]["params"] = list(self.network.decoder.parameters())
        optimizer.add_param_group({"params": numbers, "lr": 100 * self.config.learning_rate, "weight_decay": 0.0})
        return [optimizer]

    def _notes(self, requests: Requests, wants: np.ndarray | int) -> np.ndarray:
        """Per candidate, its place in NOTES."""
        popular = tagged(requests, "popular", self.config) if "live" in self.inputs else 0
        return 4 * wants + 2 * tagged(requests, "diverse", self.config) + popular

    def _answer(self, requests: Requests, notes: np.ndarray, batch: int) -> tuple[list[Tensor], Tensor]:
        """The decoder's states, batch by batch, and what the similarity adds to each logit."""
        rows, history, candidates = requests.distinct(max(_SIMILAR_CLICKS, self.config.history))
        vectors = centred(self._pooled.vectors(self._texts(requests, rows)), self.network.centre.cpu().numpy())
        similarity = compare(vectors, history, candidates, partial(soft_maximum, sharpness=_SHARPNESS))[:, 0]
        weight = self.network.similarity_weight * (self.config.parts != "decoder")
        added = weight * self.tensor(similarity.astype(np.float32)) + self.network.bias
        table, owners, recent, states = (
            self.tensor(vectors),
            candidates.owners,
            history.last(self.config.history),
            [],
        )
        for start in range(0, len(owners), batch):
            pairs = slice(start, start + batch)
            read = recent.take(owners[pairs])
            clicks = self.tensor(read.padded(read.lengths.max(), -1))
            shown = table[self.tensor(candidates.values[pairs])]
            states.append(
                self.network(
                    shown,
                    self.tensor(notes[pairs]),
                    nn.functional.embedding(clicks.clamp(min=0), table),
                    clicks >= 0,
                )
            )
        return states, added

    def _logits(self, states: Tensor, added: Tensor) -> Tensor:
        return self.yes_minus_no(states[:, 0], self.network.output) * (self.config.parts != "similarity") + added

    def loss(self, examples: Requests) -> Tensor:
        shown = examples.candidates
        fulfilled = np.where(tagged(examples, "diverse", self.config)[shown.starts], 1, 2)
        asks = hash_rows(shown) / 2.0**64 < self.config.request_share  # varies with the non-clicks drawn
        (states,), added = self._answer(
            examples, self._notes(examples, shown.spread(fulfilled * asks)), len(shown.values)
        )
        logits = self._logits(states, added)
        # The likelihood of an answer is that of answering at all, times that of choosing it.
        vocabulary = nn.functional.linear(states[:, 0], self.network.output).float().log_softmax(-1)
        answering = vocabulary[:, self.tensor(self.answers[:, 0])].logsumexp(-1)
        nll = -answering - nn.functional.logsigmoid(torch.where(self.tensor(shown.positions == 0), logits, -logits))
        return mixed_loss(nll.view(len(examples), -1), logits.view(len(examples), -1), self.config.lambda_)

    def predict(self, requests: Requests) -> Tensor:
        states, added = self._answer(requests, self._notes(requests, _REQUESTS.index(self.config.want)), 512)
        return self._logits(torch.cat(states), added)

    def shards(self, requests: Requests) -> list[np.ndarray]:
        return shards_of(requests.candidates, 1 << 17)

    def operations(self, split: Split) -> tuple[float, float]:
        """For T5-small. Encoding the articles is shared out over the test candidates."""
        per_pair = 8e6 * self.config.decoder_layers
        return (1 + self.config.negatives) * (3 * per_pair + 7e7), 2 * per_pair + 8e8 * len(split.articles) / len(
            split.test.labels
        )

    def steered(self, want: str) -> Recommender:
        self.config = self.config.model_copy(update={"want": want})
        return self

    def explain(self, requests: Requests) -> list[str]:
        recent = requests.history.last(self.config.history)
        read = listing(self._texts(requests, recent.values), recent.holding(np.arange(len(recent.values))))
        notes = self._notes(requests, _REQUESTS.index(self.config.want))
        parts = (
            read.take(requests.candidates.owners).to_pylist(),
            notes,
            self._texts(requests, requests.candidates.values).to_pylist(),
        )
        return [f"{clicks} | {NOTES[note]} | {candidate}" for clicks, note, candidate in zip(*parts, strict=True)]


class CachedLive(Cached):
    """The same, with the candidate tagged popular by its live clicks."""

    label = "PBNR-cached (live)"
    inputs = Cached.inputs | {"live"}

    def facts(self, requests: Requests) -> dict[str, float]:
        return {"tagged_share": float(tagged(requests, "popular", self.config).mean())}
